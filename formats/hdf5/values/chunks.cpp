#include "formats/hdf5/values/chunks.hpp"

#include <algorithm>

#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kFind = "read the index of chunks";

// libhdf5 reads one chunk at a time, where threads can read many. But it walks its index to give
// an offset, so that pays only for few, large chunks. Its offsets are not to be trusted after a
// user block, or when an axis other than the first is unlimited.
bool worth_reading_by_offset(const SourceFile& source, const Dataset& dataset, uint64_t count,
                             uint64_t stored_bytes) {
  constexpr uint64_t kBytesPerIndexStep = 256;
  return source.user_block_bytes() == 0 && !source.salvage().enabled() && count > 0 &&
         std::count(dataset.max_shape.begin() + 1, dataset.max_shape.end(), H5S_UNLIMITED) == 0 &&
         stored_bytes / count / kBytesPerIndexStep >= count;
}

}  // namespace

uint64_t count_written(const Dataset& dataset) {
  const Watch watch;
  hsize_t count = 0;
  check(H5Dget_num_chunks(dataset.id, dataset.space, &count), kFind);
  return count;
}

bool too_sparse(const Dataset& dataset) {
  if (dataset.storage.layout != H5D_CHUNKED) return false;
  const uint64_t places = product(grid_of(dataset.shape, dataset.storage.chunk));
  return places > kMaxSparseGrid && count_written(dataset) < places;
}

Chunks::Chunks(const SourceFile& source, const Dataset& dataset)
    : source_(source), dataset_(dataset), grid_(grid_of(dataset.shape, dataset.storage.chunk)) {
  unsigned options = 0;
  check(H5Pget_chunk_opts(dataset.creation, &options), kFind);
  has_plain_edges_ = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0;
  try {
    written_count_ = count_written(dataset);
    stored_bytes_ = dataset.stored_bytes();
    by_offset_ = worth_reading_by_offset(source, dataset, written_count_, stored_bytes_);
    if (source.seal().state == SealState::kBroken) find_doubles();
    if (written_count_ < product(grid_)) find_holes();
  } catch (const Error&) {
    // In a file that is being salvaged, each chunk is tried, and fails by itself.
    if (!source.salvage().enabled() || product(grid_) > kMaxSparseGrid) throw;
    if (dataset.storage.filters.empty()) throw;  // their sizes cannot be checked
    written_.clear();
  }
}

// A damaged key moves a sound chunk to another's place, and a look-up may then find either. Later
// kinds of index have checksums.
void Chunks::find_doubles() {
  constexpr uint64_t kMostChunks = 8192;  // libhdf5 walks the index anew for each
  H5D_chunk_index_t kind = H5D_CHUNK_IDX_BTREE;
  check(H5Dget_chunk_index_type(dataset_.id, &kind), kFind);
  if (kind != H5D_CHUNK_IDX_BTREE || written_count_ > kMostChunks) return;
  std::set<Dims> seen;
  for (uint64_t i = 0; i < written_count_; ++i) {
    const Watch watch;
    std::vector<hsize_t> place(dataset_.shape.size());
    check(
        H5Dget_chunk_info(dataset_.id, dataset_.space, i, place.data(), nullptr, nullptr, nullptr),
        kFind);
    const Dims corner(place.begin(), place.end());
    if (!seen.insert(corner).second) doubles_.insert(corner);
  }
}

void Chunks::find_holes() {
  if (product(grid_) > kMaxSparseGrid) {
    throw Failure("it is sparse and has room for more than {} chunks, which is the limit",
                  kMaxSparseGrid);
  }
  uint64_t found = 0;
  for_each_cell(Slab::whole(dataset_.shape), dataset_.storage.chunk, [&](const Slab& cell) {
    const Watch watch;
    hsize_t size = 0;
    written_.push_back(found < written_count_ &&
                       H5Dget_chunk_storage_size(dataset_.id, sizes_of(cell.start).data(), &size) >=
                           0 &&
                       size > 0);
    found += written_.back() ? 1 : 0;
  });
  // A look-up fails alike for a chunk that was never written and for one that is lost.
  if (found != written_count_) throw Failure("its index of chunks is damaged");
}

bool Chunks::written(const Dims& corner) const {
  if (!has_holes()) return true;
  uint64_t index = 0;
  for (size_t i = 0; i < grid_.size(); ++i) {
    index = index * grid_[i] + corner[i] / dataset_.storage.chunk[i];
  }
  return written_.at(index);
}

bool Chunks::any_written(const Slab& slab) const {
  if (!has_holes()) return true;
  bool any = false;
  for_each_cell(slab, dataset_.storage.chunk,
                [&](const Slab& cell) { any = any || written(cell.start); });
  return any;
}

bool Chunks::all_written(const Slab& slab) const {
  if (!has_holes()) return true;
  bool all = true;
  for_each_cell(slab, dataset_.storage.chunk,
                [&](const Slab& cell) { all = all && written(cell.start); });
  return all;
}

void Chunks::for_each_written(const std::function<void(const Slab&)>& visit) const {
  for_each_cell(Slab::whole(dataset_.shape), dataset_.storage.chunk, [&](const Slab& cell) {
    if (written(cell.start)) visit(cell);
  });
}

size_t Chunks::stored_size(const Dims& corner) const {
  hsize_t size = 0;
  const Lock lock;
  const Watch watch;
  check(H5Dget_chunk_storage_size(dataset_.id, sizes_of(corner).data(), &size), kFind);
  // Without filters, libhdf5 gives the size that a chunk should have, but reads the one in its
  // index.
  const bool uneven = dataset_.storage.filters.empty() && size * written_count_ != stored_bytes_;
  if (size == 0 || size > source_.seal().body_bytes || uneven || doubles_.contains(corner)) {
    throw Failure("its index of chunks is damaged");
  }
  return size;
}

// A dataset may ask libhdf5 to run no filter on chunks that reach past its edge. Their entries in
// the index do not say so.
uint32_t Chunks::skipped_at_edge(const Dims& corner) const {
  const Slab cell{corner, dataset_.storage.chunk};
  if (!has_plain_edges_ || cell.meet(Slab::whole(dataset_.shape)) == cell) return 0;
  return static_cast<uint32_t>((uint64_t{1} << dataset_.storage.filters.size()) - 1);
}

std::optional<Extent> Chunks::extent(const Dims& corner) const {
  if (!by_offset_ || skipped_at_edge(corner) != 0) return std::nullopt;
  const uint64_t expected = stored_size(corner);
  const Lock lock;
  const Watch watch;
  uint32_t skipped = 0;
  haddr_t address = HADDR_UNDEF;
  hsize_t size = 0;
  check(H5Dget_chunk_info_by_coord(dataset_.id, sizes_of(corner).data(), &skipped, &address, &size),
        kFind);
  if (skipped != 0 || size != expected || address == HADDR_UNDEF) return std::nullopt;
  return Extent{address, size};
}

uint32_t Chunks::read(const Dims& corner, std::span<std::byte> bytes) const {
  const auto place = sizes_of(corner);
  uint32_t skipped = 0;
  haddr_t address = HADDR_UNDEF;
  {
    const Lock lock;
    const Watch watch;
    hsize_t size = 0;
    if (by_offset_) {
      check(H5Dget_chunk_info_by_coord(dataset_.id, place.data(), &skipped, &address, &size),
            kFind);
    }
    if (size != bytes.size() || address == HADDR_UNDEF) {
      check(H5Dread_chunk(dataset_.id, H5P_DEFAULT, place.data(), &skipped, bytes.data()),
            "read a chunk");
      return skipped | skipped_at_edge(corner);
    }
  }
  source_.file().read(address, bytes);
  return skipped | skipped_at_edge(corner);
}

}  // namespace cubelet::h5
