#include "formats/hdf5/values/brick_storage.hpp"

namespace cubelet::h5 {
namespace {

// Of the filter's settings. It holds the frames' axis counted from 1, or 0. Release 0.1 has only
// the one before it.
constexpr size_t kFrameSetting = 1;

}  // namespace

DatasetStorage brick_storage(const BrickChunk& chunk, Element element) {
  const auto frames = static_cast<unsigned>(chunk.frame_axis ? *chunk.frame_axis + 1 : 0);
  const Filter filter{
      kCubeletFilter, H5Z_FLAG_OPTIONAL, {static_cast<unsigned>(element.size()), frames}, {}};
  return {H5D_CHUNKED, chunk.lengths, {filter}, H5D_ALLOC_TIME_INCR};
}

Fold fold_of(const Dataset& bricks) {
  const std::vector<unsigned>& settings = bricks.storage.filters.back().values;
  const size_t frames = settings.size() > kFrameSetting ? settings[kFrameSetting] : 0;
  BrickChunk chunk{bricks.storage.chunk};
  if (frames > 0) chunk.frame_axis = frames - 1;
  return Fold::as_read(*bricks.element, bricks.shape, chunk);
}

bool decodes_on_cpu(const Dataset& bricks) {
  return bricks.storage.filters.back().values.size() <= kFrameSetting;
}

}  // namespace cubelet::h5
