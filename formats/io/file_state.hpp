// What the file system says of a file, by which one can tell later whether it has changed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "formats/io/file.hpp"

namespace cubelet {

// Holds no pointer, so that it can pass between processes as it is.
struct FileState {
  using Time = std::array<int64_t, 2>;  // seconds and nanoseconds

  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t mode = 0;
  uint32_t owner = 0;
  uint32_t group = 0;
  uint64_t name_count = 0;
  uint64_t size = 0;
  Time modified{};
  Time changed{};  // which no program can set back

  [[nodiscard]] bool is_file() const;
  [[nodiscard]] bool is_folder() const;
  [[nodiscard]] bool is_link() const;
  // True if `path` still leads to this very file, and nothing has touched it.
  [[nodiscard]] bool still_holds_at(const std::string& path) const;
};

FileState state_of(const File& file);
// Of what the path leads to, or of the name itself if that is a symbolic link.
std::optional<FileState> state_of(const std::string& path);
std::optional<FileState> own_state_of(const std::string& path);

// Gives `path` itself the model's time of modification, or throws Failure.
void copy_time(const FileState& model, const std::string& path);

// Tells a file from every other that has had its name, or its inode's number: it stays when the
// file is edited or renamed. Nothing if the file system has neither times of birth nor handles.
std::optional<std::string> identity_of(const File& file);

inline constexpr const char* kChangedWhileRead =
    "changed while it was being read; try again when nothing is writing to it";

// What a symbolic link holds. Nothing if `path` is not one.
std::optional<std::string> link_text(const std::string& path);

}  // namespace cubelet
