#include "bitstream/v1/class_lists.hpp"

#include <array>

#include "bitstream/bits.hpp"
#include "core/cells.hpp"
#include "core/team.hpp"

namespace cubelet {
namespace {

constexpr int kTop = 15;  // a nibble that leaves the rest of its class to the third list
constexpr int kRowBytes = kCellsAcross / 2;

// Eight classes, a byte each, become a nibble each.
uint32_t to_nibbles(uint64_t row, Bytes& excess) {
  constexpr uint64_t kEveryByte = 0x0101010101010101;
  if (((row + kEveryByte) & kEveryByte * 0xf0) != 0) {
    for (int at = 0; at < 64; at += 8) {
      const uint64_t kind = row >> at & 0xff;
      if (kind < kTop) continue;
      put_byte(excess, kind - kTop);
      row -= (kind - kTop) << at;
    }
  }
  row = (row | row >> 4) & 0x00ff00ff00ff00ff;
  row = (row | row >> 8) & 0x0000ffff0000ffff;
  return static_cast<uint32_t>(row | row >> 16);
}

void check_cells_inside(Shape shape, const BlockCode& block) {
  for (int cell = 0; cell < kBlockCells && shape.count() < kBlockValues; ++cell) {
    require(block.classes[cell] == 0 || cell_count(shape, cell) > 0,
            "a cell lies outside its block");
  }
}

}  // namespace

void put_class_lists(Bytes& out, std::span<const BlockCode> blocks, SectionWriter& sections) {
  Bytes used_rows;
  Bytes excess;
  Bytes nibbles(blocks.size() * kCellRows * kRowBytes);
  std::byte* next = nibbles.data();
  for (const BlockCode& block : blocks) {
    if (block.header.mode == Mode::kConstant) continue;
    uint64_t used = 0;
    for (size_t row = 0; row < kCellRows; ++row) {
      const uint64_t classes = load_word(block.classes + row * kCellsAcross);
      const uint32_t packed = to_nibbles(classes, excess);
      std::memcpy(next, &packed, kRowBytes);
      next += classes != 0 ? kRowBytes : 0;
      used |= uint64_t{classes != 0} << row;
    }
    put_fixed(used_rows, used, 8);
  }
  sections.put(out, used_rows, Effort::kEntropy);
  sections.put(out, {nibbles.data(), next}, Effort::kEntropy);
  sections.put(out, excess, Effort::kEntropy);
}

void get_class_lists(ByteReader& in, const BlockGrid& grid, std::span<BlockCode> blocks, bool wide,
                     SectionReader& sections, Arena& scratch) {
  scratch.set_size(0);
  std::array<Extent, 3> lists;
  for (Extent& list : lists) list = sections.get(in, blocks.size() * kBlockCells, scratch);
  ByteReader used_rows(scratch.bytes(lists[0]));
  ByteReader nibbles(scratch.bytes(lists[1]));
  ByteReader excess(scratch.bytes(lists[2]));
  const int limit = class_limit(wide ? 64 : 32);
  for (int64_t i = 0; i < grid.count(); ++i) {
    BlockCode& block = blocks[i];
    if (block.header.mode == Mode::kConstant) continue;
    for (uint64_t left = used_rows.fixed(8); left != 0; left &= left - 1) {
      const uint64_t row = nibbles.fixed(kRowBytes);
      for (int x = 0; x < kCellsAcross; ++x) {
        int kind = static_cast<int>(row >> (4 * x) & kTop);
        if (kind == kTop) {
          kind += excess.byte();
          require(kind < limit, "a cell's class is out of range");
        }
        block.classes[trailing_zeros(left) * kCellsAcross + x] = static_cast<uint8_t>(kind);
      }
    }
    check_cells_inside(grid.shape(i), block);
  }
  require(used_rows.at_end() && nibbles.at_end() && excess.at_end(),
          "it has classes that no block uses");
}

}  // namespace cubelet
