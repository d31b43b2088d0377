// How far one array is from another, and whether that breaks a bound. All comparisons are exact.
#pragma once

#include <limits>
#include <span>

#include "api/host_loops.hpp"
#include "base/element.hpp"
#include "base/guarantee.hpp"

namespace cubelet::app {

struct Tolerance {
  enum class Kind { kAny, kSameBits, kAbsolute, kPointwise };
  Kind kind = Kind::kAny;
  double limit = 0;
};

Tolerance tolerance_of(const Guarantee& guarantee);

class Difference {
 public:
  // `fills` are the bits of the values that count as missing, beside NaN and the infinities.
  // `marks` must stay as they are too, but count as data.
  Difference(Element element, const std::vector<uint64_t>& fills, Tolerance tolerance,
             const std::optional<ValueRange>& valid = {}, const std::vector<uint64_t>& marks = {});

  // Dense values in native byte order.
  void add(std::span<const std::byte> original, std::span<const std::byte> other);
  // Takes in what another one, with the same settings, has seen.
  void merge(const Difference& other);

  [[nodiscard]] Real worst_error() const { return worst_; }
  [[nodiscard]] Real range() const { return present_count_ > 0 ? highest_ - lowest_ : 0; }
  [[nodiscard]] Real rmse() const;
  // Of the other values less the originals.
  [[nodiscard]] Real mean_error() const { return present_count_ > 0 ? sum_ / present_count_ : 0; }
  [[nodiscard]] uint64_t zeros_changed_count() const { return zeros_changed_count_; }
  [[nodiscard]] uint64_t became_zero_count() const { return became_zero_count_; }
  // Values that became a missing or a marked one.
  [[nodiscard]] uint64_t became_marked_count() const { return became_marked_count_; }
  // Infinite if there is no error.
  [[nodiscard]] Real psnr() const;
  [[nodiscard]] uint64_t beyond_count() const { return beyond_count_; }
  // Missing or marked values that changed, and others that became one.
  [[nodiscard]] uint64_t missing_changed_count() const { return missing_changed_count_; }

 private:
  [[nodiscard]] cpu::ErrorSummary summarise(Type type, const void* original, const void* other,
                                            size_t count) const;
  [[nodiscard]] bool is_plain(const cpu::ErrorSummary& run) const;
  [[nodiscard]] bool is_plain(double original, double other) const;
  [[nodiscard]] std::optional<Real> present_value(uint64_t bits) const;
  [[nodiscard]] bool is_beyond(Real original, Real other) const;
  void add_exactly(const std::byte* original, const std::byte* other);
  void add_plain(const cpu::ErrorSummary& run, size_t count);
  void add_one_by_one(const std::byte* original, const std::byte* other, size_t count,
                      bool by_bits);
  void add_run(const std::byte* original, const std::byte* other, size_t count);

  Element element_;
  std::vector<Real> fills_;
  std::vector<Real> marks_;
  std::vector<double> rounded_fills_;  // and marks
  ValidValues valid_;
  Tolerance tolerance_;
  double safe_limit_;
  double largest_;  // magnitude that doubles are trusted with
  uint64_t present_count_ = 0;
  uint64_t beyond_count_ = 0;
  uint64_t missing_changed_count_ = 0;
  Real lowest_ = std::numeric_limits<Real>::max();
  Real highest_ = std::numeric_limits<Real>::lowest();
  Real worst_ = 0;
  Real sum_of_squares_ = 0;
  Real sum_ = 0;
  uint64_t zeros_changed_count_ = 0;
  uint64_t became_zero_count_ = 0;
  uint64_t became_marked_count_ = 0;
};

}  // namespace cubelet::app
