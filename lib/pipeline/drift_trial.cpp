#include "pipeline/drift_trial.hpp"

#include <utility>

#include "guards/drift.hpp"
#include "pipeline/trials.hpp"
#include "pipeline/volume_decoder.hpp"

namespace cubelet::pipeline {
namespace {

// The first trial takes so many values. Where it leaves a doubt, a larger one decides.
constexpr uint64_t kFirstTrialValues = uint64_t{1} << 18;
constexpr uint64_t kLargerTrialValues = uint64_t{1} << 22;
constexpr uint64_t kDriftTileValues = uint64_t{1} << 16;
constexpr uint64_t kMostDriftTiles = 64;

// Whole blocks of one frame, as far as the brick has them.
Index drift_tile(const Index& brick) {
  Index tile{1, 1, 1, 1};
  for (int axis = 1; axis < kRank; ++axis) tile[axis] = std::min(brick[axis], kBlockEdge);
  for (bool grew = true; std::exchange(grew, false);) {
    for (int axis = kRank - 1; axis > 0 && 2 * product(tile) <= kDriftTileValues; --axis) {
      grew |= tile[axis] < brick[axis];
      tile[axis] = std::min(brick[axis], 2 * tile[axis]);
    }
  }
  return tile;
}

// The bricks of a small volume. Of a larger one, parts of bricks that are spread over it.
std::vector<Box> drift_boxes(const Source& source, uint64_t most_values) {
  const Layout& layout = source.layout();
  const Grid bricks = layout.bricks(layout.whole);
  const bool is_whole = layout.whole.size() <= most_values;
  const Index tile = is_whole ? layout.brick : drift_tile(layout.brick);
  const uint64_t count = is_whole ? bricks.size() : most_values / product(tile);
  const uint64_t tiles_each = product(grid_of(layout.brick, tile));
  std::vector<Box> boxes;
  for (const uint64_t ordinal :
       spread_numbers(std::min(count, kMostDriftTiles), bricks.size() * tiles_each)) {
    const Box brick = bricks[ordinal / tiles_each];
    const Grid tiles(brick, tile, brick.start);
    if (source.bricks().has(brick)) boxes.push_back(tiles[ordinal % tiles_each % tiles.size()]);
  }
  return boxes;
}

struct Drift {
  Real error_sum = 0;
  Real value_sum = 0;
  Real count = 0;
  bool is_whole = true;  // every value is a whole number
};

class DriftTile {
 public:
  DriftTile(const Source& source, const SampleSource& samples, const Box& box)
      : samples_(samples),
        fold_(source.array().fold),
        box_(box),
        layout_(checked_layout({source.layout().type, box.count, box.count})),
        values_(layout_.bytes(box.size())) {
    for (const auto& [slab, place] : fold_.pieces(box, values_.data())) {
      const Sample part(samples.values, fold_.element(), slab);
      copy_values(place, part.values(), slab.count, size_of(layout_.type), /*swap_bytes=*/false);
    }
  }

  void measure(const Decision& decision, Drift& drift) {
    const std::vector<double> before = numbers_of(values_);
    const std::vector<double> after = numbers_of(round_trip(decision));
    const Type type = layout_.type;
    // Gaps and codes are no part of a mean.
    const MissingValues exact = decision.exact_values(type);
    const Interval valid = Interval::of(type, exact.valid.value_or(decision.range));
    std::vector<double> missing;
    for (const uint64_t bits : decision.missing.fills) missing.push_back(to_double(type, bits));
    for (size_t i = 0; i < before.size(); ++i) {
      if (!valid.holds(before[i]) || std::ranges::count(missing, before[i]) > 0) continue;
      drift.error_sum += after[i] - before[i];
      drift.value_sum += std::max(before[i], 0.0);
      drift.is_whole =
          drift.is_whole && (!decision.of_counts || before[i] == std::floor(before[i]));
      ++drift.count;
    }
  }

 private:
  [[nodiscard]] std::vector<double> numbers_of(const Bytes& values) const {
    std::vector<double> numbers(box_.size());
    fold_.element().to_doubles(values.data(), numbers);
    return numbers;
  }

  Bytes round_trip(const Decision& decision) {
    const LevelBounds levels(decision, fold_);
    EncodeSettings settings = settings_for(decision, layout_);
    settings.error_mode = ErrorMode::kAbsolute;
    settings.bound = levels.within_ceiling(decision.bound.value);
    if (settings.bound == 0) return values_;
    Job job(samples_.context, 0, nullptr);
    const ArraySource array{samples_.values, fold_};
    Source tile(job, layout_, array);
    tile.find_in({values_.data(), layout_.type, layout_.whole});
    Source::PlanesOf planes;
    if (levels.has_planes()) planes = [&](const Box&) { return levels.planes_of(box_); };
    Bytes brick;
    tile.encode(tile.bricks(), settings, planes,
                [&](const Box&, EncodedBrick&& coded) { brick = std::move(coded.bytes); });

    Bytes decoded(values_.size());
    const DenseBox target{decoded.data(), layout_.type, layout_.whole};
    DecodeIo io;
    io.fetch = [&](const Box&, const DecodeIo::Room&) {
      return StoredBrick{BrickForm::kEncoded, brick};
    };
    io.write = [&](const Box& box, std::byte* part) {
      copy_on_host({part, layout_.type, box}, target);
    };
    decode_volume(job, layout_, io, nullptr);
    return decoded;
  }

  const SampleSource& samples_;
  const Fold& fold_;
  Box box_;
  Layout layout_;
  Bytes values_;
};

class DriftTrial {
 public:
  DriftTrial(const Source& source, const SampleSource& samples, uint64_t most_values) {
    uint64_t count = 0;
    for (const Box& box : drift_boxes(source, most_values)) {
      tiles_.emplace_back(source, samples, box);
      count += box.size();
    }
    is_whole_ = count == source.bricks().value_count();
  }

  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] double mean_error() const { return mean_error_; }  // of the last run

  // The mean error, as a share of what a bound of `asked` allows.
  double run(const Decision& decision, double asked) {
    Drift drift;
    for (DriftTile& tile : tiles_) tile.measure(decision, drift);
    if (drift.error_sum == 0) return 0;
    mean_error_ = static_cast<double>(drift.error_sum / drift.count);
    const double allowed = allowed_drift(asked, decision.of_counts && drift.is_whole,
                                         static_cast<double>(drift.value_sum / drift.count));
    return static_cast<double>(std::abs(drift.error_sum) / drift.count / allowed);
  }

 private:
  std::vector<DriftTile> tiles_;
  bool is_whole_ = false;
  double mean_error_ = 0;
};

}  // namespace

void hold_the_mean(const Source& source, const SampleSource& samples, Decision& decision) {
  if (!decision.may_drift || decision.bound.value == 0) return;
  constexpr double kClearFactor = 2;
  const double asked = decision.bound.value;
  DriftTrial first(source, samples, kFirstTrialValues);
  std::optional<DriftTrial> larger;
  double mean_error = 0;
  const auto drifts = [&] {
    double share = first.run(decision, asked);
    mean_error = first.mean_error();
    bool is_whole = first.is_whole();
    if (!is_whole && share > 1 / kClearFactor && share < kClearFactor) {
      if (!larger) larger.emplace(source, samples, kLargerTrialValues);
      share = larger->run(decision, asked);
      is_whole = larger->is_whole();
      mean_error = larger->mean_error();
    }
    // A part may drift less than the whole does.
    return share > (is_whole ? 0.98 : 0.85);
  };
  if (!drifts()) return;
  if (decision.speed == Speed::kFast) {
    constexpr double kMostLean = 0.25;
    decision.lean = static_cast<float>(std::clamp(mean_error / asked, -kMostLean, kMostLean));
    if (!drifts()) return;
    decision.lean = 0;
  }
  // Errors often lean only because the steps are in time with the values, so a small change may do.
  constexpr int kGentleTurns = 4;
  int turn = 0;
  do {
    lower_bound_for_mean(decision, source.layout().type, turn++ < kGentleTurns ? 0.9 : 0.6);
  } while (decision.bound.value > 0 && drifts());
}

}  // namespace cubelet::pipeline
