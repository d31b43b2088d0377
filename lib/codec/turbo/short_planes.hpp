// A block that is short along y or x leaves holes among its coefficients. Those of a plane are
// closed up before it is packed, or the holes would cost as much as their neighbours.
#pragma once

#include "codec/turbo/layout.hpp"
#include "codec/turbo/lifting.hpp"

namespace cubelet::turbo {

// A lane moves one cell. Cells are taken down each strip of eight columns, strip after strip.
class ShortPlane {
 public:
  CUBELET_HOST_DEVICE static bool has_holes(Shape block) {
    return block.y < kEdge || block.x < kEdge;
  }

  CUBELET_HOST_DEVICE ShortPlane(TurboTile tile, Shape block, bool is_flat, int z)
      : tile_(tile), z_(z) {
    each_lane([&](int c) {
      const int y = c % 8 * 4;
      const int x = c / 8 * 8;
      const int farthest = max(max(y, x), is_flat ? 0 : z);
      const int level = (farthest < 16 ? 1 : 0) + (farthest < 8 ? 1 : 0);
      const int half = 16 >> level;
      const Shape own = shape_at_level(block, is_flat, level);
      const auto left = [=](int at, int n) {
        return at < half ? (n + 1) / 2 - at : half + n / 2 - at;
      };
      rows_[c] = is_flat || left(z, own.z) > 0 ? clamp(left(y, own.y), 0, 4) : 0;
      columns_[c] = level == 2 && own.x > 1 ? 4 + own.x / 2 : clamp(left(x, own.x), 0, 8);
    });
    running_sum(0, first_, [&](int c) { return static_cast<uint32_t>(rows_[c] * columns_[c]); });
  }

#ifdef __CUDA_ARCH__
  CUBELET_HOST_DEVICE void close_up() const {
    Held held = {};
    for_values([&](int c, int i, int own, int) { held[i][c] = at(own); });
    sync_lanes();
    CUBELET_UNROLL
    for (uint32_t i = 0; i < kRawRunWords / kLanes; ++i)
      each_lane([&](int c) { tile_.run(z_)[i * kLanes + c] = 0; });
    sync_lanes();
    for_values([&](int c, int i, int, int closed) { at(closed) = held[i][c]; });
    sync_lanes();
  }

  CUBELET_HOST_DEVICE void open_out() const {
    Held held = {};
    sync_lanes();
    for_values([&](int c, int i, int, int closed) { held[i][c] = at(closed); });
    sync_lanes();
    for_values([&](int c, int i, int own, int) { at(own) = held[i][c]; });
  }
#else
  // Rows of cells move whole, and later ones write over their holes.
  CUBELET_HOST_DEVICE void close_up() const {
    int16_t line[kBlockRows + 8];
    const int end =
        for_rows([&](int own, int closed) { memcpy(line + closed, &at(own), kRowBytes); });
    for (int i = end; i < kBlockRows; ++i) line[i] = 0;
    for (int i = 0; i < kBlockRows; i += 8) memcpy(&at(i), line + i, kRowBytes);
  }

  CUBELET_HOST_DEVICE void open_out() const {
    int16_t line[kBlockRows];
    for (int i = 0; i < kBlockRows; i += 8) memcpy(line + i, &at(i), kRowBytes);
    for_rows([&](int own, int closed) { memcpy(&at(own), line + closed, kRowBytes); });
  }
#endif

 private:
  [[nodiscard]] CUBELET_HOST_DEVICE int16_t& at(uint32_t place) const {
    return tile_.at(z_, static_cast<int>(place / 8 % kEdge),
                    static_cast<int>(place / 256 * 8 + place % 8));
  }

#ifdef __CUDA_ARCH__
  using Held = Lanes<int16_t>[32];

  // Calls move(lane, index in its cell, own place, closed-up place).
  template <class Move>
  CUBELET_HOST_DEVICE void for_values(Move move) const {
    each_lane_in_turn([&](int c) {
      auto closed = static_cast<int>(first_[c]);
      CUBELET_UNROLL
      for (int y = 0; y < 4; ++y) {
        if (y >= rows_[c]) break;
        CUBELET_UNROLL
        for (int x = 0; x < 8; ++x) {
          if (x >= columns_[c]) break;
          move(c, 8 * y + x, 32 * c + 8 * y + x, closed++);
        }
      }
    });
  }
#else
  static constexpr size_t kRowBytes = 8 * sizeof(int16_t);

  // Calls move(own place, closed-up place) for each row of a cell, and returns the count of values.
  template <class Move>
  CUBELET_HOST_DEVICE int for_rows(Move move) const {
    int closed = 0;
    each_lane_in_turn([&](int c) {
      for (int y = 0; y < rows_[c]; ++y, closed += columns_[c]) move(32 * c + 8 * y, closed);
    });
    return closed;
  }
#endif

  TurboTile tile_;
  int z_;
  Lanes<int> rows_, columns_;
  Lanes<uint32_t> first_;
};

CUBELET_RARE inline void close_up_plane(TurboTile tile, Shape block, bool is_flat, int z) {
  ShortPlane(tile, block, is_flat, z).close_up();
}

CUBELET_RARE inline void open_out_plane(TurboTile tile, Shape block, bool is_flat, int z) {
  ShortPlane(tile, block, is_flat, z).open_out();
}

}  // namespace cubelet::turbo
