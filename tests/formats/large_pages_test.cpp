#include "formats/io/large_pages.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <thread>

#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

constexpr uint64_t kPage = LargePages::kPageBytes;

std::vector<std::byte> counting_bytes(size_t size) {
  std::vector<std::byte> bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>(i % 251 + 1);
  return bytes;
}

std::vector<std::byte> contents(const File& file) {
  std::vector<std::byte> bytes(file.size());
  file.read(0, bytes);
  return bytes;
}

TEST(large_pages, threads_write_pieces_of_any_size_and_the_file_keeps_its_length) {
  const std::vector<std::byte> wanted = counting_bytes(5 * kPage + 77);
  for (const size_t piece : {size_t{10'007}, size_t{300'001}, kPage + 5}) {
    File file(memfd_create("pages", 0));
    file.reserve(0, wanted.size());
    LargePages pages(file, wanted.size());
    std::atomic<size_t> next = 0;
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (size_t at = next.fetch_add(piece); at < wanted.size(); at = next.fetch_add(piece))
          pages.write(at, std::span(wanted).subspan(at, std::min(piece, wanted.size() - at)));
      });
    }
    threads.clear();
    EXPECT_TRUE(contents(file) == wanted) << piece;
  }
}

TEST(large_pages, covering_keeps_the_bytes_that_are_there) {
  std::vector<std::byte> wanted = counting_bytes(kPage + 9);
  File file(memfd_create("pages", 0));
  file.write(0, wanted);
  LargePages(file, UINT64_MAX).cover(5, 2 * kPage);
  wanted.resize(std::max<size_t>(wanted.size(), file.size()));
  EXPECT_TRUE(contents(file) == wanted);
}

TEST(large_pages, a_file_that_cannot_grow_fails_the_write_and_raises_no_signal) {
  File file(memfd_create("pages", MFD_ALLOW_SEALING));
  file.truncate(kPage);
  ASSERT_EQ(fcntl(file.descriptor(), F_ADD_SEALS, F_SEAL_GROW), 0);
  LargePages pages(file, UINT64_MAX);
  EXPECT_THROW(pages.write(0, counting_bytes(2 * kPage)), WriteFailure);
}

TEST(large_pages, a_file_that_was_cut_after_it_was_covered_is_still_written) {
  const std::vector<std::byte> wanted = counting_bytes(kPage);
  File file(memfd_create("pages", 0));
  LargePages pages(file, UINT64_MAX);
  pages.cover(0, kPage);
  file.truncate(0);
  pages.write(0, wanted);
  EXPECT_TRUE(contents(file) == wanted);
}

}  // namespace
}  // namespace cubelet
