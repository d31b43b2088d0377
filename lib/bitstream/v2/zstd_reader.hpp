// Reads the zstd frames of zstd_layout.hpp, with a thread to each quarter of a block. A CPU has
// libzstd for this.
#pragma once

#include "bitstream/v2/batch.hpp"
#include "bitstream/v2/huffman.hpp"
#include "bitstream/v2/zstd_layout.hpp"

namespace cubelet {

// The table has kLongestCode bits: a length, and above its byte a symbol. At least 8 bytes of the
// frame lie before `bytes`. False if they are not the codes of exactly `count` symbols.
CUBELET_HOST_DEVICE bool read_quarter(const uint16_t* table, Span bytes, uint8_t* out, int count) {
  int left = backward_bits(bytes);
  const auto take = [&](int symbols) {
    const int end = (left + 7) >> 3;
    prefetch(bytes.data + max(end - 96, 0));
    uint64_t window = load_eight(bytes.data + end - 8) << (8 * end - left);
    uint32_t word = 0;
    CUBELET_UNROLL
    for (int i = 0; i < symbols; ++i) {
      const uint32_t entry = table[window >> (64 - kLongestCode)];
      window <<= entry & 63;
      left -= static_cast<int>(entry & 63);
      word |= entry >> 8 << 8 * i;
    }
    return word;
  };
  uint8_t* const end = out + count;
  while (out < end && left > 0 && (reinterpret_cast<uintptr_t>(out) & 7) != 0)
    *out++ = static_cast<uint8_t>(take(1));
  for (; end - out >= 8 && left > 0; out += 8) {
    const uint64_t low = take(4);
    if (left <= 0) return false;
    *reinterpret_cast<uint64_t*>(out) = low | uint64_t{take(4)} << 32;
  }
  while (out < end && left > 0) *out++ = static_cast<uint8_t>(take(1));
  return out == end && left == 0;
}

struct InflateStep {
  static constexpr int kThreads = 256;
  static constexpr int kChunksAtOnce = kThreads / 4;
  struct Scratch {
    uint16_t table[1 << kLongestCode];
    Span payloads[kChunksAtOnce];
    StateTable states;
    Weights weights;
    uint32_t used_bytes;
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    const int brick = index / kStreams;
    if (batch.has_failed(team, brick)) return;
    const Section section = batch.bricks[brick].sections[kStreamPart + index % kStreams];
    if (section.frame.size == 0) return;
    const Span content = section.content;
    const auto chunk_count = static_cast<int>(divide_up<uint32_t>(content.size, kChunkBytes));
    for (int first = 0; first < chunk_count; first += kChunksAtOnce) {
      const int count = min(chunk_count - first, int{kChunksAtOnce});
      const char* fault = team.share([&] { return find_payloads(section, first, count, scratch); });
      if (fault != nullptr) return team.once([&] { batch.fail(brick, fault); });
      if (first == 0) fill_table(team, scratch);
      team.tasks(4 * count, [&](int i) {
        const ChunkShape shape(content.size, first + i / 4);
        const int size = shape.quarter_size(i % 4);
        uint8_t* out = content.data + (first + i / 4) * kChunkBytes + shape.quarter_start(i % 4);
        if (size == 0 || read_quarter(scratch.table,
                                      quarter_of(scratch.payloads[i / 4], shape, i % 4), out, size))
          return;
        batch.fail(brick, "a zstd frame does not decode");
      });
    }
  }

 private:
  CUBELET_HOST_DEVICE static const char* find_payloads(const Section& section, int first, int count,
                                                       Scratch& scratch) {
    const uint32_t content_bytes = section.content.size;
    BitReader in(section.frame);
    first == 0 ? (void)code_frame_header(in, 0) : (void)in.bytes(scratch.used_bytes);
    for (int i = 0; i < count && in.fault() == nullptr; ++i) {
      BitReader payload(in.bytes(code_chunk_header(in, content_bytes, first + i, 0)));
      in.check(in.bits(0, 8) == 0, "a zstd frame is not of the kind that cubelet writes");
      if (first + i == 0) read_weights(payload, scratch.states, scratch.weights);
      scratch.payloads[i] = payload.bytes(payload.rest_bytes());
      in.check(payload.fault() == nullptr, payload.fault());
    }
    if (static_cast<uint32_t>(first + count) * kChunkBytes >= content_bytes) in.check_end();
    scratch.used_bytes = static_cast<uint32_t>(in.used_bytes());
    return in.fault();
  }

  template <class Team>
  CUBELET_HOST_DEVICE static void fill_table(Team& team, Scratch& scratch) {
    const Weights& weights = scratch.weights;
    const int spare_bits = kLongestCode - weights.table_bits;
    team.tasks(weights.count, [&](int symbol) {
      if (weights.of[symbol] == 0) return;
      uint16_t* places = scratch.table + (weights.first_place(symbol) << spare_bits);
      const auto entry = static_cast<uint16_t>(symbol << 8 | weights.length(symbol));
      for (int i = 0; i < 1 << (weights.of[symbol] - 1 + spare_bits); ++i) places[i] = entry;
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
