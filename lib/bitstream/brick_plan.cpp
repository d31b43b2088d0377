#include "bitstream/brick_plan.hpp"

#include <algorithm>
#include <optional>

#include "bitstream/block_grid.hpp"
#include "core/converters.hpp"
#include "core/exact_number.hpp"

namespace cubelet {
namespace {

// The largest work value in each precision. Past the first, the margin for float's rounding would
// pass 1.7% of the bound; it lets 16-bit integers stay narrow even when lossless.
constexpr double kNarrowReach = 70000;
constexpr double kWideReach = 0x1p44;

int fraction_bits(Type type) {
  return with_storage(type, []<class S>(S) { return S::kFractionBits; });
}

// From a magnitude to the next one up, or down if that is the largest.
double spacing_at(Type type, double magnitude) {
  if (!is_float(type)) return 1;
  const double subnormal = to_double(type, 1);
  if (magnitude == 0) return subnormal;
  return std::max(std::ldexp(1.0, std::ilogb(magnitude) - fraction_bits(type)), subnormal);
}

double largest_magnitude(Type type, const BlockSurvey& survey) {
  return std::max(absolute(to_double(type, bits_of_key(type, survey.lowest_key))),
                  absolute(to_double(type, bits_of_key(type, survey.highest_key))));
}

double least_magnitude(Type type, const BlockSurvey& survey) {
  return is_float(type) ? to_double(type, survey.least_magnitude)
                        : static_cast<double>(survey.least_magnitude);
}

// What is left of a bound if the result is then rounded by up to `rounding`. Half is always left:
// the original is itself a number of the type, so rounding can at most double an error.
double less_rounding(double bound, double rounding) {
  return std::max(bound - rounding, bound / 2);
}

struct Scale {
  double unit;
  double half_range;
};

Scale linear_scale(const ValueMap& map, const BlockSurvey& all) {
  const double half_range =
      is_float(map.type)
          ? to_double(map.type, map.highest) / 2 - to_double(map.type, map.lowest) / 2
          : static_cast<double>(all.highest_key - all.lowest_key) / 2 + 0.5;
  double unit = map.bound;
  if (map.error_mode != ErrorMode::kAverage) {
    unit =
        is_float(map.type)
            ? less_rounding(map.bound, spacing_at(map.type, largest_magnitude(map.type, all)) / 2)
            : std::floor(map.bound) + 0.499;
  }
  return {std::min({unit, 1024 * half_range, 0x1p1020}), half_range};
}

Scale logarithmic_scale(ValueMap& map, const BlockSurvey& all) {
  const double least = least_magnitude(map.type, all);
  double rounding = spacing_at(map.type, least) / least / 2;
  if (is_float(map.type))
    rounding = std::max(rounding, std::ldexp(1.0, -fraction_bits(map.type) - 1));
  const double fraction = std::min(map.bound, 1024.0);
  const double low = precise_log2(least);
  const double high = precise_log2(largest_magnitude(map.type, all));
  map.log_base = static_cast<int>(nearest((low + high) / 2));
  return {precise_log2(1 + less_rounding(fraction, rounding * (1 + fraction))),
          (high - low) / 2 + 0.5};
}

// Leaves the unit at 0 where only exact blocks can keep the bound, or are wanted.
void choose_unit(ValueMap& map, const BlockSurvey& all, bool needs_wide) {
  map.wide = needs_wide;
  if (map.error_mode == ErrorMode::kLossless && (is_float(map.type) || map.fast)) return;
  const auto [unit, half_range] = map.error_mode == ErrorMode::kPointwise
                                      ? logarithmic_scale(map, all)
                                      : linear_scale(map, all);
  const double reach = half_range / unit;
  const bool wide = needs_wide || reach > kNarrowReach || !is_valid_unit(unit / 2, false) ||
                    !is_valid_unit(unit, false) || half_range > 0x1p120;
  if (!(reach <= kWideReach) || !is_valid_unit(unit / 2, wide)) return;
  map.wide = wide;
  map.unit = unit * (1 - (reach + 4) * (wide ? 0x1p-51 : 0x1p-22));
}

bool has_fill_within(const ValueMap& map, const BlockSurvey& all) {
  const auto within = [&](uint64_t bits) {
    const uint64_t key = key_of(map.type, bits);
    return key >= all.lowest_key && key <= all.highest_key;
  };
  return std::any_of(map.missing.fills.bits, map.missing.fills.bits + map.missing.fills.count,
                     within);
}

// Where the values' own spacing is not much finer than the bound, their bits may code smaller.
bool is_exact_promising(const ValueMap& map, const BlockSurvey& survey, int shift) {
  if (map.error_mode == ErrorMode::kLossless) return true;
  const bool pointwise = map.error_mode == ErrorMode::kPointwise;
  const double magnitude =
      pointwise ? least_magnitude(map.type, survey) : largest_magnitude(map.type, survey);
  const double spacing = std::ldexp(spacing_at(map.type, magnitude), shift);
  const double bound = map.bound * (pointwise ? magnitude : 1);
  return bound < spacing * (is_float(map.type) || pointwise ? 4 : 1);
}

BlockPlan plan_block(const ValueMap& map, const BlockSurvey& survey, int64_t count) {
  BlockPlan plan;
  BlockHeader& start = plan.start;
  start.mode = Mode::kWavelet;
  start.masked = survey.missing_count > 0;
  start.pattern = survey.lowest_missing_bits;
  plan.mixed_missing = start.masked && survey.lowest_missing_bits != survey.highest_missing_bits;
  if (survey.missing_count == count) {
    if (!plan.mixed_missing) start.mode = Mode::kConstant;
    return plan;
  }
  start.shift = static_cast<uint8_t>(survey.used_bits == 0 ? 0 : trailing_zeros(survey.used_bits));
  with_storage(map.type, [&]<class S>(S) {
    const auto flip = S::sign_flip(map.type);
    const auto lowest = S::from_key(static_cast<typename S::Word>(survey.lowest_key), flip);
    const auto highest = S::from_key(static_cast<typename S::Word>(survey.highest_key), flip);
    start.signs = map.error_mode == ErrorMode::kPointwise && S::negative(lowest, flip);
    start.level = (ExactNumber<S>::from_bits(lowest, flip, start.shift) >> 1) +
                  (ExactNumber<S>::from_bits(highest, flip, start.shift) >> 1);
  });
  plan.try_exact = is_exact_promising(map, survey, start.shift);
  return plan;
}

// One value that can stand for all of a block. The last constant is cheapest to store, and zero is
// what people expect of empty space.
std::optional<uint64_t> constant_for(const ValueMap& map, const BlockSurvey& survey,
                                     std::optional<uint64_t> last) {
  const uint64_t lowest = bits_of_key(map.type, survey.lowest_key);
  const uint64_t highest = bits_of_key(map.type, survey.highest_key);
  if (lowest == highest) return lowest;
  if (map.unit == 0 || map.error_mode == ErrorMode::kAverage) return std::nullopt;
  const AnyConverter<double> converter(map);
  const double low = converter.to_work(lowest);
  const double high = converter.to_work(highest);
  if (absolute(high - low) > 4) return std::nullopt;
  const uint64_t middle = converter.from_work((low + high) / 2, to_double(map.type, lowest) < 0);
  for (const uint64_t bits : {last.value_or(middle), uint64_t{0}, middle}) {
    const uint64_t key = key_of(map.type, bits);
    if (key >= key_of(map.type, map.lowest) && key <= key_of(map.type, map.highest) &&
        converter.holds(bits, lowest) && converter.holds(bits, highest)) {
      return bits;
    }
  }
  return std::nullopt;
}

}  // namespace

ErrorMode error_mode_of(const EncodeSettings& settings) {
  return settings.bound == 0 ? ErrorMode::kLossless : settings.error_mode;
}

MissingRule missing_rule(const EncodeSettings& settings) {
  return {settings.fills, error_mode_of(settings) == ErrorMode::kPointwise};
}

BrickPlan plan_brick(const View& brick, std::span<const BlockSurvey> surveys,
                     const EncodeSettings& settings) {
  BrickPlan plan;
  ValueMap& map = plan.map;
  map.type = brick.type;
  map.error_mode = error_mode_of(settings);
  map.bound = map.error_mode == ErrorMode::kLossless ? 0 : settings.bound;
  map.missing = missing_rule(settings);
  map.fast = settings.fast;

  const BlockGrid grid(brick.shape);
  BlockSurvey all{~uint64_t{0}, 0, ~uint64_t{0}};
  bool any_exact = false;
  for (int64_t i = 0; i < grid.count(); ++i) {
    const BlockSurvey& survey = surveys[i];
    const int64_t count = grid.shape(i).count();
    plan.blocks.push_back(plan_block(map, survey, count));
    if (survey.missing_count == count) continue;
    all.lowest_key = std::min(all.lowest_key, survey.lowest_key);
    all.highest_key = std::max(all.highest_key, survey.highest_key);
    all.least_magnitude = std::min(all.least_magnitude, survey.least_magnitude);
    any_exact |= plan.blocks.back().try_exact && survey.lowest_key != survey.highest_key;
  }
  const bool long_values = size_of(map.type) == 8;
  if (all.lowest_key <= all.highest_key) {
    map.lowest = bits_of_key(map.type, all.lowest_key);
    map.highest = bits_of_key(map.type, all.highest_key);
    map.fill_in_range = has_fill_within(map, all);
    choose_unit(map, all, any_exact && long_values);
  }
  if (map.unit == 0) map.wide = long_values;

  std::optional<uint64_t> last_constant;
  for (int64_t i = 0; i < grid.count(); ++i) {
    BlockPlan& block = plan.blocks[i];
    block.try_exact |= map.unit == 0;
    if (block.start.masked) continue;
    if (const auto constant = constant_for(map, surveys[i], last_constant)) {
      block.start.mode = Mode::kConstant;
      block.start.pattern = *constant;
      last_constant = constant;
    }
  }
  return plan;
}

}  // namespace cubelet
