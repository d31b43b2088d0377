// An open dataset, and what its header says.
#pragma once

#include <optional>
#include <string>

#include "base/element.hpp"
#include "formats/hdf5/library/filters.hpp"
#include "formats/hdf5/library/number_types.hpp"

namespace cubelet::h5 {

// How a dataset's values are laid out in the file.
struct DatasetStorage {
  H5D_layout_t layout = H5D_CONTIGUOUS;
  Dims chunk;
  Pipeline filters;
  H5D_alloc_time_t allocation = H5D_ALLOC_TIME_DEFAULT;
};

struct Dataset {
  // As libhdf5 sees it, so complex values have no `element`.
  explicit Dataset(Handle opened);
  // Complex values are seen as their parts: the shapes and the chunk gain an axis, which the
  // handles lack. libhdf5 ignores a coordinate too many.
  static Dataset of_numbers(Handle opened);

  // True if its chunks are cubelet's bricks.
  [[nodiscard]] bool compressed() const;
  // True if it is virtual, or keeps its values in external files.
  [[nodiscard]] bool indirect() const;
  // The first filter that this program cannot undo, or null.
  [[nodiscard]] const Filter* missing_filter() const;
  // The other files that an indirect dataset names.
  [[nodiscard]] std::vector<std::string> source_files() const;
  [[nodiscard]] H5D_fill_value_t fill_state() const;
  [[nodiscard]] uint64_t stored_bytes() const;
  // Of its index of chunks.
  [[nodiscard]] uint64_t index_bytes() const;
  // Where the values of a contiguous dataset start, from the start of the file and its user block.
  [[nodiscard]] uint64_t offset() const;

  // These are for numeric datasets. `blank_bits` is what an unwritten value reads as.
  [[nodiscard]] uint64_t fill_bits() const;
  [[nodiscard]] bool fills_blanks() const;
  [[nodiscard]] uint64_t blank_bits() const { return fills_blanks() ? fill_bits() : 0; }

  // The slab selected in the file, and the space of its dense values.
  [[nodiscard]] std::pair<Handle, Handle> select(const Slab& part) const;
  // Moves a slab through libhdf5, as dense values of the dataset's own type. Complex values
  // move whole.
  void read(const Slab& slab, void* values, hid_t transfer_list = H5P_DEFAULT) const;
  void write(const Slab& slab, const void* values) const;
  // Finds a place for the values of a new contiguous, numeric dataset, all of which the caller must
  // then write. libhdf5 first writes the fill value throughout, if the dataset asks for that.
  void allocate() const;

  Handle id;
  Handle type;
  Handle space;
  Handle creation;
  Dims shape;
  Dims max_shape;
  DatasetStorage storage;
  std::optional<Element> element;  // nothing unless it holds plain numbers

 private:
  std::optional<Element> parts_;
};

Handle space_of(const Dims& shape, const Dims& max_shape);

}  // namespace cubelet::h5
