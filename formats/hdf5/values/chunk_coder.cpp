#include "formats/hdf5/values/chunk_coder.hpp"

#include "base/shuffle.hpp"
#include "formats/array/zlib_stream.hpp"
#include "formats/hdf5/library/packers.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr unsigned kMaxGzipLevel = 9;

std::span<std::byte> inflate_chunk(std::span<std::byte> from, std::span<std::byte> to) {
  if (!read_zlib_stream(from, to)) throw Failure("the chunk is damaged: gzip cannot be undone");
  return to;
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

std::span<std::byte> ChunkCoder::decode(std::span<std::byte> stored, uint32_t skipped_filters,
                                        std::byte* room) {
  const auto require_whole = [&] {
    if (stored.size() != chunk_bytes_) throw Failure("the chunk is damaged: its length is wrong");
  };
  for (size_t i = filters_.size(); i-- > 0;) {
    if ((skipped_filters >> i & 1) != 0) continue;
    const Filter& filter = filters_[i];
    const auto to =
        i == 0 && room != nullptr ? std::span(room, chunk_bytes_) : spare(stored, chunk_bytes_);
    if (filter.id == H5Z_FILTER_SHUFFLE) {
      require_whole();
      shuffle_bytes(to.data(), stored, value_size_, /*undo=*/true);
      stored = to;
    } else {
      stored = filter.id == H5Z_FILTER_DEFLATE
                   ? inflate_chunk(stored, to)
                   : to.first(packer_of(filter.id)->unpack(filter.values, stored, to));
    }
  }
  require_whole();
  return stored;
}

std::span<std::byte> ChunkCoder::encode(std::span<std::byte> values) {
  for (const Filter& filter : filters_) {
    if (filter.id == H5Z_FILTER_SHUFFLE) {
      const auto to = spare(values, values.size());
      shuffle_bytes(to.data(), values, value_size_, /*undo=*/false);
      values = to;
    } else if (filter.id == H5Z_FILTER_DEFLATE) {
      const auto to = spare(values, zlib_stream_limit(values.size()));
      values = to.first(write_zlib_stream(values, to, static_cast<int>(filter.values[0])));
    } else {
      const auto to = spare(values, packed_limit(values.size()));
      values = to.first(packer_of(filter.id)->pack(filter.values, values, to));
    }
  }
  return values;
}

std::span<std::byte> ChunkCoder::spare(std::span<std::byte> in_use, size_t size) {
  return buffers_[in_use.data() == buffers_[0].data() ? 1 : 0].take(size);
}

}  // namespace cubelet::h5
