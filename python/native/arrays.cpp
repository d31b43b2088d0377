// Whole arrays, in host or GPU memory.
#include <map>

#include "api/cubelet.hpp"
#include "python/native/lent_array.hpp"

namespace cubelet::python {
namespace {

using Memory = std::shared_ptr<std::byte>;
using Room = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig>;

// The handle of the CUDA stream on which the arrays are ready.
Stream stream_of(uintptr_t handle) { return std::bit_cast<void*>(handle); }

// Codecs keep their threads and buffers, and outlive the GPU memory that they hand out. The GIL
// guards the table.
const Codec& codec_for(const std::string& device, int threads) {
  static auto& codecs = *new std::map<std::pair<std::string, int>, Codec>;
  if (const auto known = codecs.find({device, threads}); known != codecs.end())
    return known->second;
  Codec codec = without_gil([&] { return Codec(device, threads); });
  return codecs.try_emplace({device, threads}, std::move(codec)).first->second;
}

// One that may be written to.
struct LentTarget : LentArray {
  explicit LentTarget(const nb::ndarray<>& array) : LentArray(nb::ndarray<nb::ro>(array)) {}
};

ArrayView required_view(const LentArray& array) {
  std::optional<ArrayView> view = array.coded_view();
  check_argument(view.has_value(), "an array of so many axes must be contiguous");
  return std::move(*view);
}

nb::tuple encode(const LentArray& values, Bound bound, Speed speed, bool bound_only,
                 bool keep_zeros, std::vector<uint64_t> fills, const std::string& device,
                 int threads, uintptr_t stream, const std::optional<Room>& out) {
  const Codec& codec = codec_for(device, threads);
  const ArrayView view = required_view(values);
  const Request request{.bound = values.kind == ValueKind::kBool ? Bound{} : bound,
                        .speed = speed,
                        .declared = {.fills = std::move(fills)},
                        .keep_zeros = keep_zeros,
                        .bound_only = bound_only};
  const Encoded encoded = without_gil([&] {
    if (!out) return codec.encode(view, request, stream_of(stream));
    const auto room = std::as_writable_bytes(std::span(out->data(), out->size()));
    return Encoded{{}, codec.encode_into(view, request, room, stream_of(stream))};
  });
  const nb::bytes bytes = out ? nb::bytes("") : to_python(encoded.bytes());
  nb::list notes;
  for (const std::string& note :
       {sentinel_warning(view.type, encoded.report.profile, "fill="), encoded.report.note}) {
    if (!note.empty()) notes.append(note);
  }
  return nb::make_tuple(bytes, encoded.report.encoded_bytes, notes);
}

// NumPy's basic indices. An axis may run backwards, or be dropped from the result.
class IndexedPart {
 public:
  // For each axis: the lowest place, the count, and the step, which is 0 where it is dropped.
  using Picks = std::vector<std::tuple<uint64_t, uint64_t, int64_t>>;

  IndexedPart(Dims shape, const Picks& picks, int coarseness) : whole_shape(std::move(shape)) {
    for (const auto& [start, count, step] : picks) {
      selection.start.push_back(start);
      selection.count.push_back(count);
      selection.step.push_back(std::max<int64_t>(std::abs(step), 1));
      steps_.push_back(step);
    }
    selection = Selection::within(whole_shape, selection.start, selection.count, selection.step,
                                  coarseness);
  }

  [[nodiscard]] Dims result_shape() const {
    Dims lengths = selection.shape();
    for (size_t axis = steps_.size(); axis-- > 0;) {
      if (steps_[axis] == 0) lengths.erase(lengths.begin() + static_cast<ptrdiff_t>(axis));
    }
    return lengths;
  }

  // With all the array's axes, each running forwards.
  [[nodiscard]] ArrayView view_of(const LentArray& result) const {
    check_argument(result.shape == result_shape(), "the array does not have the region's shape");
    ArrayView view = result.view();
    for (ptrdiff_t axis = 0; axis < std::ssize(steps_); ++axis) {
      if (steps_[axis] == 0) {
        view.shape.insert(view.shape.begin() + axis, 1);
        view.stride_bytes.insert(view.stride_bytes.begin() + axis, 0);
      } else if (steps_[axis] < 0 && product(result.shape) > 0) {
        int64_t& stride = view.stride_bytes[axis];
        view.data = static_cast<std::byte*>(view.data) +
                    stride * static_cast<int64_t>(view.shape[axis] - 1);
        stride = -stride;
      }
    }
    return view;
  }

  Dims whole_shape;
  Selection selection;

 private:
  std::vector<int64_t> steps_;
};

// The library's bytes of one array. Their index is read once, since on a GPU that is a copy and a
// wait.
class EncodedValues {
 public:
  EncodedValues(ByteArray bytes, const std::string& device, int threads, uintptr_t stream)
      : bytes_(std::move(bytes)),
        codec_(codec_for(device, threads)),
        stream_(stream_of(stream)),
        array_(without_gil([&] { return codec_.open(span_of(bytes_), stream_); })) {}

  [[nodiscard]] int type_number() const { return static_cast<int>(array_.type); }
  [[nodiscard]] const Dims& shape() const { return array_.shape; }

  void decode(const LentTarget& target) const {
    const ArrayView view = required_view(target);
    without_gil([&] { return codec_.decode(array_, view, stream_); });
  }

  void decode_part(const LentTarget& target, const IndexedPart& part,
                   const std::vector<uint64_t>& fills) const {
    check_argument(coded_shape(part.whole_shape, target.kind) == array_.shape,
                   "the part is of another array");
    const Element element{.complex = target.kind == ValueKind::kComplex};
    const ArrayView view = part.view_of(target);
    without_gil([&] {
      return codec_.decode_part(array_, element.with_parts(part.whole_shape),
                                part.selection.with_parts(element), fills, view, stream_);
    });
  }

 private:
  ByteArray bytes_;
  const Codec& codec_;
  Stream stream_;
  OpenArray array_;
};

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
  nb::class_<LentArray>(module, "Values")
      .def(nb::init<nb::ndarray<nb::ro>>(), as_it_is("array"))
      .def_prop_ro("type_number", [](const LentArray& self) { return static_cast<int>(self.type); })
      .def_ro("kind", &LentArray::kind)
      .def_ro("shape", &LentArray::shape)
      .def("is_codable", [](const LentArray& self) { return self.coded_view().has_value(); })
      .def("needs_envelope", [](const LentArray& self) {
        return ArrayEnvelope{self.shape, self.kind}.is_needed();
      });
  nb::class_<LentTarget, LentArray>(module, "Target")
      .def(nb::init<const nb::ndarray<>&>(), as_it_is("array"));
  nb::class_<IndexedPart>(module, "Part")
      .def(nb::init<Dims, const IndexedPart::Picks&, int>())
      .def_prop_ro("shape", &IndexedPart::result_shape);
  nb::class_<EncodedValues>(module, "Encoded")
      .def(nb::init<ByteArray, const std::string&, int, uintptr_t>())
      .def_prop_ro("type_number", &EncodedValues::type_number)
      .def_prop_ro("shape", &EncodedValues::shape)
      .def("decode", &EncodedValues::decode)
      .def("decode_part", &EncodedValues::decode_part);
  module.def("coded_shape", coded_shape);
  module.def("max_encoded_bytes", [](int type_number, const Dims& shape) {
    return codec_for("cpu", 0).max_encoded_bytes(static_cast<Type>(type_number), shape);
  });
  module.def("encode", encode, nb::arg("values"), nb::arg("bound"), nb::arg("speed"),
             nb::arg("bound_only"), nb::arg("keep_zeros"), nb::arg("fills"), nb::arg("device"),
             nb::arg("threads"), nb::arg("stream"), as_it_is("out").none());
  module.def("empty_on_gpu", empty_on_gpu);
}

}  // namespace cubelet::python
