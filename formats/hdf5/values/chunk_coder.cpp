#include "formats/hdf5/values/chunk_coder.hpp"

#include <libdeflate.h>

#include "base/shuffle.hpp"
#include "formats/hdf5/library/packers.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr unsigned kMaxGzipLevel = 9;

template <class Coder>
std::unique_ptr<Coder, void (*)(Coder*)> own(Coder* coder, void (*release)(Coder*)) {
  if (coder == nullptr) throw std::bad_alloc();
  return {coder, release};
}

}  // namespace

bool ChunkCoder::handles(const Dataset& dataset) {
  if (!dataset.element || dataset.storage.layout != H5D_CHUNKED) return false;
  unsigned options = 0;  // the only one leaves edge chunks unfiltered
  if (H5Pget_chunk_opts(dataset.creation, &options) < 0 || options != 0) return false;
  std::span<const Filter> rest = dataset.storage.filters;
  const auto starts_with = [&](int id) {
    return !rest.empty() && rest[0].id == id && rest[0].values.size() == 1;
  };
  if (starts_with(H5Z_FILTER_SHUFFLE) && rest[0].values[0] == dataset.element->stored_size()) {
    rest = rest.subspan(1);
  }
  if ((starts_with(H5Z_FILTER_DEFLATE) && rest[0].values[0] <= kMaxGzipLevel) ||
      (!rest.empty() && packer_of(rest[0].id) != nullptr)) {
    rest = rest.subspan(1);
  }
  return rest.empty();
}

ChunkCoder::ChunkCoder(const Dataset& dataset)
    : filters_(dataset.storage.filters),
      value_size_(dataset.element->stored_size()),
      chunk_bytes_(product(dataset.storage.chunk, dataset.element->size())) {}

std::span<std::byte> ChunkCoder::decode(std::span<std::byte> stored, uint32_t skipped_filters) {
  const auto applied = [&](int id) {
    for (size_t i = 0; i < filters_.size(); ++i) {
      if (filters_[i].id == id) return (skipped_filters >> i & 1) == 0;
    }
    return false;
  };
  if (applied(H5Z_FILTER_DEFLATE)) stored = inflate(stored);
  for (const Filter& filter : filters_) {
    if (packer_of(filter.id) != nullptr && applied(filter.id)) {
      stored = run_packer(filter, stored, /*undo=*/true);
    }
  }
  if (stored.size() != chunk_bytes_) throw Failure("the chunk is damaged: its length is wrong");
  return applied(H5Z_FILTER_SHUFFLE) ? shuffle(stored, /*undo=*/true) : stored;
}

std::span<std::byte> ChunkCoder::encode(std::span<std::byte> values) {
  for (const Filter& filter : filters_) {
    if (filter.id == H5Z_FILTER_SHUFFLE) {
      values = shuffle(values, /*undo=*/false);
    } else {
      values = filter.id == H5Z_FILTER_DEFLATE ? deflate(values, filter.values[0])
                                               : run_packer(filter, values, /*undo=*/false);
    }
  }
  return values;
}

std::span<std::byte> ChunkCoder::spare(std::span<std::byte> in_use, size_t size) {
  return buffers_[in_use.data() == buffers_[0].data() ? 1 : 0].take(size);
}

std::span<std::byte> ChunkCoder::inflate(std::span<std::byte> from) {
  const auto to = spare(from, chunk_bytes_);
  const auto coder = own(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (libdeflate_zlib_decompress(coder.get(), from.data(), from.size(), to.data(), to.size(),
                                 nullptr) != LIBDEFLATE_SUCCESS) {
    throw Failure("the chunk is damaged: gzip cannot be undone");
  }
  return to;
}

std::span<std::byte> ChunkCoder::deflate(std::span<std::byte> from, unsigned level) {
  const auto coder =
      own(libdeflate_alloc_compressor(static_cast<int>(level)), libdeflate_free_compressor);
  const auto to = spare(from, libdeflate_zlib_compress_bound(coder.get(), from.size()));
  return to.first(
      libdeflate_zlib_compress(coder.get(), from.data(), from.size(), to.data(), to.size()));
}

std::span<std::byte> ChunkCoder::run_packer(const Filter& filter, std::span<std::byte> from,
                                            bool undo) {
  const Packer& packer = *packer_of(filter.id);
  const auto to = spare(from, undo ? chunk_bytes_ : packed_limit(from.size()));
  return to.first((undo ? packer.unpack : packer.pack)(filter.values, from, to));
}

std::span<std::byte> ChunkCoder::shuffle(std::span<std::byte> from, bool undo) {
  if (value_size_ == 1) return from;
  const auto to = spare(from, from.size());
  shuffle_bytes(to.data(), from, value_size_, undo);
  return to;
}

}  // namespace cubelet::h5
