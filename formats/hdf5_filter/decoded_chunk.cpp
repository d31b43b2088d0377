#include "formats/hdf5_filter/decoded_chunk.hpp"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

namespace cubelet::h5 {
namespace {

constexpr size_t kLeastSharedBytes = size_t{1}
                                     << 20;  // a smaller copy costs no more than a mapping
constexpr int kMostSharedChunks = 64;        // each takes one of the host's descriptors
constexpr size_t kBlockHeaderBytes = 2 * sizeof(size_t);

size_t page_bytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

bool is_malloc_glibcs() {
  const auto library_of = [](const char* name) {
    Dl_info found{};
    return dladdr(dlsym(RTLD_DEFAULT, name), &found) != 0 ? found.dli_fbase : nullptr;
  };
  static const void* const glibc = library_of("gnu_get_libc_version");
  static const bool is_so =
      glibc != nullptr && library_of("malloc") == glibc && library_of("free") == glibc;
  return is_so;
}

// A block that has a mapping to itself, so that `free` unmaps whatever has been put there; or null.
// glibc maps a request that no heap has room for, and keeps the mapping when the block shrinks.
// Only such a block fills whole pages after its header: one on a heap is 8 bytes longer.
std::byte* malloc_in_own_mapping(size_t size_bytes) {
  constexpr size_t kPastAnyHeap = size_t{1} << 30;
  void* large = std::malloc(size_bytes + kPastAnyHeap);
  if (large == nullptr) return nullptr;
  void* block = std::realloc(large, size_bytes);
  if (block == nullptr) {
    std::free(large);
    return nullptr;
  }
  if (reinterpret_cast<uintptr_t>(block) % page_bytes() == kBlockHeaderBytes &&
      (malloc_usable_size(block) + kBlockHeaderBytes) % page_bytes() == 0) {
    return static_cast<std::byte*>(block);
  }
  std::free(block);
  return nullptr;
}

// In a file that lies in memory and is written once. The values start where they do in a block's
// mapping, so that the file's pages can stand in for the block's until someone writes to them.
class SharedChunk final : public DecodedChunk {
 public:
  explicit SharedChunk(ByteSpan values) : file_bytes_(kBlockHeaderBytes + values.size()) {
    rlimit largest_file{};  // past which a write would end the process
    if (++live_count > kMostSharedChunks || getrlimit(RLIMIT_FSIZE, &largest_file) != 0 ||
        largest_file.rlim_cur < file_bytes_) {
      return;
    }
    descriptor_ = memfd_create("cubelet chunk", MFD_CLOEXEC);
    if (descriptor_ >= 0 && fstat(descriptor_, &identity_) == 0 &&
        pwrite(descriptor_, values.data(), values.size(), kBlockHeaderBytes) ==
            std::ssize(values)) {
      pages_ = mmap(nullptr, file_bytes_, PROT_READ, MAP_SHARED, descriptor_, 0);
    }
  }
  SharedChunk(const SharedChunk&) = delete;
  SharedChunk& operator=(const SharedChunk&) = delete;
  ~SharedChunk() override {
    if (is_made()) munmap(pages_, file_bytes_);
    if (has_descriptor()) close(descriptor_);
    --live_count;
  }

  [[nodiscard]] bool is_made() const { return pages_ != MAP_FAILED; }
  [[nodiscard]] ByteSpan values() const override {
    return ByteSpan(static_cast<const std::byte*>(pages_), file_bytes_).subspan(kBlockHeaderBytes);
  }
  [[nodiscard]] std::shared_ptr<const DecodedChunk> in_shared_pages() const override {
    return nullptr;
  }

  [[nodiscard]] void* buffer_without_copy() const override {
    std::byte* block = has_descriptor() ? malloc_in_own_mapping(values().size()) : nullptr;
    if (block == nullptr) return nullptr;
    // The first page also holds the block's header.
    const size_t copied = page_bytes() - kBlockHeaderBytes;
    std::memcpy(block, values().data(), copied);
    if (mmap(block + copied, values().size() - copied, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_FIXED, descriptor_,
             static_cast<off_t>(page_bytes())) != MAP_FAILED) {
      return block;
    }
    std::free(block);
    return nullptr;
  }

 private:
  // A host may close every descriptor, and open other files under their numbers.
  [[nodiscard]] bool has_descriptor() const {
    struct stat now {};
    return descriptor_ >= 0 && fstat(descriptor_, &now) == 0 && now.st_dev == identity_.st_dev &&
           now.st_ino == identity_.st_ino;
  }

  static inline std::atomic<int> live_count = 0;
  size_t file_bytes_;
  int descriptor_ = -1;
  struct stat identity_ {};
  void* pages_ = MAP_FAILED;
};

class PrivateChunk final : public DecodedChunk {
 public:
  explicit PrivateChunk(Bytes values) : values_(std::move(values)) {}

  [[nodiscard]] ByteSpan values() const override { return values_; }
  [[nodiscard]] std::shared_ptr<const DecodedChunk> in_shared_pages() const override {
    if (values_.size() < kLeastSharedBytes || !is_malloc_glibcs()) return nullptr;
    auto shared = std::make_shared<const SharedChunk>(values_);
    return shared->is_made() ? shared : nullptr;
  }
  [[nodiscard]] void* buffer_without_copy() const override { return nullptr; }

 private:
  Bytes values_;
};

}  // namespace

std::shared_ptr<const DecodedChunk> DecodedChunk::of(Bytes values) {
  return std::make_shared<const PrivateChunk>(std::move(values));
}

}  // namespace cubelet::h5
