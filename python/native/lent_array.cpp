#include "python/native/lent_array.hpp"

namespace cubelet::python {
namespace {

using Code = nb::dlpack::dtype_code;

ValueKind kind_of(nb::dlpack::dtype dtype) {
  if (static_cast<Code>(dtype.code) == Code::Bool) return ValueKind::kBool;
  return static_cast<Code>(dtype.code) == Code::Complex ? ValueKind::kComplex : ValueKind::kReal;
}

Type type_of(nb::dlpack::dtype dtype) {
  for (int number = 0; number < kTypeCount; ++number) {
    const auto type = static_cast<Type>(number);
    if (dtype_of(type, kind_of(dtype)) == dtype) return type;
  }
  throw nb::type_error("the values must be integers, IEEE floats, complex numbers or booleans");
}

}  // namespace

nb::dlpack::dtype dtype_of(Type type, ValueKind kind) {
  Code code = is_signed_integer(type) ? Code::Int : Code::UInt;
  if (is_float(type)) code = kind == ValueKind::kComplex ? Code::Complex : Code::Float;
  if (type == Type::kU8 && kind == ValueKind::kBool) code = Code::Bool;
  const int bits = (code == Code::Complex ? 16 : 8) * size_of(type);
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(bits), 1};
}

LentArray::LentArray(nb::ndarray<nb::ro> array)
    : type(type_of(array.dtype())),
      kind(kind_of(array.dtype())),
      shape(array.shape_ptr(), array.shape_ptr() + array.ndim()),
      array_(std::move(array)) {
  const int device = array_.device_type();
  check_argument(device == nb::device::cpu::value || device == nb::device::cuda::value ||
                     device == nb::device::cuda_host::value ||
                     device == nb::device::cuda_managed::value,
                 "the array is neither in host memory nor on an NVIDIA GPU");
}

ArrayView LentArray::view() const {
  ArrayView own{const_cast<void*>(array_.data()), type, shape};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    own.stride_bytes.push_back(array_.stride(axis) * static_cast<int64_t>(array_.itemsize()));
  }
  if (kind == ValueKind::kComplex) {
    own.shape.push_back(2);
    own.stride_bytes.push_back(size_of(type));
  }
  return own;
}

std::optional<ArrayView> LentArray::coded_view() const {
  ArrayView coded = view();
  coded.shape = coded_shape(shape, kind);
  std::vector<int64_t>& strides = coded.stride_bytes;
  if (array_.size() <= 1) strides.clear();
  uint64_t joined = shape.empty() ? 1 : shape[0];
  for (size_t axis = 1; strides.size() > kRank; ++axis) {
    const auto length = static_cast<int64_t>(shape[axis]);
    if (joined > 1 && length > 1 && strides[0] != strides[1] * length) return std::nullopt;
    strides.erase(strides.begin() + (length > 1 ? 0 : 1));
    joined *= length;
  }
  return coded;
}

}  // namespace cubelet::python
