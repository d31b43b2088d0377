// Writes a stream as a zstd frame. Its Team has, inside rows():
//
//   put_codes(codes, symbols, count, words)    the codes of a quarter, the last first, and an end
//                                              mark. Eight bytes past them may be overwritten.
//
// One that is kSolo also has count_symbols(symbols, count, counts).
#pragma once

#include "codec/blocks/body/batch.hpp"
#include "codec/blocks/body/huffman.hpp"
#include "codec/blocks/body/zstd_layout.hpp"

namespace cubelet {

struct alignas(16) SymbolCounts {
  uint16_t of[kSymbols];
};

struct ChunkPlan {
  SymbolCounts quarters[4];
  uint32_t offset;  // in the frame
  uint16_t quarter_bytes[4];
};

struct HuffmanPlan {
  uint32_t codes[kSymbols];  // the length, and above its byte the bits
  uint8_t description[kMostTableBytes];
  int description_bytes;
  ChunkPlan* chunks;
};

CUBELET_HOST_DEVICE int chunk_count_of(uint32_t content_bytes) {
  return static_cast<int>(divide_up<uint32_t>(content_bytes, kChunkBytes));
}

// Null if a stream of this size is too short to gain.
CUBELET_HOST_DEVICE HuffmanPlan* take_plan(const Pool& pool, uint32_t content_bytes) {
  constexpr uint32_t kLeastCompressible = 24;
  HuffmanPlan* plan = content_bytes < kLeastCompressible ? nullptr : pool.take<HuffmanPlan>();
  if (plan != nullptr) plan->chunks = pool.take<ChunkPlan>(chunk_count_of(content_bytes));
  return plan;
}

// Calls body(section, chunk) for one slice of the chunks of a brick's streams that have a plan.
template <class Body>
CUBELET_HOST_DEVICE void for_chunks(const Batch& batch, int index, Body body) {
  const int slices = batch.slice_count();
  int chunk = index % slices;
  for (int stream = 0; stream < kStreams; ++stream) {
    const Section& section = batch.bricks[index / slices].sections[kStreamPart + stream];
    const int count = section.plan == nullptr ? 0 : chunk_count_of(section.content.size);
    for (; chunk < count; chunk += slices) body(section, chunk);
    chunk -= count;
  }
}

// Calls body(byte) from the last to the first.
template <class Body>
CUBELET_HOST_DEVICE void for_bytes_backward(const uint8_t* bytes, int count, Body body) {
  struct alignas(16) Sixteen {
    uint32_t words[4];
  };
  while (count > 0 && (reinterpret_cast<uintptr_t>(bytes + count) & 15) != 0) body(bytes[--count]);
  Sixteen next = {};
  if (count >= 16) memcpy(&next, __builtin_assume_aligned(bytes + count - 16, 16), sizeof next);
  for (; count >= 16; count -= 16) {
    const Sixteen now = next;
    if (count >= 32) memcpy(&next, __builtin_assume_aligned(bytes + count - 32, 16), sizeof next);
    CUBELET_UNROLL
    for (int i = 15; i >= 0; --i) body(now.words[i >> 2] >> 8 * (i & 3) & 0xff);
  }
  while (count > 0) body(bytes[--count]);
}

struct CountSymbolsStep {
  static constexpr int kThreads = 128;
  static constexpr int kCopies = 4;  // one for each warp
  struct Scratch {
    uint32_t tallies[kCopies][kSymbols];
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    for_chunks(batch, index, [&](const Section& section, int chunk) {
      const ChunkShape shape(section.content.size, chunk);
      const auto symbols_of = [&](int quarter) {
        return section.content.data + chunk * kChunkBytes + shape.quarter_start(quarter);
      };
      if constexpr (Team::kSolo) {
        team.rows(4, [&](int quarter) {
          team.count_symbols(symbols_of(quarter), shape.quarter_size(quarter),
                             section.plan->chunks[chunk].quarters[quarter]);
        });
      } else {
        constexpr int kRunBytes = 64;  // that a thread takes at a time
        team.items(kCopies * kSymbols, [&](int i) { scratch.tallies[i >> 8][i & 255] = 0; });
        team.rows(4, [&](int warp) {
          const int count = shape.quarter_size(warp);
          const uint8_t* symbols = symbols_of(warp);
          team.spread(divide_up(count, kRunBytes), [&](int run) {
            for_bytes_backward(
                symbols + run * kRunBytes, min(count - run * kRunBytes, int{kRunBytes}),
                [&](uint32_t symbol) { atomic_add(&scratch.tallies[warp][symbol], 1U); });
          });
        });
        SymbolCounts* counts = section.plan->chunks[chunk].quarters;
        team.items(kSymbols, [&](int symbol) {
          for (int copy = 0; copy < kCopies; ++copy)
            counts[copy].of[symbol] = static_cast<uint16_t>(scratch.tallies[copy][symbol]);
        });
      }
    });
  }
};

// Chooses a stream's table, and finds the size of its frame. It stays unframed if that is smaller.
struct MeasureStreamStep {
  static constexpr int kThreads = 256;
  struct Scratch {
    uint32_t counts[kSymbols];
    uint8_t lengths[kSymbols];
    Description description;
    TreeScratch tree;
    StateTable states;
    Weights weights;
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    Section& section = batch.bricks[index / kStreams].sections[kStreamPart + index % kStreams];
    HuffmanPlan* plan = section.plan;
    if (plan == nullptr) return;
    const Span content = section.content;
    const int chunk_count = chunk_count_of(content.size);
    ChunkPlan* chunks = plan->chunks;
    add_counts(team, content, chunks, scratch.counts);
    const Weights& weights = scratch.weights;
    choose_weights(team, scratch.counts, scratch.tree, scratch.weights);
    const int table_bytes = describe_weights(team, weights, scratch.states, scratch.description);
    if (table_bytes == 0) return;
    team.tasks(kSymbols, [&](int symbol) {
      const int weight = weights.of[symbol];
      const int length = weight == 0 ? 0 : weights.length(symbol);
      scratch.lengths[symbol] = static_cast<uint8_t>(length);
      plan->codes[symbol] =
          weight == 0 ? 0 : weights.first_place(symbol) >> (weight - 1) << 8 | length;
    });
    team.items(table_bytes, [&](int i) { plan->description[i] = scratch.description.bytes()[i]; });
    team.tasks(4 * chunk_count, [&](int i) {
      const SymbolCounts& counts = chunks[i / 4].quarters[i % 4];
      int bits = 0;
      CUBELET_UNROLL_4
      for (int first = 0; first < kSymbols; first += 8) {
        uint16_t eight[8];
        memcpy(eight, __builtin_assume_aligned(counts.of + first, 16), sizeof eight);
        for (int k = 0; k < 8; ++k) bits += eight[k] * scratch.lengths[first + k];
      }
      chunks[i / 4].quarter_bytes[i % 4] = static_cast<uint16_t>(bits == 0 ? 0 : bits / 8 + 1);
    });
    BitWriter header(nullptr);
    code_frame_header(header, content.size);
    const uint32_t header_bytes = header.finish().size;
    const uint32_t size =
        header_bytes +
        team.scan(
            chunk_count,
            [&](int chunk) {
              const ChunkShape shape(content.size, chunk);
              int sum =
                  shape.header_bytes() + (chunk == 0 ? table_bytes : 0) + shape.jump_bytes() + 1;
              for (const int bytes : chunks[chunk].quarter_bytes) sum += bytes;
              return sum;
            },
            [&](int chunk, int before, int) { chunks[chunk].offset = header_bytes + before; });
    team.once([&] {
      plan->description_bytes = table_bytes;
      section.frame.size = size < content.size ? size : 0;
    });
  }

 private:
  template <class Team>
  CUBELET_HOST_DEVICE static void add_counts(Team& team, Span content, const ChunkPlan* chunks,
                                             uint32_t* counts) {
    team.items(kSymbols, [&](int symbol) {
      uint32_t sum = 0;
      CUBELET_UNROLL_4
      for (int chunk = 0; chunk < chunk_count_of(content.size); ++chunk) {
        for (const SymbolCounts& quarter : chunks[chunk].quarters) sum += quarter.of[symbol];
      }
      counts[symbol] = sum;
    });
    team.once([&] {  // zstd has no table of one symbol
      if (counts[content.data[0]] == content.size) counts[content.data[0] == 0 ? 1 : 0] = 1;
    });
  }
};

// Writes a share of the chunks of all a brick's frames.
struct WriteFramesStep {
  static constexpr int kThreads = 128;
  struct Scratch {
    uint32_t codes[kSymbols];
    uint32_t quarters[4][kChunkBytes / 4 * kLongestCode / 32 + 4];
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    uint8_t* bytes = batch.jobs[index / batch.slice_count()].bytes;
    if (bytes == nullptr) return;
    for_chunks(batch, index, [&](const Section& section, int chunk) {
      if (section.frame.size > 0)
        write_chunk(team, section, chunk, bytes + section.offset, scratch);
    });
  }

 private:
  template <class Team>
  CUBELET_HOST_DEVICE static void write_chunk(Team& team, const Section& section, int chunk,
                                              uint8_t* frame, Scratch& scratch) {
    const HuffmanPlan& plan = *section.plan;
    const Span content = section.content;
    const ChunkShape shape(content.size, chunk);
    team.items(kSymbols, [&](int i) { scratch.codes[i] = plan.codes[i]; });
    team.rows(4, [&](int quarter) {
      const uint8_t* symbols = content.data + chunk * kChunkBytes + shape.quarter_start(quarter);
      team.put_codes(scratch.codes, symbols, shape.quarter_size(quarter),
                     scratch.quarters[quarter]);
    });
    const ChunkPlan& own = plan.chunks[chunk];
    const int table_bytes = chunk == 0 ? plan.description_bytes : 0;
    uint8_t* payload = frame + own.offset + shape.header_bytes();
    const auto bytes_before = [&](int quarter) {
      uint32_t sum = table_bytes + shape.jump_bytes();
      for (int i = 0; i < quarter; ++i) sum += own.quarter_bytes[i];
      return sum;
    };
    team.copy_all(4, [&](int quarter) {
      return Move{
          {reinterpret_cast<uint8_t*>(scratch.quarters[quarter]), own.quarter_bytes[quarter]},
          payload + bytes_before(quarter)};
    });
    team.once([&] {
      BitWriter out(chunk == 0 ? frame : frame + own.offset);
      if (chunk == 0) code_frame_header(out, content.size);
      code_chunk_header(out, content.size, chunk, bytes_before(4));
      for (int i = 0; i < table_bytes; ++i) out.bits(plan.description[i], 8);
      for (int i = 0; i < shape.jump_bytes() / 2; ++i) out.bits(own.quarter_bytes[i], 16);
      out.finish();
      payload[bytes_before(4)] = 0;  // the count of sequences
    });
  }
};

}  // namespace cubelet
