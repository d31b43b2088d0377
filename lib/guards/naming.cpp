#include "guards/naming.hpp"

#include <numeric>
#include <utility>

#include "base/number.hpp"

namespace cubelet {
namespace {

// Fewer values or pairs than this say nothing.
constexpr size_t kLeastEvidence = 32;
constexpr size_t kMostClasses = 64;

// How values compare with their neighbours along one axis.
struct StepCounts {
  size_t equal = 0;
  size_t small = 0;  // by one or two units
  size_t large = 0;

  [[nodiscard]] size_t total() const { return equal + small + large; }
  // Measurements that are often equal differ little where they do differ.
  [[nodiscard]] bool has_patches() const {
    return total() >= kLeastEvidence && 5 * equal >= 2 * total() && 2 * equal >= 3 * small &&
           2 * large >= small && large > 0;
  }
};

struct ClassCount {
  double value;
  size_t count;
};

class NamingJudge {
 public:
  NamingJudge(const ProbeNumbers& numbers, const std::vector<uint64_t>& marks) : numbers_(numbers) {
    // More marks than this are classes themselves.
    constexpr size_t kMostBackgrounds = 3;
    if (marks.size() > kMostBackgrounds) return;
    for (const uint64_t bits : marks) marks_.push_back(to_double(numbers.probe.type, bits));
  }

  const char* run() {
    const Type type = numbers_.probe.type;
    if (!numbers_.whole)
      return is_piecewise_constant() && !few_classes().empty() ? "labels" : nullptr;
    if (numbers_.negative_count + numbers_.positive_count < kLeastEvidence) {
      const bool is_large = numbers_.present_count >= kLeastEvidence * kLeastEvidence;
      return is_large && !is_float(type) ? "sparse counts or labels" : nullptr;
    }
    find_unit();
    const std::vector<StepCounts> steps = count_steps();
    if (std::ranges::any_of(steps, &StepCounts::has_patches)) return "labels";
    const StepCounts all = sum_of_steps(steps);
    // Objects that a background keeps apart, or nearly all of them.
    if (all.equal >= kLeastEvidence && 5 * all.equal >= 4 * all.total() &&
        numbers_.present_count >= 4 * all.total())
      return "labels";
    if (all.equal >= kLeastEvidence && all.equal == all.total()) return "labels";
    if (const std::vector<ClassCount> classes = few_classes(); !classes.empty()) {
      return 2 * all.equal > all.total() || !has_smooth_peaks(classes) ? "labels or codes"
                                                                       : nullptr;
    }
    const bool may_be_ids = !is_float(type) && (size_of(type) >= 4 || is_table() || is_white());
    return may_be_ids && (is_uniform() || (size_of(type) >= 4 && rising_axis(numbers_, HUGE_VAL)))
               ? "ids or indices"
               : nullptr;
  }

 private:
  [[nodiscard]] bool is_mark(double value) const { return std::ranges::count(marks_, value) > 0; }
  [[nodiscard]] bool is_foreground(double value) const {
    return !std::isnan(value) && value != 0 && !is_mark(value);
  }

  static StepCounts sum_of_steps(const std::vector<StepCounts>& steps) {
    StepCounts all;
    for (const StepCounts& own : steps) {
      all = {all.equal + own.equal, all.small + own.small, all.large + own.large};
    }
    return all;
  }

  // Measurements are often scaled, as 12 bits are into 16.
  void find_unit() {
    uint64_t unit = 0;
    numbers_.for_each_step([&](size_t, double before, double after) {
      if (!is_foreground(before) || !is_foreground(after)) return true;
      unit = std::gcd(unit, static_cast<uint64_t>(std::min(std::abs(after - before), 0x1p62)));
      return unit != 1;
    });
    unit_ = static_cast<double>(std::max<uint64_t>(unit, 1));
  }

  // By axis. Ordinary data soon shows that it has too few equal neighbours to go on.
  [[nodiscard]] std::vector<StepCounts> count_steps() const {
    constexpr size_t kQuickPairs = 1024;
    constexpr size_t kLeastEqualShare = 16;
    std::vector<StepCounts> steps(numbers_.probe.places.shape().size());
    size_t pairs = 0;
    size_t equal = 0;
    numbers_.for_each_step([&](size_t axis, double before, double after) {
      if (!is_foreground(before) || !is_foreground(after)) return true;
      const double step = std::abs(after - before);
      StepCounts& own = steps[axis];
      ++(step == 0 ? own.equal : (step <= 2 * unit_ ? own.small : own.large));
      equal += step == 0 ? 1 : 0;
      return ++pairs != kQuickPairs || kLeastEqualShare * equal >= pairs;
    });
    return steps;
  }

  [[nodiscard]] bool is_piecewise_constant() const {
    const std::vector<StepCounts> steps = count_steps();
    const StepCounts all = sum_of_steps(steps);
    const auto is_patchy = [](const StepCounts& own) { return 3 * own.equal >= own.total(); };
    return all.total() >= kLeastEvidence && 3 * all.equal > 2 * all.total() &&
           std::ranges::all_of(steps, is_patchy);
  }

  // Rising. Empty unless there are few.
  [[nodiscard]] std::vector<ClassCount> few_classes() const {
    constexpr size_t kLeastEach = 4;
    std::vector<ClassCount> classes;
    for (const double value : numbers_.values) {
      if (std::isnan(value) || (value != 0 && is_mark(value))) continue;
      auto place = std::ranges::lower_bound(classes, value, {}, &ClassCount::value);
      if (place == classes.end() || place->value != value) {
        if (classes.size() == std::min(kMostClasses, numbers_.present_count / kLeastEach))
          return {};
        place = classes.insert(place, {value, 0});
      }
      ++place->count;
    }
    return classes;
  }

  // Among counts and noise, each common value has a common neighbour, none is much rarer than both
  // of its own, and there is a tail.
  [[nodiscard]] bool has_smooth_peaks(const std::vector<ClassCount>& classes) const {
    constexpr size_t kTailShare = 16;
    constexpr size_t kSteepest = 6;
    const size_t most = std::ranges::max(classes, {}, &ClassCount::count).count;
    if (3 * std::min(classes.front().count, classes.back().count) > most) return false;
    for (size_t i = 0; i < classes.size(); ++i) {
      const auto count_at = [&](size_t other) {
        return other < classes.size() && std::abs(classes[other].value - classes[i].value) <= unit_
                   ? classes[other].count
                   : 0;
      };
      const auto [fewer, more] = std::minmax({count_at(i - 1), count_at(i + 1)});
      const size_t own = classes[i].count;
      if ((kTailShare * own >= most && kSteepest * more < own) ||
          (kTailShare * fewer >= most && 2 * own < fewer)) {
        return false;
      }
    }
    return true;
  }

  // Neighbours have nothing to do with each other.
  [[nodiscard]] bool is_white() const {
    constexpr size_t kPairs = 256;
    size_t pairs = 0;
    size_t far_apart = 0;
    numbers_.for_each_step([&](size_t, double before, double after) {
      if (!is_foreground(before) || !is_foreground(after)) return true;
      far_apart += 4 * std::abs(after - before) > numbers_.range.span() ? 1 : 0;
      return ++pairs < kPairs;
    });
    return 5 * far_apart > 2 * kPairs;
  }

  // A list, or a few columns, as of the corners of a mesh's cells.
  [[nodiscard]] bool is_table() const {
    constexpr uint64_t kMostColumns = 32;
    Dims shape = numbers_.probe.places.shape();
    std::erase(shape, 1);
    return shape.size() == 2 && std::ranges::min(shape) <= kMostColumns;
  }

  // Every part of the range is used about as often.
  [[nodiscard]] bool is_uniform() const {
    constexpr size_t kParts = 8;
    Interval range;
    for (const double value : numbers_.values) range.add(is_foreground(value) ? value : NAN);
    if (range.lowest < -1 || range.span() == 0) return false;
    std::array<size_t, kParts + 1> counts{};
    for (const double value : numbers_.values) {
      if (is_foreground(value))
        ++counts[static_cast<size_t>((value - range.lowest) / range.span() * kParts)];
    }
    const auto [least, most] = std::ranges::minmax(std::span(counts).first(kParts));
    return 2 * most <= 3 * least;
  }

  const ProbeNumbers& numbers_;
  std::vector<double> marks_;
  double unit_ = 1;
};

}  // namespace

const char* what_values_name(const ProbeNumbers& numbers, const std::vector<uint64_t>& marks) {
  return NamingJudge(numbers, marks).run();
}

std::optional<Rise> rising_axis(const ProbeNumbers& numbers, double step) {
  struct Course {
    bool falls = false;
    size_t rises = 0;
    double least_step = HUGE_VAL;
    size_t pauses = 0;  // each at another value than the last
    double last_pause = 0;

    // A total that seldom grows shows itself by standing still, at values of its own in each place.
    [[nodiscard]] bool is_telling() const {
      return rises >= 2 * kLeastEvidence ||
             (rises >= kLeastEvidence / 8 && pauses >= kLeastEvidence);
    }
  };
  const Dims& shape = numbers.probe.places.shape();
  std::vector<Course> courses(shape.size());
  auto open = std::ranges::count_if(shape, [](uint64_t length) { return length > 1; });
  numbers.for_each_step([&](size_t axis, double before, double after) {
    Course& course = courses[axis];
    if (after < before && !course.falls) {
      course.falls = true;
      --open;
    }
    course.rises += after > before ? 1 : 0;
    if (after == before && after != 0 && std::exchange(course.last_pause, after) != after)
      ++course.pauses;
    // Zeros stay as they are.
    if (after >= before && (before != 0 || after != 0)) {
      course.least_step = std::min(course.least_step, after - before);
    }
    return open > 0;
  });
  const auto found = std::ranges::find_if(courses, [&](const Course& course) {
    return !course.falls && course.is_telling() && course.least_step <= step;
  });
  if (found == courses.end()) return std::nullopt;
  return Rise{static_cast<size_t>(found - courses.begin()), found->least_step};
}

}  // namespace cubelet
