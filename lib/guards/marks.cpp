#include "guards/marks.hpp"

#include <bit>
#include <utility>

#include "base/number.hpp"

namespace cubelet {
namespace {

// A frequent value has this share of the probe, or is an extreme; and it is seen in several places.
constexpr size_t kFrequentShare = 400;
constexpr size_t kLeastRepeats = 6;
constexpr size_t kLeastEndRepeats = 3;
constexpr size_t kLeastSites = 3;
// How many times more frequent than its neighbours a mark is.
constexpr size_t kLeastExcess = 5;
constexpr size_t kMostCodesEachEnd = 6;
// Beyond this many frequent values, the data is quantised, and most of them are ordinary.
constexpr size_t kFewFrequent = 12;
constexpr size_t kSlotBits = 12;

struct Tally {
  double value = 0;
  size_t first = 0;  // its place in the probe
  size_t count = 0;
  size_t repeats = 0;  // how often it follows itself
  size_t sites = 0;    // pairs of runs in which it occurs
  size_t last_site = SIZE_MAX;

  // It comes in patches, as the gaps between a detector's modules do.
  [[nodiscard]] double patchiness() const {
    return static_cast<double>(repeats) / static_cast<double>(count);
  }
};

size_t tally_slot(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  return (bits ^ bits >> 32) * 0x9e3779b97f4a7c15 >> (64 - kSlotBits);
}

bool holds_repeatedly(const ProbeNumbers& numbers, double end) {
  size_t count = 0;
  const size_t length = numbers.probe.places.run_length();
  for (size_t run = 0; run < numbers.runs.size(); ++run) {
    if (!numbers.runs[run].holds(end)) continue;
    count += std::ranges::count(std::span(numbers.values).subspan(run * length, length), end);
  }
  return count >= kLeastEndRepeats;
}

struct Census {
  std::vector<Tally> tallies;  // in rising order
  size_t distinct_count = 0;   // the probe has at least this many values
};

// Counting by hash first spares a plain field any further work.
Census tally_frequent(const ProbeNumbers& numbers) {
  const std::vector<double>& values = numbers.values;
  const size_t least = std::max(kLeastRepeats, numbers.present_count / kFrequentShare);
  std::array<uint16_t, size_t{1} << kSlotBits> counts{};
  for (const double value : values) ++counts[tally_slot(value)];
  counts[tally_slot(NAN)] -= values.size() - numbers.present_count;
  for (const double end : {numbers.range.lowest, numbers.range.highest}) {
    uint16_t& count = counts[tally_slot(end)];
    if (count >= kLeastEndRepeats && holds_repeatedly(numbers, end))
      count = std::max<size_t>(count, least);
  }
  if (std::ranges::max(counts) < least) return {};
  const size_t distinct_count = counts.size() - std::ranges::count(counts, 0);

  std::vector<Tally> tallies;
  std::array<uint16_t, 8 * counts.size()> places{};  // among the tallies, from 1; half stay empty
  const size_t site_length = 2 * numbers.probe.places.run_length();
  for (size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    size_t slot = tally_slot(value);
    if (counts[slot] < least || std::isnan(value)) continue;
    for (slot *= 8; places[slot] != 0 && tallies[places[slot] - 1].value != value;) {
      slot = (slot + 1) % places.size();
    }
    if (places[slot] == 0) {
      tallies.push_back({value, i});
      places[slot] = static_cast<uint16_t>(tallies.size());
    }
    Tally& tally = tallies[places[slot] - 1];
    ++tally.count;
    tally.repeats += i > 0 && values[i - 1] == value ? 1 : 0;
    tally.sites += tally.last_site != i / site_length ? 1 : 0;
    tally.last_site = i / site_length;
  }
  std::erase_if(tallies, [&](const Tally& tally) {
    const bool is_end = tally.value == numbers.range.lowest || tally.value == numbers.range.highest;
    return is_end ? tally.count < kLeastEndRepeats
                  : tally.count < least || tally.sites < kLeastSites;
  });
  std::ranges::sort(tallies, {}, &Tally::value);
  return {std::move(tallies), distinct_count};
}

// The values on one side of a frequent one.
struct Flank {
  // `direction` is 1 or -1.
  Flank(const std::vector<double>& values, double from, double direction) {
    double second = HUGE_VAL;
    for (const double value : values) {
      const double distance = (value - from) * direction;
      if (!(distance > 0)) continue;
      ++count;
      reach = std::max(reach, distance);
      if (distance >= second) continue;
      if (distance < gap) {
        second = std::exchange(gap, distance);
        nearest_count = 1;
      } else {
        nearest_count += distance == gap ? 1 : 0;
        second = distance == gap ? second : distance;
      }
    }
    constexpr int kLeastCrowd = 16;
    constexpr double kLeastSpacings = 4;
    if (!(gap > kLeastSpacings * (second - gap))) return;
    const auto is_near = [&](double value) {
      const double distance = (value - from) * direction;
      return distance > 0 && distance <= 2 * gap;
    };
    stands_apart = std::ranges::count_if(values, is_near) >= kLeastCrowd;
  }

  size_t count = 0;
  size_t nearest_count = 0;
  double gap = HUGE_VAL;      // to the nearest
  double reach = 0;           // to the furthest
  bool stands_apart = false;  // the gap is far wider than those between the values beyond it
};

class MarkFinder {
 public:
  MarkFinder(const ProbeNumbers& numbers, Census census)
      : numbers_(numbers),
        distinct_count_(census.distinct_count),
        tallies_(std::move(census.tallies)) {}

  FrequentValues run() {
    std::vector<Tally> codes = take_codes(1);
    std::ranges::copy(take_codes(-1), std::back_inserter(codes));
    size_t code_count = 0;
    for (const Tally& code : codes) code_count += code.count;
    // Classes in two groups leave no data for them to be apart from.
    if (code_count == numbers_.present_count) return {};
    std::vector<Tally> marks;
    const size_t low_count = cluster_size(1);
    const size_t high_count = cluster_size(-1);
    for (size_t i = 0; i < tallies_.size(); ++i) {
      if (i < low_count || i + high_count >= tallies_.size() || is_gap(i) || is_isolated(i) ||
          (may_stand_out(i) && stands_out(tallies_[i])))
        marks.push_back(tallies_[i]);
    }
    return {bits_by_count(marks), bits_by_count(codes)};
  }

 private:
  [[nodiscard]] std::vector<uint64_t> bits_by_count(std::vector<Tally> tallies) const {
    std::ranges::stable_sort(tallies, std::greater(), &Tally::count);
    std::vector<uint64_t> bits;
    for (const Tally& tally : tallies) {
      bits.push_back(tally.value == 0 ? 0 : numbers_.probe.bits(tally.first));
    }
    return bits;
  }

  // Those at the low end, for an `inward` of 1, or at the high end. Zero is left to be a mark.
  std::vector<Tally> take_codes(int inward) {
    constexpr double kLeastGapShare = 1.0 / 8;
    const double end = inward > 0 ? numbers_.range.lowest : numbers_.range.highest;
    const auto nth = [&](size_t n) { return tallies_[inward > 0 ? n : tallies_.size() - 1 - n]; };
    std::vector<Tally> codes;
    for (size_t n = 0; n < std::min(tallies_.size(), kMostCodesEachEnd); ++n) {
      const Tally edge = nth(n);
      const double room = numbers_.range.span() - std::abs(edge.value - end);
      if (edge.value == 0) break;
      codes.push_back(edge);
      if (n + 1 < tallies_.size() &&
          std::abs(nth(n + 1).value - edge.value) < kLeastGapShare * room)
        continue;
      const Flank rest(numbers_.values, edge.value, inward);
      size_t covered = rest.count;
      for (const Tally& code : codes) covered += code.count;
      if (!rest.stands_apart || rest.gap < kLeastGapShare * rest.reach ||
          numbers_.present_count - covered > edge.count) {
        continue;
      }
      const auto first = inward > 0 ? tallies_.begin() : tallies_.end() - std::ssize(codes);
      tallies_.erase(first, first + std::ssize(codes));
      return codes;
    }
    return {};
  }

  // How many at one end are together far more frequent than the many values that follow, as the
  // codes 251 to 255 are beside data in bytes. It is 0 unless there are several.
  [[nodiscard]] size_t cluster_size(int inward) const {
    constexpr double kLeastReach = 32;
    const auto nth = [&](size_t n) { return tallies_[inward > 0 ? n : tallies_.size() - 1 - n]; };
    if (!numbers_.whole) return 0;
    size_t count = 0;
    size_t least = SIZE_MAX;
    for (size_t n = 0; n < std::min(tallies_.size(), kMostCodesEachEnd); ++n) {
      count += nth(n).count;
      least = std::min(least, nth(n).count);
      if (2 * count > numbers_.present_count) break;
      if (n == 0 || (n + 1 < tallies_.size() && kLeastExcess * nth(n + 1).count > least)) continue;
      const Flank rest(numbers_.values, nth(n).value, inward);
      if (least > kLeastExcess * std::max(rest.nearest_count, kLeastRepeats) &&
          rest.reach >= kLeastReach && numbers_.present_count - rest.count < count + least) {
        return n + 1;
      }
    }
    return 0;
  }

  // A patchy extreme beside values that are noisy, or below counts.
  [[nodiscard]] bool is_gap(size_t index) const {
    constexpr double kPatchy = 0.6;
    const Tally& own = tallies_[index];
    if (!numbers_.whole || tallies_.size() < 2 || own.value == 0 || own.patchiness() < kPatchy ||
        (index > 0 && index + 1 < tallies_.size())) {
      return false;
    }
    const Tally& next = tallies_[index == 0 ? 1 : index - 1];
    return 2 * next.patchiness() < own.patchiness() || (own.value < 0 && next.value == 0);
  }

  // It has no neighbours to be compared with: those on both sides are far, and may be codes too.
  [[nodiscard]] bool is_isolated(size_t index) const {
    constexpr size_t kLeastDistinct = 48;
    constexpr double kLeastSpacings = 4;
    const Tally& own = tallies_[index];
    if (distinct_count_ < kLeastDistinct || own.value == 0 || own.sites < kLeastSites ||
        own.count < numbers_.present_count / kFrequentShare) {
      return false;
    }
    const double room =
        kLeastSpacings * numbers_.range.span() / static_cast<double>(distinct_count_);
    const auto is_near = [&](double value) {
      return value != own.value && std::abs(value - own.value) < room;
    };
    const auto has_near = [&](size_t other) {
      return other < tallies_.size() && is_near(tallies_[other].value);
    };
    return !has_near(index - 1) && !has_near(index + 1) &&
           std::ranges::none_of(numbers_.values, is_near);
  }

  // Spares a look at all values for each of the many frequent ones of quantised data.
  [[nodiscard]] bool may_stand_out(size_t index) const {
    if (tallies_.size() <= kFewFrequent || tallies_[index].value == 0) return true;
    const auto rivals = [&](size_t other) {
      return other < tallies_.size() &&
             kLeastExcess * tallies_[other].count > tallies_[index].count;
    };
    return !rivals(index - 1) && !rivals(index + 1);
  }

  [[nodiscard]] bool stands_out(const Tally& tally) const {
    constexpr size_t kRareShare = 100;
    const Flank below(numbers_.values, tally.value, -1);
    const Flank above(numbers_.values, tally.value, 1);
    const bool is_frequent =
        tally.count > kLeastExcess * std::max(below.nearest_count, above.nearest_count);
    const Flank& fewer = below.count < above.count ? below : above;
    const Flank& more = below.count < above.count ? above : below;
    if (more.count == 0) return false;
    // Among values that never repeat, a few repeats are enough.
    if (tally.value != 0 && fewer.count == 0 &&
        (more.stands_apart || (!numbers_.whole && more.nearest_count == 1))) {
      return true;
    }
    if (tally.value != 0 || kRareShare * fewer.count > more.count) return is_frequent;
    return more.stands_apart;
  }

  const ProbeNumbers& numbers_;
  size_t distinct_count_;
  std::vector<Tally> tallies_;
};

size_t count_within(const ProbeNumbers& numbers, const Interval& interval) {
  return std::ranges::count_if(numbers.values, [&](double value) { return interval.holds(value); });
}

// Unsigned values in a signed type: the brightest are negative, and the darkest end at 0.
bool wraps_round(const ProbeNumbers& numbers, const Interval& range) {
  constexpr size_t kLeastCliff = 16;
  const Type type = numbers.probe.type;
  const double eighth = std::ldexp(1.0, 8 * size_of(type) - 3);
  return is_signed_integer(type) && range.lowest < -eighth && range.highest > 3 * eighth &&
         count_within(numbers, {0, eighth}) > kLeastCliff * count_within(numbers, {-eighth, -2});
}

// True if the bound could give a sign to more values than have it, or take it from most of those.
bool swamps_sign(const ProbeNumbers& numbers, int sign, size_t count, double bound) {
  size_t own = 0;
  size_t others = 0;
  for (const double value : numbers.values) {
    if (value != 0 && std::abs(value) <= bound) ++(value * sign > 0 ? own : others);
  }
  return others >= 2 * count || 2 * own >= count;
}

}  // namespace

FrequentValues frequent_values(const ProbeNumbers& numbers) {
  return MarkFinder(numbers, tally_frequent(numbers)).run();
}

std::vector<uint64_t> limits_of(Type type) {
  const uint64_t sign = uint64_t{1} << (8 * size_of(type) - 1);
  if (is_signed_integer(type)) return {sign, sign + 1, sign - 1};
  return is_float(type) ? std::vector<uint64_t>() : std::vector{2 * sign - 1};
}

std::optional<uint64_t> full_scale(Type type, ValueRange range) {
  const bool is_full = !is_float(type) && to_double(type, range.highest) > UINT8_MAX &&
                       std::has_single_bit(range.highest + 1);
  return is_full ? std::optional(range.highest) : std::nullopt;
}

int rare_sign(const ProbeNumbers& numbers, const Interval& range,
              const std::vector<uint64_t>& marks, double bound) {
  // Each value of the rare sign is stored exactly, at 3 to 6 bytes.
  constexpr size_t kRareShare = 100;
  constexpr size_t kUnusualShare = 20;
  constexpr size_t kLeastCommon = 64;
  if (range.lowest >= 0 || range.highest <= 0) return 0;
  if (wraps_round(numbers, range)) return -1;
  size_t negative = numbers.negative_count;
  size_t positive = numbers.positive_count;
  const int common_sign = negative < positive ? 1 : -1;
  for (const uint64_t bits : marks) {
    const double mark = to_double(numbers.probe.type, bits);
    if (mark * common_sign >= 0) continue;
    (mark < 0 ? negative : positive) -= count_within(numbers, {mark, mark});
  }
  const auto [few, many] = std::minmax(negative, positive);
  if (many < kLeastCommon || kUnusualShare * few > many) return 0;
  // The few may reach further than the many, as blends with a fill value do.
  const bool reach_further = common_sign * (range.lowest + range.highest) < 0;
  return kRareShare * few <= many || reach_further || swamps_sign(numbers, -common_sign, few, bound)
             ? -common_sign
             : 0;
}

}  // namespace cubelet
