// Boxes and grids, for the host: over arrays of any rank, and over the codec's four axes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace cubelet {

// Lengths or coordinates, slowest axis first. `Axes` below is one of these two.
using Dims = std::vector<uint64_t>;
inline constexpr size_t kMaxRank = 32;  // HDF5's own limit
// Axis 0 counts the volumes of a stack; 1 to 3 are z, y and x.
inline constexpr int kRank = 4;
using Index = std::array<uint64_t, kRank>;

inline Dims as_dims(const Index& index) { return {index.begin(), index.end()}; }

template <class Axes>
Axes filled_like(Axes axes, uint64_t value) {
  std::fill(axes.begin(), axes.end(), value);
  return axes;
}

// "4x5x6"
template <class Axes = Dims>
std::string shape_text(const Axes& shape) {
  std::string text;
  for (const uint64_t length : shape) text += std::to_string(length) + 'x';
  return text.empty() ? "scalar" : text.substr(0, text.size() - 1);
}

// Throws Error if the result passes 2^63.
template <class Axes = Dims>
uint64_t product(const Axes& shape, uint64_t factor = 1) {
  if (std::count(shape.begin(), shape.end(), 0) > 0) return 0;
  for (const uint64_t length : shape) {
    if (__builtin_mul_overflow(factor, length, &factor) || factor >> 63 != 0) {
      throw Error(Fault::kInvalidArgument,
                  "the shape " + shape_text(shape) + " is too large for any file");
    }
  }
  return factor;
}

// How many cells along each axis cover `shape`.
template <class Axes>
Axes grid_of(Axes shape, const Axes& cell) {
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = (shape[i] + cell[i] - 1) / cell[i];
  return shape;
}

// The largest multiple of `unit`, filled from the last axis, that holds at most `max_values` or
// is `unit` itself.
template <class Axes>
Axes tile_shape(const Axes& shape, const Axes& unit, uint64_t max_values) {
  const Axes grid = grid_of(shape, unit);
  Axes tile = unit;
  for (size_t i = tile.size(); i-- > 0;) {
    const uint64_t units = std::max<uint64_t>(1, std::min(grid[i], max_values / product(tile)));
    tile[i] *= units;
    if (units < grid[i]) break;
  }
  return tile;
}

template <class Axes>
struct BoxOf {
  Axes start{};
  Axes count{};

  static BoxOf whole(const Axes& shape) { return {filled_like(shape, 0), shape}; }
  [[nodiscard]] size_t rank() const { return start.size(); }
  [[nodiscard]] uint64_t size() const { return product(count); }
  [[nodiscard]] bool empty() const { return std::count(count.begin(), count.end(), 0) > 0; }

  [[nodiscard]] BoxOf meet(const BoxOf& other) const {
    BoxOf both = *this;
    for (size_t i = 0; i < rank(); ++i) {
      both.start[i] = std::max(start[i], other.start[i]);
      const uint64_t end = std::min(start[i] + count[i], other.start[i] + other.count[i]);
      both.count[i] = std::max(end, both.start[i]) - both.start[i];
    }
    return both;
  }

  [[nodiscard]] BoxOf relative_to(const Axes& origin) const {
    BoxOf moved = *this;
    for (size_t i = 0; i < rank(); ++i) moved.start[i] -= origin[i];
    return moved;
  }

  // "0:4,0:5,0:6"
  [[nodiscard]] std::string text(size_t first_axis = 0) const {
    std::string ranges;
    for (size_t i = first_axis; i < rank(); ++i) {
      if (i > first_axis) ranges += ',';
      ranges += std::to_string(start[i]) + ':' + std::to_string(start[i] + count[i]);
    }
    return ranges;
  }

  friend bool operator==(const BoxOf&, const BoxOf&) = default;
};

using Slab = BoxOf<Dims>;  // of an array in a file: HDF5's hyperslab
using Box = BoxOf<Index>;  // of a stack of volumes

// The cells that meet an area, in C order. One cell has its corner at `origin`, which is not past
// the area's start.
template <class Axes>
class GridOf {
 public:
  GridOf(const BoxOf<Axes>& area, const Axes& cell) : GridOf(area, cell, filled_like(cell, 0)) {}
  GridOf(const BoxOf<Axes>& area, const Axes& cell, const Axes& origin)
      : area_(area), cell_(cell), first_corner_(filled_like(cell, 0)), cells_(first_corner_) {
    if (area.empty()) return;
    for (size_t i = 0; i < cell.size(); ++i) {
      const uint64_t lead = (area.start[i] - origin[i]) % cell[i];
      first_corner_[i] = area.start[i] - lead;
      cells_[i] = (lead + area.count[i] + cell[i] - 1) / cell[i];
    }
  }

  [[nodiscard]] uint64_t size() const { return product(cells_); }
  // Cut to the area.
  BoxOf<Axes> operator[](uint64_t ordinal) const { return whole_cell(ordinal).meet(area_); }

  [[nodiscard]] BoxOf<Axes> whole_cell(uint64_t ordinal) const {
    BoxOf<Axes> box{first_corner_, cell_};
    for (size_t i = cell_.size(); i-- > 0; ordinal /= cells_[i]) {
      box.start[i] += ordinal % cells_[i] * cell_[i];
    }
    return box;
  }

  [[nodiscard]] uint64_t ordinal_of(const Axes& point) const {
    uint64_t ordinal = 0;
    for (size_t i = 0; i < cell_.size(); ++i) {
      ordinal = ordinal * cells_[i] + (point[i] - first_corner_[i]) / cell_[i];
    }
    return ordinal;
  }

 private:
  BoxOf<Axes> area_;
  Axes cell_;
  Axes first_corner_;
  Axes cells_;
};

using Grid = GridOf<Index>;

// The most that a brick may hold, with all its frames. Short blocks of 32^3 count too.
inline constexpr int64_t kMaxBrickValues = int64_t{1} << 26;
inline constexpr int64_t kMaxBrickBlocks = int64_t{1} << 16;
inline constexpr uint64_t kBlockEdge = 32;

inline uint64_t block_count(const Index& count) {
  return Grid({{}, count}, {1, 32, 32, 32}).size();
}

// Visits, in C order, each whole cell that `area` touches of a grid that starts at 0.
template <class Axes, class Visit>
void for_each_cell(const BoxOf<Axes>& area, const Axes& cell, const Visit& visit) {
  const GridOf<Axes> grid(area, cell);
  for (uint64_t i = 0, count = grid.size(); i < count; ++i) visit(grid.whole_cell(i));
}

}  // namespace cubelet
