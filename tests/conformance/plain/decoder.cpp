// "Envelope", and "Verbatim and shapeless bodies". Version 1 differs only in that it has no frames.
#include "conformance/plain/decoder.hpp"

#include <xxhash.h>

#include <cmath>

#include "conformance/v1/plain/blocks.hpp"
#include "conformance/v2/plain/blocks.hpp"
#include "conformance/v3/plain/pyramid.hpp"
#include "conformance/v3/plain/turbo.hpp"

namespace plain {
namespace {

constexpr std::array<Type, 11> kTypes = {{{8, 'i'},
                                          {8, 'u'},
                                          {16, 'i'},
                                          {16, 'u'},
                                          {32, 'i'},
                                          {32, 'u'},
                                          {64, 'i'},
                                          {64, 'u'},
                                          {16, 'f'},
                                          {32, 'f'},
                                          {64, 'f'}}};

Bytes read_shuffled(Reader& in, uint64_t n) {
  const uint64_t stride = in.u8();
  require(stride >= 1, "the stride is 0");
  Reader section = in.section();
  const Bytes content = section.take(n);
  section.finish();
  Bytes bytes = content;
  const uint64_t m = n / stride;
  for (uint64_t i = 0; i < m; ++i) {
    for (uint64_t p = 0; p < stride; ++p) bytes[i * stride + p] = content[p * m + i];
  }
  return bytes;
}

struct Chunk {
  bool big_endian = false;
  Point shape{};
  int frame_count = 1;
  int run = 0;
  uint64_t pad = 0;
};

void read_shapes(Reader& in, bool has_frames, Chunk& chunk, Description& brick) {
  uint64_t room = 1 << 26;
  const auto length = [&] {
    const uint64_t given = in.varint();
    require(given >= 1 && given <= room, "the chunk is empty or too large");
    room /= given;
    return static_cast<int>(given);
  };
  const auto shortened = [&](int whole) {
    const uint64_t shortfall = in.varint();
    require(shortfall < static_cast<uint64_t>(whole), "the brick is empty");
    return whole - static_cast<int>(shortfall);
  };
  for (int& own : chunk.shape) own = length();
  for (int a = 0; a < 3; ++a) brick.shape[a] = shortened(chunk.shape[a]);
  if (has_frames) {
    chunk.frame_count = length();
    brick.frame_count = shortened(chunk.frame_count);
    const uint64_t run = in.varint();
    require(run == 0 || static_cast<uint64_t>(count_of(chunk.shape)) % run == 0,
            "the runs do not divide a frame");
    chunk.run = static_cast<int>(run);
  }
  require(count_of(coarse(chunk.shape, 32)) * chunk.frame_count <= 1 << 16,
          "the chunk has too many blocks");
}

Bytes fill_chunk(const Chunk& chunk, const Description& brick, const Values& values) {
  const std::vector<Point> points = points_of(chunk.shape);
  const size_t run = chunk.run > 0 ? chunk.run : points.size();
  const int size = brick.type.bits / 8;
  Bytes bytes;
  for (size_t first = 0; first < points.size(); first += run) {
    for (int frame = 0; frame < chunk.frame_count; ++frame) {
      for (const Point& p : std::span(points).subspan(first, run)) {
        const bool inside = frame < brick.frame_count && p[0] < brick.shape[0] &&
                            p[1] < brick.shape[1] && p[2] < brick.shape[2];
        const uint64_t value =
            inside ? values[frame * count_of(brick.shape) + index_of(p, brick.shape)] : chunk.pad;
        for (int i = 0; i < size; ++i) {
          bytes.push_back(
              static_cast<std::byte>(value >> 8 * (chunk.big_endian ? size - 1 - i : i)));
        }
      }
    }
  }
  return bytes;
}

Bytes read_shaped(Reader& in, uint64_t version, uint64_t kind, Features& used) {
  Chunk chunk;
  Description brick;
  const uint64_t type = in.u8();
  require(type < kTypes.size(), "the type is unknown");
  brick.type = kTypes[type];
  brick.error_mode = static_cast<int>(in.bits(2));
  chunk.big_endian = in.flag();
  const bool has_frames = in.flag();
  require(in.bits(4) == 0 && (version > 1 || !has_frames), "a reserved bit is set");
  read_shapes(in, has_frames, chunk, brick);
  chunk.pad = in.bits(brick.type.bits);
  const double bound = brick.error_mode == 0 ? 0 : in.f64();
  require(std::isfinite(bound) && bound >= 0, "the bound is impossible");
  used.insert({brick.type.kind + std::to_string(brick.type.bits),
               "error mode " + std::to_string(brick.error_mode),
               chunk.big_endian ? "big-endian" : "little-endian"});
  if (brick.shape != chunk.shape) used.insert("padding");
  if (brick.frame_count < chunk.frame_count) used.insert("padded frames");
  if (chunk.run > 0) used.insert("frames in runs");

  if (kind == 3) return fill_chunk(chunk, brick, v3::read_turbo(in, brick, used));
  if (kind == 4) return fill_chunk(chunk, brick, v3::read_pyramid(in, brick, used));
  if (kind == 0) {
    return fill_chunk(chunk, brick,
                      (version == 1 ? v1::read_blocks : v2::read_blocks)(in, brick, used));
  }
  Values values(static_cast<size_t>(count_of(brick.shape)) * brick.frame_count);
  Reader stored(read_shuffled(in, values.size() * brick.type.bits / 8));
  for (uint64_t& value : values) value = stored.bits(brick.type.bits);
  return fill_chunk(chunk, brick, values);
}

}  // namespace

Bytes decode(std::span<const std::byte> brick, Features& used) {
  require(brick.size() >= 8, "there is no checksum");
  const auto covered = brick.first(brick.size() - 8);
  require(
      Reader({covered.end(), brick.end()}).bits(64) == XXH3_64bits(covered.data(), covered.size()),
      "the checksum is wrong");
  Reader in({covered.begin(), covered.end()});
  for (const uint64_t letter : {'C', 'B', 'L', 'T'})
    require(in.u8() == letter, "the magic is wrong");
  const uint64_t version = in.u8();
  if (version > 3) throw NewerFormat("the version is a later one");
  const uint64_t kind = in.u8();
  require(version > 0 && kind <= (version < 3 ? 2 : 4), "the version or the kind is unknown");
  used.insert(std::array{"blocks", "verbatim", "shapeless", "turbo", "pyramid"}[kind]);
  Bytes bytes = kind == 2 ? read_shuffled(in, in.varint()) : read_shaped(in, version, kind, used);
  in.finish();
  return bytes;
}

}  // namespace plain
