#include "formats/hdf5/values/readers.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <map>

#include "formats/array/flat.hpp"
#include "formats/hdf5/values/chunk_coder.hpp"
#include "formats/hdf5/values/chunks.hpp"
#include "formats/hdf5/values/external_storage.hpp"
#include "formats/hdf5/values/huge_chunk.hpp"
#include "formats/hdf5/values/staging.hpp"
#include "formats/hdf5/values/virtual_reader.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

// Memory counts for more than speed from here on, and libhdf5's cache of chunks ends here.
constexpr uint64_t kHugeChunkBytes = uint64_t{64} << 20;

class LibraryReader : public ArrayReader {
 public:
  LibraryReader(const SourceFile& source, Dataset opened) : dataset_(std::move(opened)) {
    if (dataset_.storage.layout == H5D_CHUNKED) chunks_.emplace(source, dataset_);
  }

  [[nodiscard]] Dims chunk() const override { return chunk_of(dataset_); }
  [[nodiscard]] bool has_holes() const override { return chunks_ && chunks_->has_holes(); }
  [[nodiscard]] bool holds_data(const Slab& slab) const override {
    return !chunks_ || chunks_->any_written(slab);
  }
  void read(const Slab& slab, const Strided& values) override {
    read_staged(dataset_, slab, values,
                [&](const Slab& part, void* stage) { dataset_.read(part, stage); });
  }

 protected:
  Dataset dataset_;
  std::optional<Chunks> chunks_;
};

// Undoes shuffle and gzip on the calling thread.
class ChunkReader final : public LibraryReader {
 public:
  ChunkReader(const SourceFile& source, Dataset opened)
      : LibraryReader(source, std::move(opened)),
        source_(source),
        blank_bits_(dataset_.blank_bits()),
        is_flat_(dataset_.storage.filters.empty() && chunks_->has_extents()) {}

  [[nodiscard]] Dims grain() const override {
    if (!is_flat_) return chunk();
    Dims unit(dataset_.shape.size(), 1);
    if (dataset_.element->complex) unit.back() = dataset_.shape.back();
    return tile_shape(chunk(), unit, kGrainBytes / dataset_.element->size());
  }

  void read(const Slab& slab, const Strided& values) override {
    const Element element = *dataset_.element;
    ChunkCoder coder(dataset_);
    for_each_cell(slab, dataset_.storage.chunk, [&](const Slab& cell) {
      const Slab part = cell.meet(slab);
      const Strided to = values.at(part, slab.start);
      if (!chunks_->written(cell.start)) return fill_values(to, part.count, element, blank_bits_);
      if (is_flat_ && read_in_place(cell, part, to)) return;
      const bool is_cut = part != cell.meet(Slab::whole(dataset_.shape));
      const auto shared = is_cut && coder.chunk_bytes() >= kLargeChunkBytes ? share(cell) : nullptr;
      const bool is_alike =
          part == cell && !element.foreign_order() && to.is_dense(part.count, element.size());
      std::byte* decoded =
          shared ? shared->values : decode(coder, cell, is_alike ? to.data : nullptr);
      if (decoded == to.data) return;
      copy_values(to, Strided::dense(decoded, cell.count, element.size()).at(part, cell.start),
                  part.count, element.size(), element.foreign_order());
    });
  }

 private:
  // Threads that each want a part of a large chunk share one decoded copy of it.
  static constexpr uint64_t kLargeChunkBytes = uint64_t{4} << 20;
  static constexpr uint64_t kSharedBytes = uint64_t{64} << 20;

  static constexpr uint64_t kGrainBytes = 256 << 10;  // well worth a system call

  struct Shared {
    Shared(const Dataset& dataset, Dims place) : corner(std::move(place)), coder(dataset) {}
    Dims corner;
    ChunkCoder coder;
    std::mutex mutex;
    std::byte* values = nullptr;
  };

  template <class Action>
  auto in_region(const Slab& cell, const Action& action) const {
    try {
      return action();
    } catch (const Error& failure) {
      const Slab region = dataset_.element->without_parts(cell.meet(Slab::whole(dataset_.shape)));
      throw Failure("region {}: {}", region.text(), failure.what());
    }
  }

  // Reads only the part, of a chunk without filters. False if its place is not known.
  bool read_in_place(const Slab& cell, const Slab& part, const Strided& values) {
    return in_region(cell, [&] {
      const std::optional<Extent> extent = extent_of(cell.start);
      const FlatLayout layout{*dataset_.element, cell.count, extent ? extent->offset : 0};
      if (!extent || extent->size != layout.size_bytes()) return false;
      flat_reader(source_.file(), layout)->read(part.relative_to(cell.start), values);
      return true;
    });
  }

  // libhdf5 would walk its index for each part.
  std::optional<Extent> extent_of(const Dims& corner) {
    std::unique_lock lock(extents_mutex_);
    if (const auto found = extents_.find(corner); found != extents_.end()) return found->second;
    lock.unlock();
    const std::optional<Extent> extent = chunks_->extent(corner);
    lock.lock();
    return extents_[corner] = extent;
  }

  // Returns where the values are, which may be in `room` if that is given.
  std::byte* decode(ChunkCoder& coder, const Slab& cell, std::byte* room = nullptr) const {
    return in_region(cell, [&] {
      if (coder.chunk_bytes() >= kHugeChunkBytes) {
        const auto values = room != nullptr ? std::span(room, coder.chunk_bytes())
                                            : coder.input(coder.chunk_bytes());
        if (stream_chunk(source_, dataset_, *chunks_, cell.start, values)) return values.data();
      }
      const auto stored = coder.input(chunks_->stored_size(cell.start));
      return coder.decode(stored, chunks_->read(cell.start, stored), room).data();
    });
  }

  std::shared_ptr<Shared> share(const Slab& cell) {
    std::unique_lock list_lock(recent_mutex_);
    auto found =
        std::ranges::find_if(recent_, [&](const auto& kept) { return kept->corner == cell.start; });
    if (found == recent_.end()) {
      if (!recent_.empty() && recent_.size() * recent_[0]->coder.chunk_bytes() >= kSharedBytes) {
        recent_.pop_front();
      }
      found = recent_.insert(recent_.end(), std::make_shared<Shared>(dataset_, cell.start));
    }
    std::shared_ptr<Shared> shared = *found;
    list_lock.unlock();
    const std::lock_guard lock(shared->mutex);
    if (shared->values == nullptr) shared->values = decode(shared->coder, cell);
    return shared;
  }

  const SourceFile& source_;
  uint64_t blank_bits_;
  bool is_flat_;  // each chunk is a plain array, at a place that can be had
  std::mutex extents_mutex_;
  std::map<Dims, std::optional<Extent>> extents_;
  std::mutex recent_mutex_;
  std::deque<std::shared_ptr<Shared>> recent_;
};

uint64_t chunk_bytes_of(const Dataset& dataset) {
  return product(chunk_of(dataset), dataset.element->size());
}

// libhdf5 inflates a chunk that is larger than its cache anew for each part. A dataset takes
// another cache only if nothing else has it open.
Dataset open_for_values(const SourceFile& source, const Object& object) {
  const Handle list = new_list(H5P_DATASET_ACCESS);
  {
    Dataset dataset = source.dataset(object);
    if (dataset.storage.filters.empty() || chunk_bytes_of(dataset) < kHugeChunkBytes)
      return dataset;
    source.admit_piece("a chunk", chunk_bytes_of(dataset));
    check(H5Pset_chunk_cache(list, 1, chunk_bytes_of(dataset), 1), "open it");
  }
  return Dataset::of_numbers({H5Dopen2(source.id(), object.path.c_str(), list), "open it"});
}

}  // namespace

std::unique_ptr<ArrayReader> open_reader(const SourceFile& source, const Object& object) {
  const Lock lock;
  Dataset dataset = open_for_values(source, object);
  if (const Filter* missing = dataset.missing_filter()) {
    throw Failure("its filter {} is not installed; add its folder to HDF5_PLUGIN_PATH",
                  missing->label());
  }
  if (dataset.storage.layout == H5D_VIRTUAL) return virtual_reader(source, std::move(dataset));
  // Without filters, libhdf5 reads only the wanted part of a huge chunk.
  const bool is_read_in_place =
      dataset.storage.filters.empty() && chunk_bytes_of(dataset) > kHugeChunkBytes;
  if (ChunkCoder::handles(dataset) && !is_read_in_place) {
    return std::make_unique<ChunkReader>(source, std::move(dataset));
  }
  const bool contiguous = dataset.storage.layout == H5D_CONTIGUOUS;
  if (contiguous && dataset.indirect()) return external_reader(source, dataset);
  if (contiguous && dataset.stored_bytes() > 0) {
    return flat_reader(source.file(), {*dataset.element, dataset.shape, dataset.offset()});
  }
  return std::make_unique<LibraryReader>(source, std::move(dataset));
}

}  // namespace cubelet::h5
