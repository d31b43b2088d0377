// The chunk formats of the filters that people most often add to libhdf5: LZF, Blosc, LZ4,
// bitshuffle and zstd. They are built in, so they need no plugin, and can run on many threads.
#pragma once

#include <cstddef>
#include <span>

namespace cubelet::h5 {

// From The HDF Group's list of registered filters.
enum : int {
  kLzo = 305,
  kBzip2 = 307,
  kLzf = 32000,
  kBlosc = 32001,
  kSnappy = 32003,
  kLz4 = 32004,
  kBitshuffle = 32008,
  kZstd = 32015,
  kBlosc2 = 32026,
};

// Each function takes the filter's settings as a dataset stores them, and throws Failure.
struct Packer {
  using Values = std::span<const unsigned>;
  using From = std::span<const std::byte>;
  using To = std::span<std::byte>;

  int id;
  const char* name;
  // At least the size of what was packed.
  size_t (*unpacked_limit)(Values, From packed);
  // These two return how much of `to` they filled.
  size_t (*unpack)(Values, From packed, To to);
  size_t (*pack)(Values, From plain, To to);
};

// Null for any other filter.
const Packer* packer_of(int id);
// Room enough for any packer.
size_t packed_limit(size_t plain_bytes);

}  // namespace cubelet::h5
