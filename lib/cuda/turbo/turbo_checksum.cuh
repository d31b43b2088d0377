// A brick's checksum in two parts: the sums of its KiBs, which any warp can make, and the serial
// chain over those.
#pragma once

#include "codec/blocks/body/checksum.hpp"
#include "cuda/loops.cuh"

namespace cubelet::cuda {

// For one warp. A lane owns one word in every 32.
class KibSummer {
 public:
  static constexpr int kKibs = 4;  // that it asks memory for at once
  using Words = uint32_t[8];       // a lane's, of one KiB

  CUBELET_DEVICE explicit KibSummer(const Checksum& checksum) {
    CUBELET_UNROLL
    for (int i = 0; i < 4; ++i)
      keys_[i] = checksum.key_of_word(4 * i + lane() % 2 * 2 + lane() / 16, lane() / 2 % 8);
  }

  // For up to kKibs, calls load(index of the first, words) and later use(index, words). Leaves
  // eight sums for each.
  template <class Load, class Use>
  CUBELET_DEVICE void run(int first_kib, int count, Load load, Use use, uint64_t* sums) const {
    const uint32_t first = 256U * first_kib + lane();
    Words words[kKibs];
    CUBELET_UNROLL
    for (int kib = 0; kib < kKibs; ++kib) {
      if (kib < count) load(first + 256 * kib, words[kib]);
    }
    CUBELET_UNROLL
    for (int kib = 0; kib < kKibs; ++kib) {
      if (kib >= count) break;
      use(first + 256 * kib, words[kib]);
      uint64_t products = 0, plain = 0;
      CUBELET_UNROLL
      for (int i = 0; i < 4; ++i) {
        // Of two rows of 32 words, even lanes take the pairs of the first, and odd ones the rest.
        const bool is_odd = lane() % 2 != 0;
        const uint32_t first_row = words[kib][2 * i], second_row = words[kib][2 * i + 1];
        const uint32_t other = __shfl_xor_sync(kAllLanes, is_odd ? first_row : second_row, 1);
        const uint64_t both = (is_odd ? other : first_row) | uint64_t{is_odd ? second_row : other}
                                                                 << 32;
        products += Checksum::product_of_halves(both ^ keys_[i]);
        plain += both;
      }
      uint64_t sum = products + __shfl_xor_sync(kAllLanes, plain, 2);
      sum += __shfl_xor_sync(kAllLanes, sum, 1);
      sum += __shfl_xor_sync(kAllLanes, sum, 16);
      if (lane() < 16 && lane() % 2 == 0) sums[8 * kib + lane() / 2] = sum;
    }
  }

 private:
  CUBELET_DEVICE static int lane() { return GpuLoops<1>::lane(); }

  uint64_t keys_[4];
};

// For one thread block, in shared memory. The first warp walks the chain over the sums of one round
// of KiBs, while each of the others brings those of kSpanKibs for the next round.
template <int kWarps, int kSpanKibs>
struct BrickHasher {
  using Team = GpuLoops<kWarps>;
  static constexpr int kRoundKibs = kSpanKibs * (kWarps - 1);

  // A warp calls bring(first KiB, count, sums). What follows the whole KiBs must be in memory, with
  // the 64 bytes before it. The first thread gets the result.
  template <class Bring>
  CUBELET_DEVICE uint64_t run(const Checksum& checksum, Bring bring) {
    const int lane = Team::lane();
    const auto count = static_cast<int>(checksum.whole_blocks());
    uint64_t state = Checksum::first_state(lane % 8);
    for (int first = 0, round = 0; first < count; first += kRoundKibs, round ^= 1) {
      const int own = first + kSpanKibs * (Team::warp() - 1);
      if (Team::warp() > 0 && own < count)
        bring(own, min(count - own, kSpanKibs), sums[round] + 8 * (own - first));
      Team::wait();
      if (Team::thread() < 8)
        state = checksum.advanced(state, lane, sums[round], min(count - first, kRoundKibs));
    }
    if (Team::thread() < 8) states[lane] = state;
    if (Team::warp() == 1 && lane < 4 && checksum.has_blocks())
      checksum.add_block(count, lane, last_sums + 2 * lane);
    Team::wait();
    return Team::thread() == 0 ? checksum.result(states, last_sums) : 0;
  }

  alignas(16) uint64_t sums[2][8 * kRoundKibs];
  uint64_t last_sums[8];
  uint64_t states[8];
};

}  // namespace cubelet::cuda
