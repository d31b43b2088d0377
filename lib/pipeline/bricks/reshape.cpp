#include "pipeline/bricks/reshape.hpp"

#include <numeric>

#include "pipeline/layout.hpp"

namespace cubelet::pipeline {
namespace {

constexpr int kLongestFold = 128;
// Values that are neighbours only by folding compress a little worse.
constexpr uint64_t kLeastSaving = 3;

// The folding with the fewest blocks, of those that it is offered.
class Search {
 public:
  Search(Shape chunk, Shape brick)
      : own_{chunk, brick}, best_(own_), fewest_(block_count(brick) / kLeastSaving) {}

  [[nodiscard]] const Reshaped& best() const { return best_; }
  // From now on, a folding has to halve the blocks of the best.
  void raise_bar() { fewest_ = std::min(fewest_, block_count(best_.brick) / 2); }

  // Runs of rows become planes.
  void stack_rows(const Reshaped& plane) {
    const int common = std::gcd(plane.chunk.y, plane.brick.y);
    for (int rows = 1; rows <= std::min(common, kLongestFold); ++rows) {
      if (common % rows != 0) continue;
      offer({{plane.chunk.y / rows, rows, plane.chunk.x},
             {plane.brick.y / rows, rows, plane.brick.x}});
    }
  }

  // Each row becomes a plane, and a line is then stacked too.
  void cut_rows() {
    const auto [chunk, brick] = own_;
    const int common = std::gcd(chunk.x, brick.x);
    for (int width = 2; width <= std::min(common, kLongestFold); ++width) {
      if (common % width != 0) continue;
      const Reshaped cut{{chunk.y, chunk.x / width, width}, {brick.y, brick.x / width, width}};
      chunk.y == 1 ? stack_rows(cut) : offer(cut);
    }
  }

 private:
  // Of equals, the last wins: it has the longest rows, and then the most of them in a plane.
  void offer(const Reshaped& folded) {
    const uint64_t blocks = block_count(folded.brick);
    if (blocks > fewest_ || block_count(folded.chunk) > block_count(own_.chunk)) return;
    fewest_ = blocks;
    best_ = folded;
  }

  Reshaped own_;
  Reshaped best_;
  uint64_t fewest_;
};

}  // namespace

Reshaped reshape(Shape chunk, Shape brick) {
  if (chunk.z > 1) return {chunk, brick};
  Search search(chunk, brick);
  if (chunk.y > 1) search.stack_rows({chunk, brick});
  search.raise_bar();
  search.cut_rows();
  return search.best();
}

bool is_folding(const Reshaped& own, const Reshaped& stored) {
  if (stored.chunk == own.chunk && stored.brick == own.brick) return true;
  if (own.chunk.z > 1 || stored.chunk.count() != own.chunk.count() ||
      stored.brick.count() != own.brick.count()) {
    return false;
  }
  const bool whole_rows = stored.brick.x == stored.chunk.x;
  const bool whole_planes = stored.brick.y == stored.chunk.y;
  if (own.chunk.y == 1) return whole_rows && whole_planes;
  if (stored.chunk.x == own.chunk.x) return whole_planes && stored.brick.x == own.brick.x;
  return whole_rows && stored.chunk.z == own.chunk.y && stored.brick.z == own.brick.y;
}

View folded_view(const View& brick, Shape chunk, const Reshaped& stored) {
  if (stored.brick == brick.shape) return brick;
  if (chunk.y == 1) return dense_view(brick.data, brick.type, stored.brick);
  if (stored.chunk.x != chunk.x) {
    return {brick.data, brick.type, stored.brick, stored.brick.x, brick.row_pitch};
  }
  return {brick.data, brick.type, stored.brick, brick.row_pitch, stored.brick.y * brick.row_pitch};
}

}  // namespace cubelet::pipeline
