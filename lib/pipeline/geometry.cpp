#include "pipeline/geometry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "core/number.hpp"
#include "pipeline/failure.hpp"

namespace cubelet::pipeline {
namespace {

constexpr uint64_t kMaxValues = uint64_t{1} << 56;
constexpr uint64_t kMaxBricks = uint64_t{1} << 32;

// Empty axes are passed over, so that no product of the others can overflow either.
bool product_within(const Index& count, uint64_t limit) {
  for (const uint64_t length : count) {
    if (length > limit) return false;
    limit /= std::max<uint64_t>(length, 1);
  }
  return true;
}

}  // namespace

Shape shape_of(const Index& count) {
  return {static_cast<int>(count[1]), static_cast<int>(count[2]), static_cast<int>(count[3])};
}

uint64_t block_count(const Index& count) { return Grid({{}, count}, {1, 32, 32, 32}).size(); }

Box intersect(const Box& a, const Box& b) {
  Box both;
  for (int axis = 0; axis < kRank; ++axis) {
    const uint64_t end = std::min(a.start[axis] + a.count[axis], b.start[axis] + b.count[axis]);
    both.start[axis] = std::max(a.start[axis], b.start[axis]);
    both.count[axis] = end - std::min(end, both.start[axis]);
  }
  return both;
}

cubelet_box to_c(const Box& box) {
  cubelet_box result;
  std::copy(box.start.begin(), box.start.end(), result.start);
  std::copy(box.count.begin(), box.count.end(), result.count);
  return result;
}

std::string describe(const Box& box) {
  const auto range = [&](int axis) {
    return fmt::format("{}:{}", box.start[axis], box.start[axis] + box.count[axis]);
  };
  const std::string volume = box.start[0] > 0 ? fmt::format(" of volume {}", box.start[0]) : "";
  return fmt::format("{},{},{}{}", range(1), range(2), range(3), volume);
}

Grid::Grid(const Box& area, const Index& cell, const Index& origin) : area_(area), cell_(cell) {
  if (area.size() == 0) return;
  for (int axis = 0; axis < kRank; ++axis) {
    const uint64_t lead = (area.start[axis] - origin[axis]) % cell[axis];
    first_corner_[axis] = area.start[axis] - lead;
    cells_[axis] = divide_up(lead + area.count[axis], cell[axis]);
  }
}

Box Grid::operator[](uint64_t ordinal) const {
  Box box{first_corner_, cell_};
  for (int axis = kRank - 1; axis >= 0; --axis) {
    box.start[axis] += ordinal % cells_[axis] * cell_[axis];
    ordinal /= cells_[axis];
  }
  return intersect(box, area_);
}

uint64_t Grid::ordinal_of(const Index& point) const {
  uint64_t ordinal = 0;
  for (int axis = 0; axis < kRank; ++axis) {
    ordinal = ordinal * cells_[axis] + (point[axis] - first_corner_[axis]) / cell_[axis];
  }
  return ordinal;
}

View Slab::view(const Box& part) const {
  const uint64_t first = Grid(box, {1, 1, 1, 1}).ordinal_of(part.start);
  return {data + first * size_of(type), type, shape_of(part.count),
          static_cast<int64_t>(box.count[3]), static_cast<int64_t>(box.count[3] * box.count[2])};
}

bool Slab::is_run(const Box& part) const {
  int axis = 0;
  while (axis < kRank && part.count[axis] == 1) ++axis;
  for (++axis; axis < kRank; ++axis) {
    if (part.count[axis] != box.count[axis]) return false;
  }
  return true;
}

void copy_on_host(const Slab& from, const Slab& to) {
  const Box part = intersect(from.box, to.box);
  Index run = part.count;
  for (int axis = 0; !from.is_run({{}, run}) || !to.is_run({{}, run}); ++axis) run[axis] = 1;
  const Grid runs(part, run, part.start);
  for (uint64_t i = 0; i < runs.size(); ++i) {
    const Box box = runs[i];
    std::memcpy(to.run(box).data, from.run(box).data, box.size() * size_of(from.type));
  }
}

Box Layout::cover() const {
  if (region.size() == 0) return region;
  Box grown;
  for (int axis = 0; axis < kRank; ++axis) {
    const uint64_t lead = region.start[axis] % brick[axis];
    grown.start[axis] = region.start[axis] - lead;
    grown.count[axis] = divide_up(lead + region.count[axis], brick[axis]) * brick[axis];
  }
  return intersect(grown, whole);
}

Layout checked_volume(const cubelet_layout& layout) {
  check_argument(static_cast<unsigned>(layout.type) < kTypeCount, "the value type is unknown");
  Layout result;
  result.type = static_cast<Type>(layout.type);
  for (int axis = 0; axis < kRank; ++axis) {
    result.whole.count[axis] = layout.shape[axis];
    result.granule[axis] =
        std::max<uint64_t>(1, std::min(layout.granule[axis], layout.shape[axis]));
  }
  check_argument(product_within(result.whole.count, kMaxValues),
                 "the shape has more than 2^56 values");
  result.region = result.whole;
  return result;
}

Layout checked_layout(const cubelet_layout& layout, const cubelet_box* region) {
  Layout result = checked_volume(layout);
  result.brick = {1, layout.brick[0], layout.brick[1], layout.brick[2]};
  check_argument(product_within(result.brick, kMaxBrickValues),
                 "a brick may hold 2^26 values at most");
  check_argument(product(result.brick) > 0, "a brick may not have an edge of 0");
  check_argument(block_count(result.brick) <= kMaxBrickBlocks,
                 "a brick may hold 2^16 blocks of 32x32x32 at most, short ones included");
  check_argument(result.bricks(result.whole).size() <= kMaxBricks,
                 "the volume has more than 2^32 bricks; choose larger ones");
  check_argument(std::cmp_less_equal(std::bit_width(layout.pad_bits), 8 * size_of(result.type)),
                 "the padding has more bits than the value type");
  result.frame = {shape_of(result.brick), layout.pad_bits, layout.big_endian != 0};
  for (int axis = 0; region != nullptr && axis < kRank; ++axis) {
    check_argument(region->start[axis] <= layout.shape[axis] &&
                       region->count[axis] <= layout.shape[axis] - region->start[axis],
                   "the region reaches past the volume's edge");
    result.region.start[axis] = region->start[axis];
    result.region.count[axis] = region->count[axis];
  }
  return result;
}

}  // namespace cubelet::pipeline
