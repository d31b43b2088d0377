// Predicts the fast-path blocks that may take the predictor, and tests their values.
#include "cuda/fast_path_work_item.cuh"
#include "cuda/wavefront_ring.cuh"

namespace cubelet::cuda {
namespace {

template <class T, class Combine = Sum>
CUBELET_DEVICE T reduce_in_half(T value, Combine combine = {}) {
  CUBELET_UNROLL
  for (int span = 8; span > 0; span /= 2)
    value = combine(value, __shfl_xor_sync(kAllLanes, value, span));
  return value;
}

// By half a warp. The two halves of a warp work together.
template <class C, bool kAverage, class S = typename C::Stored>
class BlockPredictor {
 public:
  CUBELET_DEVICE explicit BlockPredictor(const FastPathWorkItem& work_item)
      : converter_(work_item.converter<C>()),
        stored_(work_item.values),
        per_bound_(work_item.per_bound),
        has_zeros_(C::kLinear && !kAverage && __any_sync(kAllLanes, work_item.has_zeros) != 0),
        sinks_zeros_(work_item.rules.sinks_zeros),
        snaps_(work_item.snaps) {}

  CUBELET_DEVICE void run(Prediction& out) {
    const int level = find_level();
    level_ = static_cast<float>(level);
    bool holds = true;
    BiasSum bias;
    Errors errors;
    Originals originals = load(0);
    CUBELET_NO_UNROLL
    for (int wavefront = 0; wavefront < wavefront_count(whole_block()); ++wavefront) {
      const WavefrontRing ring(wavefront);
      stored_.look_ahead(wavefront + 3);
      has_zeros_ ? put_work<true>(originals, ring) : put_work<false>(originals, ring);
      __syncwarp();
      holds &= predict_row(ring, out);
      __syncwarp();
      const Originals next = load(wavefront + 1);  // they arrive during the check
      holds &= has_zeros_ ? all_keep<true>(ring, originals) : all_keep<false>(ring, originals);
      if constexpr (kAverage) add_errors(ring, originals, errors);
      add_bias(ring, WavefrontRows(whole_block(), wavefront), bias);
      originals = next;
    }
    const int faults = reduce_in_half(holds ? 0 : 1);
    bias.sum = reduce_in_half(bias.sum);
    if constexpr (kAverage)
      errors = {reduce_in_half(errors.relative_squares), reduce_in_half(errors.worst, Most())};
    if (lane_in_half() != 0) return;
    out.errors = errors;
    out.level = level;
    out.is_usable = faults == 0;
    out.leans = bias.is_large(kWholeBlockSamples);
  }

 private:
  using Originals = typename StoredRows<S>::Share;

  template <bool kHasZeros = true>
  [[nodiscard]] CUBELET_DEVICE float work(typename S::Word bits) const {
    const float own = converter_.to_work(bits);
    return kHasZeros && sinks_zeros_ ? sunk(own) : own;
  }
  [[nodiscard]] CUBELET_DEVICE float work_at(int z, int y, int i) const {
    return work(__ldg(stored_.row(z, y) + x_of(i)));
  }

  // A lane that has no row in this wavefront gets the block's first, and leaves it as it is.
  [[nodiscard]] CUBELET_DEVICE Originals load(int wavefront) const {
    return stored_.load(wavefront, [](const auto* place) { return __ldg(place); });
  }

  // False if a code does not fit.
  CUBELET_DEVICE static bool predict_row(const WavefrontRing& ring, Prediction& out) {
    const WavefrontRow at = ring.own_row();
    auto* codes =
        reinterpret_cast<uint4*>(in_global(out.codes) + Prediction::row_start(at.z, at.y));
    float largest = 0;
    uint32_t shorts[8] = {};
    ring.walk([&](int x, float own, Guess<float> guess) {
      const float twice = guess.twice_code(own);
      largest = fmaxf(largest, fabsf(twice));
      shorts[x % 8] = bit_cast<uint32_t>(twice + kRoundsToEven<float>);  // ends in the code's bits
      const auto pair = [&](int i) { return __byte_perm(shorts[i], shorts[i + 1], 0x5410); };
      if (x % 8 == 7) codes[x / 8] = {pair(0), pair(2), pair(4), pair(6)};
      return guess.value() + twice;
    });
    return largest <= 2 * INT16_MAX;
  }

  template <bool kHasZeros>
  CUBELET_DEVICE void put_work(const Originals& originals, const WavefrontRing& ring) const {
    CUBELET_UNROLL
    for (int n = 0; n < 2 * kWavefrontRows; ++n)
      ring.value(n / 2, x_of(n % 2)) = work<kHasZeros>(originals.of[n / 2][n % 2]) - level_;
  }

  template <bool kHasZeros>
  [[nodiscard]] CUBELET_DEVICE bool all_keep(const WavefrontRing& ring,
                                             const Originals& originals) const {
    auto converter = converter_;
    if (!kHasZeros) converter.expect_no_zeros();
    const LevelRestorer restored(level_, snaps_);
    bool all = true;
    CUBELET_UNROLL
    for (int n = 0; n < 2 * kWavefrontRows; ++n) {
      const float decoded = ring.value(n / 2, x_of(n % 2));
      all &= converter.keeps(kHasZeros ? restored(decoded) : decoded + level_,
                             originals.of[n / 2][n % 2]);
    }
    return all;
  }

  CUBELET_DEVICE void add_errors(const WavefrontRing& ring, const Originals& originals,
                                 Errors& errors) const {
    const uint32_t busy = ring.busy_lanes();
    CUBELET_UNROLL
    for (int n = 0; n < 2 * kWavefrontRows; ++n) {
      const auto original = originals.of[n / 2][n % 2];
      const auto decoded = converter_.from_work(ring.value(n / 2, x_of(n % 2)) + level_, false);
      errors.add(converter_.distance(has_bit(busy, n / 2) ? decoded : original, original),
                 per_bound_);
    }
  }

  [[nodiscard]] CUBELET_DEVICE int find_level() const {
    int sum = 0;
    CUBELET_NO_UNROLL
    for (int z = kSampledPlane; z < kEdge; z += 4) {
      CUBELET_UNROLL
      for (int n = 0; n < 16; ++n) sum += level_sample(work_at(z, kSampledRow + n / 2 * 4, n % 2));
    }
    return reduce_in_half(sum) / kWholeBlockSamples;
  }

  CUBELET_DEVICE void add_bias(const WavefrontRing& ring, const WavefrontRows& rows,
                               BiasSum& bias) const {
    if ((rows.wavefront - 2 * kSampledPlane - kSampledRow) % 4 != 0) return;
    const int first = (kSampledPlane - rows.first) & 3;
    CUBELET_UNROLL
    for (int n = 0; n < 8; ++n) {
      const int row = first + n / 2 * 4;
      const int z = rows.z(min(row, rows.count - 1));
      const float error = ring.value(WavefrontRing::lane_of(z), x_of(n % 2)) -
                          (work_at(z, rows.wavefront - 2 * z, n % 2) - level_);
      bias.add(row < rows.count ? error : 0);
    }
  }

  C converter_;
  StoredRows<S> stored_;
  double per_bound_;
  bool has_zeros_;  // in either half
  bool sinks_zeros_, snaps_;
  float level_ = 0;
};

CUBELET_WAVEFRONT_KERNEL void predict_fast_path_blocks(const __grid_constant__ Batch batch,
                                                       Prediction* predictions) {
  __shared__ __align__(16) std::byte work_items[kBlocksAtOnce][sizeof(FastPathWorkItem)];
  const int brick = own_brick(batch);
  if (__syncthreads_or(batch.pool.is_spent()) != 0 ||
      !(predicts_beside_trials(batch) ? can_have_predictions(batch, brick)
                                      : needs_predictions(batch, brick)))
    return;
  const auto is_wanted = [&](WorkItem work_item) {
    return !batch.blocks_of(work_item.brick)[work_item.index].plan.flat &&
           !batch.bricks[work_item.brick].learning.has_trial(work_item.index) &&
           is_plain(batch, work_item);
  };
  for_block_pairs(batch, is_wanted, [&](WorkItem work_item) {
    auto& own = *reinterpret_cast<FastPathWorkItem*>(work_items[WavefrontWarps::thread() / 16]);
    if (lane_in_half() == 0) fill_work_item(batch, work_item, own);
    __syncwarp();
    const ValueMap& map = batch.bricks[brick].map;
    with_fast_path_converter(map.type, map.error_mode, [&]<class C>(std::type_identity<C>) {
      Prediction& out = predictions[prediction_index(batch, work_item)];
      if constexpr (C::kLinear) {
        if (map.error_mode == ErrorMode::kAverage) return BlockPredictor<C, true>(own).run(out);
      }
      BlockPredictor<C, false>(own).run(out);
    });
  });
}

}  // namespace

cudaError_t launch_fast_path_predictor(cudaStream_t stream, const Batch& batch, std::byte* room) {
  return launch_wavefronts(stream, predict_fast_path_blocks, batch,
                           reinterpret_cast<Prediction*>(room));
}

}  // namespace cubelet::cuda
