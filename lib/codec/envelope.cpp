#include "codec/envelope.hpp"

#include <xxhash.h>

namespace cubelet {
namespace {

uint64_t checksum(ByteSpan bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace

Bytes begin_brick(BrickHeader header, Body body) {
  check_argument(body != Body::kShapeless || header.size_bytes <= kMaxShapelessBytes,
                 "a chunk of 4 GiB or more cannot be stored");
  header.format_version = version_of(body);
  Bytes out(kMaxEnvelopeBytes);
  BitWriter writer(reinterpret_cast<uint8_t*>(out.data()));
  code_envelope(writer, header, body);
  out.resize(writer.finish().size);
  return out;
}

void seal_brick(Bytes& brick) { put_fixed(brick, checksum(brick), kChecksumBytes); }

OpenBrick open_brick(ByteSpan brick) {
  require(brick.size() > kChecksumBytes + 5, "it is too short");
  const ByteSpan content = brick.first(brick.size() - kChecksumBytes);
  require(ByteReader(content).fixed(4) == kMagic, "it does not start with cubelet's mark");
  // Before the version, so that a flipped bit there is not taken for a later format.
  require(ByteReader(brick.last(kChecksumBytes)).fixed(kChecksumBytes) == checksum(content),
          "its checksum does not match");
  OpenBrick open;
  BitReader in(reinterpret_cast<const uint8_t*>(content.data()), content.size());
  code_envelope(in, open.header, open.body);
  require(in.fault() == nullptr, in.fault());
  if (open.header.format_version > kFormatVersion) {
    throw Error(Fault::kNewerFormat, "the brick is of format version " +
                                         std::to_string(open.header.format_version) +
                                         ", and this cubelet reads up to version " +
                                         std::to_string(kFormatVersion) + "; upgrade cubelet");
  }
  open.rest = ByteReader(content.subspan(in.used_bytes()));
  return open;
}

std::optional<BrickHeader> peek_brick_header(ByteSpan brick) {
  if (brick.size() <= kChecksumBytes) return std::nullopt;
  BrickHeader header;
  Body body = Body::kShapeless;
  BitReader in(reinterpret_cast<const uint8_t*>(brick.data()), brick.size() - kChecksumBytes);
  code_envelope(in, header, body);
  if (in.fault() != nullptr || header.format_version > kFormatVersion) return std::nullopt;
  return header;
}

BrickHeader read_brick_header(ByteSpan brick) { return open_brick(brick).header; }

}  // namespace cubelet
