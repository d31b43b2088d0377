#include "codec/verbatim.hpp"

#include "base/shuffle.hpp"
#include "codec/envelope.hpp"

namespace cubelet {
namespace {

constexpr int kMaxStride = 255;

Bytes shuffled_copy(ByteSpan from, size_t stride, bool undo) {
  Bytes to(from.size());
  shuffle_bytes(to.data(), from, stride, undo);
  return to;
}

}  // namespace

void put_verbatim(Bytes& out, ByteSpan values, int value_size, SectionWriter& sections,
                  Effort effort) {
  const int stride = value_size >= 1 && value_size <= kMaxStride ? value_size : 1;
  Bytes shuffled;
  put_byte(shuffled, stride);
  sections.put(shuffled, shuffled_copy(values, stride, /*undo=*/false), effort);
  Bytes plain;
  put_byte(plain, 1);
  sections.put(plain, values, Effort::kFarMatches);
  put_bytes(out, plain.size() < shuffled.size() ? plain : shuffled);
}

Bytes get_verbatim(ByteReader& in, uint64_t size_bytes, SectionReader& sections) {
  const int stride = in.byte();
  require(stride > 0, "its shuffle is unknown");
  // One zstd block of at least 4 bytes gives at most 128 KiB.
  require(size_bytes / 32768 <= in.rest().size(), "it is too short for its size");
  Arena content;
  const ArenaSlot extent = sections.get(in, size_bytes, content);
  require(extent.size_bytes == size_bytes && in.at_end(), "its size is wrong");
  return shuffled_copy(content.bytes(extent), stride, /*undo=*/true);
}

Bytes store_shapeless(ByteSpan bytes, int value_size) {
  BrickHeader header;
  header.size_bytes = bytes.size();
  Bytes brick = begin_brick(header, Body::kShapeless);
  SectionWriter sections;
  put_verbatim(brick, bytes, value_size, sections);
  seal_brick(brick);
  return brick;
}

}  // namespace cubelet
