// A file in tmpfs gets its memory 4 KiB at a time, under a lock that lets one thread write at once.
// Pages of 2 MiB cost far less, and many threads can get them and fill them side by side.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "formats/io/file.hpp"

namespace cubelet {

// Safe from many threads. On other file systems, and where the kernel has no large page to give,
// the file is written as any other is, and a full one is reported in the same way.
class LargePages {
 public:
  static constexpr uint64_t kPageBytes = uint64_t{2} << 20;

  // No page reaches past `limit`. The file must outlive this.
  LargePages(File& file, uint64_t limit);
  ~LargePages();

  // Gives the file the pages that hold these bytes, if it can. That changes none of its bytes, but
  // it may grow to the end of the last page.
  void cover(uint64_t offset, uint64_t size);
  // As File::write.
  void write(uint64_t offset, std::span<const std::byte> bytes);
  // True if `cover` may have made the file grow. Not while other calls run.
  [[nodiscard]] bool is_in_use() const { return !pages_.empty(); }

 private:
  enum class Page : uint8_t { kUntried, kInWork, kLarge, kSmall };

  class Mapping;

  bool make_large(uint64_t first, uint64_t end);
  bool are_large(uint64_t first, uint64_t end);

  File& file_;
  uint64_t page_count_;
  std::mutex mutex_;
  std::condition_variable settled_;
  std::vector<Page> pages_;
  std::unique_ptr<Mapping> mapping_;  // of them all, from the first use on
};

}  // namespace cubelet
