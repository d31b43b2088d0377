// A stack of volumes as the pipeline works on it: its bricks, and its values in memory.
#pragma once

#include "base/request.hpp"
#include "codec/coder.hpp"

namespace cubelet::pipeline {

Shape shape_of(const Index& count);
using cubelet::block_count;
uint64_t block_count(Shape shape);
// "0:4,0:5,0:6 of volume 2"
std::string describe(const Box& box);

inline Index dense_pitch(const Index& count) {
  return {count[1] * count[2] * count[3], count[2] * count[3], count[3], 1};
}

// A box of values in host or device memory, whose rows are dense. It owns nothing.
struct DenseBox {
  std::byte* data = nullptr;
  Type type = Type::kU8;
  Box box;
  Index pitch = dense_pitch(box.count);  // in values

  // Of the part's first volume.
  [[nodiscard]] View view(const Box& part) const;
  [[nodiscard]] Strided strided(const Box& part) const;
  [[nodiscard]] EncodeJob encode_job(const Box& brick) const;
  [[nodiscard]] DecodeJob decode_job(const Box& brick, ByteSpan bytes) const;
  // Whether the part is one run of memory.
  [[nodiscard]] bool is_run(const Box& part) const;
  [[nodiscard]] DenseBox run(const Box& part) const { return {view(part).data, type, part}; }
};

// Copies what the two have in common.
void copy_on_host(const DenseBox& from, const DenseBox& to);

inline Grid volumes_of(const Box& box) {
  return {box, {1, box.count[1], box.count[2], box.count[3]}, box.start};
}

// A checked BrickLayout, and the part of it to work on.
struct Layout {
  Type type = Type::kU8;
  Box whole;
  Box region;
  Index brick{};
  Index source_chunk{};  // its grid starts at the region's corner
  Chunk chunk;           // of which each brick is a part
  bool decodes_on_cpu = false;

  [[nodiscard]] uint64_t bytes(uint64_t value_count) const { return value_count * size_of(type); }
  [[nodiscard]] uint64_t source_chunk_bytes() const { return bytes(product(source_chunk)); }
  [[nodiscard]] Grid bricks(const Box& area) const { return {area, brick}; }
  // The region, grown to whole bricks.
  [[nodiscard]] Box cover() const;
};

// These throw Error (kInvalidArgument). The first leaves the brick out.
Layout checked_volume(const BrickLayout& layout);
Layout checked_layout(const BrickLayout& layout, const Box* region = nullptr);

}  // namespace cubelet::pipeline
