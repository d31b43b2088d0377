// An output that appears under its name whole, or not at all.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/io/seal.hpp"

namespace cubelet {

// True if both paths lead to one existing file, by whatever links.
bool same_file(const std::string& path, const std::string& other);

// Makes the folders on the way to a file. If it cannot, creating the file fails and says why.
void make_folders_for(const std::string& path);

// Makes a folder, unless there is one. `prepare` sees it before it has its name, and while it is
// its owner's alone.
void make_folder(
    const std::string& path,
    const std::function<void(const File&, const std::string& temporary_path)>& prepare);

// With its last slash, or "./".
std::string folder_of(const std::string& path);

// Makes a new name in the folder outlast a power cut, where that can be done: some file systems
// cannot flush a folder, and one that may be written but not read cannot be opened.
void flush_folder(const std::string& folder);

// Throws Failure if the path exists, unless `overwrite` is set and it is a regular file.
void refuse_to_replace(const std::string& path, bool overwrite);

// Gives `path` to a new symbolic link. Refuses a path that exists, unless `overwrite` is set.
void make_symbolic_link(const std::string& path, const std::string& target, bool overwrite);

// Removes the part files of processes that have ended. Those of other machines, which may share the
// folder, go only when nothing has been written to them for a day.
void remove_dead_parts(const std::string& folder);

// Written under a hidden name beside its final one, and removed unless it is committed. It is its
// owner's alone until it is given permissions.
class PendingFile {
 public:
  static constexpr std::string_view kSuffix = ".cubelet-part";

  // Refuses a path that exists, unless `overwrite` is set and it is a regular file.
  PendingFile(std::string path, bool overwrite);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  File& file() { return *file_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& temporary_path() const { return temporary_path_; }
  // For the seal, if the file gets one.
  [[nodiscard]] std::optional<Stamp> stamp() const { return stamp_; }
  void set_stamp(Stamp stamp) { stamp_ = stamp; }
  // Flushes the file to disk and gives it its name.
  void commit();

  uint64_t unused_bytes = 0;  // in gaps that the writer could not fill

 private:
  std::string path_;
  std::string temporary_path_;
  bool overwrite_;
  bool committed_ = false;
  std::optional<Stamp> stamp_;
  std::optional<File> file_;
};

}  // namespace cubelet
