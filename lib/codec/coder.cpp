#include "codec/coder.hpp"

#include <algorithm>

namespace cubelet {

std::vector<PlacedBrick> Coder::encode_into(std::span<const EncodeJob> bricks,
                                            const EncodeSettings& settings,
                                            std::span<std::byte> room) {
  std::vector<PlacedBrick> placed;
  for (const EncodedBrick& brick : encode(bricks, settings)) {
    check_argument(brick.bytes.size() <= room.size(), "the bricks do not fit in the buffer");
    copy_bytes(brick.bytes.data(), room.data(), brick.bytes.size());
    room = room.subspan(brick.bytes.size());
    placed.push_back({brick.bytes.size(), brick.relative_squared_error, brick.worst_error,
                      brick.is_exact, brick.range});
  }
  return placed;
}

void Coder::copy_strided(const StridedArray& from, const StridedArray& to,
                         const std::array<uint64_t, 4>& shape, int value_size) {
  const uint64_t run =
      from.stride_bytes[3] == value_size && to.stride_bytes[3] == value_size ? shape[3] : 1;
  const auto address = [&](const StridedArray& array, uint64_t ordinal) {
    int64_t offset = 0;
    for (int axis = 3; axis >= 0; ordinal /= shape[axis--]) {
      offset += static_cast<int64_t>(ordinal % shape[axis]) * array.stride_bytes[axis];
    }
    return array.data + offset;
  };
  for (uint64_t i = 0; i < shape[0] * shape[1] * shape[2] * shape[3]; i += run) {
    copy_bytes(address(from, i), address(to, i), run * value_size);
  }
}

void Coder::gather(const ScatteredRuns& runs) {
  std::byte* to = runs.to;
  for (const uint64_t offset : runs.offset_bytes) {
    for (uint64_t i = 0; i < runs.length; ++i, to += runs.value_size)
      copy_bytes(runs.values + offset + i * runs.pitch_bytes, to, runs.value_size);
  }
}

void Coder::copy_bytes(const std::byte* from, std::byte* to, size_t size_bytes) {
  constexpr size_t kLongestRow = size_t{1} << 30;
  for (size_t done = 0; done < size_bytes; done += kLongestRow) {
    const Shape row{1, 1, static_cast<int>(std::min(size_bytes - done, kLongestRow))};
    copy(dense_view(const_cast<std::byte*>(from) + done, Type::kU8, row),
         dense_view(to + done, Type::kU8, row));
  }
}

}  // namespace cubelet
