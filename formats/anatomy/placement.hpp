// Where an array's values lie in a file of another format.
#pragma once

#include <functional>

#include "base/element.hpp"
#include "formats/io/seal.hpp"

namespace cubelet {

// Cells that follow each other at a fixed distance.
struct CellRun {
  uint64_t offset = 0;
  uint64_t count = 1;
  uint64_t stride_bytes = 0;

  friend bool operator==(const CellRun&, const CellRun&) = default;
};

// The numbers are stored in files.
enum class ValueCoding : uint64_t {
  kPlain,
  kIbmFloat,  // read as float32
  kPacked,    // each cell is compressed, in a way that only its format knows
};

// The array is cut into a grid of cells, such as records, traces, strips or tiles. A cell's values
// are dense. Where a cell reaches past the array, those bytes are none of the array's.
struct Placement {
  Element element;  // in the file's byte order
  Dims shape{};
  Dims cell{};
  std::vector<CellRun> runs{};  // the cells, in C order of the grid
  ValueCoding coding = ValueCoding::kPlain;
  std::vector<Extent> packed_cells{};  // in place of the runs
  Dims notes{};                        // what the format needs to put the values back

  // One run of values.
  static Placement dense(Element element, const Dims& shape, uint64_t offset);
  // Joins the last run if it can.
  void add_cell(uint64_t offset);

  [[nodiscard]] uint64_t cell_bytes() const { return product(cell, element.size()); }
  [[nodiscard]] bool is_packed() const { return coding == ValueCoding::kPacked; }
  // True if the cells, one after the other, are the array in C order.
  [[nodiscard]] bool is_in_order() const;
  // Throws Error unless it is well-formed, and lies in a file of this size.
  void require_within(uint64_t file_bytes) const;
};

// Throws Failure unless a file of `file_bytes` holds all of `what`.
void require_in_file(Extent part, uint64_t file_bytes, std::string_view what);

// Visits, in order, each stretch of the file that holds no value. Throws Failure if arrays overlap.
void for_each_gap(const std::vector<const Placement*>& arrays, uint64_t file_bytes,
                  const std::function<void(Extent)>& visit);

}  // namespace cubelet
