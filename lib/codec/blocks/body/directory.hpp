// A brick's map, and its directory: the header of each block, and the sizes that its classes do not
// give.
#pragma once

#include "codec/blocks/body/plan.hpp"

namespace cubelet {

inline constexpr int kMostScaleBytes = 19;
inline constexpr int kMostEntryBytes = 160;

CUBELET_HOST_DEVICE int scale_count(const BrickJob& job, const ValueMap& map) {
  return map.by_plane ? job.frame_count * job.values.shape.z : 1;
}

// A reader's map has its type and error mode, and takes the planes' memory from the pool.
template <class Io>
CUBELET_HOST_DEVICE void code_map(Io& io, const Pool& pool, const BrickJob& job, ValueMap& map) {
  code_bits(io, map.wide, 1);
  code_bits(io, map.lossy, 1);
  if (!map.lossy) return;
  code_bits(io, map.anchored, 1);
  code_bits(io, map.by_plane, 1);
  const bool pointwise = map.error_mode == ErrorMode::kPointwise;
  if (pointwise) map.log_base = static_cast<int>(io.bits(map.log_base + 2048, 12)) - 2048;
  const int count = scale_count(job, map);
  if constexpr (Io::kReads) {
    io.check(map.error_mode != ErrorMode::kLossless && io.rest_bytes() >= 4U * count,
             "its scale is not valid");
    if (io.fault() != nullptr) return;
    if (map.by_plane) map.planes = pool.take<Scale>(count);
  }
  Scale* scales = map.by_plane ? map.planes : &map.scale;
  for (int i = 0; i < count && scales != nullptr; ++i) {
    Scale scale = Io::kReads ? Scale{} : scales[i];
    scale.unit = bit_cast<double>(
        io.bits(bit_cast<uint64_t>(scale.unit) >> kUnitDroppedBits, 64 - kUnitDroppedBits)
        << kUnitDroppedBits);
    code_bits(io, scale.lowest, 8 * size_of(map.type));
    code_bits(io, scale.highest, 8 * size_of(map.type));
    if constexpr (Io::kReads) {
      io.check(is_valid_unit(scale.unit, map.wide) && is_finite(map.type, scale.lowest) &&
                   is_finite(map.type, scale.highest) &&
                   key_of(map.type, scale.lowest) <= key_of(map.type, scale.highest),
               "its scale is not valid");
      scales[i] = scale;
    }
  }
}

// What the directory says of a block.
struct BlockEntry {
  // These are the style, which most blocks share with the one before.
  Mode mode = Mode::kConstant;
  bool masked = false;
  bool has_second = false;
  bool snaps = false;
  bool learned = false;
  bool from_frames = false;
  bool has_rare_lists = false;
  Numbering numbering{};  // but for its exponent

  uint8_t step = 0;
  uint8_t reach = 0;
  int64_t level = 0;
  uint64_t patterns[2] = {};
  ListForm lists[kListCount] = {};
  uint32_t list_bytes[kListCount] = {};
  int mask_sources[2] = {};  // how many blocks back its list is
  uint32_t escape_bytes = 0;
  uint32_t raw_bytes = 0;
};

// What the entries so far have taught their coder.
class DirectoryState {
 protected:
  uint32_t style_ = 0;
  uint32_t other_style_ = 0;
  uint64_t constant_ = 0;
  uint64_t first_pattern_ = 0;
  uint64_t second_pattern_ = 0;
  int64_t step_ = 4;
  int64_t level_ = 0;
  int64_t exact_level_ = 0;
  Numbering numbering_;
  Rice steps_, exponents_, escapes_, rare_[kNumberedLists - 1];
  Rice levels_{64}, exact_levels_{64}, nudges_{64}, raw_{1024};
  Rice masks_[2] = {Rice(64), Rice(64)};
};

// Codes the entries of a brick in order.
template <class Io>
class DirectoryCoder : public DirectoryState {
 public:
  CUBELET_HOST_DEVICE DirectoryCoder(Io& io, const BrickJob& job, const ValueMap& map,
                                     const DirectoryState& state = DirectoryState())
      : DirectoryState(state),
        io_(io),
        layer_(job.grid().layer_count()),
        columns_(job.column_count()),
        type_(map.type),
        lossy_(map.lossy),
        has_palette_(map.palette.count > 0) {}

  // A reader's entry starts empty. `shape` is the block's.
  CUBELET_HOST_DEVICE void code(int index, Shape shape, BlockEntry& entry) {
    code_style(entry);
    if (entry.mode == Mode::kConstant) return code_pattern(constant_, entry.patterns[0]);
    io_.check(!entry.from_frames || index >= columns_, "its first frame refers to an earlier one");
    const bool exact = is_exact(entry.mode);
    if (is_transform(entry.mode)) {
      step_ = steps_.code_from(io_, step_, entry.step);
      io_.check(step_ >= 0 && step_ < kStepCount, "a block's step is out of range");
      entry.step = static_cast<uint8_t>(step_);
    }
    if (exact) code_numbering(entry.numbering);
    entry.level = exact ? (exact_level_ = exact_levels_.code_from(io_, exact_level_, entry.level))
                        : (level_ = levels_.code_from(io_, level_, entry.level));
    if (entry.masked) {
      code_pattern(first_pattern_, entry.patterns[0]);
      if (entry.has_second) code_pattern(second_pattern_, entry.patterns[1]);
      if (entry.mode == Mode::kPredict || entry.mode == Mode::kExact)
        code_bits(io_, entry.reach, 6);
    }
    if (entry.masked) code_mask(index, shape, 0, entry);
    if (entry.has_second) code_mask(index, shape, 1, entry);
    if (!exact)
      entry.list_bytes[kNudgeList] = code_count(nudges_, shape, entry.list_bytes[kNudgeList]);
    CUBELET_UNROLL
    for (int list = kCorrectionList; list < kNumberedLists; ++list) {
      if (entry.has_rare_lists && (!exact || list != kCorrectionList)) {
        code_list(shape, list, rare_[list - kCorrectionList], entry);
      }
    }
    entry.escape_bytes = code_count(escapes_, shape, entry.escape_bytes);
    const uint64_t raw_bytes = raw_.code(io_, entry.raw_bytes);
    io_.check(raw_bytes < 1U << 21, "a block is larger than its values can use");
    entry.raw_bytes = static_cast<uint32_t>(raw_bytes);
  }

 private:
  CUBELET_HOST_DEVICE void code_style(BlockEntry& entry) {
    const auto bit = [](bool flag, int at) { return flag ? 1U << at : 0; };
    uint32_t style = static_cast<uint32_t>(entry.mode) | bit(entry.masked, 3) |
                     bit(entry.has_second, 4) | bit(entry.snaps, 5) | bit(entry.learned, 6) |
                     bit(entry.from_frames, 7) | bit(entry.has_rare_lists, 8);
    // The last style, the one before it, or a new one.
    if (!code_flag(io_, style == style_)) {
      style = code_flag(io_, style == other_style_) ? other_style_
                                                    : static_cast<uint32_t>(io_.bits(style, 9));
      other_style_ = style_;
      style_ = style;
    }
    entry.mode = static_cast<Mode>(style_ & 7);
    entry.masked = (style_ & 8) != 0;
    entry.has_second = (style_ & 16) != 0;
    entry.snaps = (style_ & 32) != 0;
    entry.learned = (style_ & 64) != 0;
    entry.from_frames = (style_ & 128) != 0;
    entry.has_rare_lists = (style_ & 256) != 0;
    io_.check(style_ == 0 ||
                  (entry.mode != Mode::kConstant && static_cast<int>(entry.mode) < kBlockModes &&
                   (lossy_ || is_exact(entry.mode))),
              "a block's mode is unknown");
  }

  CUBELET_HOST_DEVICE void code_pattern(uint64_t& last, uint64_t& pattern) {
    if (!code_flag(io_, pattern == last)) last = io_.bits(pattern, 8 * size_of(type_));
    pattern = last;
  }

  CUBELET_HOST_DEVICE void code_numbering(Numbering& numbering) {
    if (!code_flag(io_, numbering.kind == numbering_.kind && numbering.shift == numbering_.shift)) {
      numbering_.kind = static_cast<Numbering::Kind>(io_.bits(numbering.kind, 3));
      numbering_.shift = static_cast<uint8_t>(io_.bits(numbering.shift, 6));
    }
    const Numbering::Kind kind = numbering_.kind;
    bool valid = kind == Numbering::kOrdered || (kind == Numbering::kPalette && has_palette_);
    if (!valid) {
      const int64_t exponent = exponents_.code_from(io_, numbering_.exponent, numbering.exponent);
      const bool binary = kind == Numbering::kBinary || kind == Numbering::kPhased;
      const int least = binary ? -kMaxBinaryExponent : 1;
      const int most =
          binary ? kMaxBinaryExponent : (kind == Numbering::kDecimal ? kMaxDecimals : 2200);
      valid = (binary || kind < Numbering::kPalette) && type_ >= Type::kF32 && exponent >= least &&
              exponent <= most;
      numbering_.exponent = static_cast<int16_t>(exponent);
    }
    io_.check(valid && numbering_.shift < 8 * size_of(type_), "a block's numbering is not valid");
    numbering = numbering_;
  }

  CUBELET_HOST_DEVICE uint32_t code_count(Rice& rice, Shape shape, uint32_t count) {
    const uint64_t value = rice.code(io_, count);
    io_.check(value <= static_cast<uint64_t>(shape.count()),
              "a block is larger than its values can use");
    return static_cast<uint32_t>(min<uint64_t>(value, kBlockValues));
  }

  CUBELET_HOST_DEVICE void code_mask(int index, Shape shape, int which, BlockEntry& entry) {
    int& source = entry.mask_sources[which];
    if (code_flag(io_, source > 0)) {
      source = code_flag(io_, source == columns_) ? columns_ : layer_;
      io_.check(source <= index, "a block's mask lies before the first");
      return;
    }
    code_bits(io_, entry.lists[kMaskList + which].shift, 3);
    entry.list_bytes[kMaskList + which] =
        code_count(masks_[which], shape, entry.list_bytes[kMaskList + which]);
  }

  CUBELET_HOST_DEVICE void code_list(Shape shape, int list, Rice& rice, BlockEntry& entry) {
    const uint32_t size = entry.list_bytes[list] = code_count(rice, shape, entry.list_bytes[list]);
    if (size == 0) return;
    ListForm& form = entry.lists[list];
    const int usual = usual_gap_shift(shape, static_cast<int>(size));
    form.shift =
        static_cast<uint8_t>(code_flag(io_, form.shift == usual) ? usual : io_.bits(form.shift, 4));
    if (list == kValueList) {
      form.width = static_cast<uint8_t>(8 * size_of(type_));
    } else {
      code_bits(io_, form.width, list == kCorrectionList ? 5 : 7);
    }
    io_.check(form.shift <= kMaxGapShift &&
                  form.width <= (list == kCorrectionList ? kMaxCorrectionWidth : 64),
              "a list's form is not valid");
  }

  Io& io_;
  int layer_, columns_;
  Type type_;
  bool lossy_, has_palette_;
};

// Gives each block's pieces their places in the streams, and calls total(stream, size).
template <class Team, class Total>
CUBELET_HOST_DEVICE void place_pieces(Team& team, Block* blocks, int count, Total total) {
  team.rows(kStreams, [&](int stream) {
    const int mask = stream - kMaskPiece;
    const int size = team.scan_lanes(
        count,
        [&](int i) {
          const Block& block = blocks[i];
          const bool has_own = block.code.header.mode != Mode::kConstant &&
                               (mask < 0 || block.mask_sources[mask] == 0);
          return has_own ? static_cast<int>(block.code.pieces[stream].size) : 0;
        },
        [&](int i, int before) { blocks[i].offsets[stream] = before; });
    if (team.is_first_lane()) total(stream, static_cast<uint32_t>(size));
  });
}

}  // namespace cubelet
