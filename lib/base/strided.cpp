#include "base/strided.hpp"

#include <cstring>

namespace cubelet {
namespace {

struct Axis {
  uint64_t count;
  uint64_t to_pitch;
  uint64_t from_pitch;
};

ptrdiff_t offset_of(uint64_t index, uint64_t pitch) {
  return static_cast<ptrdiff_t>(index * pitch);
}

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
    std::memcpy(&word, from + offset_of(i, row.from_pitch), sizeof word);
    if (swap_bytes) word = reversed(word);
    std::memcpy(to + offset_of(i, row.to_pitch), &word, sizeof word);
  }
}

template <class Word>
void copy_axes(std::byte* to, const std::byte* from, const Axis* axis, const Axis* last,
               bool swap_bytes) {
  if (axis == last) return copy_row<Word>(to, from, *axis, swap_bytes);
  for (uint64_t i = 0; i < axis->count; ++i) {
    copy_axes<Word>(to + offset_of(i, axis->to_pitch), from + offset_of(i, axis->from_pitch),
                    axis + 1, last, swap_bytes);
  }
}

}  // namespace

Strided Strided::dense(void* data, const Dims& count, size_t value_size) {
  Strided values{static_cast<std::byte*>(data), Dims(count.size())};
  uint64_t pitch = value_size;
  for (size_t i = count.size(); i-- > 0; pitch *= count[i]) values.pitch_bytes[i] = pitch;
  return values;
}

bool Strided::is_dense(const Dims& count, size_t value_size) const {
  uint64_t pitch = value_size;
  for (size_t i = count.size(); i-- > 0; pitch *= count[i]) {
    if (count[i] > 1 && pitch_bytes[i] != pitch) return false;
  }
  return true;
}

Strided Strided::at(const Slab& part, const Dims& origin) const {
  Strided values = *this;
  for (size_t i = 0; i < part.rank(); ++i) {
    values.data += offset_of(part.start[i] - origin[i], pitch_bytes[i]);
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

}  // namespace cubelet
