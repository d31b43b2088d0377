#include "base/selection.hpp"

#include <fmt/core.h>

#include "base/number.hpp"

namespace cubelet {
namespace {

// How many of the points first, first + stride, ... lie before `place`.
uint64_t points_before(uint64_t place, uint64_t first, uint64_t stride) {
  return place > first ? divide_up(place - first, stride) : 0;
}

Dims coarse_factors(const Dims& shape, int coarseness) {
  constexpr size_t kAveragedAxes = 3;
  constexpr uint64_t kMostComponents = 4;
  if (coarseness != 1 && coarseness != 2 && coarseness != 4 && coarseness != 8) {
    throw Error(Fault::kInvalidArgument,
                fmt::format("a coarse view is 2, 4 or 8 times shorter, not {}", coarseness));
  }
  const bool has_components = shape.size() > kAveragedAxes && shape.back() <= kMostComponents;
  const size_t end = shape.size() - (has_components ? 1 : 0);
  Dims factor(shape.size(), 1);
  for (size_t i = end - std::min(end, kAveragedAxes); i < end; ++i) factor[i] = coarseness;
  return factor;
}

}  // namespace

Selection Selection::of(const Slab& slab) {
  const Dims ones(slab.rank(), 1);
  return {slab.start, slab.count, ones, ones};
}

Selection Selection::within(const Dims& shape, Dims start, Dims count, Dims step, int coarseness) {
  check_argument(
      start.size() == shape.size() && count.size() == shape.size() && step.size() == shape.size(),
      "the region does not have the array's rank");
  for (size_t i = 0; i < shape.size(); ++i) {
    check_argument(step[i] > 0, "a region's step must be 1 or more");
    const bool inside =
        count[i] == 0 ? start[i] <= shape[i]
                      : start[i] < shape[i] && count[i] - 1 <= (shape[i] - 1 - start[i]) / step[i];
    if (!inside) {
      throw Error(Fault::kInvalidArgument,
                  fmt::format("the region reaches past the end of axis {} of the shape {}", i,
                              shape_text(shape)));
    }
    if (count[i] <= 1) step[i] = 1;
  }
  return {std::move(start), std::move(count), std::move(step), coarse_factors(shape, coarseness)};
}

Selection Selection::with_parts(Element element) const {
  Selection ours = *this;
  if (!element.complex) return ours;
  ours.start.push_back(0);
  ours.count.push_back(2);
  ours.step.push_back(1);
  ours.factor.push_back(1);
  return ours;
}

Slab Selection::hull() const {
  Slab slab{start, count};
  for (size_t i = 0; i < slab.rank(); ++i) {
    if (count[i] > 0) slab.count[i] = (count[i] - 1) * step[i] + 1;
  }
  return slab;
}

Slab Selection::picks_in(const Slab& slab) const {
  Slab picks = slab;
  for (size_t i = 0; i < slab.rank(); ++i) {
    const auto before = [&](uint64_t place) {
      return std::min(points_before(place, start[i], step[i]), count[i]);
    };
    picks.start[i] = before(slab.start[i]);
    picks.count[i] = before(slab.start[i] + slab.count[i]) - picks.start[i];
  }
  return picks;
}

Selection Selection::only(const Slab& picks) const {
  Selection some{start, picks.count, step, filled_like(factor, 1)};
  for (size_t i = 0; i < picks.rank(); ++i) some.start[i] += picks.start[i] * step[i];
  return some;
}

Strided Selection::among(const Strided& values, const Dims& origin) const {
  Strided picks = values.at({start, count}, origin);
  for (size_t i = 0; i < step.size(); ++i) picks.pitch_bytes[i] *= step[i];
  return picks;
}

SelectionTiles::SelectionTiles(Selection selection, Dims cell)
    : selection_(std::move(selection)), cell_(std::move(cell)), tiles_(selection_.shape()) {
  for (size_t i = 0; i < cell_.size(); ++i) {
    const uint64_t stride = selection_.step[i] * selection_.factor[i];
    // A cell that is shorter holds one start at most, so the tiles are the same.
    cell_[i] = std::max(cell_[i], stride);
    if (tiles_[i] == 0) continue;
    tiles_[i] = (selection_.start[i] % cell_[i] + (tiles_[i] - 1) * stride) / cell_[i] + 1;
  }
}

Slab SelectionTiles::operator[](uint64_t ordinal) const {
  Slab tile = Slab::whole(selection_.shape());
  for (size_t i = cell_.size(); i-- > 0; ordinal /= tiles_[i]) {
    const auto before = [&](uint64_t cells) {
      return points_before(cells * cell_[i], selection_.start[i] % cell_[i],
                           selection_.step[i] * selection_.factor[i]);
    };
    const uint64_t place = ordinal % tiles_[i];
    tile.start[i] = before(place);
    tile.count[i] = std::min(before(place + 1), tile.count[i]) - tile.start[i];
  }
  return tile;
}

}  // namespace cubelet
