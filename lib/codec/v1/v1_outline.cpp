#include "codec/v1/v1_outline.hpp"

#include "codec/v1/v1_class_model.hpp"

namespace cubelet::v1 {
namespace {

constexpr int kWideFlag = 1;
constexpr int kUnitFlag = 2;
constexpr int kClassListsFlag = 4;
constexpr uint64_t kMaxLogBase = 1100;
constexpr int kMaxPrecision = 14;
constexpr const char* kBadBasis = "a basis is out of range";

void read_unit_and_range(ByteReader& body, V1Scale& scale) {
  const Type type = scale.type;
  scale.unit = bit_cast<double>(body.fixed(8));
  scale.lowest = body.fixed(size_of(type));
  scale.highest = body.fixed(size_of(type));
  require(scale.wide ? scale.unit >= 0x1p-1000 && scale.unit <= 0x1p1020
                     : scale.unit >= 0x1p-100 && scale.unit <= 0x1p100,
          "its unit is out of range");
  require(is_finite(type, scale.lowest) && is_finite(type, scale.highest) &&
              key_of(type, scale.lowest) <= key_of(type, scale.highest),
          "its range is not one");
  if (!scale.pointwise) return;
  const uint64_t log_base = body.varint();
  require(log_base <= 2 * kMaxLogBase, "its range is not one");
  scale.log_base = static_cast<int>(unzigzag(log_base));
}

std::vector<V1Block> cut_into_blocks(Shape brick) {
  std::vector<V1Block> blocks;
  blocks.reserve(
      Shape{divide_up(brick.z, kEdge), divide_up(brick.y, kEdge), divide_up(brick.x, kEdge)}
          .count());
  for (int z = 0; z < brick.z; z += kEdge) {
    for (int y = 0; y < brick.y; y += kEdge) {
      for (int x = 0; x < brick.x; x += kEdge) {
        V1Block& block = blocks.emplace_back();
        block.corner = {z, y, x};
        block.shape = {min(brick.z - z, kEdge), min(brick.y - y, kEdge), min(brick.x - x, kEdge)};
      }
    }
  }
  return blocks;
}

class SideInfo {
 public:
  SideInfo(ByteSpan bytes, Outline& outline)
      : in_(bytes), outline_(outline), scale_(outline.scale), classes_(scale_.wide) {}

  void read() {
    for (V1Block& block : outline_.blocks) {
      read_block(block);
      for (int axis = 0; axis < 3 && block.mode == V1Mode::kBasis; ++axis) {
        outline_.rotations[block.basis_slot(axis)].order = block.shape[axis];
      }
    }
    for (V1Rotation& rotation : outline_.rotations) {
      if (rotation.order > 0 && in_.bit(learned_)) read_reflections(rotation);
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

  [[nodiscard]] int value_bits() const { return 8 * size_of(scale_.type); }

  uint64_t read_pattern(Pattern& pattern) {
    if (in_.bit(pattern.changes)) pattern.last = in_.raw(value_bits());
    return pattern.last;
  }

  void read_block(V1Block& block) {
    const int mode = in_.tree(modes_[last_constant_]);
    require(mode <= static_cast<int>(V1Mode::kDifference), "a block's mode is unknown");
    block.mode = static_cast<V1Mode>(mode);
    last_constant_ = block.mode == V1Mode::kConstant;
    if (last_constant_) {
      block.pattern = read_pattern(constants_);
      return;
    }
    const bool transformed = block.mode == V1Mode::kWavelet || block.mode == V1Mode::kBasis;
    if (transformed) block.step = in_.tree(steps_);
    read_parameters(block);
    if (!outline_.has_class_lists) classes_.read(in_, block);
    if (!block.exact) block.correction_count = read_count(correction_counts_[transformed], block);
    block.exact_count = read_count(exact_counts_, block);
  }

  void read_parameters(V1Block& block) {
    if (block.mode == V1Mode::kDifference) {
      for (int axis = 0; axis < 3; ++axis) block.taps[axis] = read_taps(taps_[axis]);
      block.exact = in_.bit(exact_);
    }
    if (block.exact) {
      block.shift = in_.tree(shifts_);
      require(block.shift < value_bits() && (scale_.wide || value_bits() < 64),
              "a block's integers do not fit its type");
    } else {
      require(scale_.unit > 0, "a block needs a unit that the brick lacks");
    }
    block.masked = in_.bit(masked_);
    if (block.masked) block.pattern = read_pattern(missing_);
    block.signs = scale_.pointwise && !block.exact && in_.bit(signs_);
    last_level_[block.exact] += unzigzag(in_.number(levels_));
    block.level = static_cast<int64_t>(last_level_[block.exact]);
  }

  V1Taps read_taps(TapModel& model) {
    if (in_.bit(model.none)) return {0, 0};
    if (in_.bit(model.plain)) return {16, 0};
    const int sum = in_.tree(model.sum) - 32;
    const int second = in_.tree(model.second) - 32;
    return {sum - second, second};
  }

  int read_count(NumberModel<5>& model, const V1Block& block) {
    const auto count = static_cast<int64_t>(in_.number(model));
    require(count <= block.shape.count(), "a block has more outliers than values");
    return static_cast<int>(count);
  }

  void read_reflections(V1Rotation& rotation) {
    int precision = 0;
    for (int first = 0; first + 1 < rotation.order; ++first) {
      if (!in_.bit(reflects_)) continue;
      precision += static_cast<int>(unzigzag(in_.number(precisions_)));
      require(precision >= 0 && precision <= kMaxPrecision, kBadBasis);
      rotation.reflections.push_back(read_reflection(rotation.order, first, 1 << precision));
    }
  }

  Reflection read_reflection(int order, int first, int largest) {
    Reflection reflection{first};
    reflection.normal[first] = largest;
    int typical = largest / 2;  // four times a running mean of magnitudes
    for (int j = first + 1; j < order; ++j) {
      const int width = static_cast<int>(std::bit_width(static_cast<unsigned>(typical)));
      const int shift = max(width - 3, 0);
      const int high = in_.run(normal_runs_[min(width, 4)], largest >> shift, kBadBasis);
      const int size = high << shift | static_cast<int>(in_.raw(shift));
      reflection.normal[j] = size != 0 && in_.raw(1) != 0 ? -size : size;
      typical += (4 * size - typical) >> 1;
    }
    return reflection;
  }

  V1RangeReader in_;
  Outline& outline_;
  const V1Scale& scale_;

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

Outline read_outline(const BrickHeader& header, ByteReader& body) {
  const int flags = body.byte();
  require(flags <= (kWideFlag | kUnitFlag | kClassListsFlag), "it has unknown flags");
  Outline outline;
  outline.scale.type = header.type;
  outline.scale.pointwise = header.error_mode == ErrorMode::kPointwise;
  outline.scale.wide = (flags & kWideFlag) != 0;
  outline.has_class_lists = (flags & kClassListsFlag) != 0;
  if ((flags & kUnitFlag) != 0) read_unit_and_range(body, outline.scale);
  outline.blocks = cut_into_blocks(header.shape);
  SideInfo(body.bytes(body.varint()), outline).read();
  return outline;
}

}  // namespace cubelet::v1
