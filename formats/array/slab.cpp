#include "formats/array/slab.hpp"

#include <algorithm>
#include <cstring>

#include "formats/io/failure.hpp"

namespace cubelet::formats {
namespace {

struct Axis {
  uint64_t count;
  uint64_t to_pitch;
  uint64_t from_pitch;
};

// The fewest axes that describe the same copy; never none.
std::vector<Axis> merged_axes(const Strided& to, const Strided& from, const Dims& count,
                              size_t value_size) {
  std::vector<Axis> axes;
  for (size_t i = 0; i < count.size(); ++i) {
    Axis axis{count[i], to.pitch_bytes[i], from.pitch_bytes[i]};
    if (axis.count == 1) continue;
    if (!axes.empty() && axes.back().to_pitch == axis.count * axis.to_pitch &&
        axes.back().from_pitch == axis.count * axis.from_pitch) {
      axis.count *= axes.back().count;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  if (axes.empty()) axes.push_back({1, value_size, value_size});
  // The components of a vector make a poor inner loop.
  constexpr uint64_t kShortRow = 8;
  if (axes.size() > 1 && axes.back().count < kShortRow) std::swap(axes.back(), axes.end()[-2]);
  return axes;
}

template <class Word>
Word reversed(Word word) {
  if constexpr (sizeof word == 8) return __builtin_bswap64(word);
  if constexpr (sizeof word == 4) return __builtin_bswap32(word);
  if constexpr (sizeof word == 2) return __builtin_bswap16(word);
  return word;
}

template <class Word>
void copy_row(std::byte* to, const std::byte* from, Axis row, bool swap_bytes) {
  if (!swap_bytes && row.to_pitch == sizeof(Word) && row.from_pitch == sizeof(Word)) {
    std::memcpy(to, from, row.count * sizeof(Word));
    return;
  }
  for (uint64_t i = 0; i < row.count; ++i) {
    Word word = 0;
    std::memcpy(&word, from + i * row.from_pitch, sizeof word);
    if (swap_bytes) word = reversed(word);
    std::memcpy(to + i * row.to_pitch, &word, sizeof word);
  }
}

template <class Word>
void copy_axes(std::byte* to, const std::byte* from, const Axis* axis, const Axis* last,
               bool swap_bytes) {
  if (axis == last) return copy_row<Word>(to, from, *axis, swap_bytes);
  for (uint64_t i = 0; i < axis->count; ++i) {
    copy_axes<Word>(to + i * axis->to_pitch, from + i * axis->from_pitch, axis + 1, last,
                    swap_bytes);
  }
}

}  // namespace

uint64_t product(const Dims& dims, uint64_t factor) {
  if (std::ranges::count(dims, 0) > 0) return 0;
  for (const uint64_t length : dims) {
    if (__builtin_mul_overflow(factor, length, &factor) || factor >> 63 != 0) {
      throw Failure("the shape {} is too large for any file", shape_text(dims));
    }
  }
  return factor;
}

Dims grid_of(const Dims& shape, const Dims& cell) {
  Dims grid(shape.size());
  for (size_t i = 0; i < grid.size(); ++i) grid[i] = (shape[i] + cell[i] - 1) / cell[i];
  return grid;
}

Dims tile_shape(const Dims& shape, const Dims& unit, uint64_t max_values) {
  const Dims grid = grid_of(shape, unit);
  Dims tile = unit;
  for (size_t i = tile.size(); i-- > 0;) {
    const uint64_t units = std::max<uint64_t>(1, std::min(grid[i], max_values / product(tile)));
    tile[i] *= units;
    if (units < grid[i]) break;
  }
  return tile;
}

std::string shape_text(const Dims& dims) {
  std::string text;
  for (const uint64_t length : dims) text += fmt::format("{}{}", text.empty() ? "" : "x", length);
  return text.empty() ? "scalar" : text;
}

bool Slab::empty() const { return std::ranges::count(count, 0) > 0; }

Slab Slab::meet(const Slab& other) const {
  Slab both = *this;
  for (size_t i = 0; i < rank(); ++i) {
    both.start[i] = std::max(start[i], other.start[i]);
    const uint64_t end = std::min(start[i] + count[i], other.start[i] + other.count[i]);
    both.count[i] = std::max(end, both.start[i]) - both.start[i];
  }
  return both;
}

Slab Slab::relative_to(const Dims& origin) const {
  Slab moved = *this;
  for (size_t i = 0; i < rank(); ++i) moved.start[i] -= origin[i];
  return moved;
}

std::string Slab::text() const {
  std::string ranges;
  for (size_t i = 0; i < rank(); ++i) {
    ranges += fmt::format("{}{}:{}", i == 0 ? "" : ",", start[i], start[i] + count[i]);
  }
  return ranges;
}

void for_each_cell(const Slab& slab, const Dims& cell,
                   const std::function<void(const Slab&)>& visit) {
  if (slab.empty()) return;
  Dims first = slab.start;
  for (size_t i = 0; i < slab.rank(); ++i) first[i] -= first[i] % cell[i];
  Slab current{first, cell};
  for (bool more = true; more;) {
    visit(current);
    more = false;
    for (size_t i = slab.rank(); !more && i-- > 0;) {
      current.start[i] += cell[i];
      more = current.start[i] < slab.start[i] + slab.count[i];
      if (!more) current.start[i] = first[i];
    }
  }
}

Strided Strided::dense(void* data, const Dims& count, size_t value_size) {
  Strided values{static_cast<std::byte*>(data), Dims(count.size())};
  uint64_t pitch = value_size;
  for (size_t i = count.size(); i-- > 0; pitch *= count[i]) values.pitch_bytes[i] = pitch;
  return values;
}

Strided Strided::at(const Slab& part, const Dims& origin) const {
  Strided values = *this;
  for (size_t i = 0; i < part.rank(); ++i) {
    values.data += (part.start[i] - origin[i]) * pitch_bytes[i];
  }
  return values;
}

void copy_values(const Strided& to, const Strided& from, const Dims& count, size_t value_size,
                 bool swap_bytes) {
  if (product(count) == 0) return;
  const std::vector<Axis> axes = merged_axes(to, from, count, value_size);
  auto* copy = copy_axes<uint8_t>;
  if (value_size == 2) copy = copy_axes<uint16_t>;
  if (value_size == 4) copy = copy_axes<uint32_t>;
  if (value_size == 8) copy = copy_axes<uint64_t>;
  copy(to.data, from.data, axes.data(), &axes.back(), swap_bytes);
}

void fill_values(const Strided& to, const Dims& count, Element element, uint64_t bits,
                 bool swap_bytes) {
  std::byte value[sizeof bits];
  element.store_bits(bits, value);
  copy_values(to, {value, Dims(count.size())}, count, element.size(), swap_bytes);
}

}  // namespace cubelet::formats
