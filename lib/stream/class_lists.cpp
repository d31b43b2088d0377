#include "stream/class_lists.hpp"

#include <array>

#include "core/cells.hpp"
#include "core/team.hpp"

namespace cubelet {
namespace {

constexpr int kTop = 15;  // a nibble that leaves the rest of its class to the third list
constexpr int kRowBytes = kCellsAcross / 2;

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
    for (int row = 0; row < kCellRows; ++row) {
      if (is_empty_row(block.classes, row)) continue;
      used |= uint64_t{1} << row;
      for (int cell = row * kCellsAcross; cell < (row + 1) * kCellsAcross; cell += 2) {
        const int low = block.classes[cell];
        const int high = block.classes[cell + 1];
        *next++ = static_cast<std::byte>(std::min(low, kTop) | std::min(high, kTop) << 4);
        if (low >= kTop) put_byte(excess, low - kTop);
        if (high >= kTop) put_byte(excess, high - kTop);
      }
    }
    put_fixed(used_rows, used, 8);
  }
  sections.put(out, used_rows, Effort::kEntropy);
  sections.put(out, {nibbles.data(), next}, Effort::kEntropy);
  sections.put(out, excess, Effort::kEntropy);
}

void get_class_lists(ByteReader& in, const BlockGrid& grid, std::span<BlockCode> blocks, bool wide,
                     SectionReader& sections, Arena& scratch) {
  scratch.shrink_to(0);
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
