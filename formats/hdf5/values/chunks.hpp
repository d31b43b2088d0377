// The chunks of a dataset, as they are stored.
#pragma once

#include <set>

#include "formats/hdf5/source_file.hpp"

namespace cubelet::h5 {

// Finding the written chunks of a sparse dataset takes a look-up for every place in its grid.
inline constexpr uint64_t kMaxSparseGrid = uint64_t{1} << 24;

uint64_t count_written(const Dataset& dataset);

// True if the dataset has unwritten chunks in a grid that is larger than that.
bool too_sparse(const Dataset& dataset);

// Chunks are named by their first value's place. Every call is safe from many threads.
class Chunks {
 public:
  // Both must outlive this.
  Chunks(const SourceFile& source, const Dataset& dataset);

  [[nodiscard]] bool has_holes() const { return !written_.empty(); }
  [[nodiscard]] bool written(const Dims& corner) const;
  [[nodiscard]] bool any_written(const Slab& slab) const;
  [[nodiscard]] bool all_written(const Slab& slab) const;
  void for_each_written(const std::function<void(const Slab& cell)>& visit) const;

  // Of all chunks; 0 if the index of a file that is being salvaged cannot be walked.
  [[nodiscard]] uint64_t stored_bytes() const { return stored_bytes_; }
  [[nodiscard]] size_t stored_size(const Dims& corner) const;
  // If not, no extent is known.
  [[nodiscard]] bool has_extents() const { return by_offset_; }
  // Nothing if that is not known, or if the chunk skipped a filter.
  [[nodiscard]] std::optional<Extent> extent(const Dims& corner) const;
  // `bytes` is of the stored size. Returns a bit for each filter that the chunk skipped.
  uint32_t read(const Dims& corner, std::span<std::byte> bytes) const;

 private:
  [[nodiscard]] uint32_t skipped_at_edge(const Dims& corner) const;
  void find_doubles();
  void find_holes();

  const SourceFile& source_;
  const Dataset& dataset_;
  Dims grid_;
  std::vector<bool> written_;  // empty if all are
  std::set<Dims> doubles_;     // places that the index lists twice
  uint64_t written_count_ = 0;
  uint64_t stored_bytes_ = 0;
  bool by_offset_ = false;
  bool has_plain_edges_ = false;
};

}  // namespace cubelet::h5
