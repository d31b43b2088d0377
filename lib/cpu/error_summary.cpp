// Built once for each instruction set, by Highway.
#include "cpu/error_summary.hpp"

#include <array>
#include <cstring>
#include <type_traits>

#include "base/element.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/error_summary.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;

template <class Stored>
HWY_INLINE hn::Vec<Doubles> load_as_doubles(const std::byte* bytes) {
  constexpr hn::Rebind<Stored, Doubles> kStored;
  Stored values[hn::MaxLanes(kStored)];
  std::memcpy(values, bytes, sizeof values);
  const auto stored = hn::LoadU(kStored, values);
  if constexpr (sizeof(Stored) == 8) {
    return stored;
  } else if constexpr (sizeof(Stored) == 4) {
    return hn::PromoteTo(Doubles(), stored);
  } else {
    return hn::PromoteTo(Doubles(), hn::PromoteTo(hn::Rebind<int32_t, Doubles>(), stored));
  }
}

class ErrorLanes {
 public:
  using V = hn::Vec<Doubles>;

  HWY_INLINE explicit ErrorLanes(double fraction)
      : fraction_(hn::Set(kD, fraction)),
        lowest_(hn::Set(kD, HUGE_VAL)),
        highest_(hn::Set(kD, -HUGE_VAL)),
        worst_(hn::Zero(kD)),
        excess_(worst_),
        squares_(worst_),
        sum_(worst_) {}

  template <bool kHasFraction>
  HWY_INLINE void add(V before, V after) {
    const V zero = hn::Zero(kD);
    const V change = after - before;
    const V error = hn::Abs(change);
    lowest_ = hn::Min(lowest_, before);
    highest_ = hn::Max(highest_, before);
    worst_ = hn::Max(worst_, error);
    if constexpr (kHasFraction) {
      const V allowed = fraction_ * hn::Abs(before) - hn::Set(kD, kLeastTrustedError);
      excess_ = hn::Max(excess_, error - hn::Max(allowed, zero));
    } else {
      excess_ = worst_;
    }
    squares_ = hn::MulAdd(error, error, squares_);
    sum_ = sum_ + change;
    if (hn::AllFalse(kD, hn::Or(before == zero, after == zero))) return;
    zeros_changed_ += hn::CountTrue(kD, hn::AndNot(after == zero, before == zero));
    became_zero_ += hn::CountTrue(kD, hn::AndNot(before == zero, after == zero));
  }

  [[nodiscard]] HWY_INLINE ErrorSummary summary() const {
    return {hn::GetLane(hn::MinOfLanes(kD, lowest_)),
            hn::GetLane(hn::MaxOfLanes(kD, highest_)),
            hn::GetLane(hn::MaxOfLanes(kD, worst_)),
            hn::GetLane(hn::MaxOfLanes(kD, excess_)),
            hn::GetLane(hn::SumOfLanes(kD, squares_)),
            hn::GetLane(hn::SumOfLanes(kD, sum_)),
            zeros_changed_,
            became_zero_};
  }

 private:
  static constexpr Doubles kD{};

  V fraction_, lowest_, highest_, worst_, excess_, squares_, sum_;
  uint64_t zeros_changed_ = 0;
  uint64_t became_zero_ = 0;
};

template <class Stored, bool kHasFraction>
ErrorSummary summarise_as(const std::byte* original, const std::byte* other, size_t count,
                          double fraction) {
  constexpr size_t kStepBytes = hn::MaxLanes(Doubles()) * sizeof(Stored);
  const size_t size_bytes = count * sizeof(Stored);
  ErrorLanes lanes(fraction);
  size_t at = 0;
  for (; at + kStepBytes <= size_bytes; at += kStepBytes) {
    lanes.add<kHasFraction>(load_as_doubles<Stored>(original + at),
                            load_as_doubles<Stored>(other + at));
  }
  if (at == size_bytes) return lanes.summary();
  // The last vector is filled up with the first original on both sides, which adds nothing.
  std::byte last[2][kStepBytes];
  for (size_t i = 0; i < kStepBytes; ++i) {
    const bool is_inside = at + i < size_bytes;
    last[0][i] = original[is_inside ? at + i : i % sizeof(Stored)];
    last[1][i] = is_inside ? other[at + i] : last[0][i];
  }
  lanes.add<kHasFraction>(load_as_doubles<Stored>(last[0]), load_as_doubles<Stored>(last[1]));
  return lanes.summary();
}

// In lanes as narrow as the values, while the errors are small enough for the sums to fit.
template <class Stored>
ErrorSummary summarise_narrow(const std::byte* original, const std::byte* other, size_t count,
                              double fraction) {
  using Size = std::make_unsigned_t<Stored>;
  constexpr int kMostError = 1024;
  static_assert(kMostSummarised * kMostError * kMostError <= INT32_MAX);
  const auto at = [](const std::byte* values, size_t i) HWY_ATTR {
    Stored value;
    std::memcpy(&value, values + i * sizeof value, sizeof value);
    return value;
  };
  Stored lowest = at(original, 0);
  Stored highest = lowest;
  Size worst = 0;
  uint16_t zeros_before = 0;
  uint16_t zeros_after = 0;
  uint16_t zeros_kept = 0;
  for (size_t i = 0; i < count; ++i) {
    const Stored before = at(original, i);
    const Stored after = at(other, i);
    const auto error = static_cast<Size>(HWY_MAX(before, after) - HWY_MIN(before, after));
    lowest = HWY_MIN(lowest, before);
    highest = HWY_MAX(highest, before);
    worst = HWY_MAX(worst, error);
    zeros_before += before == 0 ? 1 : 0;
    zeros_after += after == 0 ? 1 : 0;
    zeros_kept += (before | after) == 0 ? 1 : 0;
  }
  if (int{worst} > kMostError) return summarise_as<Stored, false>(original, other, count, fraction);
  int32_t squares = 0;
  int32_t sum = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto change = static_cast<int16_t>(at(other, i) - at(original, i));
    squares += change * change;
    sum += change;
  }
  const auto real = [](int32_t number) HWY_ATTR { return static_cast<double>(number); };
  return {real(lowest),
          real(highest),
          real(worst),
          real(worst),
          real(squares),
          real(sum),
          uint64_t{zeros_before} - zeros_kept,
          uint64_t{zeros_after} - zeros_kept};
}

template <class Stored>
auto* summariser_of(double fraction) {
  if constexpr (sizeof(Stored) <= 2) {
    if (fraction == 0) return summarise_narrow<Stored>;
  }
  return fraction != 0 ? summarise_as<Stored, true> : summarise_as<Stored, false>;
}

ErrorSummary run_error_summary(Type type, const std::byte* original, const std::byte* other,
                               size_t count, double fraction) {
  auto* run = type == Type::kF64 ? summariser_of<double>(fraction) : nullptr;
  if (type == Type::kF32) run = summariser_of<float>(fraction);
  if (type == Type::kI32) run = summariser_of<int32_t>(fraction);
  if (type == Type::kI16) run = summariser_of<int16_t>(fraction);
  if (type == Type::kU16) run = summariser_of<uint16_t>(fraction);
  if (type == Type::kI8) run = summariser_of<int8_t>(fraction);
  if (type == Type::kU8) run = summariser_of<uint8_t>(fraction);
  if (run != nullptr) return run(original, other, count, fraction);
  // Few instruction sets can widen the other types.
  std::array<double, kMostSummarised> wide[2];
  Element{type}.to_doubles(original, {wide[0].data(), count});
  Element{type}.to_doubles(other, {wide[1].data(), count});
  return summariser_of<double>(fraction)(reinterpret_cast<const std::byte*>(wide[0].data()),
                                         reinterpret_cast<const std::byte*>(wide[1].data()), count,
                                         fraction);
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::cpu {

HWY_EXPORT(run_error_summary);

ErrorSummary summarise_errors(Type type, const std::byte* original, const std::byte* other,
                              size_t count, double fraction) {
  return HWY_DYNAMIC_DISPATCH(run_error_summary)(type, original, other, count, fraction);
}

}  // namespace cubelet::cpu
#endif
