#include "codec/verbatim.hpp"

#include "base/shuffle.hpp"
#include "codec/envelope.hpp"

namespace cubelet {
namespace {

constexpr int kMaxStride = 255;

}  // namespace

size_t verbatim_scratch_bytes(size_t value_bytes) {
  return 2 * SectionWriter::room_bytes(value_bytes);
}

void put_verbatim(Bytes& out, ByteSpan values, int value_size, Effort effort, std::byte* scratch) {
  const int stride = value_size >= 1 && value_size <= kMaxStride ? value_size : 1;
  SectionWriter sections;
  shuffle_bytes(scratch, values, stride, /*undo=*/false);
  const ByteSpan shuffled = sections.write({scratch, values.size()}, effort,
                                           scratch + SectionWriter::room_bytes(values.size()));
  const ByteSpan plain = sections.write(values, Effort::kFarMatches, scratch);
  const bool is_plain = plain.size() < shuffled.size();
  const ByteSpan section = is_plain ? plain : shuffled;
  out.reserve(out.size() + 1 + section.size() + kChecksumBytes);
  put_byte(out, is_plain ? 1 : stride);
  put_bytes(out, section);
}

VerbatimBody::VerbatimBody(ByteReader in, uint64_t size_bytes)
    : stride_(in.byte()), section_(in, size_bytes) {
  require(stride_ > 0, "its shuffle is unknown");
  // One zstd block of at least 4 bytes gives at most 128 KiB.
  require(size_bytes / 32768 <= section_.stored.size(), "it is too short for its size");
  require(section_.size_bytes == size_bytes && in.at_end(), "its size is wrong");
}

void VerbatimBody::unpack(std::byte* values, std::byte* scratch, SectionReader& sections) const {
  sections.read(section_, scratch);
  shuffle_bytes(values, {scratch, size_bytes()}, stride_, /*undo=*/true);
}

Bytes store_shapeless(ByteSpan bytes, int value_size) {
  BrickHeader header;
  header.size_bytes = bytes.size();
  Bytes brick = begin_brick(header, Body::kShapeless);
  put_verbatim(brick, bytes, value_size, Effort::kMatches,
               Arena().room(verbatim_scratch_bytes(bytes.size())));
  seal_brick(brick);
  return brick;
}

}  // namespace cubelet
