#include "formats/hdf5/library/handle.hpp"

#include <cstdlib>
#include <string>

#include "formats/io/failure.hpp"
#include "formats/io/file.hpp"

namespace cubelet::h5 {
namespace {

std::recursive_mutex library_mutex;

// A thread-safe libhdf5 keeps this setting for each thread.
void silence_errors() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

// The deepest entry on the library's stack of errors.
struct Cause {
  std::string text;
  hid_t kind = H5I_INVALID_HID;
};

Cause deepest_cause() {
  Cause cause;
  const auto keep_first = [](unsigned, const H5E_error2_t* error, void* kept) -> herr_t {
    auto& first = *static_cast<Cause*>(kept);
    // A search for a plugin reports on each folder before the filter is named.
    if (first.text.empty() && error->desc != nullptr && error->maj_num != H5E_PLUGIN) {
      first = {error->desc, error->min_num};
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  return cause;
}

}  // namespace

void fail(const char* action) {
  auto [reason, kind] = deepest_cause();
  // The file driver lists all that it knows, and only the system's reason is of use. The file's
  // name comes earlier in that list, and may hold anything.
  constexpr std::string_view kErrno = "errno = ";
  if (const size_t found = reason.rfind(kErrno); found != std::string::npos) {
    const int number = std::atoi(&reason[found + kErrno.size()]);
    reason = number == EWOULDBLOCK ? "it is locked by a program that has it open for writing"
                                   : system_message(number);
    if (kind == H5E_WRITEERROR) throw WriteFailure(reason);
  } else if (reason.find("version") != std::string::npos) {
    reason += fmt::format(
        "; its format is newer than libhdf5 {}.{} knows, so use a cubelet that is built with a "
        "later one",
        H5_VERS_MAJOR, H5_VERS_MINOR);
  }
  throw Failure("cannot {}: {}", action, reason.empty() ? "libhdf5 gives no reason" : reason);
}

Handle Handle::share() const {
  check(H5Iinc_ref(id_), "share an object");
  return {id_, "share an object"};
}

void Handle::close() { check(release(), "write the output"); }

herr_t Handle::release() noexcept {
  const hid_t id = std::exchange(id_, H5I_INVALID_HID);
  if (id < 0) return 0;
  // H5Dclose drops the identifier even if the last write fails, where H5Idec_ref leaves it
  // dangling.
  return H5Iget_type(id) == H5I_DATASET ? H5Dclose(id) : H5Idec_ref(id);
}

Lock::Lock() : guard_(library_mutex) { silence_errors(); }

bool user_wants_locks() {
  static const bool wanted = [] {
    constexpr const char* kName = "HDF5_USE_FILE_LOCKING";
    const char* setting = std::getenv(kName);
    const std::string locking = setting != nullptr ? setting : "";
    // cubelet takes the locks itself. libhdf5 forgives ENOSYS alone, where NFS and Lustre give
    // ENOLCK and Cray's DVS gives 524; and only this reaches the sources that it opens unasked.
    setenv(kName, "FALSE", /*replace=*/1);
    return locking != "FALSE" && locking != "0";
  }();
  return wanted;
}

void start_library() {
  user_wants_locks();
  // The library's exit handler crashes on a file that failed to close, as on a full disk.
  H5dont_atexit();
  silence_errors();
}

Handle new_list(hid_t list_class) { return {H5Pcreate(list_class), "make a property list"}; }

haddr_t address_of(hid_t object) {
  H5O_info_t info{};
  check(H5Oget_info2(object, &info, H5O_INFO_BASIC), "read an object's header");
  return info.addr;
}

}  // namespace cubelet::h5
