// What Linux tells of other processes on this machine.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace cubelet {

// The same for two processes only if a process's number means the same to both.
uint32_t machine_tag();

// False for one that has ended, even if nobody has waited for it yet.
bool is_running(pid_t process);

// True if a process that this one may look into has the file open for writing, or mapped so. The
// answer may be a second old.
bool is_open_for_writing(uint64_t device, uint64_t inode);

// Nothing if there is no such process.
std::optional<bool> has_terminal(pid_t process);

// The processor time that one thread has used.
std::optional<double> thread_seconds(pid_t process, pid_t thread);

}  // namespace cubelet
