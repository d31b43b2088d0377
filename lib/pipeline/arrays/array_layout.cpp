#include "pipeline/arrays/array_layout.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/strided.hpp"

namespace cubelet::pipeline {
namespace {

uint64_t stride_size(int64_t stride) {
  return stride < 0 ? 0 - static_cast<uint64_t>(stride) : stride;
}

Strided on_host(const StridedArray& array, const Box& part) {
  return Strided{array.data, {array.stride_bytes.begin(), array.stride_bytes.end()}}.at(
      {as_dims(part.start), as_dims(part.count)}, Dims(kRank));
}

}  // namespace

ArrayLayout ArrayLayout::of(Type type, const Dims& shape, const std::optional<BrickChunk>& chunk) {
  ArrayLayout layout;
  layout.shape = shape;
  const Dims lengths = chunk ? chunk->lengths : filled_like(shape, 1);
  const Index padded = layout.in_codec_order<uint64_t>(lengths, 1);
  // The frames come first, and the axes along which a brick extends last.
  std::ranges::stable_sort(layout.axes, {}, [&](size_t axis) {
    return chunk && chunk->frame_axis == axis + shape.size() - kRank ? 0
                                                                     : 1 + int{padded[axis] > 1};
  });
  layout.bricks = checked_layout({type, layout.in_codec_order<uint64_t>(shape, 1),
                                  layout.in_codec_order<uint64_t>(lengths, 1)});
  return layout;
}

Strided checked_values(const ArrayView& array) {
  check_argument(!array.shape.empty() && array.shape.size() <= kRank,
                 "the rank must be from 1 to 4");
  return checked_strides(array);
}

Strided checked_strides(const ArrayView& array) {
  const Dims& shape = array.shape;
  const int size = size_of(array.type);
  check_argument(array.data != nullptr || product(shape) == 0, "values is NULL");
  check_argument(reinterpret_cast<uintptr_t>(array.data) % size == 0,
                 "values is not aligned to the size of its type");
  Strided values = Strided::dense(array.data, shape, size);
  check_argument(array.stride_bytes.empty() || array.stride_bytes.size() == shape.size(),
                 "there must be a stride for each axis");
  for (size_t axis = 0; axis < array.stride_bytes.size(); ++axis) {
    const int64_t stride = shape[axis] > 1 ? array.stride_bytes[axis] : 0;
    check_argument(stride % size == 0, "a stride is not a multiple of the type's size");
    check_argument(stride == 0 || stride_size(stride) <= (uint64_t{1} << 60) / shape[axis],
                   "a stride reaches past any memory");
    values.pitch_bytes[axis] = stride;
  }
  return values;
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
  const Strided values = checked_values(array);
  const std::vector<int64_t> strides(values.pitch_bytes.begin(), values.pitch_bytes.end());
  strided = {values.data, layout.in_codec_order<int64_t>(strides, 0)};
}

void require_distinct(const Strided& values, const Dims& count, Type type) {
  if (product(count) == 0) return;
  std::vector<size_t> axes(count.size());
  std::iota(axes.begin(), axes.end(), 0);
  const auto step = [&](size_t axis) {
    return stride_size(static_cast<int64_t>(values.pitch_bytes[axis]));
  };
  std::ranges::sort(axes, {}, step);
  uint64_t span_bytes = size_of(type);
  for (const size_t axis : axes) {
    check_argument(count[axis] == 1 || step(axis) >= span_bytes,
                   "the strides make values overlap, so they cannot be decoded into");
    span_bytes += step(axis) * (count[axis] - 1);
  }
}

std::optional<DenseBox> CallersValues::as_dense() const {
  DenseBox dense{strided.data, type, Box::whole(count)};
  if (dense.box.empty()) return dense;
  const int64_t size = size_of(type);
  if (count[3] > 1 && strided.stride_bytes[3] != size) return std::nullopt;
  for (int axis = kRank - 2; axis >= 0; --axis) {
    const uint64_t inner = dense.pitch[axis + 1] * count[axis + 1];
    dense.pitch[axis] = inner;
    if (count[axis] == 1) continue;
    const int64_t stride = strided.stride_bytes[axis];
    if (stride % size != 0 || stride / size < static_cast<int64_t>(axis == 0 ? count[3] : inner))
      return std::nullopt;
    dense.pitch[axis] = stride / size;
  }
  return dense;
}

void CallersValues::copy_from(const DenseBox& part) const {
  const Dims lengths = as_dims(part.box.count);
  copy_values(on_host(strided, part.box), Strided::dense(part.data, lengths, size_of(type)),
              lengths, size_of(type), /*swap_bytes=*/false);
}

}  // namespace cubelet::pipeline
