// Whole arrays, in host or GPU memory.
#include <map>

#include "api/cubelet.hpp"
#include "formats/encoded/array_envelope.hpp"
#include "python/native/bindings.hpp"

namespace cubelet::python {
namespace {

using Memory = std::shared_ptr<std::byte>;
using Code = nb::dlpack::dtype_code;
using ReadOnlyArray = nb::ndarray<nb::ro>;

// Arrays come through DLPack, which has made them ready on CUDA's default stream.
const Stream kDefaultStream{nullptr};

// Codecs keep their threads and buffers, and outlive the GPU memory that they hand out. The GIL
// guards the table.
const Codec& codec_for(const std::string& device, int threads) {
  static auto& codecs = *new std::map<std::pair<std::string, int>, Codec>;
  if (!codecs.contains({device, threads})) {
    Codec codec = without_gil([&] { return Codec(device, threads); });
    codecs.try_emplace({device, threads}, std::move(codec));
  }
  return codecs.at({device, threads});
}

ValueKind kind_of(nb::dlpack::dtype dtype) {
  if (static_cast<Code>(dtype.code) == Code::Bool) return ValueKind::kBool;
  return static_cast<Code>(dtype.code) == Code::Complex ? ValueKind::kComplex : ValueKind::kReal;
}

nb::dlpack::dtype dtype_of(Type type, ValueKind kind) {
  Code code = is_signed_integer(type) ? Code::Int : Code::UInt;
  if (is_float(type)) code = kind == ValueKind::kComplex ? Code::Complex : Code::Float;
  if (type == Type::kU8 && kind == ValueKind::kBool) code = Code::Bool;
  const int bits = (code == Code::Complex ? 16 : 8) * size_of(type);
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(bits), 1};
}

Type type_of(nb::dlpack::dtype dtype) {
  for (int number = 0; number < kTypeCount; ++number) {
    const auto type = static_cast<Type>(number);
    if (dtype_of(type, kind_of(dtype)) == dtype) return type;
  }
  throw nb::type_error("the values must be integers, IEEE floats, complex numbers or booleans");
}

template <class Array>
Dims shape_of(const Array& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

// Nothing if the axes that have to be joined are not evenly spaced.
template <class Array>
std::optional<ArrayView> view_of(const Array& array) {
  const int device = array.device_type();
  check_argument(device == nb::device::cpu::value || device == nb::device::cuda::value ||
                     device == nb::device::cuda_host::value ||
                     device == nb::device::cuda_managed::value,
                 "the array is neither in host memory nor on an NVIDIA GPU");
  const ValueKind kind = kind_of(array.dtype());
  ArrayView view{const_cast<void*>(static_cast<const void*>(array.data())), type_of(array.dtype()),
                 coded_shape(shape_of(array), kind)};
  if (array.size() <= 1) return view;
  std::vector<int64_t>& strides = view.stride_bytes;
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    strides.push_back(array.stride(axis) * static_cast<int64_t>(array.itemsize()));
  }
  if (kind == ValueKind::kComplex) strides.push_back(size_of(view.type));
  uint64_t joined = array.shape(0);
  for (size_t axis = 1; strides.size() > kRank; ++axis) {
    const auto length = static_cast<int64_t>(array.shape(axis));
    if (joined > 1 && length > 1 && strides[0] != strides[1] * length) return std::nullopt;
    strides.erase(strides.begin() + (length > 1 ? 0 : 1));
    joined *= length;
  }
  return view;
}

template <class Array>
ArrayView required_view(const Array& array) {
  std::optional<ArrayView> view = view_of(array);
  check_argument(view.has_value(), "an array of so many axes must be contiguous");
  return std::move(*view);
}

nb::tuple encode(const ReadOnlyArray& values, Bound bound, Speed speed, bool bound_only,
                 bool keep_zeros, std::vector<uint64_t> fills, const std::string& device,
                 int threads,
                 const std::optional<nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig>>& out) {
  const Codec& codec = codec_for(device, threads);
  const ArrayView view = required_view(values);
  const Request request{.bound = bound,
                        .speed = speed,
                        .declared = {.fills = std::move(fills)},
                        .keep_zeros = keep_zeros,
                        .bound_only = bound_only};
  const Encoded encoded = without_gil([&] {
    if (!out) return codec.encode(view, request, kDefaultStream);
    const auto room = std::as_writable_bytes(std::span(out->data(), out->size()));
    return Encoded{{}, codec.encode_into(view, request, room, kDefaultStream)};
  });
  const nb::bytes bytes = out ? nb::bytes("") : to_python(encoded.bytes());
  return nb::make_tuple(bytes, encoded.report.encoded_bytes,
                        std::vector{sentinel_warning(view.type, encoded.report.profile, "fill="),
                                    encoded.report.note});
}

std::tuple<int, Dims> describe(const ByteArray& bytes, const std::string& device, int threads) {
  const Codec& codec = codec_for(device, threads);
  const ArrayView view =
      without_gil([&] { return codec.describe(span_of(bytes), kDefaultStream); });
  return {static_cast<int>(view.type), view.shape};
}

void decode(const ByteArray& bytes, const nb::ndarray<>& values, const std::string& device,
            int threads) {
  const Codec& codec = codec_for(device, threads);
  const ArrayView view = required_view(values);
  without_gil([&] { return codec.decode(span_of(bytes), view, kDefaultStream); });
}

nb::ndarray<nb::array_api> empty_on_gpu(const Dims& shape, int type_number, ValueKind kind,
                                        const std::string& device, int threads) {
  const Codec& codec = codec_for(device, threads);
  const nb::dlpack::dtype dtype = dtype_of(static_cast<Type>(type_number), kind);
  auto memory = std::make_unique<Memory>(without_gil([&] {
    const uint64_t size_bytes = std::max<uint64_t>(product(shape, dtype.bits / 8), 1);
    return codec.allocate_on_gpu(size_bytes);
  }));
  void* data = memory->get();
  const nb::capsule owner(memory.release(),
                          [](void* held) noexcept { delete static_cast<Memory*>(held); });
  return {data,
          shape.size(),
          shape.data(),
          owner,
          nullptr,
          dtype,
          nb::device::cuda::value,
          codec.gpu_index()};
}

}  // namespace

void bind_arrays(nb::module_& module) {
  nb::enum_<ValueKind>(module, "ValueKind")
      .value("REAL", ValueKind::kReal)
      .value("COMPLEX", ValueKind::kComplex)
      .value("BOOL", ValueKind::kBool);
  nb::class_<ArrayEnvelope>(module, "Envelope")
      .def(nb::init<Dims, ValueKind>())
      .def_ro("shape", &ArrayEnvelope::shape)
      .def_ro("kind", &ArrayEnvelope::kind)
      .def_rw("values_bytes", &ArrayEnvelope::values_bytes)
      .def_rw("mask_bytes", &ArrayEnvelope::mask_bytes)
      .def_rw("fill_bits", &ArrayEnvelope::fill_bits)
      .def("is_needed", &ArrayEnvelope::is_needed)
      .def("size_bytes", &ArrayEnvelope::size_bytes)
      .def("to_bytes", [](const ArrayEnvelope& self) { return to_python(self.bytes()); })
      .def_static("parse",
                  [](const ByteArray& bytes) { return ArrayEnvelope::parse(span_of(bytes)); });

  // Nothing is converted, since a copy of an array that is to be written would be lost.
  const auto as_it_is = [](const char* name) { return nb::arg(name).noconvert(); };
  module.def("inspect", [](const ReadOnlyArray& values) {
    return std::tuple(static_cast<int>(type_of(values.dtype())), kind_of(values.dtype()),
                      shape_of(values), view_of(values).has_value());
  });
  module.def("coded_shape", coded_shape);
  module.def("max_encoded_bytes", [](int type_number, const Dims& shape) {
    return codec_for("cpu", 0).max_encoded_bytes(static_cast<Type>(type_number), shape);
  });
  module.def("encode", encode, as_it_is("values"), nb::arg("bound"), nb::arg("speed"),
             nb::arg("bound_only"), nb::arg("keep_zeros"), nb::arg("fills"), nb::arg("device"),
             nb::arg("threads"), as_it_is("out").none());
  module.def("describe", describe);
  module.def("decode", decode, nb::arg("bytes"), as_it_is("values"), nb::arg("device"),
             nb::arg("threads"));
  module.def("empty_on_gpu", empty_on_gpu);
}

}  // namespace cubelet::python
