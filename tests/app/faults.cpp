// Preloaded into the program, to make its file system misbehave as these variables say:
//   FAULT_KILL_AT=N   kills the program's process group before its Nth change to a file or folder
//   FAULT_ERRNO=N     flock gives this error, and there are no hard links or exclusive renames
//   FAULT_SPOIL=N     byte N of each part file changes when it is flushed
//   FAULT_APPEND=PATH that file grows when an output gets its name
//   FAULT_NFS=1       every file system claims to be NFS
//   FAULT_NO_XATTR=1  no extended attribute can be set
//   FAULT_NO_BIRTH=N  files have no times of birth, and with 2 no handles either
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/vfs.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace {

long setting(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::atol(text) : 0;
}

// Shared with forked workers.
auto* const step_count = static_cast<std::atomic<long>*>(
    mmap(nullptr, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));

template <class Result = int, class... Arguments>
Result real(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

template <class Result = int, class... Arguments>
Result step(const char* name, Arguments... arguments) {
  if (++*step_count == setting("FAULT_KILL_AT")) kill(0, SIGKILL);
  return real<Result>(name, arguments...);
}

int fail(long number) {
  errno = static_cast<int>(number);
  return -1;
}

void spoil(int descriptor, long offset) {
  const auto path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  if (path.extension() != ".cubelet-part") return;
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int old = file.seekg(offset).get();
  file.seekp(offset).put(static_cast<char>(old + 1));
}

}  // namespace

// The system's headers declare some of these, so each is defined under another name.
#define REPLACE(result, name, parameters)                     \
  extern "C" result replace_##name parameters __asm__(#name); \
  result replace_##name parameters

REPLACE(int, flock, (int file, int how)) {
  return setting("FAULT_ERRNO") != 0 ? fail(setting("FAULT_ERRNO")) : step("flock", file, how);
}
REPLACE(int, link, (const char* from, const char* to)) {
  return setting("FAULT_ERRNO") != 0 ? fail(EPERM) : step("link", from, to);
}
REPLACE(int, renameat2, (int here, const char* from, int there, const char* to, unsigned flags)) {
  if (const char* path = std::getenv("FAULT_APPEND")) std::ofstream(path, std::ios::app) << "more";
  return setting("FAULT_ERRNO") != 0 ? fail(EINVAL)
                                     : step("renameat2", here, from, there, to, flags);
}
REPLACE(int, fsync, (int file)) {
  if (setting("FAULT_SPOIL") != 0) spoil(file, setting("FAULT_SPOIL"));
  return step("fsync", file);
}
REPLACE(int, rename, (const char* from, const char* to)) { return step("rename", from, to); }
REPLACE(int, unlink, (const char* path)) { return step("unlink", path); }
REPLACE(int, symlink, (const char* text, const char* path)) { return step("symlink", text, path); }
REPLACE(int, mkdir, (const char* path, mode_t mode)) { return step("mkdir", path, mode); }
REPLACE(int, chmod, (const char* path, mode_t mode)) { return step("chmod", path, mode); }
REPLACE(ssize_t, pwrite, (int file, const void* bytes, size_t size, off_t offset)) {
  return step<ssize_t>("pwrite", file, bytes, size, offset);
}
REPLACE(int, fchmod, (int file, mode_t mode)) { return step("fchmod", file, mode); }
REPLACE(int, fsetxattr, (int file, const char* name, const void* value, size_t size, int flags)) {
  return setting("FAULT_NO_XATTR") != 0 ? fail(ENOTSUP)
                                        : step("fsetxattr", file, name, value, size, flags);
}
REPLACE(int, fstatfs, (int file, struct statfs* system)) {
  const int result = real("fstatfs", file, system);
  if (setting("FAULT_NFS") != 0) system->f_type = NFS_SUPER_MAGIC;
  return result;
}
REPLACE(int, statx, (int folder, const char* path, int flags, unsigned mask, void* status)) {
  return setting("FAULT_NO_BIRTH") != 0 ? fail(ENOSYS)
                                        : real("statx", folder, path, flags, mask, status);
}
REPLACE(int, name_to_handle_at,
        (int folder, const char* path, void* handle, int* mount, int flags)) {
  return setting("FAULT_NO_BIRTH") > 1
             ? fail(ENOTSUP)
             : real("name_to_handle_at", folder, path, handle, mount, flags);
}
