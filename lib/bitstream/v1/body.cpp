#include "bitstream/v1/body.hpp"

#include <algorithm>

#include "bitstream/v1/cell_streams.hpp"
#include "bitstream/v1/class_lists.hpp"
#include "bitstream/v1/outliers.hpp"
#include "bitstream/v1/planes.hpp"

namespace cubelet {
namespace {

constexpr int kWideFlag = 1;
constexpr int kUnitFlag = 2;
constexpr int kClassListsFlag = 4;
constexpr int kMaxLogBase = 1100;

void put_map(Bytes& out, const ValueMap& map) {
  put_byte(out, (map.wide ? kWideFlag : 0) | (map.unit > 0 ? kUnitFlag : 0) |
                    (map.fast ? kClassListsFlag : 0));
  if (map.unit == 0) return;
  put_fixed(out, bit_cast<uint64_t>(map.unit), 8);
  put_fixed(out, map.lowest, size_of(map.type));
  put_fixed(out, map.highest, size_of(map.type));
  if (map.error_mode == ErrorMode::kPointwise) put_varint(out, zigzag(map.log_base));
}

ValueMap get_map(ByteReader& in, const BrickHeader& header) {
  ValueMap map;
  map.type = header.type;
  map.error_mode = header.error_mode;
  const int flags = in.byte();
  require(flags <= (kWideFlag | kUnitFlag | kClassListsFlag), "it has unknown flags");
  map.wide = (flags & kWideFlag) != 0;
  map.fast = (flags & kClassListsFlag) != 0;
  if ((flags & kUnitFlag) == 0) return map;
  map.unit = bit_cast<double>(in.fixed(8));
  map.lowest = in.fixed(size_of(map.type));
  map.highest = in.fixed(size_of(map.type));
  require(is_valid_unit(map.unit, map.wide), "its unit is out of range");
  require(is_finite(map.type, map.lowest) && is_finite(map.type, map.highest) &&
              key_of(map.type, map.lowest) <= key_of(map.type, map.highest),
          "its range is not one");
  if (map.error_mode == ErrorMode::kPointwise) {
    const uint64_t log_base = in.varint();
    require(log_base <= uint64_t{2} * kMaxLogBase, "its range is not one");
    map.log_base = static_cast<int>(unzigzag(log_base));
  }
  return map;
}

void get_outline(OpenBrick& brick, const BlockGrid& grid, BrickCode& code) {
  code.map = get_map(brick.rest, brick.header);
  const ByteSpan side_info = brick.rest.bytes(brick.rest.varint());
  read_side_info(side_info, code.map, grid, code.blocks, code.rotations);
}

bool is_all_constant(std::span<const BlockCode> blocks) {
  return std::ranges::all_of(
      blocks, [](const BlockCode& block) { return block.header.mode == Mode::kConstant; });
}

}  // namespace

void BodyWriter::put(Bytes& out, const BlockGrid& grid, BrickCode& code, const std::byte* pieces) {
  const bool all_constant = is_all_constant(code.blocks);
  if (all_constant) code.map.unit = 0;
  put_map(out, code.map);
  const Bytes side_info = write_side_info(code.map, grid, code.blocks, code.rotations);
  put_varint(out, side_info.size());
  put_bytes(out, side_info);
  if (all_constant) return;

  if (code.map.fast) put_class_lists(out, code.blocks, sections_);
  put_cell_streams(out, code.blocks, pieces, code.map.wide, sections_, scratch_);
  OutlierWriter outliers;
  for (int64_t i = 0; i < grid.count(); ++i) {
    outliers.add(grid.shape(i), code.blocks[i], pieces, size_of(code.map.type));
  }
  outliers.finish(out, sections_);
  for (const Piece piece : {kMaskPiece, kNegativePiece}) {
    put_planes(out, piece, grid, code.blocks, pieces, sections_);
  }
}

void BodyReader::get(OpenBrick& brick, BrickCode& code, Arena& pieces) {
  const BlockGrid grid(brick.header.shape);
  ByteReader& in = brick.rest;
  get_outline(brick, grid, code);
  if (!is_all_constant(code.blocks)) {
    if (code.map.fast) get_class_lists(in, grid, code.blocks, code.map.wide, sections_, scratch_);
    get_cell_streams(in, grid, code.blocks, pieces, code.map.wide, sections_, scratch_);
    scratch_.set_size(0);
    OutlierReader outliers(in, brick.header.shape.count(), sections_, scratch_);
    for (int64_t i = 0; i < grid.count(); ++i) {
      outliers.take(grid.shape(i), code.blocks[i], pieces, size_of(code.map.type));
    }
    require(outliers.at_end(), "it has outliers that no block uses");
    for (const Piece piece : {kMaskPiece, kNegativePiece}) {
      get_planes(in, piece, grid, code.blocks, pieces, sections_);
    }
  }
  require(in.at_end(), "it goes on past its last section");
}

std::array<uint64_t, kModeCount> count_blocks_by_mode(ByteSpan brick) {
  OpenBrick open = open_brick(brick);
  std::array<uint64_t, kModeCount> counts{};
  const BlockGrid grid(open.header.shape);
  if (open.body != Body::kBlocks) {
    counts[static_cast<size_t>(Mode::kVerbatim)] = open.header.shapeless ? 1 : grid.count();
    return counts;
  }
  std::vector<BlockCode> blocks(grid.count());
  BrickCode code{{}, {}, blocks};
  get_outline(open, grid, code);
  for (const BlockCode& block : blocks) ++counts[static_cast<size_t>(block.header.mode)];
  return counts;
}

}  // namespace cubelet
