#include "formats/hdf5/source.hpp"

#include <unistd.h>

#include "formats/failure.hpp"

namespace cubelet::formats::h5 {
namespace {

constexpr const char* kSetUp = "set up libhdf5";

// The switch that h5clear uses to open a file that is shorter than its header says.
bool allow_cut(hid_t access) {
  hbool_t skip = true;
  return H5Pexist(access, "skip_eof_check") > 0 && H5Pset(access, "skip_eof_check", &skip) >= 0;
}

}  // namespace

bool has_signature(const File& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  constexpr uint64_t kSmallestUserBlock = 512;
  std::string found(kSignature.size(), 0);
  const uint64_t size = file.size();
  for (uint64_t at = 0; at + found.size() <= size; at = std::max(kSmallestUserBlock, 2 * at)) {
    file.read(at, std::as_writable_bytes(std::span(found)));
    if (found == kSignature) return true;
  }
  return false;
}

Handle file_access_list() {
  start_library();
  register_filter_name();
  Handle access = new_list(H5P_FILE_ACCESS);
  // Serves the filters that only libhdf5 can run, when a slab cuts through their chunks.
  constexpr size_t kCacheSlots = 2053;
  constexpr size_t kCacheBytes = size_t{64} << 20;
  check(H5Pset_cache(access, 0, kCacheSlots, kCacheBytes, 1), kSetUp);
  // Contiguous values are also moved by offset, so the library must keep no copy of them.
  check(H5Pset_sieve_buf_size(access, 0), kSetUp);
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERS_MINOR == 10)
  check(H5Pset_file_locking(access, true, /*ignore_when_disabled=*/true), kSetUp);
#endif
  return access;
}

Source::Source(const std::string& path, const File& file, bool salvage)
    : folder_(path.substr(0, path.rfind('/') + 1)), file_(file), seal_(check_seal(file)) {
  if (seal_.state == SealState::kBroken) {
    if (!salvage) {
      throw Failure(
          "is damaged outside its compressed values: its seal is broken; restore it from a copy, "
          "or try decompress --salvage");
    }
    doubts_.emplace_back("its seal is broken: structure, attributes or copied values are damaged");
  }
  const Handle access = file_access_list();
  hid_t id = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access);
  if (id < 0 && salvage && allow_cut(access)) {
    id = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access);
    doubts_.emplace_back("it is cut short: copied values that lay past its end read as zeros");
  }
  id_ = Handle(id, "open it as HDF5");
  const Handle creation(H5Fget_create_plist(id_), "read its header");
  check(H5Pget_userblock(creation, &user_block_bytes_), "read its header");
  tree_ = walk(id_, /*skip_damage=*/!doubts_.empty());
  doubts_.insert(doubts_.end(), tree_.unreadable.begin(), tree_.unreadable.end());
}

Handle Source::open(const Object& object) const {
  return {H5Oopen_by_addr(id_, object.address), "open it"};
}

std::string Source::locate(const std::string& name) const {
  const bool beside = !name.starts_with('/') && access((folder_ + name).c_str(), F_OK) == 0;
  return beside ? folder_ + name : name;
}

}  // namespace cubelet::formats::h5
