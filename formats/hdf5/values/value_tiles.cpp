#include "formats/hdf5/values/value_tiles.hpp"

#include <memory_resource>

#include "formats/hdf5/values/staging.hpp"

namespace cubelet::h5 {
namespace {

constexpr uint64_t kTileBytes = 256 << 10;  // not counting what the values point to
constexpr uint64_t kPointedBytes = uint64_t{8} << 20;

// Lends libhdf5 the memory for strings and sequences, up to a limit, and frees it all at once.
class BoundedHeap {
 public:
  explicit BoundedHeap(uint64_t limit_bytes) : left_bytes_(limit_bytes) {
    const auto lend = [](size_t size, void* heap) {
      return static_cast<BoundedHeap*>(heap)->take(size);
    };
    check(H5Pset_vlen_mem_manager(
              transfer_, lend, this, [](void*, void*) {}, nullptr),
          "read the values");
  }

  [[nodiscard]] hid_t transfer_list() const { return transfer_; }
  [[nodiscard]] bool ran_out() const { return ran_out_; }

 private:
  void* take(size_t size) noexcept {
    ran_out_ = ran_out_ || size > left_bytes_;
    if (ran_out_) return nullptr;
    left_bytes_ -= size;
    try {
      return memory_.allocate(std::max<size_t>(size, 1));
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  Handle transfer_ = new_list(H5P_DATASET_XFER);
  std::pmr::monotonic_buffer_resource memory_;
  uint64_t left_bytes_;
  bool ran_out_ = false;
};

bool try_part(const SourceFile& source, const Dataset& dataset, const Slab& part,
              const VisitValues& visit) {
  const bool single = part.size() == 1;
  BoundedHeap heap(single ? source.piece_limit() : kPointedBytes);
  std::vector<std::byte> values(product(part.count, H5Tget_size(dataset.type)));
  try {
    dataset.read(part, values.data(), heap.transfer_list());
  } catch (const Error&) {
    if (!heap.ran_out()) throw;
    if (single) source.admit_piece("one of its values", UINT64_MAX);
    return false;
  }
  visit(part, values.data());
  return true;
}

void read_in_tiles(const SourceFile& source, const Dataset& dataset, const Slab& slab,
                   uint64_t tile_values, const VisitValues& visit) {
  constexpr uint64_t kShrinkBy = 8;
  const Dims tile = tile_shape(slab.count, Dims(slab.rank(), 1), tile_values);
  const GridOf<Dims> grid(slab, tile, slab.start);
  for (uint64_t i = 0; i < grid.size(); ++i) {
    if (try_part(source, dataset, grid[i], visit)) continue;
    read_in_tiles(source, dataset, grid[i], grid[i].size() / kShrinkBy, visit);
  }
}

}  // namespace

void read_in_parts(const SourceFile& source, const Dataset& dataset, const Slab& slab,
                   const VisitValues& visit) {
  if (slab.empty()) return;
  // A chunk is read whole if it can be, so that its filters run once.
  const uint64_t whole_chunk_values = product(chunk_of(dataset));
  source.admit_piece("a chunk", product(chunk_of(dataset), H5Tget_size(dataset.type)));
  const uint64_t tile_values = kTileBytes / H5Tget_size(dataset.type);
  read_in_tiles(source, dataset, slab, std::max(tile_values, whole_chunk_values), visit);
}

}  // namespace cubelet::h5
