#include "codec/envelope.hpp"

#define XXH_STATIC_LINKING_ONLY  // for its default secret
#include <xxhash.h>

// The same hash by the widest vectors that the processor has. Not every build of libxxhash has it.
extern "C" [[gnu::weak]] XXH64_hash_t XXH3_64bits_dispatch(const void* bytes, size_t size);

namespace cubelet {

uint64_t checksum_of(ByteSpan bytes) {
  const auto hash_of = XXH3_64bits_dispatch != nullptr ? XXH3_64bits_dispatch : XXH3_64bits;
  return hash_of(bytes.data(), bytes.size());
}

void write_checksum_secret(uint8_t* secret) { XXH3_generateSecret_fromSeed(secret, 0); }

ErrorMode error_mode_of(const EncodeSettings& settings) {
  return settings.bound == 0 ? ErrorMode::kLossless : settings.error_mode;
}

BrickHeader header_of(const EncodeJob& job, const EncodeSettings& settings) {
  const Shape shape = job.values.shape;
  const Chunk& chunk = settings.chunk;
  check_argument(is_valid_brick_shape(shape, job.frame_count) &&
                     is_valid_brick_shape(chunk.shape, chunk.frame_count) &&
                     shape.z <= chunk.shape.z && shape.y <= chunk.shape.y &&
                     shape.x <= chunk.shape.x && job.frame_count <= chunk.frame_count,
                 "a brick is empty, or larger than its chunk or the limit");
  check_argument(
      chunk.frame_run >= 0 && (chunk.frame_run == 0 || chunk.shape.count() % chunk.frame_run == 0),
      "the runs of a chunk's frames do not divide it");
  check_argument(settings.bound >= 0 && std::isfinite(settings.bound),
                 "the bound is negative or not finite");
  check_argument(
      job.planes.empty() || (std::ssize(job.planes) == int64_t{job.frame_count} * shape.z &&
                             settings.error_mode != ErrorMode::kPointwise),
      "the bounds of planes do not suit the brick");
  BrickHeader header;
  header.type = job.values.type;
  header.shape = shape;
  header.chunk = chunk;
  header.error_mode = error_mode_of(settings);
  header.bound = header.error_mode == ErrorMode::kLossless ? 0 : settings.bound;
  header.frame_count = job.frame_count;
  return header;
}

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

void seal_brick(Bytes& brick) { put_fixed(brick, checksum_of(brick), kChecksumBytes); }

OpenBrick open_brick(ByteSpan brick) {
  require(brick.size() > kChecksumBytes + 5, "it is too short");
  const ByteSpan content = brick.first(brick.size() - kChecksumBytes);
  require(ByteReader(content).fixed(4) == kMagic, "it does not start with cubelet's mark");
  // Before the version, so that a flipped bit there is not taken for a later format.
  require(ByteReader(brick.last(kChecksumBytes)).fixed(kChecksumBytes) == checksum_of(content),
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
