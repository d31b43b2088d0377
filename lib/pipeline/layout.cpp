#include "pipeline/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/number.hpp"
#include "base/strided.hpp"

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

uint64_t block_count(Shape shape) {
  return Shape{divide_up(shape.z, 32), divide_up(shape.y, 32), divide_up(shape.x, 32)}.count();
}

std::string describe(const Box& box) {
  return box.text(1) + (box.start[0] > 0 ? fmt::format(" of volume {}", box.start[0]) : "");
}

View DenseBox::view(const Box& part) const {
  uint64_t first = 0;
  for (int axis = 0; axis < kRank; ++axis)
    first += (part.start[axis] - box.start[axis]) * pitch[axis];
  return {data + first * size_of(type), type, shape_of(part.count), static_cast<int64_t>(pitch[2]),
          static_cast<int64_t>(pitch[1])};
}

Strided DenseBox::strided(const Box& part) const {
  Strided values{view(part).data, as_dims(pitch)};
  for (uint64_t& step : values.pitch_bytes) step *= size_of(type);
  return values;
}

EncodeJob DenseBox::encode_job(const Box& brick) const {
  return {view(brick), static_cast<int>(brick.count[0]), static_cast<int64_t>(pitch[0])};
}

DecodeJob DenseBox::decode_job(const Box& brick, ByteSpan bytes) const {
  const EncodeJob place = encode_job(brick);
  return {bytes, place.values, nullptr, place.frame_count, place.frame_pitch};
}

bool DenseBox::is_run(const Box& part) const {
  const Index wanted = dense_pitch(part.count);
  for (int axis = 0; axis < kRank; ++axis) {
    if (part.count[axis] > 1 && pitch[axis] != wanted[axis]) return false;
  }
  return true;
}

void copy_on_host(const DenseBox& from, const DenseBox& to) {
  const Box part = from.box.meet(to.box);
  if (part.empty()) return;
  copy_values(to.strided(part), from.strided(part), as_dims(part.count), size_of(from.type),
              /*swap_bytes=*/false);
}

Box Layout::cover() const {
  if (region.size() == 0) return region;
  Box grown;
  for (int axis = 0; axis < kRank; ++axis) {
    const uint64_t lead = region.start[axis] % brick[axis];
    grown.start[axis] = region.start[axis] - lead;
    grown.count[axis] = divide_up(lead + region.count[axis], brick[axis]) * brick[axis];
  }
  return grown.meet(whole);
}

Layout checked_volume(const BrickLayout& layout) {
  Layout result;
  result.type = layout.type;
  for (int axis = 0; axis < kRank; ++axis) {
    result.whole.count[axis] = layout.shape[axis];
    result.source_chunk[axis] =
        std::max<uint64_t>(1, std::min(layout.source_chunk[axis], layout.shape[axis]));
  }
  check_argument(product_within(result.whole.count, kMaxValues),
                 "the shape has more than 2^56 values");
  result.region = result.whole;
  return result;
}

Layout checked_layout(const BrickLayout& layout, const Box* region) {
  Layout result = checked_volume(layout);
  result.brick = layout.brick;
  check_argument(product_within(result.brick, kMaxBrickValues),
                 "a brick may hold 2^26 values at most");
  check_argument(product(result.brick) > 0, "a brick may not have an edge of 0");
  check_argument(block_count(result.brick) <= kMaxBrickBlocks,
                 "a brick may hold 2^16 blocks of 32x32x32 at most, short ones included");
  check_argument(result.bricks(result.whole).size() <= kMaxBricks,
                 "the volume has more than 2^32 bricks; choose larger ones");
  check_argument(std::cmp_less_equal(std::bit_width(layout.pad_bits), 8 * size_of(result.type)),
                 "the padding has more bits than the value type");
  result.chunk = {shape_of(result.brick), layout.pad_bits, layout.big_endian,
                  static_cast<int>(result.brick[0])};
  const auto frame_values = static_cast<uint64_t>(result.chunk.shape.count());
  if (result.brick[0] > 1 && layout.frame_run > 0 && layout.frame_run != frame_values) {
    check_argument(frame_values % layout.frame_run == 0, "a frame is not a whole number of runs");
    result.chunk.frame_run = static_cast<int64_t>(layout.frame_run);
  }
  result.decodes_on_cpu = layout.decodes_on_cpu;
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
