#include "app/jobs/advice/forecaster.hpp"

#include <cfloat>
#include <cmath>
#include <map>
#include <numeric>

#include "app/jobs/array_difference.hpp"
#include "base/buffer.hpp"

namespace cubelet::app {
namespace {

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

struct KeptBricks final : BrickSink {
  bool put(const Dims& corner, Bytes&& brick) override {
    bricks[corner] = std::move(brick);
    return true;
  }
  std::map<Dims, Bytes> bricks;
};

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

Real span_of(Element element, ValueRange range) {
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

Forecaster::Forecaster(const Container& input, const Codec& codec, const Plan& plan,
                       SampleLimits limits)
    : codec_(codec),
      plan_(plan),
      shape_(plan.entry->shape),
      element_(*plan.entry->element),
      dataset_(input, plan, codec) {
  sample_.emplace(*dataset_.reader, shape_, element_,
                  spread_places(shape_, runs_for(dataset_.chunk, shape_),
                                reading_cell(*dataset_.reader, shape_), limits));
  survey(limits);
}

// The range hangs on a few values, and the size often on a few places. So both are sought among
// more values than the sample has.
void Forecaster::survey(SampleLimits limits) {
  const bool is_whole = sample_->shape() == shape_;
  const Dims& runs = sample_->places().run;
  size_t axis = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (runs[i] >= std::min<uint64_t>(runs[axis], kBlockEdge)) axis = i;
  }
  const ValueOf present = [this](const std::byte* native) { return value_of(native); };
  const uint64_t read_count = std::min(limits.read_count, product(shape_));
  const Decision first = decide(dataset_.request, element_, shape_);
  profile_ = take_profile(
      element_.type, shape_, profile_terms(dataset_.request, first, shape_),
      [&](Profiler& profiler) {
        missing_ = profiler.terms().missing;
        if (!is_whole) activity_.emplace(axis, 1 + kActivityStep * read_count / limits.value_count);
        read_tiles(is_whole ? *sample_ : *dataset_.reader, shape_, element_.size(), read_count,
                   [&](const Slab& tile, const Strided* values) {
                     if (values != nullptr) profiler.add(tile, *values);
                     if (!activity_) return;
                     values != nullptr
                         ? activity_->add(tile.count, values->data, element_.size(), present)
                         : activity_->add_blank(tile.size());
                   });
      });
  missing_ = with_undeclared(first.missing, profile_);
  if (first.bound.value == 0) profile_.sentinels.clear();
  if (first.bound.value > 0 && !is_whole && missing_ != first.missing) {
    dataset_.request.declared.fills = missing_.fills;
    dataset_.request.declared.valid = missing_.valid;
  }
  Profiler own(element_.type, sample_->shape(), {missing_});
  own.add(Slab::whole(sample_->shape()), sample_->values());
  sample_span_ = span_of(element_, own.whole_range());
  span_ = std::max(span_of(element_, profile_.range.value_or(ValueRange{})), sample_span_);
  if (is_whole) return;
  sample_activity_.emplace(axis, kActivityStep, runs[axis])
      .add(sample_->shape(), sample_->bytes().data(), element_.size(), present);
}

// From the sample's bytes to those of the whole, which may be busier or quieter.
Real Forecaster::scale_for(double error_limit) const {
  const Real by_count = Real(product(shape_)) / product(sample_->shape());
  if (!activity_ || span_ == 0) return by_count;
  const Real finest = element_.kind() == 'f' ? span_ * FLT_EPSILON : Real{0.5};
  const Real bound = std::max<Real>(error_limit, finest);
  const auto whole = activity_->cost(bound);
  const auto part = sample_activity_->cost(bound);
  return whole && part ? by_count * *whole / *part : by_count;
}

uint64_t Forecaster::brick_count() const {
  return product(grid_of(shape_, dataset_.chunk.lengths));
}

Real Forecaster::value_of(const std::byte* native) const {
  const uint64_t bits = element_.load_bits(native);
  const Real number = element_.value_of(bits).value_or(NAN);
  const bool present = std::ranges::count(missing_.fills, bits) == 0 &&
                       ValidValues(element_, missing_.valid).holds(number);
  return present ? number : NAN;
}

Forecaster::Trip Forecaster::make_trip(Sample& sample, const Request& request, bool decodes) const {
  const Dims& shape = sample.shape();
  const Fold fold = fold_for(element_, shape, dataset_.chunk);
  const BrickLayout layout = fold.layout(sample.chunk());
  KeptBricks kept;
  Trip trip{codec_.encode({sample, fold}, request, kept).value(), {}};
  if (!decodes) return trip;

  trip.decoded.resize(sample.bytes().size());
  const Strided all = Strided::dense(trip.decoded.data(), shape, element_.size());
  DecodeIo io;
  io.fetch = [&](const Box& brick, const DecodeIo::Room&) {
    return StoredBrick{BrickForm::kEncoded, kept.bricks.at(fold.chunk_corner(brick.start))};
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

Request Forecaster::with_bound(Bound bound) const {
  Request request = dataset_.request;
  request.bound = bound;
  request.per_axis.reset();
  return request;
}

Forecast Forecaster::forecast(std::optional<Bound> bound, bool with_rmse) {
  Request request = bound ? with_bound(*bound) : dataset_.request;
  const Bound asked = request.bound;
  // A bound by the range is to be that of the whole, and the sample's own is smaller.
  double lost_db = 0;
  if (!request.per_axis && sample_span_ < span_ && asked.kind == BoundKind::kRel) {
    const Real unit = request.declared.packing.value_or(Packing{}).scale;
    request.bound = {BoundKind::kAbs, static_cast<double>(asked.value * span_ * unit)};
  } else if (!request.per_axis && sample_span_ > 0 && asked.kind == BoundKind::kPsnr) {
    lost_db = std::min<double>(20 * std::log10(span_ / sample_span_), asked.value / 2);
    request.bound.value -= lost_db;
  }
  const Trip trip = make_trip(*sample_, request, with_rmse);
  const EncodeReport& report = trip.report;
  const Real scale = scale_for(asked.kind == BoundKind::kPointwise ? 0 : report.error_limit);
  Forecast result{report.guarantee, static_cast<uint64_t>(report.encoded_bytes * scale)};
  result.device = report.device;
  if (result.guarantee.bound.kind != BoundKind::kLossless) result.guarantee.bound = asked;
  if (result.guarantee.psnr) *result.guarantee.psnr += lost_db;
  if (with_rmse) {
    Difference difference(element_, missing_.fills, {}, missing_.valid);
    difference.add(sample_->bytes(), trip.decoded);
    result.rmse = static_cast<double>(difference.rmse());
  }
  if (!profile_.sentinels.empty()) {
    result.warnings.push_back(sentinel_warning(element_.type, profile_, "--fill"));
  }
  return result;
}

PlaneTrip Forecaster::trip_of_plane(Bound bound, uint64_t most_edge) {
  const size_t rank = element_.without_parts(shape_).size();
  std::vector<size_t> axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](size_t axis) {
    return std::min<uint64_t>(shape_[axis], kBlockEdge);
  });
  axes.resize(std::min<size_t>(rank, 2));
  std::ranges::sort(axes);

  SamplePlaces window{runs_for(dataset_.chunk, shape_), {}};
  if (dataset_.chunk.frame_axis) window.run[*dataset_.chunk.frame_axis] = 1;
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
  Sample part(*dataset_.reader, shape_, element_, window);
  const Trip trip = make_trip(part, with_bound(bound), /*decodes=*/true);
  const GridOf<Dims> places(Slab::whole(part.shape()), filled_like(shape_, 1));
  for_each_cell(plane, filled_like(shape_, 1), [&](const Slab& point) {
    const uint64_t offset = places.ordinal_of(point.start) * element_.size();
    result.before.push_back(value_of(&part.bytes()[offset]));
    result.after.push_back(value_of(&trip.decoded[offset]));
  });
  return result;
}

}  // namespace cubelet::app
