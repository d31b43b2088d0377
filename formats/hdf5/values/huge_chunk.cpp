#include "formats/hdf5/values/huge_chunk.hpp"

#include <zlib.h>

#include "base/buffer.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr uint64_t kStepBytes = uint64_t{1} << 20;

// A stretch of a file, inflated or as it is.
class ByteSource {
 public:
  ByteSource(const File& file, Extent extent, bool inflates)
      : file_(file), left_(extent), inflates_(inflates) {
    if (inflateInit(&stream_) != Z_OK) throw std::bad_alloc();
  }
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  ~ByteSource() { inflateEnd(&stream_); }

  // Returns how many it gave, which is fewer than all only at the end.
  size_t read(std::span<std::byte> bytes) {
    if (!inflates_) return fetch(bytes);
    stream_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_out = bytes.size();
    for (int status = Z_OK; status != Z_STREAM_END && stream_.avail_out > 0;) {
      if (stream_.avail_in == 0) {
        stream_.avail_in = fetch(input_.take(kStepBytes));
        stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
      }
      status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END) {
        throw Failure("the chunk is damaged: gzip cannot be undone");
      }
    }
    return bytes.size() - stream_.avail_out;
  }

 private:
  size_t fetch(std::span<std::byte> bytes) {
    const uint64_t size = std::min<uint64_t>(bytes.size(), left_.size);
    file_.read(left_.offset, bytes.first(size));
    left_ = {left_.offset + size, left_.size - size};
    return size;
  }

  const File& file_;
  Extent left_;
  bool inflates_;
  z_stream stream_{};
  Buffer input_;
};

}  // namespace

bool stream_chunk(const SourceFile& source, const Dataset& dataset, const Chunks& chunks,
                  const Dims& corner, std::span<std::byte> values) {
  const Pipeline& filters = dataset.storage.filters;
  const auto has = [&](int id) { return std::ranges::count(filters, id, &Filter::id); };
  const std::optional<Extent> extent = chunks.extent(corner);
  if (!extent || has(H5Z_FILTER_SHUFFLE) + has(H5Z_FILTER_DEFLATE) != std::ssize(filters)) {
    return false;
  }
  ByteSource bytes(source.file(), *extent, has(H5Z_FILTER_DEFLATE) > 0);
  const size_t plane_count = has(H5Z_FILTER_SHUFFLE) > 0 ? dataset.element->size() : 1;
  const uint64_t plane_bytes = values.size() / plane_count;
  constexpr const char* kWrongLength = "the chunk is damaged: its length is wrong";
  Buffer buffer;
  for (size_t plane = 0; plane < plane_count; ++plane) {
    for (uint64_t first = 0; first < plane_bytes; first += kStepBytes) {
      const uint64_t size = std::min(kStepBytes, plane_bytes - first);
      const auto step = plane_count == 1 ? values.subspan(first, size) : buffer.take(size);
      if (bytes.read(step) != size) throw Failure("{}", kWrongLength);
      if (plane_count == 1) continue;
      for (uint64_t i = 0; i < size; ++i) values[(first + i) * plane_count + plane] = step[i];
    }
  }
  // This also has zlib check its sum.
  if (bytes.read(buffer.take(1)) != 0) throw Failure("{}", kWrongLength);
  return true;
}

}  // namespace cubelet::h5
