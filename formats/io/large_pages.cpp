#include "formats/io/large_pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <tuple>

namespace cubelet {
namespace {

// MADV_POPULATE_WRITE and MADV_COLLAPSE, which headers from before Linux 6.1 lack.
constexpr int kPopulateAdvice = 23;
constexpr int kCollapseAdvice = 25;
constexpr uint64_t kMostBytes = uint64_t{64} << 30;
// Fewer are written sooner than their page is mapped.
constexpr size_t kLeastMappedBytes = 256 << 10;

uint64_t pages_up_to(uint64_t end) {
  return (end + LargePages::kPageBytes - 1) / LargePages::kPageBytes;
}

// The mapping must not take addresses that the codec will need.
bool has_addresses_to_spare() {
  rlimit addresses{};
  return getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur == RLIM_INFINITY;
}

// A large page mostly takes under a millisecond. It takes several, and longer than small ones do,
// if the kernel must compact memory for it, or if a virtual machine has given its free pages back
// to the host. Only about one in forty is then tried.
class Pace {
 public:
  // Returns what `make` does, or false if it is not worth trying.
  template <class Make>
  bool attempt(uint64_t page_count, const Make& make) {
    const auto pages = static_cast<double>(page_count);
    if (!add(0)) {
      add(pages * kMostLossMs / 40);
      return false;
    }
    const double start = thread_ms();
    const bool is_made = make();
    add(std::max(pages * kAllowedMs - (thread_ms() - start), -pages * kMostLossMs));
    return is_made;
  }

 private:
  // Of processor time. The first two are for each page. Credit is what quick ones have saved.
  static constexpr double kAllowedMs = 3;
  static constexpr double kMostLossMs = 3;
  static constexpr double kMostCreditMs = 9;

  static double thread_ms() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
  }

  // False if it is in debt.
  bool add(double ms) {
    const std::lock_guard lock(mutex_);
    credit_ms_ = std::min(credit_ms_ + ms, kMostCreditMs);
    return credit_ms_ >= 0;
  }

  std::mutex mutex_;
  double credit_ms_ = 0;
};

Pace machines_pace;

}  // namespace

// The file's pages, at addresses that are aligned as they are. To map and unmap for each write
// would make the threads wait for each other.
class LargePages::Mapping {
 public:
  Mapping(const File& file, uint64_t page_count)
      : room_bytes_((page_count + 1) * kPageBytes),
        room_(mmap(nullptr, room_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (room_ == MAP_FAILED) return;
    void* start = room_;
    size_t left = room_bytes_;
    std::align(kPageBytes, page_count * kPageBytes, start, left);
    if (mmap(start, page_count * kPageBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             file.descriptor(), 0) == start) {
      data_ = static_cast<std::byte*>(start);
    }
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (room_ != MAP_FAILED) munmap(room_, room_bytes_);
  }

  [[nodiscard]] std::byte* data() const { return data_; }
  // Fails where a touch would raise SIGBUS, and if nothing could be mapped.
  [[nodiscard]] bool advise(int advice, uint64_t first_page, size_t size) const {
    return data_ != nullptr && madvise(data_ + first_page * kPageBytes, size, advice) == 0;
  }
  // The pages stay the file's, and no longer count as the process's.
  void let_go(uint64_t first, uint64_t end) const {
    std::ignore = advise(MADV_DONTNEED, first, (end - first) * kPageBytes);
  }

 private:
  size_t room_bytes_;
  void* room_;
  std::byte* data_ = nullptr;
};

LargePages::LargePages(File& file, uint64_t limit)
    : file_(file),
      page_count_(limit >= kPageBytes && file.is_in_memory() && has_addresses_to_spare()
                      ? std::min(limit, kMostBytes) / kPageBytes
                      : 0) {}

LargePages::~LargePages() = default;

void LargePages::cover(uint64_t offset, uint64_t size) {
  const uint64_t end = std::min(page_count_, pages_up_to(offset + size));
  if (offset / kPageBytes >= end) return;
  std::unique_lock lock(mutex_);
  if (!mapping_) mapping_ = std::make_unique<Mapping>(file_, page_count_);
  if (pages_.size() < end) pages_.resize(end);
  for (uint64_t page = offset / kPageBytes; page < end;) {
    const uint64_t first = page;
    while (page < end && pages_[page] == Page::kUntried) pages_[page++] = Page::kInWork;
    if (page == first) {
      ++page;
      continue;
    }
    lock.unlock();
    const bool is_made =
        machines_pace.attempt(page - first, [&] { return make_large(first, page); });
    lock.lock();
    std::fill_n(&pages_[first], page - first, is_made ? Page::kLarge : Page::kSmall);
    settled_.notify_all();
  }
}

// The kernel makes a large page only within the file's size, and only round a small one. Each call
// to it waits for all processors, so one serves the whole run.
bool LargePages::make_large(uint64_t first, uint64_t end) {
  const auto last_byte = static_cast<off_t>(end * kPageBytes - 1);
  if (struct stat status{};
      fstat(file_.descriptor(), &status) != 0 ||
      (status.st_size <= last_byte && fallocate(file_.descriptor(), 0, last_byte, 1) != 0)) {
    return false;
  }
  bool is_made = true;
  for (uint64_t page = first; page < end && is_made; ++page)
    is_made = mapping_->advise(kPopulateAdvice, page, 1);
  is_made = is_made && mapping_->advise(kCollapseAdvice, first, (end - first) * kPageBytes);
  mapping_->let_go(first, end);
  return is_made;
}

bool LargePages::are_large(uint64_t first, uint64_t end) {
  std::unique_lock lock(mutex_);
  if (end > pages_.size()) return false;
  const auto count = [&](Page kind) {
    return static_cast<uint64_t>(
        std::ranges::count(std::span(pages_).subspan(first, end - first), kind));
  };
  settled_.wait(lock, [&] { return count(Page::kInWork) == 0; });
  return count(Page::kLarge) == end - first;
}

// A large page is the file's already, so no lack of room can stop the copy.
void LargePages::write(uint64_t offset, std::span<const std::byte> bytes) {
  cover(offset, bytes.size());
  const uint64_t first = offset / kPageBytes;
  const uint64_t end = pages_up_to(offset + bytes.size());
  if (!are_large(first, end) || bytes.size() < kLeastMappedBytes ||
      !mapping_->advise(kPopulateAdvice, first, (end - first) * kPageBytes)) {
    return file_.write(offset, bytes);
  }
  std::memcpy(mapping_->data() + offset, bytes.data(), bytes.size());
  mapping_->let_go(first, end);
}

}  // namespace cubelet
