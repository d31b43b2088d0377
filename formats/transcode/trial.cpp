#include "formats/transcode/trial.hpp"

#include <cfloat>
#include <cmath>
#include <map>
#include <numeric>

#include "formats/array/array_difference.hpp"
#include "formats/array/chunk_shapes.hpp"
#include "formats/io/buffer.hpp"
#include "formats/transcode/bound_warnings.hpp"
#include "formats/transcode/meaning_checks.hpp"

namespace cubelet::formats {
namespace {

using pipeline::Profile;

// Activity is measured on one row in this many of a sample, and on as many values of the whole.
constexpr uint64_t kActivityStep = 4;

// Blocks are coded alone, so whole ones take in a sample about what they take in their place.
Dims runs_for(const BrickChunk& chunk, const Dims& shape) {
  Dims run = chunk.lengths;
  for (size_t i = 0; i < run.size(); ++i) {
    if (i != chunk.frame_axis) run[i] = std::min<uint64_t>(run[i], kBlockEdge);
    run[i] = std::min(run[i], shape[i]);
  }
  return run;
}

Fold fold_for(Element element, const Dims& shape, BrickChunk chunk) {
  for (size_t i = 0; i < shape.size(); ++i) chunk.lengths[i] = std::min(chunk.lengths[i], shape[i]);
  for (size_t i = 0; !Fold(element, shape, chunk).is_tight(); ++i) {
    chunk.lengths.at(i) = std::gcd(chunk.lengths[i], shape[i]);
  }
  return {element, shape, chunk};
}

// The values are dense, or null for a tile that was never written.
using VisitTile = std::function<void(const Slab&, const Strided* values)>;

void read_tiles(ArrayReader& values, const Dims& shape, size_t value_size, uint64_t most_values,
                const VisitTile& visit) {
  constexpr uint64_t kTileValues = uint64_t{1} << 21;
  const Dims tile = tile_shape(shape, reading_cell(values, shape), kTileValues);
  const GridOf<Dims> tiles(Slab::whole(shape), tile);
  const uint64_t count = most_values >= product(shape)
                             ? tiles.size()
                             : std::clamp<uint64_t>(most_values / product(tile), 1, tiles.size());
  Buffer buffer;
  for (const uint64_t ordinal : spread_numbers(count, tiles.size())) {
    const Slab cells = tiles[ordinal];
    if (!values.holds_data(cells)) {
      visit(cells, nullptr);
      continue;
    }
    const GridOf<Dims> parts(cells, tile_shape(cells.count, filled_like(shape, 1), kTileValues),
                             cells.start);
    for (uint64_t i = 0; i < parts.size(); ++i) {
      const Slab part = parts[i];
      const auto room = buffer.take(product(part.count, value_size));
      const Strided dense = Strided::dense(room.data(), part.count, value_size);
      values.read(part, dense);
      visit(part, &dense);
    }
  }
}

Real span_of(Element element, const Profile& profile) {
  const ValueRange range = profile.range().value_or(ValueRange{});
  return *element.value_of(range.highest) - *element.value_of(range.lowest);
}

}  // namespace

SampleLimits limits_among(size_t dataset_count) {
  constexpr uint64_t kFileValues = uint64_t{1} << 24;
  constexpr uint64_t kLeastValues = uint64_t{1} << 19;
  constexpr uint64_t kReadForEach = 16;
  const uint64_t values =
      std::clamp(kFileValues / std::max<uint64_t>(dataset_count, 1), kLeastValues, kFileValues / 2);
  return {values, kReadForEach * values};
}

Trial::Trial(const Input& input, const Codec& codec, Plan plan, const Dims& brick,
             SampleLimits limits)
    : codec_(codec),
      plan_(std::move(plan)),
      shape_(plan_.entry->shape),
      element_(*plan_.entry->element),
      reader_(input.reader(*plan_.entry, codec)),
      chunk_(
          choose_chunk(codec, *reader_, element_, shape_, plan_.settings, wishes_of(plan_, brick))
              .chunk) {
  plan_.settings.fills = fills_with_blank(input, plan_, *reader_);
  sample_.emplace(
      *reader_, shape_, element_,
      spread_lattice(shape_, runs_for(chunk_, shape_), reading_cell(*reader_, shape_), limits));
  survey(limits);
}

// The range hangs on a few values, and the size often on a few places. So both are sought among
// more values than the sample has.
void Trial::survey(SampleLimits limits) {
  const bool is_whole = sample_->shape() == shape_;
  const Dims& runs = sample_->lattice().run;
  size_t axis = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (runs[i] >= std::min<uint64_t>(runs[axis], kBlockEdge)) axis = i;
  }
  const ValueOf present = [this](const std::byte* native) { return value_of(native); };
  const uint64_t read_count = std::min(limits.read_count, product(shape_));
  const auto look = [&] {
    profile_.emplace(element_.type, shape_, plan_.settings, axes_to_watch(shape_));
    if (!is_whole) activity_.emplace(axis, 1 + kActivityStep * read_count / limits.value_count);
    read_tiles(is_whole ? *sample_ : *reader_, shape_, element_.size(), read_count,
               [&](const Slab& tile, const Strided* values) {
                 if (values != nullptr) profile_->add(tile, *values);
                 if (!activity_) return;
                 values != nullptr
                     ? activity_->add(tile.count, values->data, element_.size(), present)
                     : activity_->add_blank(tile.size());
               });
  };
  look();
  if (plan_.bound.value > 0) sentinels_ = adopt_sentinels(*profile_, element_, plan_.settings);
  if (!sentinels_.empty()) look();
  Profile own(element_.type, sample_->shape(), plan_.settings, {});
  read_tiles(*sample_, sample_->shape(), element_.size(), UINT64_MAX,
             [&](const Slab& tile, const Strided* values) { own.add(tile, *values); });
  sample_span_ = span_of(element_, own);
  span_ = std::max(span_of(element_, *profile_), sample_span_);
  if (is_whole) return;
  sample_activity_.emplace(axis, kActivityStep, runs[axis])
      .add(sample_->shape(), sample_->bytes().data(), element_.size(), present);
}

// From the sample's bytes to those of the whole, which may be busier or quieter.
Real Trial::scale_for(double error_limit) const {
  const Real by_count = Real(product(shape_)) / product(sample_->shape());
  if (!activity_ || span_ == 0) return by_count;
  const Real finest = element_.kind() == 'f' ? span_ * FLT_EPSILON : Real{0.5};
  const Real bound = std::max<Real>(error_limit, finest);
  const auto whole = activity_->cost(bound);
  const auto part = sample_activity_->cost(bound);
  return whole && part ? by_count * *whole / *part : by_count;
}

uint64_t Trial::brick_count() const { return product(grid_of(shape_, chunk_.lengths)); }

Real Trial::value_of(const std::byte* native) const {
  const uint64_t bits = element_.load_bits(native);
  const Real number = element_.value_of(bits).value_or(NAN);
  const bool present = std::ranges::count(plan_.settings.fills, bits) == 0 &&
                       ValidValues(element_, plan_.settings.valid).holds(number);
  return present ? number : NAN;
}

Trial::Trip Trial::make_trip(Sample& sample, Plan plan, bool decodes) const {
  const Dims& shape = sample.shape();
  const Fold fold = fold_for(element_, shape, chunk_);
  const BrickLayout layout = fold.layout(sample.chunk());
  if (plan.per_axis) plan.settings.level_of = level_finder(fold, *plan.per_axis);
  std::map<Index, std::vector<std::byte>> bricks;
  const auto attempt = [&](ArrayReader& values, const Settings& settings, const Guarantee&) {
    EncodeIo io;
    io.read = [&](const Box& box, std::byte* dense) {
      for (const auto& piece : fold.pieces(box, dense)) values.read(piece.slab, piece.values);
    };
    io.put_brick = [&](const Box& brick, std::vector<std::byte>&& bytes) {
      bricks[brick.start] = std::move(bytes);
    };
    return std::optional(codec_.encode_bricks(layout, settings, io));
  };
  const Checked checked = encode_checked(plan, sample, shape, codec_, chunk_, attempt, {}).value();
  Trip trip{checked.guarantee, checked.report, {}};
  if (!decodes) return trip;

  trip.decoded.resize(sample.bytes().size());
  const Strided all = Strided::dense(trip.decoded.data(), shape, element_.size());
  DecodeIo io;
  io.fetch = [&](const Box& brick, const DecodeIo::Room&) {
    return StoredBrick{BrickForm::kEncoded, bricks.at(brick.start)};
  };
  io.write = [&](const Box& box, std::byte* dense) {
    for (const auto& [slab, values] : fold.pieces(box, dense)) {
      copy_values(all.at(slab, filled_like(shape, 0)), values, slab.count, element_.size(),
                  /*swap_bytes=*/false);
    }
  };
  std::ignore = codec_.decode_bricks(layout, Box::whole(layout.shape), io);
  return trip;
}

Forecast Trial::forecast(std::optional<double> bound, bool with_rmse) {
  Plan plan = bound ? with_abs_bound(plan_, *bound) : plan_;
  // A bound by the range is to be that of the whole, and the sample's own is smaller.
  Bound& stored = plan.settings.bound;
  double lost_db = 0;
  if (!plan.per_axis && sample_span_ < span_ && stored.kind == BoundKind::kRel) {
    stored = {BoundKind::kAbs, static_cast<double>(stored.value * span_)};
  } else if (!plan.per_axis && sample_span_ > 0 && stored.kind == BoundKind::kPsnr) {
    lost_db = std::min<double>(20 * std::log10(span_ / sample_span_), stored.value / 2);
    stored.value -= lost_db;
  }
  const Trip trip = make_trip(*sample_, plan, with_rmse);
  const Real scale = scale_for(stored.kind == BoundKind::kPointwise ? 0 : trip.report.error_limit);
  Forecast result{trip.guarantee, static_cast<uint64_t>(trip.report.encoded_bytes * scale)};
  result.device = trip.report.device;
  if (result.guarantee.psnr) *result.guarantee.psnr += lost_db;
  if (with_rmse) {
    Difference difference(element_, plan.settings.fills, {}, plan.settings.valid);
    difference.add(sample_->bytes(), trip.decoded);
    result.rmse = static_cast<double>(difference.rmse());
  }
  result.warnings = earlier_loss_warnings(plan, result.guarantee);
  if (!sentinels_.empty()) result.warnings.push_back(sentinel_warning(element_, sentinels_));
  if (!trip.report.unchanged) result.erasure = erasure_warning(plan, result.guarantee, *profile_);
  return result;
}

PlaneTrip Trial::trip_of_plane(double bound, uint64_t most_edge) {
  const size_t rank = element_.without_parts(shape_).size();
  std::vector<size_t> axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](size_t axis) {
    return std::min<uint64_t>(shape_[axis], kBlockEdge);
  });
  axes.resize(std::min<size_t>(rank, 2));
  std::ranges::sort(axes);

  Lattice window{runs_for(chunk_, shape_), {}};
  if (chunk_.frame_axis) window.run[*chunk_.frame_axis] = 1;
  for (const size_t axis : axes) window.run[axis] = std::min(shape_[axis], most_edge);
  Slab plane{{}, filled_like(shape_, 1)};  // in the window
  PlaneTrip result{plane, window.run[axes.back()], {}, {}};
  for (size_t i = 0; i < shape_.size(); ++i) {
    const bool shown = std::ranges::count(axes, i) > 0;
    window.starts.push_back({(shape_[i] - window.run[i]) / 2});
    plane.start.push_back(shown || i >= rank ? 0 : window.run[i] / 2);
    if (shown) result.place.count[i] = plane.count[i] = window.run[i];
    result.place.start.push_back(window.starts[i][0] + plane.start[i]);
  }
  Sample part(*reader_, shape_, element_, window);
  const Trip trip = make_trip(part, with_abs_bound(plan_, bound), /*decodes=*/true);
  const GridOf<Dims> places(Slab::whole(part.shape()), filled_like(shape_, 1));
  for_each_cell(plane, filled_like(shape_, 1), [&](const Slab& point) {
    const uint64_t offset = places.ordinal_of(point.start) * element_.size();
    result.before.push_back(value_of(&part.bytes()[offset]));
    result.after.push_back(value_of(&trip.decoded[offset]));
  });
  return result;
}

}  // namespace cubelet::formats
