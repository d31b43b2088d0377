// Writes a stream as a zstd frame, with a thread to each quarter of a block.
#pragma once

#include "bitstream/v2/batch.hpp"
#include "bitstream/v2/huffman.hpp"
#include "bitstream/v2/zstd_layout.hpp"

namespace cubelet {

struct ChunkPlan {
  uint32_t offset;  // in the frame
  uint16_t quarter_bytes[4];
};

struct HuffmanPlan {
  uint32_t codes[kSymbols];  // the length, and above its byte the bits
  uint8_t description[kMostTableBytes];
  int description_bytes;
  ChunkPlan* chunks;
};

// Calls body(byte) from the last to the first, in groups of up to four with end() after each.
template <class Body, class End>
CUBELET_HOST_DEVICE void for_bytes_backward(const uint8_t* bytes, int count, Body body, End end) {
  struct alignas(16) Sixteen {
    uint32_t words[4];
  };
  for (; count > 0 && (reinterpret_cast<uintptr_t>(bytes + count) & 15) != 0; end())
    body(bytes[--count]);
  Sixteen next = {};
  if (count >= 16) memcpy(&next, __builtin_assume_aligned(bytes + count - 16, 16), sizeof next);
  for (; count >= 16; count -= 16) {
    const Sixteen now = next;
    if (count >= 32) memcpy(&next, __builtin_assume_aligned(bytes + count - 32, 16), sizeof next);
    CUBELET_UNROLL
    for (int i = 15; i >= 0; --i) {
      body(now.words[i >> 2] >> 8 * (i & 3) & 0xff);
      if ((i & 1) == 0) end();
    }
  }
  for (; count > 0; end()) body(bytes[--count]);
}

// Fills exactly the bytes of `room`, whose neighbours other threads are writing.
CUBELET_HOST_DEVICE void write_quarter(const uint32_t* codes, const uint8_t* symbols, int count,
                                       Span room) {
  uint8_t* out = room.data;
  uint8_t* const end = out + room.size;
  uint64_t pending = 0;
  int fill = 0;
  const auto put_bytes = [&](int least) {
    for (; fill >= least; fill -= 8, pending >>= 8) *out++ = static_cast<uint8_t>(pending);
  };
  const auto put = [&](uint32_t symbol) {
    pending |= static_cast<uint64_t>(codes[symbol] >> 8) << fill;
    fill += static_cast<int>(codes[symbol] & 0xff);
  };
  for_bytes_backward(symbols, count, put, [&] {
#ifdef __CUDA_ARCH__
    if (fill < 32) return;
    for (; (reinterpret_cast<uintptr_t>(out) & 3) != 0; fill -= 8, pending >>= 8)
      *out++ = static_cast<uint8_t>(pending);
    if (fill < 32) return;
    *reinterpret_cast<uint32_t*>(out) = static_cast<uint32_t>(pending);
    out += 4;
    pending >>= 32;
    fill -= 32;
#else
    if (end - out < 8) return put_bytes(8);
    memcpy(out, &pending, sizeof pending);
    out += fill >> 3;
    pending >>= fill & ~7;
    fill &= 7;
#endif
  });
  pending |= uint64_t{1} << fill++;
  put_bytes(1);
  (void)end;
}

// Chooses a stream's table, and finds the size of its frame. It stays unframed if that is smaller.
struct MeasureStreamStep {
  static constexpr int kThreads = 256;
  static constexpr int kCopies = 8;
  struct Scratch {
    uint32_t counts[kCopies][kSymbols + 1];
    uint8_t lengths[kSymbols];
    uint8_t description[kSymbols + 8];
    TreeScratch tree;
    StateTable states;
    Weights weights;
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    constexpr uint32_t kLeastCompressible = 24;
    Section& section = batch.bricks[index / kStreams].sections[kStreamPart + index % kStreams];
    const Span content = section.content;
    if (content.size < kLeastCompressible) return;
    const uint32_t counted = count_symbols(team, content, scratch);
    const Weights& weights = scratch.weights;
    choose_weights(team, scratch.counts[0], counted, scratch.tree, scratch.weights);
    const int table_bytes =
        team.share([&] { return describe_weights(weights, scratch.states, scratch.description); });
    if (table_bytes == 0) return;
    const auto chunk_count = static_cast<int>(divide_up<uint32_t>(content.size, kChunkBytes));
    auto* plan = batch.pool.take_for<HuffmanPlan>(team);
    auto* chunks = batch.pool.take_for<ChunkPlan>(team, chunk_count);
    if (plan == nullptr || chunks == nullptr) return;
    team.tasks(weights.count, [&](int symbol) {
      if (weights.of[symbol] == 0) return;
      scratch.lengths[symbol] = static_cast<uint8_t>(weights.length(symbol));
      plan->codes[symbol] =
          weights.first_place(symbol) >> (weights.of[symbol] - 1) << 8 | weights.length(symbol);
    });
    team.items(table_bytes, [&](int i) { plan->description[i] = scratch.description[i]; });
    team.tasks(4 * chunk_count, [&](int i) {
      const ChunkShape shape(content.size, i / 4);
      const int count = shape.quarter_size(i % 4);
      int bits = 0;
      for_bytes_backward(
          content.data + i / 4 * kChunkBytes + shape.quarter_start(i % 4), count,
          [&](uint32_t symbol) { bits += scratch.lengths[symbol]; }, [] {});
      chunks[i / 4].quarter_bytes[i % 4] = static_cast<uint16_t>(count == 0 ? 0 : bits / 8 + 1);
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
      plan->chunks = chunks;
      section.plan = plan;
      section.frame.size = size < content.size ? size : 0;
    });
  }

 private:
  // Leaves the counts in the first copy, and returns their sum.
  template <class Team>
  CUBELET_HOST_DEVICE static uint32_t count_symbols(Team& team, Span content, Scratch& scratch) {
    auto& counts = scratch.counts;
    team.each(Shape{kCopies, kSymbols / 32, 32},
              [&](int copy, int a, int b) { counts[copy][a * 32 + b] = 0; });
    const auto size = static_cast<int>(content.size);
    team.tasks(divide_up(size, 16), [&](int i) {
      int copy = i;
      for_bytes_backward(
          content.data + 16 * i, min(size - 16 * i, 16),
          [&](uint32_t symbol) { atomic_add(&counts[copy++ & (kCopies - 1)][symbol], 1U); }, [] {});
    });
    team.items(kSymbols, [&](int symbol) {
      for (int copy = 1; copy < kCopies; ++copy) counts[0][symbol] += counts[copy][symbol];
    });
    team.once([&] {  // zstd has no table of one symbol
      if (counts[0][content.data[0]] == content.size) counts[0][content.data[0] == 0 ? 1 : 0] = 1;
    });
    return content.size;
  }
};

// `codes` is scratch for kSymbols.
template <class Team>
CUBELET_HOST_DEVICE void write_frame(Team& team, const Section& section, uint8_t* frame,
                                     uint32_t* codes) {
  const HuffmanPlan& plan = *section.plan;
  const Span content = section.content;
  team.items(kSymbols, [&](int symbol) { codes[symbol] = plan.codes[symbol]; });
  team.tasks(4 * static_cast<int>(divide_up<uint32_t>(content.size, kChunkBytes)), [&](int i) {
    const int chunk = i / 4;
    const ChunkShape shape(content.size, chunk);
    const ChunkPlan& own = plan.chunks[chunk];
    const int table_bytes = chunk == 0 ? plan.description_bytes : 0;
    uint32_t before = table_bytes + shape.jump_bytes();
    uint32_t payload = before;
    for (int quarter = 0; quarter < 4; ++quarter) {
      before += quarter < i % 4 ? own.quarter_bytes[quarter] : 0;
      payload += own.quarter_bytes[quarter];
    }
    uint8_t* start = frame + own.offset + shape.header_bytes();
    if (i % 4 == 0) {
      BitWriter out(chunk == 0 ? frame : frame + own.offset);
      if (chunk == 0) code_frame_header(out, content.size);
      code_chunk_header(out, content.size, chunk, payload);
      for (int k = 0; k < table_bytes; ++k) out.bits(plan.description[k], 8);
      for (int k = 0; k < shape.jump_bytes() / 2; ++k) out.bits(own.quarter_bytes[k], 16);
      out.finish();
      start[payload] = 0;  // the count of sequences
    }
    if (shape.quarter_size(i % 4) == 0) return;
    write_quarter(codes, content.data + chunk * kChunkBytes + shape.quarter_start(i % 4),
                  shape.quarter_size(i % 4), {start + before, own.quarter_bytes[i % 4]});
  });
}

}  // namespace cubelet
