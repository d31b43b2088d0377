#include "app/jobs/array_comparison.hpp"

#include <atomic>
#include <future>

#include "base/buffer.hpp"

namespace cubelet::app {
namespace {

constexpr uint64_t kCachedBytes = 512 << 10;  // of each side, so that both stay in a core's cache
constexpr uint64_t kLargestWholeChunkBytes = uint64_t{32} << 20;

// For dense values, with `slowest` moved to the front.
Strided room_for(Buffer& buffer, const Slab& slab, size_t value_size,
                 std::optional<size_t> slowest = {}) {
  std::byte* bytes = buffer.take(product(slab.count, value_size)).data();
  Dims count = slab.count;
  if (slowest) count[*slowest] = 1;
  Strided values = Strided::dense(bytes, count, value_size);
  if (slowest) values.pitch_bytes[*slowest] = product(count, value_size);
  return values;
}

// Readers keep a larger chunk for those who want parts of it.
Dims unit_of(const Dims& chunk, size_t value_size) {
  return tile_shape(chunk, Dims(chunk.size(), 1), kLargestWholeChunkBytes / value_size);
}

// Tiles of whole chunks; those of one huge chunk follow each other.
void for_each_tile(const Slab& slab, const Dims& chunk, size_t value_size,
                   const std::function<void(const Slab&)>& visit) {
  const Dims unit = unit_of(chunk, value_size);
  for_each_cell(slab, tile_shape(slab.count, chunk, kCachedBytes / value_size),
                [&](const Slab& cell) {
                  if (unit == chunk) return visit(cell.meet(slab));
                  const GridOf<Dims> parts(cell.meet(slab), unit, cell.start);
                  for (uint64_t i = 0; i < parts.size(); ++i) visit(parts[i]);
                });
}

}  // namespace

void ComparingWriter::write(const Slab& slab, const Strided& values) {
  std::map<uint64_t, Difference> found;
  Buffer buffers[2];
  for_each_tile(slab, chunk(), value_size_, [&](const Slab& part) {
    const Strided before = room_for(buffers[0], part, value_size_, level_axis_);
    original_.read(part, before);
    Strided after = values.at(part, slab.start);
    if (!after.is_dense(part.count, value_size_) || !before.is_dense(part.count, value_size_)) {
      const Strided alike = room_for(buffers[1], part, value_size_, level_axis_);
      copy_values(alike, after, part.count, value_size_, /*swap_bytes=*/false);
      after = alike;
    }
    const uint64_t first = level_axis_ ? part.start[*level_axis_] : 0;
    const uint64_t count = level_axis_ ? part.count[*level_axis_] : 1;
    const size_t size = product(part.count, value_size_) / count;
    for (uint64_t i = 0; i < count; ++i) {
      Difference& level = found.try_emplace(first + i, empty_).first->second;
      level.add({before.data + i * size, size}, {after.data + i * size, size});
    }
  });
  const std::lock_guard lock(mutex_);
  for (const auto& [index, level] : found) {
    total_.merge(level);
    if (level_axis_) levels_.try_emplace(index, empty_).first->second.merge(level);
  }
}

void compare_arrays(ArrayReader& other, ComparingWriter& original,
                    const std::function<bool(const Slab&)>& holds_data, Element element,
                    const Dims& shape, int threads, uint64_t memory_bytes,
                    const Progress& progress) {
  constexpr uint64_t kTileBytes = uint64_t{16} << 20;
  const size_t size = element.size();
  // Tiles cut neither side's chunks where memory allows, and the larger kind's in any case.
  const Dims one = original.chunk();
  const Dims two = other.grain();
  Dims unit = one;
  for (size_t i = 0; i < unit.size(); ++i) unit[i] = std::max(one[i], two[i]);
  if (product(unit, size) > kLargestWholeChunkBytes) unit = product(one) > product(two) ? one : two;
  const GridOf<Dims> tiles(Slab::whole(shape),
                           tile_shape(shape, unit_of(unit, size), kTileBytes / size));

  std::atomic<uint64_t> next = 0;
  const auto work = [&](bool reports) {
    Buffer buffer;
    for (uint64_t i = next++; i < tiles.size(); i = next++) {
      const Slab part = tiles[i];
      if (!holds_data(part)) continue;
      const Strided values = room_for(buffer, part, size);
      other.read(part, values);
      original.write(part, values);
      if (reports) progress(static_cast<double>(i + 1) / static_cast<double>(tiles.size()));
    }
  };
  const uint64_t count = std::min(
      {static_cast<uint64_t>(threads), tiles.size(), memory_bytes / (2 * kLargestWholeChunkBytes)});
  std::vector<std::future<void>> helpers;
  for (uint64_t i = 1; i < count; ++i) helpers.push_back(std::async(work, false));
  work(true);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace cubelet::app
