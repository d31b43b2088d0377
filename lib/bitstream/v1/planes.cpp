#include "bitstream/v1/planes.hpp"

namespace cubelet {
namespace {

// A row is stored XORed with the one before it along some axes: bit 0 for z, bit 1 for y.
constexpr int kPredictors = 4;

bool has_piece(const BlockHeader& header, Piece piece) {
  return piece == kMaskPiece ? header.masked : header.signs;
}

uint32_t prediction(const uint32_t* row, Shape shape, int z, int y, int predictor) {
  const bool back = (predictor & 1) != 0 && z > 0;
  const bool up = (predictor & 2) != 0 && y > 0;
  return (back ? row[-shape.y] : 0) ^ (up ? row[-1] : 0) ^ (back && up ? row[-shape.y - 1] : 0);
}

// Calls visit(block index, shape) for each block that has the piece, and counts their rows.
template <class Visit>
size_t for_each_plane(Piece piece, const BlockGrid& grid, std::span<const BlockCode> blocks,
                      Visit visit) {
  size_t rows = 0;
  for (int64_t i = 0; i < grid.count(); ++i) {
    if (!has_piece(blocks[i].header, piece)) continue;
    const Shape shape = grid.shape(i);
    visit(i, shape);
    rows += static_cast<size_t>(shape.z) * shape.y;
  }
  return rows;
}

}  // namespace

void put_planes(Bytes& out, Piece piece, const BlockGrid& grid, std::span<const BlockCode> blocks,
                const std::byte* pieces, SectionWriter& sections) {
  Bytes best;
  for (int predictor = 0; predictor < kPredictors; ++predictor) {
    std::vector<uint32_t> rows;
    for_each_plane(piece, grid, blocks, [&](int64_t i, Shape shape) {
      const uint32_t* row = PieceView<uint32_t>(pieces, blocks[i].pieces[piece]).entries;
      for (int z = 0; z < shape.z; ++z) {
        for (int y = 0; y < shape.y; ++y, ++row) {
          rows.push_back(*row ^ prediction(row, shape, z, y, predictor));
        }
      }
    });
    if (rows.empty()) return;
    Bytes trial;
    put_byte(trial, predictor);
    sections.put(trial, std::as_bytes(std::span(rows)), Effort::kMatches);
    if (best.empty() || trial.size() < best.size()) best = std::move(trial);
  }
  put_bytes(out, best);
}

void get_planes(ByteReader& in, Piece piece, const BlockGrid& grid, std::span<BlockCode> blocks,
                Arena& pieces, SectionReader& sections) {
  const size_t size_bytes =
      sizeof(uint32_t) * for_each_plane(piece, grid, blocks, [](int64_t, Shape) {});
  if (size_bytes == 0) return;
  const int predictor = in.byte();
  Extent rest = sections.get(in, size_bytes, pieces);
  require(predictor < kPredictors && rest.size_bytes == size_bytes, "a mask is malformed");
  for_each_plane(piece, grid, blocks, [&](int64_t i, Shape shape) {
    blocks[i].pieces[piece] = {rest.start, sizeof(uint32_t) * shape.z * shape.y};
    auto* row = reinterpret_cast<uint32_t*>(pieces.data() + rest.start);
    for (int z = 0; z < shape.z; ++z) {
      for (int y = 0; y < shape.y; ++y, ++row) *row ^= prediction(row, shape, z, y, predictor);
    }
    rest.start += blocks[i].pieces[piece].size_bytes;
  });
}

}  // namespace cubelet
