#include "formats/array/deflated_chunk.hpp"

#include <libdeflate.h>

#include <memory>

#include "base/shuffle.hpp"

namespace cubelet {

Bytes deflated_chunk(const Strided& values, const Dims& count, const Dims& chunk, Element element,
                     uint64_t pad_bits) {
  Bytes plain(product(chunk, element.size()));
  const Strided whole = Strided::dense(plain.data(), chunk, element.size());
  if (count != chunk) fill_values(whole, chunk, element, pad_bits, element.foreign_order());
  copy_values(whole, values, count, element.size(), element.foreign_order());
  Bytes shuffled(plain.size());
  shuffle_bytes(shuffled.data(), plain, element.stored_size(), /*undo=*/false);
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> coder(
      libdeflate_alloc_compressor(kDeflateLevel), libdeflate_free_compressor);
  if (!coder) throw std::bad_alloc();
  plain.resize(libdeflate_zlib_compress_bound(coder.get(), shuffled.size()));
  const size_t size = libdeflate_zlib_compress(coder.get(), shuffled.data(), shuffled.size(),
                                               plain.data(), plain.size());
  return {plain.data(), plain.data() + size};
}

}  // namespace cubelet
