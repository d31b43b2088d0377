// Reads the zstd frames of zstd_layout.hpp, with a thread to each quarter of a block. A CPU has
// libzstd for this.
#pragma once

#include "codec/blocks/body/batch.hpp"
#include "codec/blocks/body/huffman.hpp"
#include "codec/blocks/body/zstd_layout.hpp"

namespace cubelet {

// The bits of a quarter, from its end. They pass through a ring of words that is topped up well
// ahead of need, since one lane's wait for memory would hold up a whole warp.
template <int kRingPitch>
class BackwardBits {
 public:
  static constexpr int kRingWords = 32;

  // The aligned eight bytes around any of `bytes` must be readable.
  CUBELET_HOST_DEVICE BackwardBits(Span bytes, int bit_count, uint32_t* ring)
      : first_(bytes.data),
        ring_(ring),
        unread_(
            static_cast<int>(bytes.size + (-reinterpret_cast<uintptr_t>(first_ + bytes.size) & 7))),
        end_(8 * unread_),
        at_(end_ - bit_count) {
    for (int i = 0; i < 3; ++i) top_up();
    ahead_ = next_bits();
  }

  // At least once in 16 symbols.
  CUBELET_HOST_DEVICE void top_up() {
    if (has_coming_) {
      uint32_t* place = ring_ + filled_ % kRingWords * kRingPitch;
      CUBELET_UNROLL
      for (int i = 0; i < 8; ++i)
        place[i * kRingPitch] = static_cast<uint32_t>(coming_[i / 2] >> (i % 2 == 0 ? 32 : 0));
      filled_ += 8;
    }
    has_coming_ = filled_ + 8 <= at_ / 32 + kRingWords;
    if (!has_coming_) return;
    CUBELET_UNROLL
    for (uint64_t& word : coming_) {
      if (unread_ > 0) word = *reinterpret_cast<const uint64_t*>(first_ + unread_ - 8);
      unread_ -= 8;
    }
  }

  // Up to four, a byte each. The table has kLongestCode bits: a length, and above its byte a
  // symbol.
  template <int kCount>
  CUBELET_HOST_DEVICE uint32_t take(const uint16_t* table) {
    uint64_t window = next_bits();
    uint32_t symbols = 0;
    CUBELET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const uint32_t entry = table[(i == 0 ? ahead_ : window) >> (64 - kLongestCode)];
      window <<= entry & 63;
      at_ += entry & 63;
      symbols |= entry >> 8 << 8 * i;
    }
    ahead_ = window;
    return symbols;
  }

  [[nodiscard]] CUBELET_HOST_DEVICE bool is_at_end() const { return at_ == end_; }

 private:
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t next_bits() const {
    const auto word = [&](uint32_t i) -> uint64_t {
      return ring_[(at_ / 32 + i) % kRingWords * kRingPitch];
    };
    return (word(0) << 32 | word(1)) << at_ % 32 | word(2) << at_ % 32 >> 32;
  }

  const uint8_t* first_;
  uint32_t* ring_;
  int unread_;  // bytes
  uint32_t end_, at_;
  uint64_t ahead_ = 0;  // enough for a symbol, which so need not wait for the ring
  uint32_t filled_ = 0;
  uint64_t coming_[4] = {};
  bool has_coming_ = false;
};

// False if `bytes` are not the codes of exactly `count` symbols.
template <int kRingPitch>
CUBELET_HOST_DEVICE bool read_quarter(const uint16_t* table, Span bytes, uint32_t* ring,
                                      uint8_t* out, int count) {
  struct alignas(16) Sixteen {
    uint32_t words[4];
  };
  const int bit_count = backward_bits(bytes);
  if (bit_count <= 0) return false;
  BackwardBits<kRingPitch> in(bytes, bit_count, ring);
  uint8_t* const end = out + count;
  while (out < end && (reinterpret_cast<uintptr_t>(out) & 15) != 0)
    *out++ = static_cast<uint8_t>(in.template take<1>(table));
  for (in.top_up(); end - out >= 16; out += 16, in.top_up()) {
    Sixteen symbols;
    CUBELET_UNROLL
    for (uint32_t& four : symbols.words) four = in.template take<4>(table);
    *reinterpret_cast<Sixteen*>(out) = symbols;
  }
  while (out < end) *out++ = static_cast<uint8_t>(in.template take<1>(table));
  return in.is_at_end();
}

struct InflateStep {
  static constexpr int kThreads = 256;
  static constexpr int kChunksAtOnce = kThreads / 4;
  struct Scratch {
    uint32_t rings[BackwardBits<kThreads>::kRingWords * kThreads];
    uint16_t table[1 << kLongestCode];
    uint16_t first_places[kSymbols];
    Span payloads[kChunksAtOnce];
    StateTable states;
    Weights weights;
    uint32_t starts[kChunksAtOnce + 1];  // of the chunks in the frame, and of the next
    const char* table_fault;
  };

  // The Teams that share a stream take turns at its chunks.
  CUBELET_HOST_DEVICE static int sharer_count(const Batch& batch) {
    return divide_up(batch.block_count,
                     batch.brick_count * (kChunksAtOnce * kChunkBytes / kBlockValues));
  }

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    const int stream_count = batch.brick_count * kStreams;
    const int brick = index % stream_count / kStreams;
    if (batch.has_failed(team, brick)) return;
    const Section section = batch.bricks[brick].sections[kStreamPart + index % kStreams];
    if (section.frame.size == 0) return;
    const Span content = section.content;
    const auto chunk_count = static_cast<int>(divide_up<uint32_t>(content.size, kChunkBytes));
    for (int first = index / stream_count * kChunksAtOnce, walked = 0; first < chunk_count;
         first += sharer_count(batch) * kChunksAtOnce) {
      const int count = min(chunk_count - first, int{kChunksAtOnce});
      const uint32_t chunk_bytes = section.frame.size / chunk_count;
      team.items(static_cast<int>(count * chunk_bytes / 128), [&](int line) {
        prefetch(section.frame.data + first * chunk_bytes + 128 * line);
      });
      team.single_thread_tasks(
          [&] { find_starts(section.frame, walked, first, count, scratch.starts); },
          [&] {
            if (walked == 0) scratch.table_fault = read_table(section, first == 0, scratch);
          });
      team.tasks(count,
                 [&](int i) { batch.fail(brick, find_payload(section, first + i, i, scratch)); });
      if (batch.has_failed(team, brick)) return;
      if (scratch.table_fault != nullptr)
        return team.once([&] { batch.fail(brick, scratch.table_fault); });
      if (walked == 0) fill_table(team, scratch);
      walked = first + count;
      team.tasks(4 * count, [&](int i) {
        const ChunkShape shape(content.size, first + i / 4);
        const int size = shape.quarter_size(i % 4);
        uint8_t* out = content.data + (first + i / 4) * kChunkBytes + shape.quarter_start(i % 4);
        if (size == 0 ||
            read_quarter<kThreads>(scratch.table, quarter_of(scratch.payloads[i / 4], shape, i % 4),
                                   scratch.rings + i, out, size))
          return;
        batch.fail(brick, "a zstd frame does not decode");
      });
    }
  }

 private:
  // Each chunk's header gives the place of the next, so one thread walks them, from chunk `walked`
  // on. It only keeps inside the frame: find_payload checks what it has read.
  CUBELET_HOST_DEVICE static void find_starts(Span frame, int walked, int first, int count,
                                              uint32_t* starts) {
    BitReader in(frame);
    code_frame_header(in, 0);
    uint32_t at = walked == 0 ? static_cast<uint32_t>(in.used_bytes()) : starts[kChunksAtOnce];
    for (int chunk = walked; chunk < first + count; ++chunk) {
      if (chunk >= first) starts[chunk - first] = at;
      at += min(chunk_size(load_eight(frame.data + at)), frame.size - at);
    }
    starts[count] = at;
  }

  // The payload of chunk 0 is left to read_table.
  CUBELET_HOST_DEVICE static const char* find_payload(const Section& section, int chunk, int i,
                                                      Scratch& scratch) {
    const uint32_t content_bytes = section.content.size;
    BitReader in(section.frame);
    in.bytes(scratch.starts[i]);
    const Span payload = in.bytes(code_chunk_header(in, content_bytes, chunk, 0));
    in.check(in.bits(0, 8) == 0, "a zstd frame is not of the kind that cubelet writes");
    if (static_cast<uint32_t>(chunk + 1) * kChunkBytes >= content_bytes) in.check_end();
    if (chunk > 0) scratch.payloads[i] = payload;
    return in.fault();
  }

  CUBELET_HOST_DEVICE static const char* read_table(const Section& section, bool and_payload,
                                                    Scratch& scratch) {
    BitReader in(section.frame);
    code_frame_header(in, 0);
    BitReader payload(in.bytes(code_chunk_header(in, section.content.size, 0, 0)));
    read_weights(payload, scratch.states, scratch.weights);
    if (and_payload) scratch.payloads[0] = payload.bytes(payload.rest_bytes());
    return payload.fault();
  }

  template <class Team>
  CUBELET_HOST_DEVICE static void fill_table(Team& team, Scratch& scratch) {
    const Weights& weights = scratch.weights;
    const int spare_bits = kLongestCode - weights.table_bits;
    team.tasks(weights.count, [&](int symbol) {
      scratch.first_places[symbol] = static_cast<uint16_t>(weights.first_place(symbol));
    });
    team.rows(weights.count, [&](int symbol) {
      if (weights.of[symbol] == 0) return;
      uint16_t* places = scratch.table + (scratch.first_places[symbol] << spare_bits);
      const auto entry = static_cast<uint16_t>(symbol << 8 | weights.length(symbol));
      team.spread(1 << (weights.of[symbol] - 1 + spare_bits), [=](int i) { places[i] = entry; });
    });
  }

  // Empty if the jumps lead outside the payload.
  CUBELET_HOST_DEVICE static Span quarter_of(Span payload, ChunkShape shape, int quarter) {
    if (shape.is_single()) return payload;
    if (payload.size < 6) return {};
    const uint64_t jumps = load_eight(payload.data);
    uint32_t start = 6;
    for (int k = 0; k < quarter; ++k) start += jumps >> 16 * k & 0xffff;
    const uint32_t end = quarter < 3 ? start + (jumps >> 16 * quarter & 0xffff) : payload.size;
    return start <= end && end <= payload.size ? Span{payload.data + start, end - start} : Span{};
  }
};

}  // namespace cubelet
