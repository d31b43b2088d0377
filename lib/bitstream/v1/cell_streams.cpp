#include "bitstream/v1/cell_streams.hpp"

#include <array>

#include "core/cells.hpp"

namespace cubelet {
namespace {

constexpr int kMaxVarintBytes = 10;

struct SymbolCounts {
  uint32_t signs = 0;
  uint32_t escapes = 0;
};

// For each byte of a stream: its non-zero symbols in the low half, its top symbols in the high.
using ByteCounts = std::array<uint32_t, 256>;

constexpr ByteCounts count_symbols(Packing packing) {
  ByteCounts counts{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int at = 0; at < 8; at += packing.width) {
      const int symbol = byte >> at & packing.top();
      counts[byte] += symbol != 0 && !packing.dense() ? 1 : 0;
      counts[byte] += packing.escapes(symbol) ? 0x10000 : 0;
    }
  }
  return counts;
}

constexpr auto kByteCounts = [] {
  std::array<ByteCounts, kFirstDenseClass - 1> counts{};
  for (int kind = 1; kind < kFirstDenseClass; ++kind) {
    counts[packing_of(kind).stream] = count_symbols(packing_of(kind));
  }
  return counts;
}();

// A piece has at most 2^15 symbols and some padding, so neither half of a sum overflows.
void count_piece(int stream, ByteSpan bytes, SymbolCounts& counts) {
  if (stream >= static_cast<int>(kByteCounts.size())) {
    for (const std::byte byte : bytes) counts.escapes += byte == std::byte{255} ? 1 : 0;
    return;
  }
  uint32_t sum = 0;
  for (const std::byte byte : bytes) sum += kByteCounts[stream][static_cast<size_t>(byte)];
  counts.signs += sum & 0xffff;
  counts.escapes += sum >> 16;
}

void measure_pieces(Shape shape, BlockCode& block) {
  const bool whole = shape.count() == kBlockValues;
  for (int row = 0; row < kCellsAcross * kCellsAcross; ++row) {
    if (is_empty_row(block.classes, row)) continue;
    for (int cell = row * kCellsAcross; cell < (row + 1) * kCellsAcross; ++cell) {
      if (block.classes[cell] == 0) continue;
      const Packing packing = packing_of(block.classes[cell]);
      const int count = whole ? kCellValues : cell_count(shape, cell);
      block.pieces[packing.stream].size_bytes += packing.symbol_bytes(count);
      block.pieces[kLowPiece].size_bytes += packing.low_bytes(count);
    }
  }
}

// Reads the section of one piece, whose size in each block is known, and shares it out.
void share_out(ByteReader& in, int piece, std::span<BlockCode> blocks, Arena& pieces,
               SectionReader& sections) {
  uint64_t total = 0;
  for (const BlockCode& block : blocks) total += block.pieces[piece].size_bytes;
  Extent rest = sections.get(in, total, pieces);
  require(rest.size_bytes == total, "a section is shorter than its blocks need");
  for (BlockCode& block : blocks) {
    block.pieces[piece].start = rest.start;
    rest.start += block.pieces[piece].size_bytes;
  }
}

template <class Word>
void put_escapes(Bytes& out, Extent extent, const std::byte* pieces) {
  const PieceView<Word> escapes(pieces, extent);
  for (const Word escape : std::span(escapes.entries, escapes.count)) put_varint(out, escape);
}

template <class Word>
void get_escapes(ByteReader& in, Extent extent, Arena& pieces) {
  for (Word& escape : pieces.entries<Word>(extent)) escape = static_cast<Word>(in.varint());
}

}  // namespace

void put_cell_streams(Bytes& out, std::span<const BlockCode> blocks, const std::byte* pieces,
                      bool wide, SectionWriter& sections, Bytes& scratch) {
  for (int piece = 0; piece <= kEscapePiece; ++piece) {
    scratch.clear();
    for (const BlockCode& block : blocks) {
      const Extent extent = block.pieces[piece];
      if (extent.size_bytes == 0) continue;
      if (piece != kEscapePiece) {
        put_bytes(scratch, {pieces + extent.start, extent.size_bytes});
      } else if (wide) {
        put_escapes<uint64_t>(scratch, extent, pieces);
      } else {
        put_escapes<uint32_t>(scratch, extent, pieces);
      }
    }
    const bool random = piece == kSignPiece || piece == kLowPiece;
    sections.put(out, scratch, random ? Effort::kNone : Effort::kEntropy);
  }
}

void get_cell_streams(ByteReader& in, const BlockGrid& grid, std::span<BlockCode> blocks,
                      Arena& pieces, bool wide, SectionReader& sections, Arena& scratch) {
  for (int64_t i = 0; i < grid.count(); ++i) measure_pieces(grid.shape(i), blocks[i]);
  for (int stream = 0; stream < kClassStreams; ++stream) {
    share_out(in, stream, blocks, pieces, sections);
  }
  const size_t word_bytes = wide ? 8 : 4;
  uint64_t escape_count = 0;
  for (BlockCode& block : blocks) {
    SymbolCounts counts;
    for (int stream = 0; stream < kClassStreams; ++stream) {
      count_piece(stream, pieces.bytes(block.pieces[stream]), counts);
    }
    block.pieces[kSignPiece].size_bytes = divide_up(counts.signs, 8U);
    block.pieces[kEscapePiece].size_bytes = counts.escapes * word_bytes;
    escape_count += counts.escapes;
  }
  share_out(in, kSignPiece, blocks, pieces, sections);
  share_out(in, kLowPiece, blocks, pieces, sections);

  scratch.set_size(0);
  const Extent varints = sections.get(in, escape_count * kMaxVarintBytes, scratch);
  ByteReader escapes(scratch.bytes(varints));
  for (BlockCode& block : blocks) {
    Extent& extent = block.pieces[kEscapePiece];
    extent = pieces.allocate(extent.size_bytes);
    (wide ? get_escapes<uint64_t> : get_escapes<uint32_t>)(escapes, extent, pieces);
  }
  require(escapes.at_end(), "it has escapes that no block uses");
}

}  // namespace cubelet
