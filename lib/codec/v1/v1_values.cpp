#include "codec/v1/v1_values.hpp"

#include <algorithm>
#include <limits>

#include "codec/v1/v1_dispatch.hpp"

namespace cubelet::v1 {
namespace {

template <class S, class Real>
using Carrier = std::conditional_t<S::kBits == 64, double, Real>;

// Each of these four turns a row of the tile into values. It takes all 32, whatever the block's
// width, since a loop of fixed length makes much less code.
template <class S, class Real>
class FloatRows {
 public:
  using Word = typename S::Word;
  using Number = Carrier<S, Real>;

  CUBELET_HOST_DEVICE FloatRows(const V1Block& block, const V1Scale& scale)
      : level_(static_cast<Real>(block.level)),
        lowest_(S::number(static_cast<Word>(scale.lowest))),
        highest_(S::number(static_cast<Word>(scale.highest))),
        base_(lowest_ * Number{0.5} + highest_ * Number{0.5} + Number{0}),
        unit_(static_cast<Number>(scale.unit)) {}

  CUBELET_HOST_DEVICE void convert(const V1Tile<Real>& tile, int z, int y, Word* out) const {
    const Real* work = tile.work + tile_place(z, y, 0);
    for (int x = 0; x < kEdge; ++x) {
      const Number value = fma(static_cast<Number>(work[x] + level_), unit_, base_);
      out[x] = S::from_number(static_cast<typename S::Float>(clamp(value, lowest_, highest_)));
    }
  }

 private:
  Real level_;
  Number lowest_, highest_, base_, unit_;
};

template <class S, class Real>
class IntegerRows {
 public:
  using Word = typename S::Word;
  using Signed = std::make_signed_t<Word>;
  using Number = Carrier<S, Real>;

  CUBELET_HOST_DEVICE IntegerRows(const V1Block& block, const V1Scale& scale)
      : level_(static_cast<Real>(block.level)),
        unit_(static_cast<Number>(scale.unit)),
        flip_(S::sign_flip(scale.type)) {
    const Word lowest = static_cast<Word>(scale.lowest) ^ flip_;
    const Word highest = static_cast<Word>(scale.highest) ^ flip_;
    base_ = highest - (highest - lowest) / 2;
    below_ = static_cast<Signed>(lowest - base_);
    above_ = static_cast<Signed>(highest - base_);
  }

  CUBELET_HOST_DEVICE void convert(const V1Tile<Real>& tile, int z, int y, Word* out) const {
    constexpr Number kHalfRange = sizeof(Word) == 4 ? 0x1p31F : 0x1p63F;
    // The largest Number that a Signed can take.
    constexpr Number kReach = kHalfRange * (1 - std::numeric_limits<Number>::epsilon() / 2);
    const Real* work = tile.work + tile_place(z, y, 0);
    Number whole[kEdge];
    for (int x = 0; x < kEdge; ++x) {
      whole[x] = clamp(nearest(static_cast<Number>(work[x] + level_) * unit_), -kHalfRange, kReach);
    }
    for (int x = 0; x < kEdge; ++x) {
      const Signed offset = clamp(static_cast<Signed>(whole[x]), below_, above_);
      out[x] = (base_ + static_cast<Word>(offset)) ^ flip_;
    }
  }

 private:
  Real level_;
  Number unit_;
  Word flip_, base_;
  Signed below_, above_;
};

CUBELET_HOST_DEVICE double two_to_the(int n) {
  return bit_cast<double>(static_cast<uint64_t>(n + 1023) << 52);
}

// exp2(work * unit + log_base) for a row, with the same bits everywhere, which libm's are not.
template <class Real>
CUBELET_HOST_DEVICE void magnitudes(const Real* work, Real level, const V1Scale& scale,
                                    double* out) {
  const double unit = scale.unit;
  const double base = scale.log_base;
  double fraction[kEdge];
  double series[kEdge];
  int whole[kEdge];
  for (int x = 0; x < kEdge; ++x) series[x] = fma(static_cast<double>(work[x] + level), unit, base);
  for (double& power : series) power = clamp(power, -1100.0, 1100.0);
  for (int x = 0; x < kEdge; ++x) {
    whole[x] = static_cast<int>(nearest(series[x]));
    fraction[x] = (series[x] - nearest(series[x])) * 0.6931471805599453;
    series[x] = 1;
  }
  for (int k = 13; k >= 1; --k) {
    for (int x = 0; x < kEdge; ++x) series[x] = series[x] * (fraction[x] * (1.0 / k)) + 1;
  }
  for (int x = 0; x < kEdge; ++x) {
    out[x] = series[x] * two_to_the(whole[x] / 2) * two_to_the(whole[x] - whole[x] / 2);
  }
}

template <class S, class Real>
class PointwiseRows {
 public:
  using Word = typename S::Word;

  CUBELET_HOST_DEVICE PointwiseRows(const V1Block& block, const V1Scale& scale)
      : block_(block),
        scale_(scale),
        flip_(S::sign_flip(scale.type)),
        lowest_key_(S::key(static_cast<Word>(scale.lowest), flip_)),
        highest_key_(S::key(static_cast<Word>(scale.highest), flip_)),
        largest_(max(absolute(to_double(scale.type, scale.lowest)),
                     absolute(to_double(scale.type, scale.highest)))) {}

  CUBELET_HOST_DEVICE void convert(const V1Tile<Real>& tile, int z, int y, Word* out) const {
    double sizes[kEdge];
    run_vectorised<magnitudes<Real>>(tile.work + tile_place(z, y, 0),
                                     static_cast<Real>(block_.level), scale_, +sizes);
    const uint32_t negatives = block_.signs ? tile.negative[z * kEdge + y] : 0;
    for (int x = 0; x < kEdge; ++x) {
      const Word key = key_for(min(sizes[x], largest_), (negatives >> x & 1) != 0);
      out[x] = S::from_key(clamp(key, lowest_key_, highest_key_), flip_);
    }
  }

 private:
  [[nodiscard]] CUBELET_HOST_DEVICE Word key_for(double size, bool negative) const {
    if constexpr (S::kFloat) {
      return S::key(S::from_number(static_cast<typename S::Float>(negative ? -size : size)), 0);
    } else {
      // Zero's key is `flip_`.
      const auto whole = static_cast<Word>(min(nearest(size), 0x1.fffffffffffffp63));
      return negative ? flip_ - min(whole, flip_) : flip_ + min(whole, S::kAll - flip_);
    }
  }

  const V1Block& block_;
  const V1Scale& scale_;
  Word flip_, lowest_key_, highest_key_;
  double largest_;
};

template <class S, class Real>
class ExactRows {
 public:
  using Word = typename S::Word;

  CUBELET_HOST_DEVICE ExactRows(const V1Block& block, const V1Scale& scale)
      : level_(static_cast<Word>(block.level)),
        flip_(S::sign_flip(scale.type)),
        shift_(block.shift) {}

  CUBELET_HOST_DEVICE void convert(const V1Tile<Real>& tile, int z, int y, Word* out) const {
    const auto* codes = tile.codes + tile_place(z, y, 0);
    for (int x = 0; x < kEdge; ++x) {
      const Word number = static_cast<Word>(codes[x]) + level_;
      if constexpr (S::kFloat) {
        const Word negative = 0 - (number >> (8 * sizeof(Word) - 1));
        out[x] = ((number ^ negative) << shift_ & (S::kSign - 1)) | (negative & S::kSign);
      } else {
        out[x] = ((number << shift_) + S::kSign) ^ flip_;
      }
    }
  }

 private:
  Word level_, flip_;
  int shift_;
};

template <class S, class Rows, class Real>
CUBELET_HOST_DEVICE void store_rows(const V1Block& block, const V1Scale& scale,
                                    const V1Tile<Real>& tile, const View& target) {
  using Bits = typename S::Bits;
  const Rows rows(block, scale);
  const View values = target;
  for (int z = 0; z < values.shape.z; ++z) {
    for (int y = 0; y < values.shape.y; ++y) {
      // Rows are too short and too far apart for the processor to fetch ahead by itself.
      const std::byte* ahead = values.window({min(z + 1, values.shape.z - 1), y, 0}, {}).data;
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + values.shape.x * sizeof(Bits) - 1);
      typename S::Word words[kEdge];
      rows.convert(tile, z, y, words);
      Bits bits[kEdge];
      for (int x = 0; x < kEdge; ++x) bits[x] = static_cast<Bits>(words[x]);
      std::memcpy(values.window({z, y, 0}, {}).data, bits, values.shape.x * sizeof(Bits));
    }
  }
}

}  // namespace

template <class Real>
void store_tile(const V1Block& block, const V1Scale& scale, const V1Tile<Real>& tile,
                const View& values) {
  with_storage(scale.type, [&]<class S>(S) {
    using Linear = std::conditional_t<S::kFloat, FloatRows<S, Real>, IntegerRows<S, Real>>;
    if (block.exact) {
      store_rows<S, ExactRows<S, Real>>(block, scale, tile, values);
    } else if (scale.pointwise) {
      store_rows<S, PointwiseRows<S, Real>>(block, scale, tile, values);
    } else {
      run_vectorised<store_rows<S, Linear, Real>>(block, scale, tile, values);
    }
  });
}

template void store_tile(const V1Block&, const V1Scale&, const V1Tile<float>&, const View&);
template void store_tile(const V1Block&, const V1Scale&, const V1Tile<double>&, const View&);

void store_pattern(uint64_t bits, const BitRows* mask, const View& values) {
  const uint32_t all = ~0U >> (kEdge - values.shape.x);
  with_storage(values.type, [&]<class S>(S) {
    const auto value = static_cast<typename S::Bits>(bits);
    for (int z = 0; z < values.shape.z; ++z) {
      for (int y = 0; y < values.shape.y; ++y) {
        auto* row = reinterpret_cast<typename S::Bits*>(values.window({z, y, 0}, {}).data);
        uint32_t left = mask != nullptr ? (*mask)[z * kEdge + y] & all : all;
        if (left == all) {
          std::fill_n(row, values.shape.x, value);
          continue;
        }
        for (; left != 0; left &= left - 1) row[trailing_zeros(left)] = value;
      }
    }
  });
}

}  // namespace cubelet::v1
