#include "formats/array/zlib_stream.hpp"

#include <endian.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

namespace cubelet {
namespace {

constexpr uint16_t kNoiseBytes = 32 << 10;  // as far as a match can reach

// Of a block that is stored and is not the last (RFC 1951, section 3.2.4).
constexpr std::array<uint8_t, 5> kStoredHead = {0, kNoiseBytes & 0xff, kNoiseBytes >> 8,
                                                ~kNoiseBytes & 0xff, ~kNoiseBytes >> 8 & 0xff};

template <class Coder>
std::unique_ptr<Coder, void (*)(Coder*)> own(Coder* coder, void (*release)(Coder*)) {
  if (coder == nullptr) throw std::bad_alloc();
  return {coder, release};
}

// Tells, from samples, the stretches of one stream that would shrink by about 1% at most.
class NoiseTest {
 public:
  bool passes(ByteSpan stretch) { return is_even(stretch) && !repeats(stretch); }

 private:
  // Two bytes are hardly more often equal than by chance.
  static bool is_even(ByteSpan stretch) {
    constexpr size_t kStride = 7;  // no usual size of a value is a multiple of it
    std::array<uint32_t, 256> counts{};
    uint64_t equal_pairs = 0;
    for (size_t at = 0; at < stretch.size(); at += kStride)
      equal_pairs += counts[static_cast<uint8_t>(stretch[at])]++;
    const uint64_t count = stretch.size() / kStride;
    return equal_pairs * counts.size() < count * count / 2 * 106 / 100;
  }

  // The words that begin with one given byte are a sample that any copy of them shares.
  bool repeats(ByteSpan stretch) {
    constexpr int kFirstByte = 0x5a;
    constexpr int kMostHits = 3;  // of about 128
    int hits = 0;
    uint32_t word = 0;
    const std::byte* const end = stretch.data() + stretch.size() - sizeof word;
    for (const std::byte* at = stretch.data();; ++at) {
      at = static_cast<const std::byte*>(std::memchr(at, kFirstByte, end - at));
      if (at == nullptr) return hits > kMostHits;
      std::memcpy(&word, at, sizeof word);
      uint32_t& known = words_[(word * 0x9e3779b1 >> 16) % words_.size()];
      hits += known == word ? 1 : 0;
      known = word;
    }
  }

  std::array<uint32_t, 512> words_{};
};

}  // namespace

size_t zlib_stream_limit(size_t plain_bytes) {
  return libdeflate_zlib_compress_bound(nullptr, plain_bytes) +
         plain_bytes / kNoiseBytes * kStoredHead.size();
}

// libdeflate makes a stream of the rest. Stored blocks then go between its head and its blocks.
size_t write_zlib_stream(ByteSpan plain, std::span<std::byte> room, int level) {
  const auto coder = own(libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  ByteSpan rest = plain;
  size_t stretch_count = 0;
  for (NoiseTest noise; rest.size() >= kNoiseBytes && noise.passes(rest.first(kNoiseBytes));
       ++stretch_count) {
    rest = rest.subspan(kNoiseBytes);
  }
  const auto own_room = room.subspan(stretch_count * (kStoredHead.size() + kNoiseBytes));
  const size_t size = room.size() - own_room.size() +
                      libdeflate_zlib_compress(coder.get(), rest.data(), rest.size(),
                                               own_room.data(), own_room.size());
  if (stretch_count == 0) return size;
  constexpr size_t kStreamHeadBytes = 2;
  std::byte* to = std::copy_n(own_room.data(), kStreamHeadBytes, room.data());
  for (size_t i = 0; i < stretch_count; ++i) {
    to = std::ranges::copy(std::as_bytes(std::span(kStoredHead)), to).out;
    to = std::copy_n(&plain[i * kNoiseBytes], kNoiseBytes, to);
  }
  const uint32_t checksum = htobe32(libdeflate_adler32(1, plain.data(), plain.size()));
  std::memcpy(&room[size - sizeof checksum], &checksum, sizeof checksum);
  return size;
}

bool read_zlib_stream(ByteSpan stream, std::span<std::byte> plain) {
  const auto coder = own(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return libdeflate_zlib_decompress(coder.get(), stream.data(), stream.size(), plain.data(),
                                    plain.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace cubelet
