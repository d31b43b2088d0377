#include "formats/chunk/chunk_format.hpp"

#include "api/cubelet.hpp"
#include "base/strided.hpp"

namespace cubelet {
namespace {

// Axes this short count components: as the last of three, or as any of four.
constexpr uint64_t kMostLastComponents = 4;
constexpr uint64_t kMostComponents = 8;

}  // namespace

ChunkFormat::ChunkFormat(Type value_type, const Dims& shape) : type(value_type) {
  check_argument(product(shape) > 0 && product(shape) <= kMaxBrickValues,
                 "a chunk must hold from 1 to 2^26 values; choose smaller chunks");
  size_t place = kRank;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (place > 0) --place;
    lengths[place] *= shape[axis];
  }
  check_argument(block_count(in_codec_order(lengths)) <= kMaxBrickBlocks,
                 "a chunk may hold 2^16 blocks of 32x32x32 at most, short ones included; choose "
                 "smaller chunks");
}

size_t ChunkFormat::frame_axis() const {
  if (lengths[0] == 1) {
    const bool components = lengths[1] > kMostComponents && lengths[3] <= kMostLastComponents;
    return components ? kRank - 1 : 0;
  }
  const auto* shortest = std::ranges::min_element(lengths);
  return *shortest <= kMostComponents ? shortest - lengths.begin() : 0;
}

Index ChunkFormat::in_codec_order(Index each) const {
  std::rotate(each.begin(), each.begin() + frame_axis(), each.begin() + frame_axis() + 1);
  return each;
}

void check_chunk_bound(Bound bound) {
  check_argument(bound.kind == BoundKind::kLossless || bound.kind == BoundKind::kAbs ||
                     bound.kind == BoundKind::kPointwise,
                 "a chunk is coded alone, so its bound must be abs, pointwise or lossless");
  check_request({bound}, Type::kF64);
}

Bytes native_values(const ChunkFormat& format, ByteSpan chunk) {
  Bytes values(chunk.size());
  const size_t size = size_of(format.type);
  copy_values({values.data(), {size}}, {const_cast<std::byte*>(chunk.data()), {size}},
              {chunk.size() / size}, size, format.big_endian);
  return values;
}

}  // namespace cubelet
