// Boxes and grids over a stack of volumes. Axis 0 counts the volumes; 1 to 3 are z, y and x.
#pragma once

#include <array>
#include <string>

#include "api/cubelet.h"
#include "bitstream/brick.hpp"

namespace cubelet::pipeline {

inline constexpr int kRank = 4;
using Index = std::array<uint64_t, kRank>;

inline uint64_t product(const Index& count) { return count[0] * count[1] * count[2] * count[3]; }
Shape shape_of(const Index& count);
uint64_t block_count(const Index& count);

struct Box {
  Index start{};
  Index count{};

  [[nodiscard]] uint64_t size() const { return product(count); }
  friend bool operator==(const Box&, const Box&) = default;
};

Box intersect(const Box& a, const Box& b);
cubelet_box to_c(const Box& box);
std::string describe(const Box& box);

// The cells that meet an area, each cut to it, in C order. One cell has its corner at `origin`,
// which is not past the area's start.
class Grid {
 public:
  Grid(const Box& area, const Index& cell, const Index& origin = {});

  [[nodiscard]] uint64_t size() const { return product(cells_); }
  Box operator[](uint64_t ordinal) const;
  [[nodiscard]] uint64_t ordinal_of(const Index& point) const;

 private:
  Box area_;
  Index cell_;
  Index first_corner_{};
  Index cells_{};
};

// A box of values that lie densely in host or device memory. It owns nothing.
struct Slab {
  std::byte* data = nullptr;
  Type type = Type::kU8;
  Box box;

  // Of a part that lies within one volume.
  [[nodiscard]] View view(const Box& part) const;
  // Whether the part is one run of memory.
  [[nodiscard]] bool is_run(const Box& part) const;
  [[nodiscard]] Slab run(const Box& part) const { return {view(part).data, type, part}; }
};

// Copies what the two have in common.
void copy_on_host(const Slab& from, const Slab& to);

inline Grid volumes_of(const Box& box) {
  return {box, {1, box.count[1], box.count[2], box.count[3]}, box.start};
}

// A checked cubelet_layout, and the part of it to work on.
struct Layout {
  Type type = Type::kU8;
  Box whole;
  Box region;
  Index brick{};
  Index granule{};  // its grid starts at the region's corner
  Frame frame;

  [[nodiscard]] uint64_t bytes(uint64_t value_count) const { return value_count * size_of(type); }
  [[nodiscard]] Grid bricks(const Box& area) const { return {area, brick}; }
  // The region, grown to whole bricks.
  [[nodiscard]] Box cover() const;
};

// These throw Failure (CUBELET_INVALID_ARGUMENT). The first leaves the brick out.
Layout checked_volume(const cubelet_layout& layout);
Layout checked_layout(const cubelet_layout& layout, const cubelet_box* region = nullptr);

}  // namespace cubelet::pipeline
