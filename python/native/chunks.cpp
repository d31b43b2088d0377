// Chunks of Zarr arrays, and the settings of HDF5's filter.
#include "api/brick.hpp"
#include "formats/chunk/chunk_encoder.hpp"
#include "formats/hdf5/library/filter_id.hpp"
#include "formats/hdf5_filter/filter_settings.hpp"
#include "python/native/bindings.hpp"

namespace cubelet::python {
namespace {

// One for the process, since a copy goes from one array to another. Never destroyed, since threads
// of Zarr and Dask outlive the interpreter.
BrickOrigins& origins() {
  static BrickOrigins& only = *new BrickOrigins;
  return only;
}

void note_decoded(ReadHistory& history, const ChunkFormat& format, const ByteArray& chunk,
                  const ByteArray& brick) {
  without_gil([&] {
    history.note_decoded(format, span_of(chunk), span_of(brick));
    if (format.bound.value == 0) return;
    origins().note_decoded(span_of(brick), span_of(chunk));
    origins().note_loss(format.bound, span_of(chunk));
  });
}

nb::bytes encode_chunk(const ReadHistory& history, const ChunkFormat& format,
                       const ByteArray& chunk) {
  return to_python(
      without_gil([&] { return encode_chunk(format, span_of(chunk), history, origins()); }));
}

nb::ndarray<nb::numpy, uint8_t> decode_chunk(const ByteArray& brick) {
  auto chunk =
      std::make_unique<Bytes>(without_gil([&] { return cubelet::decode_chunk(span_of(brick)); }));
  Bytes& bytes = *chunk;
  const nb::capsule owner(chunk.release(),
                          [](void* held) noexcept { delete static_cast<Bytes*>(held); });
  return {bytes.data(), {bytes.size()}, owner};
}

std::tuple<int, bool, Dims> describe_chunk(const ByteArray& brick) {
  const BrickHeader header = read_brick_header(span_of(brick));
  require(!header.shapeless, "it does not say what its values are");
  const Chunk& chunk = header.chunk;
  const std::array lengths{chunk.frame_count, chunk.shape.z, chunk.shape.y, chunk.shape.x};
  return {static_cast<int>(header.type), chunk.big_endian, {lengths.begin(), lengths.end()}};
}

}  // namespace

void bind_chunks(nb::module_& module) {
  module.attr("FILTER_ID") = h5::kCubeletFilter;
  module.def("filter_values", [](Bound bound, Speed speed, bool bound_only) {
    return h5::filter_values({.bound = bound, .speed = speed, .bound_only = bound_only});
  });
  module.def("decode_chunk", decode_chunk);
  module.def("describe_chunk", describe_chunk);
  nb::class_<ChunkFormat>(module, "ChunkFormat")
      .def("__init__",
           [](ChunkFormat* self, int type_number, const Dims& shape) {
             new (self) ChunkFormat(static_cast<Type>(type_number), shape);
             self->lengths_guessed = true;
           })
      .def_rw("big_endian", &ChunkFormat::big_endian)
      .def_rw("bound", &ChunkFormat::bound)
      .def_rw("speed", &ChunkFormat::speed)
      .def_rw("bound_only", &ChunkFormat::bound_only)
      .def_rw("fills", &ChunkFormat::fills)
      .def_rw("lineage", &ChunkFormat::lineage);
  nb::class_<ReadHistory>(module, "ReadHistory")
      .def(nb::init<uint64_t>())
      .def("encode", encode_chunk)
      .def("note_decoded", note_decoded);
}

}  // namespace cubelet::python
