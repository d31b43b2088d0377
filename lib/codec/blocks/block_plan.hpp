// What the encoder decides for a block before it has coded it, from its survey and a few samples.
#pragma once

#include "codec/blocks/converters.hpp"
#include "codec/blocks/least_squares.hpp"
#include "codec/blocks/numbering.hpp"
#include "codec/blocks/survey.hpp"

namespace cubelet {

// The mean error that a block may have, in units, where the encoder has a choice.
inline constexpr float kBiasLimit = 0.08F;

struct BlockPlan {
  uint64_t patterns[2] = {};
  uint64_t constant = 0;
  int64_t exact_level = 0;
  Numbering numbering;
  uint8_t exact_reach = 0;
  bool uniform = false;  // every value is `constant`
  bool flat = false;     // `constant` keeps the bound for every value
  bool absent = false;   // every value is missing
  bool masked = false;
  bool masks_zeros = false;
  bool mixed_missing = false;  // some missing values may be neither pattern
  bool signs = false;
  bool snaps = false;
  bool sinks_zeros = false;  // they are coded a unit below 0, from where any error is clamped away
  bool pinned = false;       // it holds a pinned extreme
  bool can_be_exact = false;
  bool try_exact = false;
  bool must_be_exact = false;
  bool patchy = false;  // values mostly equal a neighbour
  bool labels = false;  // even those that are not 0
};

// From a magnitude to the next one up, or down if that is the largest.
CUBELET_HOST_DEVICE double spacing_at(Type type, double magnitude) {
  if (!is_float(type)) return 1;
  const double octave = bit_cast<double>(bit_cast<uint64_t>(magnitude) & uint64_t{0x7ff} << 52);
  const double step = type == Type::kF64 ? 0x1p-52 : (type == Type::kF32 ? 0x1p-23 : 0x1p-10);
  return max(octave * step, to_double(type, 1));
}

CUBELET_HOST_DEVICE double largest_magnitude(Type type, const BlockSurvey& survey) {
  return max(absolute(to_double(type, bits_of_key(type, survey.lowest_key))),
             absolute(to_double(type, bits_of_key(type, survey.highest_key))));
}

CUBELET_HOST_DEVICE double least_magnitude(Type type, const BlockSurvey& survey) {
  return is_float(type) ? to_double(type, survey.least_magnitude)
                        : static_cast<double>(survey.least_magnitude);
}

CUBELET_HOST_DEVICE int shift_of(const BlockSurvey& survey) {
  return survey.used_bits == 0 ? 0 : trailing_zeros(survey.used_bits);
}

// Where the values' own spacing is not much finer than the bound, their bits may code smaller.
CUBELET_RARE inline bool is_exact_promising(const ValueMap& map, const BlockSurvey& survey) {
  const bool pointwise = map.error_mode == ErrorMode::kPointwise;
  const double magnitude =
      pointwise ? least_magnitude(map.type, survey) : largest_magnitude(map.type, survey);
  const double spacing = spacing_at(map.type, magnitude) * power_of_two(shift_of(survey));
  const double bound = map.scale.bound * (pointwise ? magnitude : 1);
  return bound < spacing * (is_float(map.type) || pointwise ? 4 : 1);
}

template <class Team>
class BlockPlanner {
 public:
  CUBELET_HOST_DEVICE BlockPlanner(Team& team, const ValueMap& map, const BlockSite& site,
                                   const BlockSurvey& survey)
      : team_(team),
        map_(map),
        site_(site),
        survey_(survey),
        lowest_(bits_of_key(map.type, survey.lowest_key)),
        highest_(bits_of_key(map.type, survey.highest_key)) {}

  CUBELET_HOST_DEVICE BlockPlan run() {
    plan_.masked = survey_.missing_count > 0;
    plan_.patterns[0] = survey_.lowest_missing_bits;
    plan_.patterns[1] = survey_.highest_missing_bits;
    plan_.mixed_missing = plan_.patterns[0] != plan_.patterns[1];
    const bool absent = survey_.missing_count == shape().count();
    plan_.uniform = absent ? !plan_.mixed_missing : !plan_.masked && lowest_ == highest_;
    plan_.flat = plan_.uniform;
    plan_.constant = absent ? plan_.patterns[0] : lowest_;
    plan_.can_be_exact = absent || map_.wide || size_of(map_.type) < 8 || map_.palette.count > 0;
    plan_.absent = plan_.patchy = plan_.must_be_exact = absent;
    if (plan_.uniform || absent) return plan_;

    plan_.signs =
        map_.lossy && map_.error_mode == ErrorMode::kPointwise && to_double(map_.type, lowest_) < 0;
    plan_.pinned = map_.pull(lowest_) != 0 || map_.pull(highest_) != 0;
    find_patches();
    if (map_.lossy && !plan_.masked && !plan_.pinned) find_constant();
    if (map_.lossy && !plan_.flat && map_.anchored && survey_.least_magnitude == 0) plan_zeros();
    if (plan_.can_be_exact) choose_numbering();
    return plan_;
  }

 private:
  static constexpr int kFixedOne = 1024;

  [[nodiscard]] CUBELET_HOST_DEVICE Shape shape() const { return site_.values.shape; }
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t at(Shape p) const {
    return read_bits(site_.values, p.z, p.y, p.x);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE bool is_present(uint64_t bits) const {
    return survey_.missing_count == 0 || !is_missing(map_.missing, map_.type, bits);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE AnyConverter<double> converter(int z) const {
    return {map_, map_.scale_of(site_.first_plane + z)};
  }

  // Calls body(place) for places in short runs along x, which share their cache lines.
  template <class Body>
  CUBELET_HOST_DEVICE void sample(int count, Body body) {
    team_.tasks(count, [&](int n) {
      const Shape start = scattered_place(n / 4, shape());
      body(Shape{start.z, start.y, (start.x + n % 4) % shape().x});
    });
  }

  CUBELET_HOST_DEVICE void find_patches() {
    constexpr int kCount = 128;
    uint32_t counts = 0;  // a byte each: present, equal, not 0, equal and not 0
    sample(kCount, [&](Shape p) {
      const uint64_t bits = at(p);
      if (!is_present(bits)) return;
      const bool equal = (p.x > 0 && at({p.z, p.y, p.x - 1}) == bits) ||
                         (p.y > 0 && at({p.z, p.y - 1, p.x}) == bits) ||
                         (p.z > 0 && at({p.z - 1, p.y, p.x}) == bits);
      counts += (equal ? 0x101U : 1U) * (bits != 0 ? 0x10001U : 1U);
    });
    counts = team_.sum(counts);
    const auto count = [=](int byte) { return counts >> 8 * byte & 0xff; };
    plan_.labels = count(3) * 8 >= count(2) * 7 && count(3) > 0;
    plan_.patchy = plan_.labels || (count(1) * 4 >= count(0) * 3 && (!map_.lossy || count(2) == 0));
  }

  CUBELET_HOST_DEVICE void find_constant() {
    if (map_.error_mode == ErrorMode::kAverage || map_.by_plane) return;
    const AnyConverter<double> any = converter(0);
    const double low = any.to_work(lowest_);
    const double high = any.to_work(highest_);
    const bool negative = to_double(map_.type, lowest_) < 0;
    if (absolute(high - low) > 2) return;
    double mean = (low + high) / 2;
    if (absolute(high - low) > kBiasLimit) {
      constexpr int kCount = 512;
      int sum = 0;
      sample(kCount, [&](Shape p) {
        sum += static_cast<int>(nearest(clamp(any.to_work(at(p)) - low, -4.0, 4.0) * kFixedOne));
      });
      mean = low + static_cast<double>(team_.sum(sum)) / (kCount * kFixedOne);
    }
    // Zero is what people expect of empty space, and a round mean is likely to repeat.
    const bool has_zeros = map_.anchored && survey_.least_magnitude == 0;
    for (int i = 0; i < (has_zeros ? 1 : 3); ++i) {
      const uint64_t bits =
          i == 0 ? 0 : any.from_work(i == 1 ? nearest(mean * 8) / 8 : mean, negative);
      const uint64_t key = key_of(map_.type, bits);
      if (key < key_of(map_.type, map_.scale.lowest) ||
          key > key_of(map_.type, map_.scale.highest) || !any.holds(bits, lowest_) ||
          !any.holds(bits, highest_)) {
        continue;
      }
      // No integer may be near enough to the mean, and then rounding would bias any lossy mode.
      const bool biased = absolute(any.to_work(bits) - mean) > kBiasLimit;
      plan_.must_be_exact = biased && i == 2 && !is_float(map_.type) && plan_.can_be_exact;
      if (biased) continue;
      plan_.flat = true;
      plan_.constant = bits;
      return;
    }
  }

  // Zeros that are the lowest value sink. Of others, a few are listed, and many are kept by a dead
  // zone. They are masked if either would take enough small values along to bias the block.
  CUBELET_HOST_DEVICE void plan_zeros() {
    constexpr int kCount = 512;
    const bool lowest = map_.scale.lowest == 0;
    int zeros = 0;
    int swallowed = 0;
    sample(kCount, [&](Shape p) {
      const uint64_t bits = at(p);
      if (!is_present(bits)) return;
      const double work = converter(p.z).to_work(bits);
      zeros += to_double(map_.type, bits) == 0 ? 1 : 0;
      if (work == 0 || absolute(work) > 1) return;
      // Sinking takes only those that lie among zeros, as half of all do in noise.
      const int weight = !lowest ? 1 : (p.x == 0 || at({p.z, p.y, p.x - 1}) == 0 ? 2 : 0);
      swallowed += weight * static_cast<int>(work * kFixedOne);
    });
    const bool few = team_.sum(zeros) < kCount / 128;
    const bool biased =
        absolute(static_cast<float>(team_.sum(swallowed))) > kBiasLimit * kCount * kFixedOne;
    if (few || !biased) {
      plan_.sinks_zeros = lowest;
      plan_.snaps = !lowest && !few;
      return;
    }
    plan_.patterns[1] =
        plan_.masked ? plan_.patterns[0]
                     : (is_float(map_.type) ? uint64_t{1} << (8 * size_of(map_.type) - 1) : 0);
    plan_.patterns[0] = 0;
    plan_.masked = plan_.masks_zeros = plan_.mixed_missing = true;
  }

  CUBELET_HOST_DEVICE void choose_numbering() {
    Numbering& numbering = plan_.numbering;
    numbering = {Numbering::kOrdered, static_cast<uint8_t>(shift_of(survey_))};
    plan_.try_exact = !map_.lossy || plan_.must_be_exact || is_exact_promising(map_, survey_);
    if (map_.palette.count > 0) {
      // Ranks help only where they leave out numbers that no value has.
      const Numberer ordered(map_, numbering);
      const int ranks =
          rank_of(map_.palette, survey_.highest_key) - rank_of(map_.palette, survey_.lowest_key);
      const uint64_t span =
          static_cast<uint64_t>(ordered.number(highest_)) - ordered.number(lowest_);
      const bool fits = map_.wide || size_of(map_.type) < 8;
      if (!fits || span > ranks + ranks / 8U) numbering = {Numbering::kPalette};
      const double range = to_double(map_.type, highest_) / 2 - to_double(map_.type, lowest_) / 2;
      plan_.try_exact |= ranks < 16 || 2 * range > ranks * map_.scale.bound;
    } else if (plan_.try_exact && is_float(map_.type) && size_of(map_.type) >= 4 &&
               !find_lattice()) {
      weigh_fixed_point();
    }
    const Numberer numberer(map_, numbering);
    const int64_t low = numberer.number(lowest_);
    const uint64_t span = static_cast<uint64_t>(numberer.number(highest_)) - low;
    plan_.exact_level = static_cast<int64_t>(low + (span - span / 2));
    plan_.exact_reach = static_cast<uint8_t>(bit_length(span));
  }

  // The finest place in which two values of one plane and one octave differ, counted as scales are.
  // It is 0 if there are too few such pairs to tell.
  CUBELET_HOST_DEVICE int find_finest_change() {
    constexpr int kCount = 128;
    const Numberer parts(map_, {});
    const int sign_at = 8 * size_of(map_.type) - 1;
    int finest = kMaxBinaryExponent * 4;
    int pairs = 0;
    team_.tasks(kCount, [&](int n) {
      const Shape first = scattered_place(n, shape());
      const Shape second = scattered_place(n * n + kCount, shape());
      const uint64_t a = at(first);
      const uint64_t b = at({first.z, second.y, second.x});
      if (a == b || (a ^ b) >> sign_at != 0 || parts.scale(a) != parts.scale(b) || !is_present(a) ||
          !is_present(b))
        return;
      finest = min(finest, parts.scale(a) + trailing_zeros(a ^ b));
      ++pairs;
    });
    finest = team_.least(finest);
    return team_.sum(pairs) >= kCount / 4 ? finest : 0;
  }

  // Takes a lattice that is coarser than the floats of the block's largest values.
  CUBELET_HOST_DEVICE bool find_lattice() {
    constexpr int kCount = 128;
    const double largest = largest_magnitude(map_.type, survey_);
    const double most_steps =
        min(largest / spacing_at(map_.type, largest) * power_of_two(-shift_of(survey_)),
            map_.wide ? 0x1p51 : 0x1p30);
    const Numberer parts(map_, {});
    int finest = kMaxBinaryExponent * 4;
    sample(kCount, [&](Shape p) {
      const uint64_t bits = at(p);
      if (!is_present(bits) || parts.significand(bits) == 0) return;
      finest = min(finest, parts.scale(bits) + trailing_zeros(parts.significand(bits)));
    });
    finest = team_.least(finest);
    const int finest_change = find_finest_change();
    const bool phased = finest_change > finest + 1;
    const int binary = (map_.type == Type::kF64 ? 1075 : 150) - (phased ? finest_change : finest);
    const bool in_range = binary >= -kMaxBinaryExponent && binary <= kMaxBinaryExponent;
    double steps = in_range ? largest * power_of_two(binary) : INFINITY;
    const bool is_binary = steps <= most_steps;
    if (is_binary) {
      plan_.numbering = {phased ? Numbering::kPhased : Numbering::kBinary, 0,
                         static_cast<int16_t>(binary)};
    }
    steps = min(steps, most_steps);
    double factor = 10;
    for (int decimals = 1; decimals <= kMaxDecimals && largest * factor * 1.5 < steps; ++decimals) {
      const Numbering decimal{Numbering::kDecimal, 0, static_cast<int16_t>(decimals)};
      const Numberer numberer(map_, decimal);
      factor *= 10;
      if (!numberer.keeps(numberer.number(lowest_), lowest_) && to_double(map_.type, lowest_) != 0)
        continue;
      int misses = 0;
      sample(kCount, [&](Shape p) {
        const uint64_t bits = at(p);
        misses += is_present(bits) && !numberer.keeps(numberer.number(bits), bits) ? 1 : 0;
      });
      if (team_.sum(misses) > kCount / 32) continue;
      plan_.numbering = decimal;
      return true;
    }
    return is_binary;
  }

  // Ordered numbers suit values that span many octaves and seldom change sign.
  CUBELET_HOST_DEVICE void weigh_fixed_point() {
    constexpr int kRuns = 64;
    constexpr int kRunLength = 6;
    const Numberer ordered(map_, plan_.numbering);
    const int top = max(ordered.scale(lowest_), ordered.scale(highest_)) + plan_.numbering.shift;
    const Numbering candidate{Numbering::kFixedPoint, plan_.numbering.shift,
                              static_cast<int16_t>(top)};
    const Numberer fixed(map_, candidate);
    const int axis = shape().x > 3 ? 2 : (shape().y > 3 ? 1 : 0);
    int saving = 0;
    team_.tasks(kRuns, [&](int n) {
      const Shape start = scattered_place(n, shape());
      double changes[2] = {1, 1};
      double before[2] = {};
      int count = 0;
      for (int i = 0; i < kRunLength; ++i) {
        const auto along = [&](int a) { return a != axis ? start[a] : max(start[a] - i, 0); };
        const uint64_t bits = at({along(0), along(1), along(2)});
        if (!is_present(bits)) break;
        const int64_t number = fixed.number(bits);
        const double now[2] = {static_cast<double>(ordered.number(bits)),
                               static_cast<double>(number)};
        for (int k = 0; k < 2; ++k) {
          changes[k] += i > 0 ? absolute(now[k] - before[k]) : 0;
          before[k] = now[k];
        }
        if (i == 0) continue;
        ++count;
        saving -= kLogOne * (fixed.keeps(number, bits) ? fixed.tail_width(number)
                                                       : 8 * size_of(map_.type) + 8);
      }
      saving += count * coarse_log2(static_cast<float>(changes[0] / changes[1]));
    });
    // Values are nearer to linear in each other than their ranks are, which the samples cannot
    // show.
    if (team_.sum(saving) > -kLogOne * kRuns * kRunLength / 2) plan_.numbering = candidate;
  }

  Team& team_;
  const ValueMap& map_;
  const BlockSite& site_;
  const BlockSurvey& survey_;
  uint64_t lowest_, highest_;
  BlockPlan plan_;
};

}  // namespace cubelet
