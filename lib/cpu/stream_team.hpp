// The team of codec/blocks/body/zstd_writer.hpp, on the CPU.
#pragma once

#include "codec/blocks/body/zstd_writer.hpp"
#include "cpu/loops.hpp"

namespace cubelet::cpu {

struct CpuStreamTeam : CpuLoops {
  // Symbols take turns among several tallies, so that a repeat need not wait for the last store.
  static void count_symbols(const uint8_t* symbols, int count, SymbolCounts& counts) {
    constexpr int kTallies = 8;
    uint16_t tallies[kTallies][kSymbols + 32] = {};
    int done = 0;
    for (; done + kTallies <= count; done += kTallies) {
      CUBELET_UNROLL
      for (int i = 0; i < kTallies; ++i) ++tallies[i][symbols[done + i]];
    }
    for (; done < count; ++done) ++tallies[0][symbols[done]];
    lanes(kSymbols, [&](int symbol) {
      uint16_t sum = 0;
      for (const auto& tally : tallies) sum += tally[symbol];
      counts.of[symbol] = sum;
    });
  }

  static void put_codes(const uint32_t* codes, const uint8_t* symbols, int count, uint32_t* words) {
    constexpr int kGroup = (64 - 8) / kLongestCode;
    auto* out = reinterpret_cast<uint8_t*>(words);
    uint64_t pending = 0;
    uint32_t fill = 0;
    const auto put = [&](uint64_t bits, uint32_t length) {
      pending |= bits << fill;
      fill += length;
      std::memcpy(out, &pending, sizeof pending);
      out += fill >> 3;
      pending >>= fill & ~7U;
      fill &= 7;
    };
    // A group is joined apart from what came before it, so that several are in work at once.
    for (; count >= kGroup; count -= kGroup) {
      uint64_t bits = 0;
      uint32_t lengths = 0;
      CUBELET_UNROLL
      for (int i = kGroup; i > 0; --i) {
        const uint32_t code = codes[symbols[count - i]];
        bits = bits << (code & 63) | code >> 8;
        lengths += code;
      }
      put(bits, lengths & 0xff);
    }
    for (; count > 0; --count)
      put(codes[symbols[count - 1]] >> 8, codes[symbols[count - 1]] & 0xff);
    put(1, 1);
  }
};

}  // namespace cubelet::cpu
