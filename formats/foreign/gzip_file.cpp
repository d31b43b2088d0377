#include "formats/foreign/gzip_file.hpp"

#include <zlib.h>

#include <cstring>

#include "base/bytes.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

constexpr uint64_t kGzipStepBytes = 256 << 10;

// Feeds a file to zlib, in either direction.
class GzipStream {
 public:
  GzipStream(const File& source, bool packs, uint64_t step_bytes)
      : source_(source), end_(source.size()), packs_(packs), input_(step_bytes) {
    // A header is added by hand, and read by zlib.
    const int status = packs
                           ? deflateInit2(&state, 6, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY)
                           : inflateInit2(&state, 16 + MAX_WBITS);
    if (status != Z_OK) throw std::bad_alloc();
  }
  GzipStream(const GzipStream&) = delete;
  GzipStream& operator=(const GzipStream&) = delete;
  ~GzipStream() { packs_ ? deflateEnd(&state) : inflateEnd(&state); }

  [[nodiscard]] uint64_t consumed_bytes() const { return read_bytes_ - state.avail_in; }
  [[nodiscard]] bool has_read_all() const { return read_bytes_ == end_; }

  // Returns the input that is new, if the old is used up.
  ByteSpan prepare(std::span<std::byte> output) {
    state.next_out = reinterpret_cast<Bytef*>(output.data());
    state.avail_out = output.size();
    if (state.avail_in > 0) return {};
    const auto fresh =
        std::span(input_).first(std::min<uint64_t>(input_.size(), end_ - read_bytes_));
    source_.read(std::exchange(read_bytes_, read_bytes_ + fresh.size()), fresh);
    state.next_in = reinterpret_cast<Bytef*>(fresh.data());
    state.avail_in = fresh.size();
    return fresh;
  }

  z_stream state{};

 private:
  const File& source_;
  uint64_t end_;
  bool packs_;
  Bytes input_;
  uint64_t read_bytes_ = 0;
};

}  // namespace

bool has_gzip_mark(std::string_view head) { return head.starts_with("\x1f\x8b\x08"); }

std::string inflated_head(const File& packed, uint64_t count) {
  GzipStream stream(packed, /*packs=*/false, 2 * count);
  std::string head(count, 0);
  stream.prepare(std::as_writable_bytes(std::span(head)));
  inflate(&stream.state, Z_NO_FLUSH);
  return head.substr(0, count - stream.state.avail_out);
}

std::string inflate_file(const File& packed, File& plain) {
  GzipStream stream(packed, /*packs=*/false, kGzipStepBytes);
  Bytes output(kGzipStepBytes);
  // Under Z_BLOCK, zlib stops after the header.
  stream.prepare(output);
  int status = inflate(&stream.state, Z_BLOCK);
  std::string header(stream.consumed_bytes(), 0);
  packed.read(0, std::as_writable_bytes(std::span(header)));
  constexpr int kExtraFieldFlag = 4;  // bgzip keeps the size of a block there
  if (header.size() < 10 || header.size() > 4096 || (header[3] & kExtraFieldFlag) != 0)
    header.clear();
  for (uint64_t size = 0; status != Z_STREAM_END || stream.consumed_bytes() < packed.size();) {
    if (status == Z_STREAM_END) inflateReset(&stream.state);  // another member follows
    if (status == Z_BUF_ERROR) throw Failure("it is cut short: its gzip stream has no end");
    if (status < 0 || status == Z_NEED_DICT) {
      throw Failure("its gzip stream is damaged before byte {}: {}", stream.consumed_bytes(),
                    stream.state.msg != nullptr ? stream.state.msg : zError(status));
    }
    stream.prepare(output);
    status = inflate(&stream.state, Z_NO_FLUSH);
    const ByteSpan fresh = ByteSpan(output).first(output.size() - stream.state.avail_out);
    plain.write(std::exchange(size, size + fresh.size()), fresh);
  }
  return header;
}

void deflate_file(const File& plain, std::string header, File& packed) {
  if (header.empty()) header.assign("\x1f\x8b\x08\0\0\0\0\0\0\xff", 10);
  uint64_t size = 0;
  const auto add = [&](ByteSpan bytes) {
    packed.write(std::exchange(size, size + bytes.size()), bytes);
  };
  add(std::as_bytes(std::span(header)));
  GzipStream stream(plain, /*packs=*/true, kGzipStepBytes);
  Bytes output(kGzipStepBytes);
  uLong sum = crc32(0, nullptr, 0);
  for (int status = Z_OK; status != Z_STREAM_END;) {
    const ByteSpan fresh = stream.prepare(output);
    if (!fresh.empty())
      sum = crc32_z(sum, reinterpret_cast<const Bytef*>(fresh.data()), fresh.size());
    status = deflate(&stream.state, stream.has_read_all() ? Z_FINISH : Z_NO_FLUSH);
    add(ByteSpan(output).first(output.size() - stream.state.avail_out));
  }
  Bytes trailer;
  put_fixed(trailer, sum, 4);
  put_fixed(trailer, stream.consumed_bytes(), 4);
  add(trailer);
}

}  // namespace cubelet
