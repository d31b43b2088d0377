#include "formats/hdf5/library/file_access.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>

#include "formats/hdf5/library/filters.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {

Handle file_access_list() {
  constexpr const char* kSetUp = "set up libhdf5";
  start_library();
  register_filters();
  Handle access = new_list(H5P_FILE_ACCESS);
  // Offsets and descriptors are those of one plain file, whatever HDF5_DRIVER says.
  check(H5Pset_fapl_sec2(access), kSetUp);
  constexpr size_t kCacheSlots = 2053;
  check(H5Pset_cache(access, 0, kCacheSlots, kChunkCacheBytes, 1), kSetUp);
  // Contiguous values are also moved by offset, so the library must keep no copy of them.
  check(H5Pset_sieve_buf_size(access, 0), kSetUp);
  return access;
}

void lock_against_writers(const File& file) {
  if (!user_wants_locks()) return;
  if (flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Failure("cannot open it as HDF5: it is locked by a program that has it open for writing");
  }
}

int claim_descriptor(hid_t file) {
  void* handle = nullptr;
  check(H5Fget_vfd_handle(file, H5P_DEFAULT, &handle), "find the file's descriptor");
  const int descriptor = *static_cast<int*>(handle);
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  return descriptor;
}

}  // namespace cubelet::h5
