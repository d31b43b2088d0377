#include "pipeline/reshape.hpp"

#include <numeric>

#include "pipeline/layout.hpp"

namespace cubelet::pipeline {
namespace {

constexpr int kLongestFold = 128;
// Values that are neighbours only by folding compress a little worse.
constexpr uint64_t kLeastSaving = 3;

}  // namespace

Reshaped reshape(Shape chunk, Shape brick) {
  Reshaped best{chunk, brick};
  if (chunk.z > 1) return best;
  uint64_t fewest = block_count(brick) / kLeastSaving;
  // Of equals, the last wins: it has the longest rows, and then the most of them in a plane.
  const auto cut_rows = [&](Shape chunk_plane, Shape brick_plane) {
    const int common = std::gcd(chunk_plane.y, brick_plane.y);
    for (int rows = 1; rows <= std::min(common, kLongestFold); ++rows) {
      if (common % rows != 0) continue;
      const Reshaped folded{{chunk_plane.y / rows, rows, chunk_plane.x},
                            {brick_plane.y / rows, rows, brick_plane.x}};
      if (block_count(folded.brick) > fewest || block_count(folded.chunk) > block_count(chunk))
        continue;
      fewest = block_count(folded.brick);
      best = folded;
    }
  };
  if (chunk.y > 1) {
    cut_rows(chunk, brick);
    return best;
  }
  const int common = std::gcd(chunk.x, brick.x);
  for (int width = 2; width <= std::min(common, kLongestFold); ++width) {
    if (common % width == 0) cut_rows({1, chunk.x / width, width}, {1, brick.x / width, width});
  }
  return best;
}

bool is_folding(const Reshaped& own, const Reshaped& stored) {
  if (stored.chunk == own.chunk && stored.brick == own.brick) return true;
  if (own.chunk.z > 1 || stored.chunk.count() != own.chunk.count() ||
      stored.brick.count() != own.brick.count() || stored.brick.y != stored.chunk.y) {
    return false;
  }
  if (own.chunk.y == 1) return stored.brick.x == stored.chunk.x;
  return stored.chunk.x == own.chunk.x && stored.brick.x == own.brick.x;
}

View folded_view(const View& brick, Shape chunk, const Reshaped& stored) {
  if (stored.brick == brick.shape) return brick;
  if (chunk.y == 1) return dense_view(brick.data, brick.type, stored.brick);
  return {brick.data, brick.type, stored.brick, brick.row_pitch, stored.brick.y * brick.row_pitch};
}

}  // namespace cubelet::pipeline
