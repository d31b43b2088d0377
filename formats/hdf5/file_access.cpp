#include "formats/hdf5/file_access.hpp"

#include <fcntl.h>

#include "formats/hdf5/filters.hpp"

namespace cubelet::formats::h5 {

Handle file_access_list() {
  constexpr const char* kSetUp = "set up libhdf5";
  start_library();
  register_filter_name();
  Handle access = new_list(H5P_FILE_ACCESS);
  // Offsets and descriptors are those of one plain file, whatever HDF5_DRIVER says.
  check(H5Pset_fapl_sec2(access), kSetUp);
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

int claim_descriptor(hid_t file) {
  void* handle = nullptr;
  check(H5Fget_vfd_handle(file, H5P_DEFAULT, &handle), "find the file's descriptor");
  const int descriptor = *static_cast<int*>(handle);
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  return descriptor;
}

}  // namespace cubelet::formats::h5
