// The checksum of a whole brick by one thread block. The first warp walks the serial chain over the
// sums of one round of KiBs, while the others sum the next round.
#pragma once

#include "codec/blocks/body/checksum.hpp"
#include "cuda/loops.cuh"

namespace cubelet::cuda {

template <int kWarps>
struct BrickHasher {
  using Team = GpuLoops<kWarps>;
  static constexpr int kSpanKibs = 4;  // that a warp asks memory for at once
  static constexpr int kRoundKibs = kSpanKibs * (kWarps - 1);

  // `words_from(i)` gives a function from the index of a word, `i` or later and never falling, to
  // that word. Each word of the whole KiBs is then passed to `use(index, word)`. The rest must be
  // in memory. The first thread gets the result.
  template <class WordsFrom, class Use>
  CUBELET_DEVICE uint64_t run(const Checksum& checksum, WordsFrom words_from, Use use) {
    const int lane = Team::lane();
    const auto count = static_cast<int>(checksum.whole_blocks());
    uint64_t keys[4];
    CUBELET_UNROLL
    for (int i = 0; i < 4; ++i) keys[i] = checksum.key_of_word(4 * i + lane / 8, lane % 8);
    uint64_t state = Checksum::first_state(lane % 8);
    if (Team::thread() < 4 && checksum.has_blocks())
      checksum.add_block(count, lane, last_sums + 2 * lane);
    for (int first = 0, round = 0; first < count; first += kRoundKibs, round ^= 1) {
      const int own = first + kSpanKibs * (Team::warp() - 1);
      if (Team::warp() > 0 && own < count) {
        sum_span(own, min(count - own, kSpanKibs), keys, words_from(256U * own), use,
                 sums[round] + 8 * (own - first));
      }
      Team::wait();
      if (Team::thread() < 8)
        state = checksum.advanced(state, lane, sums[round], min(count - first, kRoundKibs));
    }
    if (Team::thread() < 8) states[lane] = state;
    __syncwarp();
    return Team::thread() == 0 ? checksum.result(states, last_sums) : 0;
  }

  uint64_t sums[2][8 * kRoundKibs];
  uint64_t last_sums[8];
  uint64_t states[8];

 private:
  // A lane owns two words in every 64.
  template <class Words, class Use>
  CUBELET_DEVICE static void sum_span(int first_kib, int count, const uint64_t (&keys)[4],
                                      Words word_at, Use use, uint64_t* to) {
    const auto index = [first = 256U * first_kib + 2 * Team::lane()](int i) {
      return first + i / 2 * 64 + i % 2;
    };
    uint32_t words[8 * kSpanKibs];
    CUBELET_UNROLL
    for (int i = 0; i < 8 * kSpanKibs; ++i) words[i] = i / 8 < count ? word_at(index(i)) : 0;
    CUBELET_UNROLL
    for (int kib = 0; kib < kSpanKibs; ++kib) {
      if (kib >= count) break;
      uint64_t products = 0, plain = 0;
      CUBELET_UNROLL
      for (int i = 8 * kib; i < 8 * kib + 8; i += 2) {
        use(index(i), words[i]);
        use(index(i + 1), words[i + 1]);
        const uint64_t both = words[i] | uint64_t{words[i + 1]} << 32;
        products += Checksum::product_of_halves(both ^ keys[i % 8 / 2]);
        plain += both;
      }
      uint64_t sum = products + __shfl_xor_sync(kAllLanes, plain, 1);
      sum += __shfl_xor_sync(kAllLanes, sum, 8);
      sum += __shfl_xor_sync(kAllLanes, sum, 16);
      if (Team::lane() < 8) to[8 * kib + Team::lane()] = sum;
    }
  }
};

}  // namespace cubelet::cuda
