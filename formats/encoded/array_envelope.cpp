#include "formats/encoded/array_envelope.hpp"

#include <xxhash.h>

namespace cubelet {
namespace {

constexpr std::string_view kEnvelopeMark = "CBLA";
constexpr std::string_view kValuesMark = "CBLV";
constexpr uint8_t kEnvelopeVersion = 1;
constexpr size_t kRankAt = 6;
constexpr size_t kFixedBytes = 48;

bool starts_with(ByteSpan bytes, std::string_view mark) {
  return bytes.size() >= mark.size() && std::memcmp(bytes.data(), mark.data(), mark.size()) == 0;
}

void expect_whole(bool condition, const char* complaint) {
  if (!condition) throw Error(Fault::kDamaged, complaint);
}

}  // namespace

bool ArrayEnvelope::is_needed() const {
  return kind != ValueKind::kReal || mask_bytes > 0 || shape.empty() || shape.size() > kRank;
}

size_t ArrayEnvelope::size_bytes() const { return kFixedBytes + 8 * shape.size(); }

Bytes ArrayEnvelope::bytes() const {
  Bytes out;
  out.reserve(size_bytes());
  put_bytes(out, std::as_bytes(std::span(kEnvelopeMark)));
  put_byte(out, kEnvelopeVersion);
  put_byte(out, static_cast<uint64_t>(kind));
  put_fixed(out, shape.size(), 2);
  for (const uint64_t word : {values_bytes, mask_bytes, fill_bits[0], fill_bits[1]}) {
    put_fixed(out, word, 8);
  }
  for (const uint64_t length : shape) put_fixed(out, length, 8);
  put_fixed(out, XXH3_64bits(out.data(), out.size()), 8);
  return out;
}

std::optional<ArrayEnvelope> ArrayEnvelope::parse(ByteSpan all) {
  if (!starts_with(all, kEnvelopeMark)) return std::nullopt;
  expect_whole(all.size() >= kFixedBytes, "the array's header is cut short");
  ArrayEnvelope envelope;
  envelope.shape.resize(ByteReader(all.subspan(kRankAt)).fixed(2));
  const size_t size = envelope.size_bytes();
  expect_whole(all.size() >= size, "the array's header is cut short");
  expect_whole(ByteReader(all.subspan(size - 8)).fixed(8) == XXH3_64bits(all.data(), size - 8),
               "the array's header does not match its checksum");
  ByteReader in(all.subspan(kEnvelopeMark.size()));
  if (in.byte() != kEnvelopeVersion) {
    throw Error(Fault::kNewerFormat, "the array is of a later format; upgrade cubelet to read it");
  }
  envelope.kind = static_cast<ValueKind>(in.byte());
  expect_whole(envelope.kind <= ValueKind::kBool, "the array's header is malformed");
  in.fixed(2);
  envelope.values_bytes = in.fixed(8);
  envelope.mask_bytes = in.fixed(8);
  envelope.fill_bits = {in.fixed(8), in.fixed(8)};
  for (uint64_t& length : envelope.shape) length = in.fixed(8);
  const uint64_t rest = all.size() - size;
  expect_whole(envelope.values_bytes <= rest && envelope.mask_bytes == rest - envelope.values_bytes,
               "the array is cut short, or other bytes follow it");
  return envelope;
}

Dims coded_shape(Dims shape, ValueKind kind) {
  if (kind == ValueKind::kComplex) shape.push_back(2);
  if (shape.empty()) return {1};
  while (shape.size() > kRank) {
    shape[1] = product(Dims{shape[0], shape[1]});
    shape.erase(shape.begin());
  }
  return shape;
}

bool is_encoded_array(ByteSpan first_bytes) {
  return starts_with(first_bytes, kEnvelopeMark) || starts_with(first_bytes, kValuesMark);
}

}  // namespace cubelet
