#include "formats/array/zlib_stream.hpp"

#include <gtest/gtest.h>
#include <zlib.h>

#include <random>

namespace cubelet {
namespace {

Bytes noise_of(size_t size, unsigned alphabet = 256) {
  std::mt19937 random(static_cast<unsigned>(size));
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() % alphabet);
  return bytes;
}

// The stream's size, once zlib has given the bytes back from it.
size_t checked_size(const Bytes& plain) {
  Bytes stream(zlib_stream_limit(plain.size()));
  stream.resize(write_zlib_stream(plain, stream, 1));
  Bytes back(plain.size() + 1);
  uLongf size = back.size();
  EXPECT_EQ(uncompress(reinterpret_cast<Bytef*>(back.data()), &size,
                       reinterpret_cast<const Bytef*>(stream.data()), stream.size()),
            Z_OK);
  back.resize(size);
  EXPECT_TRUE(back == plain);
  return stream.size();
}

TEST(zlib_stream, noise_hardly_grows_and_what_follows_it_still_shrinks) {
  for (const size_t noise_bytes : {1, 32'767, 32'768, 65'536, 200'001}) {
    Bytes plain = noise_of(noise_bytes);
    EXPECT_LT(checked_size(plain), noise_bytes + 64);
    plain.resize(noise_bytes + 100'000);
    EXPECT_LT(checked_size(plain), noise_bytes + 8000);
  }
}

TEST(zlib_stream, noise_that_repeats_or_uses_few_bytes_is_not_just_stored) {
  const Bytes row = noise_of(8192);
  Bytes rows;
  for (int i = 0; i < 32; ++i) rows.insert(rows.end(), row.begin(), row.end());
  EXPECT_LT(checked_size(rows), 2 * row.size());
  EXPECT_LT(checked_size(noise_of(200'000, 128)), 180'000U);
}

}  // namespace
}  // namespace cubelet
