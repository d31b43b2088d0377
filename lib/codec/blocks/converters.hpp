// Between stored values and work values, which are measured in units of about one bound.
#pragma once

#include <limits>

#include "codec/blocks/logarithm.hpp"
#include "codec/blocks/value_map.hpp"

namespace cubelet {

// A converter has a Word for a value's bits, and read, write, to_work, from_work, holds (whether a
// decoded value keeps the bound), distance, and kLinear. All but AnyConverter also have keeps
// (whether a work value does) and expect_no_zeros (which lets the compiler drop their test).
template <class S>
struct StoredAs {
  using Stored = S;
  using Word = typename S::Word;
  CUBELET_HOST_DEVICE static Word read(const View& view, int z, int y, int x) {
    return read_value<S>(view, z, y, x);
  }
  CUBELET_HOST_DEVICE static void write(const View& view, int z, int y, int x, Word bits) {
    write_value<S>(view, z, y, x, bits);
  }
};

CUBELET_HOST_DEVICE bool is_unbounded(const ValueMap& map, const Scale& scale) {
  return map.error_mode == ErrorMode::kAverage && scale.bound > 0;
}

template <class S, class Real>
using CarrierFor = std::conditional_t<S::kBits == 64, double, Real>;

template <class S, class Real>
class LinearFloat : public StoredAs<S> {
 public:
  using Word = typename S::Word;
  using Carrier = CarrierFor<S, Real>;
  static constexpr bool kLinear = true;

  CUBELET_HOST_DEVICE LinearFloat(const ValueMap& map, const Scale& scale)
      : lowest_(S::number(static_cast<Word>(scale.lowest))),
        highest_(S::number(static_cast<Word>(scale.highest))),
        base_(map.anchored && lowest_ <= 0 && highest_ >= 0
                  ? 0
                  : lowest_ * Carrier{0.5} + highest_ * Carrier{0.5} + Carrier{0}),
        unit_(static_cast<Carrier>(scale.unit)),
        per_unit_(1 / unit_),
        limit_(is_unbounded(map, scale) ? Carrier{INFINITY} : max(at_most(scale.bound), kTiny)),
        limit_at_zero_(map.anchored ? kTiny : limit_) {}

  [[nodiscard]] CUBELET_HOST_DEVICE Real to_work(Word bits) const {
    return static_cast<Real>((S::number(bits) - base_) * per_unit_);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Word from_work(Real work, bool /*negative*/) const {
    return rounded(clamp(unclamped(work), lowest_, highest_));
  }
  // Rounding never takes a difference that is over the limit to below it.
  [[nodiscard]] CUBELET_HOST_DEVICE bool holds(Word decoded, Word original) const {
    const Carrier wanted = S::number(original);
    const Carrier error = absolute(static_cast<Carrier>(S::number(decoded)) - wanted);
    return error < (wanted == 0 ? limit_at_zero_ : limit_);
  }
  // The sign of a zero does not matter here, so a GPU can clamp in half the instructions.
  [[nodiscard]] CUBELET_HOST_DEVICE bool keeps(Real work, Word original) const {
    return holds(rounded(fmin(fmax(unclamped(work), lowest_), highest_)), original);
  }
  CUBELET_HOST_DEVICE void expect_no_zeros() { limit_at_zero_ = limit_; }
  [[nodiscard]] CUBELET_HOST_DEVICE double distance(Word a, Word b) const {
    return absolute(static_cast<double>(S::number(a)) - S::number(b));
  }

 private:
  // No error but 0 is less.
  static constexpr Carrier kTiny = std::numeric_limits<Carrier>::denorm_min();

  [[nodiscard]] CUBELET_HOST_DEVICE Carrier unclamped(Real work) const {
    return fma(static_cast<Carrier>(work), unit_, base_);
  }
  CUBELET_HOST_DEVICE static Word rounded(Carrier value) {
    return S::from_number(static_cast<typename S::Float>(value));
  }
  CUBELET_HOST_DEVICE static Carrier at_most(double bound) {
    if constexpr (sizeof(Carrier) == 8) return bound;
    const auto near = static_cast<float>(min(bound, 0x1p127));
    return near > bound ? bit_cast<float>(bit_cast<uint32_t>(near) - 1) : near;
  }

  Carrier lowest_, highest_, base_, unit_, per_unit_, limit_, limit_at_zero_;
};

template <class S, class Real>
class LinearInteger : public StoredAs<S> {
 public:
  using Word = typename S::Word;
  using Signed = std::make_signed_t<Word>;
  using Carrier = CarrierFor<S, Real>;
  static constexpr bool kLinear = true;

  CUBELET_HOST_DEVICE LinearInteger(const ValueMap& map, const Scale& scale)
      : flip_(S::sign_flip(map.type)),
        unit_(static_cast<Carrier>(scale.unit)),
        per_unit_(1 / unit_),
        limit_(is_unbounded(map, scale) || scale.bound >= 2 * kHalfRange
                   ? ~Word{0}
                   : static_cast<Word>(scale.bound)),
        limit_at_zero_(map.anchored ? 0 : limit_) {
    const Word lowest = static_cast<Word>(scale.lowest) ^ flip_;
    const Word highest = static_cast<Word>(scale.highest) ^ flip_;
    const bool from_zero =
        map.anchored && lowest == flip_ && static_cast<Signed>(highest - lowest) >= 0;
    base_ = from_zero ? lowest : highest - (highest - lowest) / 2;
    below_ = static_cast<Signed>(lowest - base_);
    above_ = static_cast<Signed>(highest - base_);
  }

  [[nodiscard]] CUBELET_HOST_DEVICE Real to_work(Word bits) const {
    const auto offset = static_cast<Signed>((bits ^ flip_) - base_);
    return static_cast<Real>(static_cast<Carrier>(offset) * per_unit_);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Word from_work(Real work, bool /*negative*/) const {
    // The largest Carrier that a Signed can take.
    constexpr auto kReach =
        static_cast<Carrier>(kHalfRange * (1 - (sizeof(Carrier) == 4 ? 0x1p-24 : 0x1p-53)));
    const Carrier whole = nearest(static_cast<Carrier>(work) * unit_);
    const auto offset =
        static_cast<Signed>(clamp(whole, static_cast<Carrier>(-kHalfRange), kReach));
    return (base_ + static_cast<Word>(clamp(offset, below_, above_))) ^ flip_;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE bool holds(Word decoded, Word original) const {
    return gap(decoded, original) <= (original == 0 ? limit_at_zero_ : limit_);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE bool keeps(Real work, Word original) const {
    return holds(from_work(work, false), original);
  }
  CUBELET_HOST_DEVICE void expect_no_zeros() { limit_at_zero_ = limit_; }
  [[nodiscard]] CUBELET_HOST_DEVICE double distance(Word a, Word b) const {
    const auto rounded = static_cast<double>(gap(a, b));
    return rounded < 0x1p53 ? rounded : rounded * (1 + 0x1p-52);  // never understated
  }

 private:
  static constexpr double kHalfRange = sizeof(Word) == 4 ? 0x1p31 : 0x1p63;

  [[nodiscard]] CUBELET_HOST_DEVICE Word gap(Word a, Word b) const {
    return max(a ^ flip_, b ^ flip_) - min(a ^ flip_, b ^ flip_);
  }

  Word flip_, base_;
  Signed below_, above_;
  Carrier unit_, per_unit_;
  Word limit_, limit_at_zero_;
};

template <class S, class Real>
using Linear = std::conditional_t<S::kFloat, LinearFloat<S, Real>, LinearInteger<S, Real>>;

// For pointwise bounds: works on log2 |value|, and is told each sign.
template <class S, class Real>
class Logarithmic : public StoredAs<S> {
 public:
  using Word = typename S::Word;
  static constexpr bool kLinear = false;

  CUBELET_HOST_DEVICE Logarithmic(const ValueMap& map, const Scale& scale)
      : flip_(S::sign_flip(map.type)),
        lowest_key_(S::key(static_cast<Word>(scale.lowest), flip_)),
        highest_key_(S::key(static_cast<Word>(scale.highest), flip_)),
        largest_(
            max(size(static_cast<Word>(scale.lowest)), size(static_cast<Word>(scale.highest)))),
        base_(map.log_base),
        unit_(scale.unit),
        per_unit_(1 / unit_),
        fraction_(scale.bound * (1 - 0x1p-50)) {}

  [[nodiscard]] CUBELET_HOST_DEVICE Real to_work(Word bits) const {
    return static_cast<Real>((precise_log2<Real>(size(bits)) - base_) * per_unit_);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Word from_work(Real work, bool negative) const {
    const double value = min(precise_exp2(fma(static_cast<double>(work), unit_, base_)), largest_);
    Word key = 0;
    if constexpr (S::kFloat) {
      key = S::key(S::from_number(static_cast<typename S::Float>(negative ? -value : value)), 0);
    } else {
      // Zero's key is `flip_`.
      const auto whole = static_cast<Word>(min(nearest(value), 0x1.fffffffffffffp63));
      key = negative ? flip_ - min(whole, flip_) : flip_ + min(whole, S::kAll - flip_);
    }
    return S::from_key(clamp(key, lowest_key_, highest_key_), flip_);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE bool holds(Word decoded, Word original) const {
    const bool keeps_sign = CUBELET_BOTH(
        S::negative(decoded, flip_) == S::negative(original, flip_), size(decoded) > 0);
    return CUBELET_BOTH(keeps_sign, distance(decoded, original) < fraction_ * size(original));
  }
  // For a value above 0.
  [[nodiscard]] CUBELET_HOST_DEVICE bool keeps(Real work, Word original) const {
    return is_well_within(work, original) || keeps_closely(*this, work, original);
  }
  CUBELET_HOST_DEVICE static void expect_no_zeros() {}
  // For two values of one sign.
  [[nodiscard]] CUBELET_HOST_DEVICE double distance(Word a, Word b) const {
    if constexpr (S::kFloat) return absolute(size(a) - size(b));
    return static_cast<double>(max(a, b) - min(a, b));
  }

 private:
  // A power in float is far quicker than precise_exp2, and tells for all but values at the very
  // edge of the bound. Its errors and the rounding to float32 come to under 2^-21 of the value, and
  // from_work's limits only bring a value nearer.
  [[nodiscard]] CUBELET_HOST_DEVICE bool is_well_within(Real work, Word original) const {
    static_assert(S::kFloat && S::kBits == 32);
    const int octave = static_cast<int>(original >> 23) - 127;
    const auto wanted = bit_cast<float>((original & 0x7fffff) | 0x3f800000);
    const auto exponent = static_cast<float>(fma(static_cast<double>(work), unit_, base_) - octave);
    const float room = static_cast<float>(min(fraction_, 0.5)) - 0x1p-19F;
    return CUBELET_BOTH(octave > -120 && octave < 120,
                        absolute(exp2f(exponent) - wanted) < room * wanted);
  }
  [[nodiscard]] CUBELET_RARE static bool keeps_closely(Logarithmic self, Real work, Word original) {
    return self.holds(self.from_work(work, false), original);
  }

  [[nodiscard]] CUBELET_HOST_DEVICE double size(Word bits) const {
    if constexpr (S::kFloat) return S::number(S::magnitude(bits, flip_));
    return static_cast<double>(S::magnitude(bits, flip_));
  }

  Word flip_, lowest_key_, highest_key_;
  double largest_, base_, unit_, per_unit_, fraction_;
};

// The rare cases, for any type, at the price of deciding anew for each value: pointwise bounds, a
// fill value inside the data's range, and pinned extremes. One copy of each loop serves them all.
template <class Real>
class AnyConverter {
 public:
  using Word = uint64_t;
  static constexpr bool kLinear = false;

  CUBELET_HOST_DEVICE AnyConverter(const ValueMap& map, const Scale& scale)
      : map_(&map), scale_(&scale) {}

  CUBELET_HOST_DEVICE static Word read(const View& view, int z, int y, int x) {
    return read_bits(view, z, y, x);
  }
  CUBELET_HOST_DEVICE static void write(const View& view, int z, int y, int x, Word bits) {
    write_bits(view, z, y, x, bits);
  }
  [[nodiscard]] CUBELET_RARE Real to_work(Word bits) const {
    return with_converter([=]<class C>(const C& converter) {
      return converter.to_work(static_cast<typename C::Word>(bits));
    });
  }
  [[nodiscard]] CUBELET_RARE Word from_work(Real work, bool negative) const {
    return with_converter(
        [=](const auto& converter) -> Word { return converter.from_work(work, negative); });
  }
  [[nodiscard]] CUBELET_RARE bool holds(Word decoded, Word original) const {
    if (decoded == original) return true;
    if (map_->pull(original) != 0) return false;
    if (map_->fill_in_range && is_missing(map_->missing, map_->type, decoded)) return false;
    return with_converter([=]<class C>(const C& converter) {
      using Own = typename C::Word;
      return converter.holds(static_cast<Own>(decoded), static_cast<Own>(original));
    });
  }
  [[nodiscard]] CUBELET_RARE double distance(Word a, Word b) const {
    return with_converter([=]<class C>(const C& converter) {
      return converter.distance(static_cast<typename C::Word>(a), static_cast<typename C::Word>(b));
    });
  }

 private:
  template <class Action>
  CUBELET_HOST_DEVICE auto with_converter(Action action) const {
    return with_storage(map_->type, [&]<class S>(S) {
      if (map_->error_mode == ErrorMode::kPointwise) {
        return action(Logarithmic<S, Real>(*map_, *scale_));
      }
      return action(Linear<S, Real>(*map_, *scale_));
    });
  }

  const ValueMap* map_;
  const Scale* scale_;
};

// Each pair that has loops of its own adds to the build time. A GPU is quick enough without them.
// Of pointwise bounds, only float32 in a narrow brick has any.
template <class S, class Real>
inline constexpr bool kHasOwnLoops =
#ifdef __CUDA_ARCH__
    S::kFloat ? S::kBits >= 32 : S::kBits <= 16 && sizeof(Real) == 4;
#else
    sizeof(Real) == 4 ? S::kFloat || S::kBits <= 32 : S::kFloat&& S::kBits >= 32;
#endif

// Calls `action` with the std::type_identity of the fastest converter for the map. With `careful`,
// that is one whose holds() knows of fill values and pinned extremes.
template <class Real, class Action>
CUBELET_HOST_DEVICE void with_converter(const ValueMap& map, bool careful, Action action) {
  if constexpr (sizeof(Real) == 4) {
    if (map.error_mode == ErrorMode::kPointwise && !careful && map.type == Type::kF32)
      return action(std::type_identity<Logarithmic<Storage<uint32_t, true>, Real>>());
  }
  const bool done = map.error_mode != ErrorMode::kPointwise && !careful &&
                    with_storage(map.type, [&]<class S>(S) {
                      if constexpr (kHasOwnLoops<S, Real>) {
                        action(std::type_identity<Linear<S, Real>>());
                      }
                      return kHasOwnLoops<S, Real>;
                    });
  if (!done) action(std::type_identity<AnyConverter<Real>>());
}

}  // namespace cubelet
