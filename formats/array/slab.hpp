// Boxes of any rank, grids of them, and copies between strided buffers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/array/element.hpp"

namespace cubelet::formats {

using Dims = std::vector<uint64_t>;

inline constexpr size_t kMaxRank = 32;  // HDF5's own limit

// Throws Failure if the result passes 2^63.
uint64_t product(const Dims& dims, uint64_t factor = 1);
// How many cells along each axis cover `shape`.
Dims grid_of(const Dims& shape, const Dims& cell);
// The largest multiple of `unit`, filled from the last axis, that holds at most `max_values` or
// is `unit` itself.
Dims tile_shape(const Dims& shape, const Dims& unit, uint64_t max_values);
std::string shape_text(const Dims& dims);  // "4x5x6"

struct Slab {
  Dims start;
  Dims count;

  static Slab whole(const Dims& shape) { return {Dims(shape.size()), shape}; }
  [[nodiscard]] size_t rank() const { return start.size(); }
  [[nodiscard]] bool empty() const;
  [[nodiscard]] Slab meet(const Slab& other) const;
  [[nodiscard]] Slab relative_to(const Dims& origin) const;
  [[nodiscard]] std::string text() const;  // "0:4,0:5,0:6"
  friend bool operator==(const Slab&, const Slab&) = default;
};

// Visits, in C order, each whole cell that `slab` touches of a grid that starts at 0.
void for_each_cell(const Slab& slab, const Dims& cell,
                   const std::function<void(const Slab&)>& visit);

// Where the values of some slab lie in memory. It owns nothing.
struct Strided {
  std::byte* data = nullptr;
  Dims pitch_bytes;

  static Strided dense(void* data, const Dims& count, size_t value_size);
  // The values of `part`, given that these are the values of a slab that starts at `origin`.
  [[nodiscard]] Strided at(const Slab& part, const Dims& origin) const;
};

// A pitch of 0 in `from` repeats a value.
void copy_values(const Strided& to, const Strided& from, const Dims& count, size_t value_size,
                 bool swap_bytes);
void fill_values(const Strided& to, const Dims& count, Element element, uint64_t bits,
                 bool swap_bytes = false);

}  // namespace cubelet::formats
