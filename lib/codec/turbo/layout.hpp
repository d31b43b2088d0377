// The parts of a turbo brick and of a block's record, and what a team keeps while it codes one.
// docs/format-turbo.md has the format.
#pragma once

#include "codec/block_grid.hpp"
#include "codec/blocks/value_map.hpp"
#include "codec/turbo/lanes.hpp"

namespace cubelet::turbo {

// A brick's flags.
inline constexpr uint32_t kFlatFlag = 1;
inline constexpr uint32_t kByPlaneFlag = 2;

CUBELET_HOST_DEVICE uint64_t read_words(const uint32_t* words, int count) {
  return count == 2 ? words[0] | uint64_t{words[1]} << 32 : words[0];
}

CUBELET_HOST_DEVICE void write_words(uint64_t value, int count, uint32_t* words) {
  words[0] = static_cast<uint32_t>(value);
  if (count == 2) words[1] = static_cast<uint32_t>(value >> 32);
}

// One for a brick, or one for each of its planes.
struct TurboScale {
  static constexpr int kWords = 6;
  uint64_t unit;    // the lattice's widest step: a double, unless it counts integers or bits
  uint64_t lowest;  // bits of the values that decoded ones are held between
  uint64_t highest;
};

struct TurboBrick {
  View values;  // the first frame
  int64_t frame_pitch = 0;
  int frame_count = 1;
  ErrorMode error_mode = ErrorMode::kLossless;
  uint32_t flags = 0;
  const uint32_t* scales = nullptr;

  [[nodiscard]] CUBELET_HOST_DEVICE int block_count() const {
    return static_cast<int>(BlockGrid(values.shape).count()) * frame_count;
  }
  // Room enough for the records of all the blocks before this one, in words.
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t most_words_before(int index) const {
    const BlockGrid grid(values.shape);
    const auto count = static_cast<int>(grid.count());
    const Shape all = values.shape;
    const Shape at = grid.corner(index % count);
    const Shape own = grid.shape(index % count);
    const int before =
        (index / count * all.z + at.z) * all.y * all.x + own.z * (at.y * all.x + own.y * at.x);
    return static_cast<uint32_t>(before) * size_of(values.type) / 4 + 2 * index;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int scale_count() const {
    return (flags & kByPlaneFlag) != 0 ? frame_count * values.shape.z : 1;
  }
};

struct TurboBlock {
  CUBELET_HOST_DEVICE TurboBlock(const TurboBrick& brick, int index)
      : error_mode(brick.error_mode),
        is_flat((brick.flags & kFlatFlag) != 0),
        by_plane((brick.flags & kByPlaneFlag) != 0),
        scales(brick.scales) {
    const BlockGrid grid(brick.values.shape);
    const auto count = static_cast<int>(grid.count());
    const int frame = index / count;
    values = grid.block(brick.values, index % count);
    values.data += frame * brick.frame_pitch * size_of(values.type);
    first_plane = frame * brick.values.shape.z + grid.corner(index % count).z;
    first_scale = stored_scale(0);
  }

  [[nodiscard]] CUBELET_HOST_DEVICE int scale_index(int z) const {
    return by_plane ? first_plane + z : 0;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE TurboScale scale(int z) const {
    return by_plane ? stored_scale(z) : first_scale;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE TurboScale stored_scale(int z) const {
    const uint32_t* words = scales + TurboScale::kWords * ptrdiff_t{scale_index(z)};
    return {read_words(words, 2), read_words(words + 2, 2), read_words(words + 4, 2)};
  }
  // That one value takes in a record.
  [[nodiscard]] CUBELET_HOST_DEVICE int value_words() const {
    return size_of(values.type) == 8 ? 2 : 1;
  }
  // That all the values take as they are.
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t stored_words() const {
    return divide_up(static_cast<uint32_t>(values.shape.count()) * size_of(values.type), 4U);
  }
  template <class S>
  [[nodiscard]] CUBELET_HOST_DEVICE typename S::Bits* plane(int z) const {
    return reinterpret_cast<typename S::Bits*>(values.data) + z * values.plane_pitch;
  }
  template <class S>
  [[nodiscard]] CUBELET_HOST_DEVICE PlaneRows<typename S::Bits> rows(int z) const {
    return {plane<S>(z), values.row_pitch, values.shape.y, values.shape.x,
            z + 1 < values.shape.z ? values.plane_pitch : 0};
  }

  View values;
  ErrorMode error_mode;
  bool is_flat;
  bool by_plane;
  const uint32_t* scales;
  int first_plane;
  TurboScale first_scale;  // at hand, so that a GPU's warps need not wait for it
};

// Copies a plane between the block and a record that stores it, which is read if it is const.
template <class S, class Word>
CUBELET_HOST_DEVICE void copy_stored_plane(const TurboBlock& block, int z, Word* record) {
  using Part = std::conditional_t<S::kBits == 64, uint32_t, typename S::Bits>;
  constexpr int kParts = S::kBits / 8 / sizeof(Part);
  const int length = block.values.shape.x * kParts;
  const int rows = block.values.shape.y;
  const int64_t pitch = block.values.row_pitch * kParts;
  auto* values = reinterpret_cast<Part*>(block.plane<S>(z));
  auto* stored =
      reinterpret_cast<Part*>(const_cast<uint32_t*>(record) + 1) + ptrdiff_t{z} * rows * length;
  for (int x = 0; x < length; x += kLanes) {
    CUBELET_UNROLL_4
    for (int y = 0; y < rows; ++y) {
      Part* ends[2] = {values + y * pitch + x, stored + ptrdiff_t{y} * length + x};
      Lanes<uint32_t> parts;
      load_row(ends[std::is_const_v<Word>], min(length - x, kLanes), parts);
      store_row(parts, min(length - x, kLanes), ends[!std::is_const_v<Word>]);
    }
  }
}

enum class RecordKind : uint8_t { kCoded, kConstant, kStored };

// The first mask marks the values that are off the lattice. The second says of those that they are
// listed, and of the others that they are negative.
inline constexpr int kMarks = 0;
inline constexpr int kSecondMask = 1;

// A number is `base`, plus its upper part and this much shifted left, plus its low bits.
inline constexpr int kUpperBias = 1 << 14;
inline constexpr int kUpperBits = 15;

struct RecordHead {
  RecordKind kind;
  bool is_exact;
  bool is_curved;  // predicted from four values, and not from two
  bool has_mask[2];
  bool avoids_common;
  int fineness;  // says which lattice: see lattices.hpp
  int shift;     // the count of low bits, which are stored as they are
  uint64_t base;
  uint64_t common;  // the bits of marked values that are not listed, or those of a constant

  [[nodiscard]] CUBELET_HOST_DEVICE bool has_common() const {
    return has_mask[kMarks] || avoids_common;
  }

  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t first_word() const {
    if (kind != RecordKind::kCoded) return static_cast<uint32_t>(kind);
    return is_exact << 2 | is_curved << 3 | has_mask[0] << 4 | has_mask[1] << 5 |
           avoids_common << 6 | fineness << 8 | shift << 16;
  }

  CUBELET_HOST_DEVICE static RecordHead of(uint32_t word) {
    const auto flag = [=](int bit) { return (word >> bit & 1) != 0; };
    return {static_cast<RecordKind>(word & 3),
            flag(2),
            flag(3),
            {flag(4), flag(5)},
            flag(6),
            static_cast<int>(word >> 8 & 63),
            static_cast<int>(word >> 16 & 63),
            0,
            0};
  }
};

// Of each plane's column: the words that hold the low bits of these rows.
CUBELET_HOST_DEVICE uint32_t low_words(uint32_t rows, int shift) {
  return divide_up(ones_in(rows) * shift, 32U);
}

// The upper parts of a block's numbers, and then their wavelet coefficients. While a plane is
// packed, its room holds its run.
struct TurboTile {
#ifdef __CUDACC__
  static constexpr int kPlanePitch = kEdge * kEdge;
  // Parts of 16 bytes change places, so that neither rows, columns nor cells have bank conflicts.
  CUBELET_HOST_DEVICE static int in_plane(int z, int y, int x) {
    return y / 8 * 8 * kEdge +
           ((y % 8 * kEdge + x) ^ ((y / 2 % 4 ^ (y & 4) ^ ((z ^ z >> 3) & 1) * 4) * 8));
  }
#else
  // The extra row keeps a line along z out of a single cache set.
  static constexpr int kPlanePitch = (kEdge + 1) * kEdge;
  CUBELET_HOST_DEVICE static int in_plane(int /*z*/, int y, int x) { return y * kEdge + x; }
#endif

  [[nodiscard]] CUBELET_HOST_DEVICE int16_t* plane(int z) const {
    return reinterpret_cast<int16_t*>(words) + z * kPlanePitch;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int16_t& at(int z, int y, int x) const {
    return plane(z)[in_plane(z, y, x)];
  }
  // Of row `y + down` and column `x + across`. Those two are constants that have no bit in common
  // with `y` and `x`, and `across` is a multiple of 8. A GPU then needs one instruction at most.
  [[nodiscard]] CUBELET_HOST_DEVICE int16_t& at(int z, int y, int down, int x,
                                                int across = 0) const {
#ifdef __CUDA_ARCH__
    const auto corner = static_cast<uint32_t>(__cvta_generic_to_shared(&at(z, y, x)));
    return static_cast<int16_t*>(
        __cvta_shared_to_generic(corner ^ 2 * in_plane(0, down % 8, across)))[down / 8 * 8 * kEdge];
#else
    return at(z, y + down, x + across);
#endif
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t* run(int z) const {
    return words + z * (kPlanePitch / 2);
  }

  uint32_t* words;
};

// Where the parts of a record lie. Arrays go by z, and places count the record's words.
struct TurboOutline {
  RecordHead head;
  uint32_t changes[2][kEdge];      // the columns of a mask that differ from their guess
  uint8_t guesses_left[2][kEdge];  // if not, the guess is the same column one plane before
  uint16_t runs[kEdge];            // entries of the directory
  uint16_t run_place[kEdge];
  uint16_t mask_place[2][kEdge];
  uint32_t first_value_place;  // of low bits and listed values. Only the decoder sets it
};

// What the planes of a block tell each other.
struct TurboState : TurboOutline {
  uint32_t masks[2][kEdge][kLanes];  // a word for each column, with a bit for each row
  uint32_t rows[kEdge];              // those with a value on the lattice
  uint16_t listed_count[kEdge];
  uint32_t low_place[kEdge];
  uint32_t listed_place[kEdge];
  bool is_malformed;  // the decoder's alone

  // The rest is the encoder's alone.
  uint64_t lowest[kEdge];  // keys of the values that are not missing
  uint64_t highest[kEdge];
  uint64_t worst[kEdge];    // the largest error, as the lattice gives it
  uint32_t squares[kEdge];  // the sum of (error / bound)^2, in units of kSquareUnit
  uint8_t findings[kEdge];
  uint64_t extremes[2];  // bits of values that must stay exact, if `keeps_extremes`
  bool keeps_extremes;
  bool expects_marks;
  bool rounds_again;
  uint32_t* record;
};

inline constexpr float kSquareUnit = 0x1p-20F;

}  // namespace cubelet::turbo
