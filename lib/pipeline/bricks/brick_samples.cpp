#include "pipeline/bricks/brick_samples.hpp"

#include <cmath>

#include "guards/inspection.hpp"
#include "guards/range_bound.hpp"
#include "pipeline/bricks/size_trials.hpp"
#include "pipeline/sweep.hpp"
#include "pipeline/volume_encoder.hpp"

namespace cubelet::pipeline {
namespace {

constexpr uint64_t kProbeEdge = 4;
constexpr uint64_t kLeastEdge = 4;  // of a sample, along an axis that it is to judge
constexpr uint64_t kLeastTileValues = uint64_t{1} << 16;
constexpr uint64_t kMostTileValues = uint64_t{1} << 18;
constexpr uint64_t kMostTiles = 3;
// Samples take about this share of the array, both to read and for each chunk that is tried.
constexpr uint64_t kShare = 32;
constexpr uint64_t kFreeReadingBytes = uint64_t{64} << 20;
constexpr uint64_t kCheapReadingBytes = uint64_t{4} << 20;
constexpr double kUsualFraction = 1e-3;

bool needs_range(Bound bound) {
  return bound.kind != BoundKind::kAbs && bound.kind != BoundKind::kPointwise && bound.value != 0;
}

// Near the bound asked for, but needing no search, and for the range of the tiles, which have one
// shape.
Decision quick_decision(Decision decision, Bound asked, Type type, std::span<const Sample> tiles) {
  decision.undeclared.clear();
  decision.levels.clear();
  decision.small_levels.clear();
  decision.bound = asked.value > 0 ? asked : Bound{};
  if (!needs_range(asked)) return decision;
  if (asked.kind == BoundKind::kPsnr) asked.value = 2 * std::pow(10, -asked.value / 20);
  if (asked.kind == BoundKind::kRatio) asked.value = kUsualFraction;
  Dims stacked = tiles.front().shape();
  stacked[0] *= tiles.size();
  const Profile profile = take_profile(type, stacked, {decision.missing}, [&](Profiler& profiler) {
    Slab place = Slab::whole(tiles.front().shape());
    for (const Sample& tile : tiles) {
      profiler.add(place, tile.values());
      place.start[0] += place.count[0];
    }
  });
  decision.missing = with_undeclared(decision.missing, profile);
  decision.marks.resize(std::min(decision.marks.size(), kMaxFills - decision.missing.fills.size()));
  decision.bound = {BoundKind::kAbs,
                    relative_bound(type, profile.range.value_or(ValueRange{}), asked.value, 0)};
  return decision;
}

}  // namespace

uint64_t BrickSamples::reading_budget() const {
  return std::max(kFreeReadingBytes, product(shape_, element_.size()) / kShare);
}

// A part of a source chunk costs as much as the whole.
uint64_t BrickSamples::reading_bytes(const Dims& count) const {
  const Dims cell = values_.chunk();
  return product(grid_of(count, cell), product(cell, element_.size()));
}

// Up to `edge` along each axis. To fit, the longest is halved, and those of the plane come last.
// With room to spare, those of the plane grow.
Dims BrickSamples::tile(const AxisList& axes, const AxisList& plane, uint64_t edge,
                        uint64_t most_values) const {
  Dims count(shape_.size(), 1);
  for (const size_t axis : axes) count[axis] = std::min(shape_[axis], edge);
  if (const auto parts = element_.parts_axis(shape_)) count[*parts] = shape_[*parts];
  const auto fits = [&](const Dims& lengths) {
    return product(lengths) <= most_values && reading_bytes(lengths) <= reading_budget();
  };
  const auto weight = [&](size_t axis) {
    return std::ranges::count(plane, axis) > 0 ? count[axis] / 8 : count[axis];
  };
  while (!fits(count)) {
    const size_t longest = std::ranges::max(axes, {}, weight);
    if (count[longest] <= std::min(kLeastEdge, edge / 4)) break;
    count[longest] = (count[longest] + 1) / 2;
  }
  for (bool grew = true; grew && product(count) < kLeastTileValues;) {
    grew = false;
    for (const size_t axis : plane) {
      Dims wider = count;
      wider[axis] = std::min(shape_[axis], 2 * count[axis]);
      if (wider == count || !fits(wider)) continue;
      count = wider;
      grew = true;
    }
  }
  return count;
}

// The first is in the middle, and steps of the golden ratio spread the others.
Slab BrickSamples::place(const Dims& count, uint64_t ordinal) const {
  const Dims cell = values_.chunk();
  Slab slab = Slab::whole(count);
  for (size_t i = 0; i < count.size(); ++i) {
    const double phase = std::fmod(0.5 + 0.618034 * static_cast<double>(ordinal * (i + 1)), 1);
    const auto start = static_cast<uint64_t>(phase * static_cast<double>(shape_[i] - count[i]));
    // It touches no more source chunks than it must.
    const uint64_t slack = (cell[i] - count[i] % cell[i]) % cell[i];
    slab.start[i] = start - start % cell[i] + std::min(start % cell[i], slack);
  }
  return slab;
}

std::vector<Sample> BrickSamples::cheap_tiles(const BrickChunk& chunk) const {
  AxisList axes;
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    if (chunk.lengths[axis] > 1) axes.push_back(axis);
  }
  if (axes.empty()) return {};
  const Dims count = tile(axes, axes, kBlockEdge, kLeastTileValues);
  const uint64_t budget = std::max(kCheapReadingBytes, product(shape_, element_.size()) / kShare);
  const uint64_t tile_count =
      std::min(budget / reading_bytes(count),
               std::clamp<uint64_t>(product(shape_) / kShare / product(count), 1, kMostTiles));
  std::vector<Sample> tiles;
  for (uint64_t ordinal = 0; ordinal < tile_count; ++ordinal) {
    const Slab slab = place(count, ordinal);
    if (values_.holds_data(slab)) tiles.emplace_back(values_, element_, slab);
  }
  return tiles;
}

std::vector<double> BrickSamples::numbers_in(const Sample& tile) const {
  std::vector<double> numbers(product(tile.shape()));
  element_.to_doubles(tile.bytes().data(), numbers);
  for (size_t i = 0; i < numbers.size() && !decision_.missing.fills.empty(); ++i) {
    const uint64_t value = element_.load_bits(&tile.bytes()[i * element_.size()]);
    if (std::ranges::count(decision_.missing.fills, value) > 0) numbers[i] = NAN;
  }
  return numbers;
}

std::vector<double> BrickSamples::roughness(const AxisList& axes) const {
  std::vector<double> bits(shape_.size(), HUGE_VAL);
  const Dims count = tile(axes, {}, kProbeEdge, kLeastTileValues);
  if (reading_bytes(count) > reading_budget()) return bits;
  const std::vector<double> numbers = numbers_in(Sample(values_, element_, place(count, 0)));
  const Dims pitch = Strided::dense(nullptr, count, 1).pitch_bytes;
  for (const size_t axis : axes) {
    // The mean of square roots heeds outliers little, and takes equal neighbours in its stride.
    double sum = 0;
    double pairs = 0;
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (i / pitch[axis] % count[axis] == 0) continue;
      const double step = std::abs(numbers[i] - numbers[i - pitch[axis]]);
      if (!std::isfinite(step)) continue;
      sum += std::sqrt(step);
      ++pairs;
    }
    if (pairs > 0) bits[axis] = 2 * std::log2(sum / pairs);
  }
  return bits;
}

Fold BrickSamples::fold_of(const Dims& count, BrickChunk chunk) const {
  for (size_t i = 0; i < count.size(); ++i) chunk.lengths[i] = chunk.lengths[i] > 1 ? count[i] : 1;
  return {element_, count, chunk};
}

uint64_t BrickSamples::encode(Sample& tile, BrickChunk chunk, Bound bound) const {
  const ArraySource array{tile, fold_of(tile.shape(), std::move(chunk))};
  const Layout layout = checked_layout(array.fold.layout(tile.chunk()));
  Job job(source_.context, encoding_work(layout, {}, decision_.speed), nullptr);
  if (source_.gpu) job.use_gpu(*source_.gpu);
  Source source(job, layout, array);
  DiscardingSink sink;
  return pipeline::encode(source, quick_decision(decision_, bound, element_.type, {&tile, 1}), sink)
      ->encoded_bytes;
}

std::vector<uint64_t> BrickSamples::encoded_bytes(const std::vector<BrickChunk>& chunks,
                                                  const AxisList& axes,
                                                  const AxisList& plane) const {
  const uint64_t total = product(shape_);
  const Dims count =
      tile(axes, plane, kBlockEdge, std::clamp(total / 8, kLeastTileValues, kMostTileValues));
  const uint64_t tile_count =
      std::min(reading_budget() / reading_bytes(count),
               std::clamp<uint64_t>(total / kShare / product(count), 1, kMostTiles));
  if (tile_count == 0) return {};
  Context& context = source_.context;
  const int thread_count = context.threads_for(total / kShare / kLeastTileValues);
  Job job(context, 0, nullptr);
  // Values on a GPU stay there, unless the bound hangs on their range.
  std::vector<Sample> samples;
  samples.reserve(tile_count);
  for (uint64_t i = 0; i < tile_count && (!source_.gpu || needs_range(decision_.bound)); ++i)
    samples.emplace_back(values_, element_, place(count, i));
  std::vector<SizeTrial> trials;
  for (const BrickChunk& chunk : chunks) {
    const Fold fold = fold_of(count, chunk);
    for (uint64_t i = 0; i < tile_count; ++i) {
      trials.push_back(source_.gpu ? SizeTrial{values_, place(count, i).start, fold}
                                   : SizeTrial{samples[i], Dims(count.size()), fold});
    }
  }
  if (source_.gpu) job.use_gpu(*source_.gpu);
  const std::vector<uint64_t> of_trials =
      trial_sizes(job, trials, quick_decision(decision_, decision_.bound, element_.type, samples),
                  thread_count, source_.gpu.has_value());
  std::vector<uint64_t> sizes(chunks.size());
  for (size_t i = 0; i < of_trials.size(); ++i) sizes[i / tile_count] += of_trials[i];
  return sizes;
}

}  // namespace cubelet::pipeline
