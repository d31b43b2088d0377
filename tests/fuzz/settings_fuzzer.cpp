// The filter's settings and an encoded array's envelope, both of which come from files.
#include <cstdlib>

#include "formats/encoded/array_envelope.hpp"
#include "formats/hdf5_filter/filter_settings.hpp"

namespace {

using namespace cubelet;
using namespace cubelet;

void try_settings(ByteSpan bytes) {
  h5::FilterValues values;
  for (ByteReader in(bytes); in.rest().size() >= 4;) values.push_back(in.fixed(4));
  h5::asked_request(values);
  h5::asked_fill(values, static_cast<Type>(bytes.size() % kTypeCount));
  const std::optional<ChunkFormat> format = h5::chunk_format_of(values);
  if (format && h5::chunk_format_of(h5::filter_values(*format, 0))->lengths != format->lengths) {
    std::abort();
  }
}

// It is given a true checksum, so that its fields are reached.
void try_envelope(ByteSpan bytes) {
  ArrayEnvelope::parse(bytes);
  ByteReader in(bytes);
  ArrayEnvelope envelope{Dims(in.byte() % 8), static_cast<ValueKind>(in.byte() % 4), in.varint(),
                         in.varint()};
  for (uint64_t& length : envelope.shape) length = in.varint();
  Bytes all = envelope.bytes();
  put_bytes(all, in.rest());
  const ArrayEnvelope parsed = ArrayEnvelope::parse(all).value();
  if (parsed.shape != envelope.shape || coded_shape(parsed.shape, parsed.kind).size() > kRank) {
    std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const auto attempt : {try_settings, try_envelope}) {
    try {
      attempt(std::as_bytes(std::span(data, size)));
    } catch (const Error&) {
    }
  }
  return 0;
}
