#include "bitstream/v1/side_info.hpp"

#include "bitstream/v1/class_model.hpp"

namespace cubelet {
namespace {

template <class Coder>
class SideInfo {
 public:
  SideInfo(Coder& coder, const ValueMap& map) : coder_(coder), map_(map) {}

  void code(const BlockGrid& grid, std::span<BlockCode> blocks, Rotations& rotations) {
    std::array<bool, BlockGrid::kBases> used{};
    for (size_t i = 0; i < blocks.size(); ++i) {
      const Shape shape = grid.shape(static_cast<int64_t>(i));
      code_block(shape, blocks[i]);
      if (blocks[i].header.mode != Mode::kBasis) continue;
      for (int axis = 0; axis < 3; ++axis) used[BlockGrid::basis_slot(axis, shape)] = true;
    }
    for (int slot = 0; slot < BlockGrid::kBases; ++slot) {
      if (used[slot]) code_rotation(grid.basis_order(slot), rotations[slot]);
    }
  }

 private:
  struct TapModel {
    BitModel none, plain;
    TreeModel<6> sum, second;
  };
  struct Pattern {
    BitModel changes;
    uint64_t last = 0;
  };

  [[nodiscard]] int value_bits() const { return 8 * size_of(map_.type); }

  uint64_t code_pattern(Pattern& pattern, uint64_t bits) {
    if (coder_.bit(pattern.changes, bits != pattern.last)) {
      pattern.last = coder_.raw(value_bits(), bits);
    }
    return pattern.last;
  }

  void code_block(Shape shape, BlockCode& block) {
    BlockHeader& header = block.header;
    const int mode = modes_[last_constant_].code(coder_, static_cast<int>(header.mode));
    require(mode <= static_cast<int>(Mode::kDifference), "a block's mode is unknown");
    header.mode = static_cast<Mode>(mode);
    last_constant_ = header.mode == Mode::kConstant;
    if (last_constant_) {
      header.pattern = code_pattern(constants_, header.pattern);
      return;
    }
    code_parameters(header);
    const int family = header.mode == Mode::kBasis ? 0 : (header.mode == Mode::kDifference ? 2 : 1);
    if (!map_.fast)
      classes_.code(coder_, shape, family, class_limit(map_.wide ? 64 : 32), block.classes);
    if (!header.exact) {
      code_count(correction_counts_[family != 2 && header.mode != Mode::kInterpolate], shape,
                 sizeof(Correction), block.pieces[kCorrectionPiece]);
    }
    code_count(exact_counts_, shape, sizeof(ExactValue), block.pieces[kExactPiece]);
  }

  void code_parameters(BlockHeader& header) {
    if (header.mode == Mode::kDifference) {
      for (int axis = 0; axis < 3; ++axis) code_taps(taps_[axis], header.taps[axis]);
      header.exact = coder_.bit(exact_, header.exact);
    } else if (header.mode != Mode::kInterpolate) {
      header.step = static_cast<uint8_t>(steps_.code(coder_, header.step));
    }
    if (header.exact) {
      header.shift = static_cast<uint8_t>(shifts_.code(coder_, header.shift));
      require(header.shift < value_bits() && (map_.wide || value_bits() < 64),
              "a block's integers do not fit its type");
    } else {
      require(map_.unit > 0, "a block needs a unit that the brick lacks");
    }
    header.masked = coder_.bit(masked_, header.masked);
    if (header.masked) header.pattern = code_pattern(missing_, header.pattern);
    header.signs = map_.error_mode == ErrorMode::kPointwise && !header.exact &&
                   coder_.bit(signs_, header.signs);
    uint64_t& level = last_level_[header.exact];
    const uint64_t change = zigzag(static_cast<int64_t>(header.level - level));
    level += unzigzag(levels_.code(coder_, change));
    header.level = static_cast<int64_t>(level);
  }

  void code_taps(TapModel& model, Taps& taps) {
    if (coder_.bit(model.none, taps.is_none())) return;
    if (coder_.bit(model.plain, taps.is_plain())) {
      taps = {Taps::kOne, 0};
      return;
    }
    const int sum = model.sum.code(coder_, taps.last + taps.second + Taps::kLimit) - Taps::kLimit;
    const int second = model.second.code(coder_, taps.second + Taps::kLimit) - Taps::kLimit;
    taps = {static_cast<int8_t>(sum - second), static_cast<int8_t>(second)};
  }

  void code_count(NumberModel<5>& model, Shape shape, size_t entry_bytes, Extent& list) {
    const uint64_t count = model.code(coder_, list.size_bytes / entry_bytes);
    require(count <= static_cast<uint64_t>(shape.count()), "a block has more outliers than values");
    list.size_bytes = count * entry_bytes;
  }

  void code_rotation(int order, Rotation& rotation) {
    if (!coder_.bit(learned_, !rotation.empty())) return;
    size_t next = 0;
    int precision = 0;
    for (int first = 0; first + 1 < order; ++first) {
      const bool present = next < rotation.size() && rotation[next].first == first;
      if (!coder_.bit(reflects_, present)) continue;
      if constexpr (Coder::kReads) rotation.push_back({first});
      Reflection& reflection = rotation[next++];
      precision += static_cast<int>(
          unzigzag(precisions_.code(coder_, zigzag(reflection.precision - precision))));
      require(precision >= 0 && precision <= kMaxReflectionPrecision, "a basis is out of range");
      reflection.precision = precision;
      code_normal(order, reflection);
    }
  }

  // Neighbours in a normal are of like size. Its elements are at most 2^precision.
  void code_normal(int order, Reflection& reflection) {
    int typical = (1 << reflection.precision) / 2;  // four times a running mean of magnitudes
    for (int j = reflection.first + 1; j < order; ++j) {
      int& element = reflection.normal[j];
      const int width = static_cast<int>(std::bit_width(static_cast<unsigned>(typical)));
      const int shift = std::max(width - 3, 0);
      auto& run = normal_runs_[std::min(width, 4)];
      const int high = std::abs(element) >> shift;
      int steps = 0;
      while (coder_.bit(run[std::min(steps, 5)], high > steps)) {
        require(++steps <= (1 << reflection.precision) >> shift, "a basis is out of range");
      }
      const int size = steps << shift | static_cast<int>(coder_.raw(shift, std::abs(element)));
      element = size != 0 && coder_.raw(1, element < 0) != 0 ? -size : size;
      typical += (4 * size - typical) >> 1;
    }
  }

  Coder& coder_;
  const ValueMap& map_;

  bool last_constant_ = false;
  uint64_t last_level_[2] = {};
  Pattern constants_, missing_;
  TreeModel<3> modes_[2];
  TapModel taps_[3];
  TreeModel<5> steps_;
  TreeModel<6> shifts_;
  BitModel exact_, masked_, signs_, learned_, reflects_;
  NumberModel<7> levels_;
  NumberModel<5> correction_counts_[2], exact_counts_;
  NumberModel<3> precisions_;
  std::array<BitModel, 6> normal_runs_[5];
  ClassModel classes_;
};

}  // namespace

Bytes write_side_info(const ValueMap& map, const BlockGrid& grid, std::span<BlockCode> blocks,
                      Rotations& rotations) {
  RangeWriter coder;
  SideInfo(coder, map).code(grid, blocks, rotations);
  return coder.finish();
}

void read_side_info(ByteSpan bytes, const ValueMap& map, const BlockGrid& grid,
                    std::span<BlockCode> blocks, Rotations& rotations) {
  RangeReader coder(bytes);
  SideInfo(coder, map).code(grid, blocks, rotations);
}

}  // namespace cubelet
