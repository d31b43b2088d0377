#include "pipeline/array_layout.hpp"

#include <fmt/format.h>

#include "pipeline/strided.hpp"
#include "pipeline/work_shapes.hpp"

namespace cubelet::pipeline {
namespace {

// A last axis this short, after a long one, is taken to count components.
constexpr uint64_t kMostComponents = 4;
constexpr uint64_t kLongAxis = 32;
// So few lines are coded one by one, since side by side they would leave blocks almost empty.
constexpr uint64_t kFewLines = 16;
constexpr uint64_t kLongLine = uint64_t{1} << 14;

Dims as_dims(const Index& index) { return {index.begin(), index.end()}; }

uint64_t stride_size(int64_t stride) {
  return stride < 0 ? 0 - static_cast<uint64_t>(stride) : stride;
}

Strided on_host(const StridedArray& array, const Box& part) {
  return Strided{array.data, {array.stride_bytes.begin(), array.stride_bytes.end()}}.at(
      {as_dims(part.start), as_dims(part.count)}, Dims(kRank));
}

}  // namespace

ArrayLayout ArrayLayout::choose(Type type, const Dims& shape, uint64_t memory_bytes) {
  check_argument(!shape.empty() && shape.size() <= kRank, "the rank must be from 1 to 4");
  ArrayLayout layout;
  layout.shape = shape;
  const Index lengths = layout.in_codec_order<uint64_t>(shape, 1);
  int first_component = kRank;
  while (std::ranges::max(lengths) >= kLongAxis &&
         lengths[first_component - 1] <= kMostComponents) {
    --first_component;
  }
  const auto place = [&](int axis) {
    return lengths[axis] == 1 ? 1 : (axis >= first_component ? 0 : 2);
  };
  std::ranges::stable_sort(layout.axes, {}, place);

  BrickLayout bricks{type, layout.in_codec_order<uint64_t>(shape, 1)};
  Layout volume = checked_volume(bricks);
  Index& count = volume.whole.count;
  if (count[1] * count[2] <= kFewLines && count[3] >= kLongLine) count[1] = count[2] = 1;
  bricks.brick = choose_brick(volume, memory_bytes, choose_frame_count(count[0]));
  layout.bricks = checked_layout(bricks);
  return layout;
}

StridedArray dense_strides(std::byte* data, Type type, const Index& count) {
  StridedArray array{data, {}};
  std::ranges::copy(Strided::dense(data, as_dims(count), size_of(type)).pitch_bytes,
                    array.stride_bytes.begin());
  return array;
}

CallersValues::CallersValues(const ArrayView& array, const ArrayLayout& layout)
    : type(layout.bricks.type), count(layout.bricks.whole.count), strided{} {
  check_argument(array.type == type, "the array's type is not that of the encoded values");
  if (array.shape != layout.shape) {
    throw Error(Fault::kInvalidArgument,
                fmt::format("the array's shape is {}, but that of the encoded values is {}",
                            shape_text(array.shape), shape_text(layout.shape)));
  }
  check_argument(array.data != nullptr || layout.bricks.whole.empty(), "values is NULL");
  check_argument(reinterpret_cast<uintptr_t>(array.data) % size_of(type) == 0,
                 "values is not aligned to the size of its type");
  std::vector<int64_t> strides = array.stride_bytes;
  if (strides.empty()) {
    const Dims pitches = Strided::dense(nullptr, array.shape, size_of(type)).pitch_bytes;
    strides.assign(pitches.begin(), pitches.end());
  }
  check_argument(strides.size() == array.shape.size(), "there must be a stride for each axis");
  strided = {static_cast<std::byte*>(array.data), layout.in_codec_order<int64_t>(strides, 0)};
  for (int axis = 0; axis < kRank; ++axis) {
    int64_t& stride = strided.stride_bytes[axis];
    if (count[axis] <= 1) stride = 0;
    check_argument(stride % size_of(type) == 0, "a stride is not a multiple of the type's size");
    check_argument(stride == 0 || stride_size(stride) <= (uint64_t{1} << 60) / count[axis],
                   "a stride reaches past any memory");
  }
}

void CallersValues::require_distinct() const {
  if (product(count) == 0) return;
  std::array<int, kRank> axes = {0, 1, 2, 3};
  const auto step = [&](int axis) { return stride_size(strided.stride_bytes[axis]); };
  std::ranges::sort(axes, {}, step);
  uint64_t span_bytes = size_of(type);
  for (const int axis : axes) {
    check_argument(count[axis] == 1 || step(axis) >= span_bytes,
                   "the strides make values overlap, so they cannot be decoded into");
    span_bytes += step(axis) * (count[axis] - 1);
  }
}

std::optional<DenseBox> CallersValues::as_dense() const {
  DenseBox dense{strided.data, type, Box::whole(count)};
  if (dense.box.empty()) return dense;
  int64_t step = size_of(type);  // along the axis after the one in hand
  if (count[3] > 1 && strided.stride_bytes[3] != step) return std::nullopt;
  for (int axis = kRank - 2; axis >= 0; --axis) {
    uint64_t& inner = dense.box.count[axis + 1];
    if (count[axis] > 1) {
      const int64_t stride = strided.stride_bytes[axis];
      if (stride % step != 0 || stride / step < static_cast<int64_t>(inner)) return std::nullopt;
      inner = stride / step;
    }
    step *= static_cast<int64_t>(inner);
  }
  return dense;
}

void CallersValues::copy_to(const DenseBox& part) const {
  const Dims lengths = as_dims(part.box.count);
  copy_values(Strided::dense(part.data, lengths, size_of(type)), on_host(strided, part.box),
              lengths, size_of(type), /*swap_bytes=*/false);
}

void CallersValues::copy_from(const DenseBox& part) const {
  const Dims lengths = as_dims(part.box.count);
  copy_values(on_host(strided, part.box), Strided::dense(part.data, lengths, size_of(type)),
              lengths, size_of(type), /*swap_bytes=*/false);
}

}  // namespace cubelet::pipeline
