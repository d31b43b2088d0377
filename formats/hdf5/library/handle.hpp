// Ownership, errors and locking for libhdf5.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <utility>
#include <vector>

#include "base/geometry.hpp"
#include "formats/io/watch.hpp"

namespace cubelet::h5 {

// Throws Failure: "cannot ACTION: the library's reason".
[[noreturn]] void fail(const char* action);

template <class Result>
Result check(Result result, const char* action) {
  if (result < 0) fail(action);
  return result;
}

// Owns an identifier of any kind.
class Handle {
 public:
  Handle() = default;
  Handle(hid_t id, const char* action) : id_(check(id, action)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() { release(); }

  operator hid_t() const { return id_; }
  [[nodiscard]] bool is_open() const { return id_ >= 0; }
  [[nodiscard]] Handle share() const;
  // Closing writes out what the library has cached, so errors count.
  void close();

 private:
  herr_t release() noexcept;

  hid_t id_ = H5I_INVALID_HID;
};

// Held around every use of libhdf5 while the codec's threads are running, and around other long
// runs of small calls. Files that are in work together would else hand the library's own lock over
// at each call, which takes longer than the call. Its holder must not wait for another thread.
class Lock {
 public:
  Lock();

 private:
  std::lock_guard<std::recursive_mutex> guard_;
};

// Comes before any other use of libhdf5.
void start_library();
// By HDF5_USE_FILE_LOCKING, as the program found it.
bool user_wants_locks();

Handle new_list(hid_t list_class);
haddr_t address_of(hid_t object);

inline std::vector<hsize_t> sizes_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

}  // namespace cubelet::h5
