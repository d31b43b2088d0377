#include "formats/hdf5/brick_writer.hpp"

#include "formats/array/fold.hpp"

namespace cubelet::formats::h5 {
namespace {

struct Encoding {
  ArrayReader& values;
  Target& target;
  const Dataset& bricks;
  const Progress& progress;
  Fold fold;
  uint64_t max_bytes;
  uint64_t encoded_bytes = 0;
  CallbackGuard guard{};
};

int read_box(void* user, const cubelet_box* box, void* values) {
  auto& job = *static_cast<Encoding*>(user);
  return job.guard.run([&] {
    for (const auto& piece : job.fold.pieces(*box, values)) {
      job.values.read(piece.slab, piece.values);
    }
  });
}

int put_brick(void* user, const uint64_t* corner, const void* bytes, size_t size) {
  auto& job = *static_cast<Encoding*>(user);
  job.encoded_bytes += size;
  if (job.encoded_bytes > job.max_bytes) return 1;
  return job.guard.run([&] {
    job.target.put_chunk(job.bricks, job.fold.chunk_corner(corner),
                         {static_cast<const std::byte*>(bytes), size});
  });
}

int has_brick(void* user, const uint64_t* corner) {
  auto& job = *static_cast<Encoding*>(user);
  bool holds_data = true;
  job.guard.run([&] {
    const Slab brick{job.fold.chunk_corner(corner), job.bricks.storage.chunk};
    holds_data = job.values.holds_data(brick.meet(Slab::whole(job.bricks.shape)));
  });
  return holds_data ? 1 : 0;
}

int show_progress(void* user, double fraction) {
  auto& job = *static_cast<Encoding*>(user);
  return job.guard.run([&] { job.progress(fraction); });
}

}  // namespace

Storage brick_storage(const Dims& chunk, Element element) {
  const Filter filter{
      kCubeletFilter, H5Z_FLAG_OPTIONAL, {static_cast<unsigned>(element.size())}, {}};
  return {H5D_CHUNKED, chunk, {filter}, H5D_ALLOC_TIME_INCR};
}

std::optional<cubelet_report> encode_bricks(const Codec& codec, const cubelet_settings& settings,
                                            ArrayReader& values, Target& target,
                                            const Dataset& bricks, uint64_t max_bytes,
                                            const Progress& progress) {
  Encoding job{
      values,   target, bricks, progress, {*bricks.element, bricks.shape, bricks.storage.chunk},
      max_bytes};
  cubelet_layout layout = job.fold.layout(values.granule());
  layout.pad_bits = bricks.blank_bits();
  const cubelet_encode_io io{&job, read_box, put_brick, values.has_holes() ? has_brick : nullptr,
                             show_progress};
  cubelet_report report{};
  const cubelet_status status =
      cubelet_encode_bricks(codec.context(), &layout, &settings, &io, &report);
  const bool too_large = job.encoded_bytes > max_bytes;
  job.guard.check(too_large ? CUBELET_OK : status);
  return too_large ? std::nullopt : std::optional(report);
}

}  // namespace cubelet::formats::h5
