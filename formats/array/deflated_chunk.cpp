#include "formats/array/deflated_chunk.hpp"

#include "base/shuffle.hpp"
#include "formats/array/zlib_stream.hpp"

namespace cubelet {

Bytes deflated_chunk(const Strided& values, const Dims& count, const Dims& chunk, Element element,
                     uint64_t pad_bits) {
  Bytes plain(product(chunk, element.size()));
  const Strided whole = Strided::dense(plain.data(), chunk, element.size());
  if (count != chunk) fill_values(whole, chunk, element, pad_bits, element.foreign_order());
  copy_values(whole, values, count, element.size(), element.foreign_order());
  Bytes shuffled(plain.size());
  shuffle_bytes(shuffled.data(), plain, element.stored_size(), /*undo=*/false);
  plain.resize(zlib_stream_limit(shuffled.size()));
  const size_t size = write_zlib_stream(shuffled, plain, kDeflateLevel);
  return {plain.data(), plain.data() + size};
}

}  // namespace cubelet
