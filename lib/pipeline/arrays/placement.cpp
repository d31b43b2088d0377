#include "pipeline/arrays/placement.hpp"

namespace cubelet::pipeline {

std::vector<EncodedBrick> Placement::encode(Coder& coder, std::span<const EncodeJob> bricks,
                                            const EncodeSettings& settings) {
  std::vector<EncodedBrick> results;
  results.reserve(bricks.size());
  for (const PlacedBrick& brick : coder.encode_into(bricks, settings, room_.subspan(size_bytes_))) {
    size_bytes_ += brick_sizes_.emplace_back(brick.size_bytes);
    results.push_back(
        {{}, brick.relative_squared_error, brick.worst_error, brick.is_exact, brick.range});
  }
  return results;
}

void Placement::append(Coder& coder, ByteSpan brick) {
  check_argument(brick.size() <= room_.size() - size_bytes_, kBufferTooSmall);
  coder.copy_bytes(brick.data(), room_.data() + size_bytes_, brick.size());
  size_bytes_ += brick_sizes_.emplace_back(brick.size());
}

}  // namespace cubelet::pipeline
