#include "pipeline/bricks/lossless_choice.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <utility>

namespace cubelet::pipeline {
namespace {

constexpr double kSampleSlack = 1.1;
// Samples that take this many times fewer bytes than their share say nothing of the rest.
constexpr double kMostQuietness = 8;
constexpr size_t kZerosForEachValue = 9;
constexpr size_t kSortedValues = 4096;

// Under one absolute bound, the coder itself finds lattices and palettes, and keeps integers exact
// if the bound is below 1.
bool may_gain(Element element, const Decision& decision, const Profile& profile,
              double error_limit) {
  const BoundKind kind = decision.bound.kind;
  if (decision.level_axis || kind == BoundKind::kPointwise || kind == BoundKind::kPsnr) return true;
  if (element.kind() != 'f') return error_limit >= 1;
  if (profile.least_gap > 0) return true;
  const ValueRange range = decision.range;
  const Real lowest = *element.value_of(range.lowest);
  const Real highest = *element.value_of(range.highest);
  return lowest == 0 || (std::trunc(lowest) == lowest && std::trunc(highest) == highest);
}

// The cell of a number, among cells that are no wider than the bound.
uint64_t cell_of(double number, Bound bound, int kept_bits) {
  if (bound.kind != BoundKind::kPointwise)
    return std::bit_cast<uint64_t>(std::floor(number / bound.value));
  return std::bit_cast<uint64_t>(number) >> (DBL_MANT_DIG - 1 - kept_bits);
}

// True if the probe shows that the array as a whole is far from any kind of is_discrete: it is
// neither patchy nor nearly empty, and most values have another within the bound. This spares most
// fields the reading of tiles.
bool is_continuous(const std::vector<double>& probe, Bound bound) {
  constexpr int kSlotBits = 12;
  struct Slot {
    uint64_t cell = 0;
    double number = 0;
  };
  std::vector<Slot> slots(size_t{1} << kSlotBits);
  const int kept_bits =
      std::clamp(-std::ilogb(std::max(bound.value, DBL_MIN)), 0, DBL_MANT_DIG - 1);
  size_t zeros = 0;
  size_t others = 0;
  size_t equal = 0;
  size_t crowded = 0;
  double before = 0;
  for (const double number : probe) {
    if (std::isnan(number)) continue;
    ++(number == 0 ? zeros : others);
    if (number == 0) continue;
    equal += std::exchange(before, number) == number ? 1 : 0;
    const uint64_t cell = cell_of(number, bound, kept_bits);
    Slot& slot = slots[(cell ^ cell >> 32) * 0x9e3779b97f4a7c15 >> (64 - kSlotBits)];
    crowded += slot.number != 0 && slot.cell == cell && slot.number != number ? 1 : 0;
    slot = {cell, number};
  }
  return 2 * crowded > others && 3 * equal < others && 2 * zeros < kZerosForEachValue * others;
}

// True if values mostly equal the one before; if they repeat, and lie about as far apart as the
// bound reaches; or if nearly all are 0.
bool is_discrete(std::vector<double> numbers, Bound bound) {
  std::erase_if(numbers, [](double number) { return !std::isfinite(number); });
  const size_t zeros = std::erase(numbers, 0.0);
  const bool sparse = zeros >= kZerosForEachValue * numbers.size();
  if (numbers.empty()) return false;
  size_t equal = 0;
  for (size_t i = 1; i < numbers.size(); ++i) equal += numbers[i] == numbers[i - 1] ? 1 : 0;
  const bool patchy = 3 * equal > 2 * numbers.size();

  const size_t count = std::min(numbers.size(), kSortedValues);
  numbers.resize(count);
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  size_t apart = 0;
  for (size_t i = 1; i < numbers.size(); ++i) {
    const double scale = bound.kind == BoundKind::kPointwise ? std::abs(numbers[i]) : 1;
    apart += numbers[i] - numbers[i - 1] > bound.value * scale ? 1 : 0;
  }
  return patchy || sparse || (2 * numbers.size() <= count && 2 * apart + 1 >= numbers.size());
}

// One that a sample can hold alone.
Bound sample_bound(Element element, const Decision& decision, double error_limit) {
  if (decision.bound.kind == BoundKind::kPointwise) return decision.bound;
  if (decision.bound.kind != BoundKind::kPsnr) return {BoundKind::kAbs, error_limit};
  const ValueRange range = decision.range;
  const Real span = *element.value_of(range.highest) - *element.value_of(range.lowest);
  const Real same_rmse = std::sqrt(3.0L) * span * std::pow(10.0L, -decision.bound.value / 20);
  return {BoundKind::kAbs, static_cast<double>(std::min<Real>(same_rmse, error_limit))};
}

}  // namespace

bool lossless_may_be_smaller(const BrickSamples& samples, const BrickChunk& chunk,
                             const Profile& profile, const CodecReport& lossy) {
  const Decision& decision = samples.decision();
  if (decision.speed != Speed::kDefault || decision.bound.kind == BoundKind::kLossless ||
      decision.bound.kind == BoundKind::kRatio || !profile.range ||
      !may_gain(samples.element(), decision, profile, lossy.error_limit)) {
    return false;
  }
  const Bound bound = sample_bound(samples.element(), decision, lossy.error_limit);
  if (bound.value > 0 && is_continuous(profile.numbers.values, bound)) return false;
  std::vector<Sample> tiles = samples.cheap_tiles(chunk);
  const auto may_pay = [&](const Sample& tile) {
    return is_discrete(samples.numbers_in(tile), bound);
  };
  if (std::ranges::none_of(tiles, may_pay)) return false;

  double exact_bytes = 0;
  double lossy_bytes = 0;
  double sampled_share = 0;
  for (auto& tile : tiles) {
    exact_bytes += static_cast<double>(samples.encode(tile, chunk, {}));
    lossy_bytes += static_cast<double>(samples.encode(tile, chunk, bound));
    sampled_share +=
        static_cast<double>(product(tile.shape())) / static_cast<double>(product(samples.shape()));
  }
  const double due_bytes = static_cast<double>(lossy.encoded_bytes) * sampled_share;
  return exact_bytes <= kSampleSlack * lossy_bytes && exact_bytes * kMostQuietness >= due_bytes;
}

}  // namespace cubelet::pipeline
