#include "formats/hdf5/values/staging.hpp"

#include <cstring>

#include "base/buffer.hpp"

namespace cubelet::h5 {
namespace {

constexpr uint64_t kStageBytes = uint64_t{4} << 20;
constexpr uint64_t kStageChunks = 512;  // libhdf5 takes some kilobytes for each chunk of a call

// Calls move(part, its dense stage).
template <class Move>
void for_each_stage(const Dataset& dataset, const Slab& slab, Move move) {
  const size_t size = dataset.element->size();
  Buffer buffer;
  uint64_t most_values = kStageBytes / size;
  if (!dataset.storage.chunk.empty()) {
    most_values = std::min(most_values, product(dataset.storage.chunk, kStageChunks));
  }
  const Dims tile = tile_shape(slab.count, chunk_of(dataset), most_values);
  for_each_cell(slab, tile, [&](const Slab& cell) {
    const Slab part = cell.meet(slab);
    move(part, Strided::dense(buffer.take(product(part.count, size)).data(), part.count, size));
  });
}

}  // namespace

Dims chunk_of(const Dataset& dataset) {
  if (!dataset.storage.chunk.empty()) return dataset.storage.chunk;
  Dims cell(dataset.shape.size(), 1);
  if (dataset.element && dataset.element->complex) cell.back() = dataset.shape.back();
  return cell;
}

void read_staged(const Dataset& dataset, const Slab& slab, const Strided& values,
                 const std::function<void(const Slab&, void*)>& read) {
  const Element element = *dataset.element;
  const Slab whole_values = element.with_parts(element.without_parts(slab));
  for_each_stage(dataset, whole_values, [&](const Slab& part, const Strided& stage) {
    // Without a fill value, libhdf5 leaves unwritten parts as it finds them.
    std::memset(stage.data, 0, product(part.count, element.size()));
    {
      const Lock lock;
      read(part, stage.data);
    }
    const Slab wanted = part.meet(slab);
    copy_values(values.at(wanted, slab.start), stage.at(wanted, part.start), wanted.count,
                element.size(), element.foreign_order());
  });
}

void write_staged(const Dataset& dataset, const Slab& slab, const Strided& values) {
  const Element element = *dataset.element;
  check_argument(!element.complex || slab.count.back() == dataset.shape.back(),
                 "complex values must be written whole");
  for_each_stage(dataset, slab, [&](const Slab& part, const Strided& stage) {
    copy_values(stage, values.at(part, slab.start), part.count, element.size(),
                element.foreign_order());
    const Lock lock;
    dataset.write(part, stage.data);
  });
}

}  // namespace cubelet::h5
