#include "pipeline/bricks/chunk_shapes.hpp"

#include "pipeline/bricks/work_shapes.hpp"

namespace cubelet::pipeline {
namespace {

// Volumes with fewer values than this are joined along z, to spread each brick's fixed cost.
constexpr uint64_t kSmallVolume = uint64_t{1} << 18;
// A last axis this short is taken to count components.
constexpr uint64_t kLongestComponentAxis = 4;
constexpr uint64_t kThinnestDepth = 4;
constexpr uint64_t kMostSteps = 1024;  // of a series, in one brick
// The points whose series share a brick: more where the series are short.
constexpr uint64_t kFewSteps = 256;
constexpr uint64_t kSeriesPoints = uint64_t{16} * 16;
constexpr uint64_t kShortSeriesPoints = kBlockEdge * kBlockEdge;

uint64_t largest_divisor(uint64_t length, uint64_t most) {
  while (length % most != 0) --most;
  return most;
}

}  // namespace

ChunkShapes::ChunkShapes(uint64_t memory_bytes, Element element, Dims shape, Dims source_chunk,
                         std::optional<size_t> lone_axis)
    : memory_bytes_(memory_bytes),
      element_(element),
      shape_(std::move(shape)),
      source_chunk_(std::move(source_chunk)),
      lone_axis_(lone_axis) {}

AxisList ChunkShapes::axes() const {
  AxisList found;
  for (size_t i = 0; i < shape_.size(); ++i) {
    if (shape_[i] > 1 && i != lone_axis_ && i != element_.parts_axis(shape_)) found.push_back(i);
  }
  return found;
}

uint64_t ChunkShapes::block_count(const BrickChunk& chunk) const {
  const BrickLayout layout = fold(chunk).layout(source_chunk_);
  return folded_block_count(layout.shape, layout.brick);
}

// The most indices along an axis whose source chunks fit in memory together. A deeper brick would
// have each of them read several times.
uint64_t ChunkShapes::affordable(size_t axis) const {
  const uint64_t chunks = host_slab_budget(memory_bytes_) / product(source_chunk_, element_.size());
  return std::max(kThinnestDepth, std::max<uint64_t>(chunks, 1) * source_chunk_[axis]);
}

// Whole along the volume's axes. The parts of complex values take the place of any other frames.
BrickChunk ChunkShapes::whole(const AxisList& volume, std::optional<size_t> frame_axis) const {
  BrickChunk chunk{Dims(shape_.size(), 1)};
  for (const size_t axis : volume) chunk.lengths[axis] = shape_[axis];
  if (const auto parts = element_.parts_axis(shape_)) {
    chunk.lengths[*parts] = shape_[*parts];
    chunk.frame_axis = parts;
  } else if (frame_axis) {
    chunk.frame_axis = frame_axis;
    chunk.lengths[*frame_axis] =
        std::min(choose_frame_count(shape_[*frame_axis]), affordable(*frame_axis));
  }
  return chunk;
}

// Cuts whole axes to the codec's usual brick.
BrickChunk ChunkShapes::cut(BrickChunk chunk) const {
  Dims& lengths = chunk.lengths;
  // Where volumes follow one another in the stack, each must end with a full brick of frames.
  const auto even_out_frames = [&] {
    if (!chunk.frame_axis || fold(chunk).is_tight()) return;
    const uint64_t length = shape_[*chunk.frame_axis];
    const uint64_t most = std::min(3 * lengths[*chunk.frame_axis], affordable(*chunk.frame_axis));
    lengths[*chunk.frame_axis] = largest_divisor(length, std::min(length, most));
  };
  even_out_frames();
  const BrickLayout layout = fold(chunk).layout(source_chunk_);
  const Index brick = choose_brick(checked_volume(layout), memory_bytes_, layout.brick[0]);
  // The brick's lengths go to x, y and then z; of the axes in z, only the first may be cut.
  size_t role = 3;
  uint64_t z_left = brick[1];
  for (size_t i = lengths.size(); i-- > 0;) {
    if (lengths[i] == 1 || i == chunk.frame_axis) continue;
    if (role > 1) {
      lengths[i] = std::min(lengths[i], brick[role--]);
    } else {
      lengths[i] = std::clamp<uint64_t>(z_left, 1, lengths[i]);
      z_left = lengths[i] == shape_[i] ? z_left / lengths[i] : 1;
    }
  }
  even_out_frames();
  if (chunk.frame_axis && lengths[*chunk.frame_axis] == 1) chunk.frame_axis.reset();
  return chunk;
}

BrickChunk ChunkShapes::boxes(const AxisList& volume, std::optional<size_t> frame_axis) const {
  BrickChunk chunk = whole(volume, frame_axis);
  const AxisList all = axes();
  // Joined to fewer than three, an axis would take another's role.
  for (auto axis = all.rbegin(); volume.size() >= 3 && axis != all.rend(); ++axis) {
    if (*axis < volume.front() && *axis != frame_axis && product(chunk.lengths) < kSmallVolume) {
      chunk.lengths[*axis] = shape_[*axis];
    }
  }
  return cut(std::move(chunk));
}

// Removes the axes of components from the end, and returns the last.
std::optional<size_t> ChunkShapes::take_components(AxisList& axes) const {
  std::optional<size_t> last;
  while (axes.size() > 1 && shape_[axes.back()] <= kLongestComponentAxis) {
    last = last.value_or(axes.back());
    axes.pop_back();
  }
  return last;
}

BrickChunk ChunkShapes::maps() const {
  AxisList plane = axes();
  const auto components = take_components(plane);
  if (plane.size() > 2) plane.erase(plane.begin(), plane.end() - 2);
  return cut(whole(plane, components));
}

BrickChunk ChunkShapes::series() const {
  AxisList rest = axes();
  const auto components = take_components(rest);
  if (rest.size() < 2) return cut(whole(rest, components));
  BrickChunk chunk = whole({}, components);
  const size_t time = rest.front();
  const uint64_t most = std::min(kMostSteps, affordable(time));
  const uint64_t steps =
      shape_[time] <= most ? shape_[time] : (most < kBlockEdge ? most : most - most % kBlockEdge);
  chunk.lengths[time] = steps;
  const uint64_t points = steps < kFewSteps ? kShortSeriesPoints : kSeriesPoints;
  uint64_t width = points;
  if (rest.size() > 2) {
    const size_t y = rest.end()[-2];
    chunk.lengths[y] = std::min(shape_[y], points == kSeriesPoints ? kBlockEdge / 2 : kBlockEdge);
    width = std::bit_floor(points / chunk.lengths[y]);
  }
  chunk.lengths[rest.back()] = std::min(shape_[rest.back()], width);
  return chunk;
}

BrickChunk ChunkShapes::given(const Dims& lengths, const AxisList& axes) const {
  BrickChunk chunk = whole({}, {});
  for (size_t i = 1; i <= std::min(lengths.size(), axes.size()); ++i) {
    const size_t axis = axes[axes.size() - i];
    if (axis == lone_axis_) continue;
    chunk.lengths[axis] = std::min(lengths[lengths.size() - i], shape_[axis]);
  }
  return chunk;
}

BrickChunk ChunkShapes::tightened(BrickChunk chunk) const {
  AxisList volume;
  for (size_t i = 0; i < shape_.size(); ++i) {
    if (chunk.lengths[i] > 1 && i != chunk.frame_axis) volume.push_back(i);
  }
  for (size_t i = 1; i + 2 < volume.size(); ++i) {
    uint64_t& length = chunk.lengths[volume[i]];
    length = largest_divisor(shape_[volume[i]], length);
  }
  return chunk;
}

}  // namespace cubelet::pipeline
