// The encoder's first steps: a survey of each block, a map for each brick, a plan for each block.
#pragma once

#include "codec/blocks/body/palette.hpp"

namespace cubelet {

struct SurveyStep {
  static constexpr int kThreads = 256;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int block, Scratch&) {
    const BrickJob& job = batch.jobs[batch.brick_of(block)];
    const BlockSurvey survey =
        survey_block(team, job.site(block - job.first_block).values, batch.missing);
    team.once([&] { batch.surveys[block] = survey; });
  }
};

// The largest work value in each precision. Past the first, the margin for float's rounding would
// pass 1.7% of the bound.
inline constexpr double kNarrowReach = 70000;
inline constexpr double kWideReach = 0x1p44;
inline constexpr int kUnitDroppedBits = 40;

// What is left of a bound if the result is then rounded by up to `rounding`. Half is always left:
// the original is itself a number of the type, so rounding can at most double an error.
CUBELET_HOST_DEVICE double less_rounding(double bound, double rounding) {
  return max(bound - rounding, bound / 2);
}

struct Gauge {
  double unit;
  double half_range;

  [[nodiscard]] CUBELET_HOST_DEVICE double reach() const { return half_range / unit; }
  [[nodiscard]] CUBELET_HOST_DEVICE bool fits(bool wide) const {
    return reach() <= (wide ? kWideReach : kNarrowReach) && is_valid_unit(unit / 2, wide) &&
           is_valid_unit(unit, wide) && (wide || half_range <= 0x1p120);
  }
  // With a margin for rounding, and as short as it is stored.
  [[nodiscard]] CUBELET_HOST_DEVICE double stored_unit(bool wide) const {
    const double safe = unit * (1 - (reach() + 4) * (wide ? 0x1p-51 : 0x1p-22));
    return bit_cast<double>(bit_cast<uint64_t>(safe) >> kUnitDroppedBits << kUnitDroppedBits);
  }
};

CUBELET_RARE inline Gauge linear_gauge(const ValueMap& map, const Scale& scale) {
  const double low = to_double(map.type, scale.lowest);
  const double high = to_double(map.type, scale.highest);
  const double largest = max(absolute(low), absolute(high));
  const uint64_t keys = key_of(map.type, scale.highest) - key_of(map.type, scale.lowest);
  double half_range = is_float(map.type) ? high / 2 - low / 2 : static_cast<double>(keys) / 2 + 0.5;
  if (map.anchored && low <= 0 && high >= 0) half_range = largest;
  if (half_range == 0 || scale.bound == 0)
    return {half_range > 0 ? half_range / 1024 : 1, half_range};
  double unit = scale.bound;
  if (map.error_mode != ErrorMode::kAverage) {
    unit = is_float(map.type) ? less_rounding(unit, spacing_at(map.type, largest) / 2)
                              : floor(unit) + 0.499;
  }
  return {min(min(unit, 1024 * half_range), 0x1p1020), half_range};
}

CUBELET_RARE inline Gauge logarithmic_gauge(ValueMap& map, const BlockSurvey& all) {
  const double least = least_magnitude(map.type, all);
  double rounding = spacing_at(map.type, least) / least / 2;
  if (is_float(map.type)) rounding = max(rounding, spacing_at(map.type, 1) / 2);
  const double fraction = min(map.scale.bound, 1024.0);
  const double low = precise_log2(least);
  const double high = precise_log2(largest_magnitude(map.type, all));
  map.log_base = static_cast<int>(nearest((low + high) / 2));
  return {precise_log2(1 + less_rounding(fraction, rounding * (1 + fraction))),
          (high - low) / 2 + 0.5};
}

// Specks that lie below 0 by no more than the bound must not let other values follow them.
CUBELET_HOST_DEVICE void keep_sign(const ValueMap& map, Scale& scale) {
  const double low = to_double(map.type, scale.lowest);
  if (map.error_mode != ErrorMode::kPointwise && low < 0 && -low <= scale.bound &&
      to_double(map.type, scale.highest) >= 0) {
    scale.lowest = 0;
    if (to_double(map.type, scale.highest) == 0) scale.highest = 0;
  }
}

struct PlanBrickStep {
  static constexpr int kThreads = 1024;
  using Scratch = ValueMap;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int brick, ValueMap& map) {
    const BrickJob& job = batch.jobs[brick];
    team.once([&] {
      map = {};
      map.type = job.values.type;
      map.error_mode = batch.error_mode;
      map.scale.bound = batch.bound;
      map.missing = batch.missing;
      map.fast = batch.fast;
      map.lean = batch.lean;
      batch.outcomes[brick] = {};
    });
    const bool long_values = size_of(map.type) == 8;
    bool any_exact = false;
    const BlockSurvey all = join_surveys(team, batch, job, map, any_exact);
    const bool varies = all.lowest_key < all.highest_key;
    if (all.lowest_key <= all.highest_key && map.error_mode != ErrorMode::kLossless) {
      // Long values can be coded exactly only in a wide brick.
      const bool wide = long_values && (any_exact || has_patches(team, batch, job));
      choose_scales(team, batch, job, all, wide, map);
    }
    if (varies && !batch.fast) find_palette(team, batch, job, all, map);
    team.wait();
    team.once([&] {
      // A float's 24 bits are too few to guess long integers with.
      const uint64_t span = varies ? (all.highest_key - all.lowest_key) >> shift_of(all) : 0;
      const bool large = long_values || (!is_float(map.type) && span >> 24 != 0);
      if (!map.lossy) map.wide = large && map.palette.count == 0;
      Brick& state = batch.bricks[brick];
      state.map = map;
      for (Model& model : state.models) model = {};
      Outcome& outcome = batch.outcomes[brick];
      outcome.lowest_key = all.lowest_key;
      outcome.highest_key = all.highest_key;
      outcome.missing_count = all.missing_count;
    });
    team.items(kPartCount, [&](int part) { batch.bricks[brick].sections[part] = {}; });
  }

 private:
  template <class Team>
  CUBELET_HOST_DEVICE static BlockSurvey join_surveys(Team& team, const Batch& batch,
                                                      const BrickJob& job, const ValueMap& map,
                                                      bool& any_exact) {
    BlockSurvey all{~uint64_t{0}, 0, ~uint64_t{0}};
    uint32_t exact = 0;
    team.tasks(job.block_count(), [&](int block) {
      const BlockSurvey& survey = batch.surveys[job.first_block + block];
      all.missing_count += survey.missing_count;
      if (survey.missing_count == job.shape_of(block).count()) return;
      all.lowest_key = min(all.lowest_key, survey.lowest_key);
      all.highest_key = max(all.highest_key, survey.highest_key);
      all.least_magnitude = min(all.least_magnitude, survey.least_magnitude);
      all.used_bits |= survey.used_bits;
      exact |= survey.lowest_key != survey.highest_key && is_exact_promising(map, survey) ? 1 : 0;
    });
    any_exact = team.any_bits(exact) != 0;
    return {team.least(all.lowest_key),
            team.most(all.highest_key),
            team.least(all.least_magnitude),
            team.any_bits(all.used_bits),
            0,
            0,
            team.sum(all.missing_count)};
  }

  // True if most values other than 0 equal a neighbour, as labels do.
  template <class Team>
  CUBELET_HOST_DEVICE static bool has_patches(Team& team, const Batch& batch, const BrickJob& job) {
    constexpr int kCount = 1024;
    int seen = 0;
    int equal = 0;
    team.tasks(kCount, [&](int n) {
      const View values = job.site(n % job.block_count()).values;
      const Shape p = scattered_place(n, values.shape);
      const uint64_t bits = read_bits(values, p.z, p.y, p.x);
      if (bits == 0 || is_missing(batch.missing, values.type, bits)) return;
      const bool same = (p.x > 0 && read_bits(values, p.z, p.y, p.x - 1) == bits) ||
                        (p.y > 0 && read_bits(values, p.z, p.y - 1, p.x) == bits) ||
                        (p.z > 0 && read_bits(values, p.z - 1, p.y, p.x) == bits);
      ++seen;
      equal += same ? 1 : 0;
    });
    equal = team.sum(equal);
    return 4 * equal > 3 * team.sum(seen);
  }

  // Leaves the map lossless where only exact blocks can keep the bound.
  template <class Team>
  CUBELET_HOST_DEVICE static void choose_scales(Team& team, const Batch& batch, const BrickJob& job,
                                                const BlockSurvey& all, bool wide, ValueMap& map) {
    const Type type = map.type;
    team.once([&] {
      map.pinned = batch.keep_extremes;
      map.scale.lowest = map.pinned_lowest = bits_of_key(type, all.lowest_key);
      map.scale.highest = map.pinned_highest = bits_of_key(type, all.highest_key);
      map.anchored =
          batch.keep_zeros && all.least_magnitude == 0 && (is_float(type) || map.scale.lowest == 0);
      for (int i = 0; i < map.missing.fills.count; ++i) {
        const uint64_t fill = map.missing.fills.bits[i];
        const uint64_t key = key_of(type, fill);
        map.fill_in_range |= key >= all.lowest_key && key <= all.highest_key;
      }
      map.by_plane = job.planes != nullptr;
      map.planes = job.planes;
    });
    const int count = map.by_plane ? job.frame_count * job.values.shape.z : 1;
    const auto gauge = [&](const Scale& scale) {
      return map.error_mode == ErrorMode::kPointwise ? logarithmic_gauge(map, all)
                                                     : linear_gauge(map, scale);
    };
    Scale* scales = map.by_plane ? map.planes : &map.scale;
    uint32_t misfits = 0;  // bit 0 for narrow, and bit 1 for wide
    team.tasks(count, [&](int plane) {
      Scale& scale = scales[plane];
      const uint64_t low = clamp(key_of(type, scale.lowest), all.lowest_key, all.highest_key);
      scale.lowest = bits_of_key(type, low);
      scale.highest = bits_of_key(type, clamp(key_of(type, scale.highest), low, all.highest_key));
      keep_sign(map, scale);
      const Gauge own = gauge(scale);
      misfits |= (own.fits(false) ? 0 : 1) | (own.fits(true) ? 0 : 2);
    });
    misfits = team.any_bits(misfits);
    wide |= misfits != 0;
    if ((misfits & 2) != 0) return;
    team.tasks(count,
               [&](int plane) { scales[plane].unit = gauge(scales[plane]).stored_unit(wide); });
    team.once([&] {
      map.lossy = true;
      map.wide = wide;
    });
  }

  // If the values lie further apart than the bound, the brick becomes lossless.
  template <class Team>
  CUBELET_HOST_DEVICE static void find_palette(Team& team, const Batch& batch, const BrickJob& job,
                                               const BlockSurvey& all, ValueMap& map) {
    const bool linear = map.lossy && !map.by_plane && map.error_mode != ErrorMode::kPointwise;
    double limit = min<double>(kMaxPalette, static_cast<double>(job.value_count()) / 8);
    if (map.lossy)
      limit = min(limit, linear ? max(2 * linear_gauge(map, map.scale).reach(), 80.0) : 1024);
    if (limit < 2) return;
    const Palette palette =
        PaletteFinder(team, batch, job, static_cast<int>(limit), uint64_t{1} << shift_of(all))
            .run(all.highest_key);
    // Under an average bound, lossy modes stay smaller for longer, and a ratio must not jump.
    const double wide = map.scale.bound * (map.error_mode == ErrorMode::kAverage ? 4 : 1.5);
    int wide_gaps = 0;
    team.tasks(linear ? palette.count - 1 : 0, [&](int i) {
      const auto value = [&](int rank) {
        return to_double(map.type, bits_of_key(map.type, palette.keys[rank]));
      };
      wide_gaps += value(i + 1) - value(i) >= wide ? 1 : 0;
    });
    wide_gaps = team.sum(wide_gaps);
    team.once([&] {
      map.palette = palette;
      if (wide_gaps > 0 && wide_gaps * 8 >= (palette.count - 1) * 7) map.lossy = false;
    });
  }
};

struct FindRepeatsStep {
  static constexpr int kThreads = 1024;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int brick, Scratch&) {
    Outcome& outcome = batch.outcomes[brick];
    if (batch.bricks[brick].map.lossy || outcome.lowest_key >= outcome.highest_key) return;
    const bool repeats = has_repeats(team, batch.pool, batch.jobs[brick]);
    team.once([&] { outcome.repeats = repeats; });
  }
};

struct PlanBlockStep {
  static constexpr int kThreads = 128;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int block, Scratch&) {
    const int brick = batch.brick_of(block);
    const BlockSite site = batch.jobs[brick].site(block - batch.jobs[brick].first_block);
    const BlockPlan plan =
        BlockPlanner(team, batch.bricks[brick].map, site, batch.surveys[block]).run();
    team.once([&] { batch.blocks[block].plan = plan; });
  }
};

}  // namespace cubelet
