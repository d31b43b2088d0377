// Who may use a file or folder, and how another one gets no wider a circle.
#pragma once

#include <string>
#include <vector>

#include "formats/io/file_state.hpp"

namespace cubelet {

class Permissions {
 public:
  enum class Copy {
    kExact,     // for an output that takes its input's place
    kAsNew,     // less the umask, and with reading and writing for the owner
    kNarrowed,  // for an output that exists, and gains no right
  };

  // Of what the path leads to, and of the folders on the way there.
  explicit Permissions(const std::string& path);

  // Gives the owner, the group, the access lists and the mode to `file`, which lies at `path`.
  // Where one of them cannot be set, or the folders around `path` let more people in, the rights
  // of the group and of others are dropped to make up for it. A folder stays open to its owner.
  void give_to(const File& file, const std::string& path, Copy how) const;

  // Takes all rights from the group, or from others, if they may not read the model.
  void limit_readers(const File& file, const std::string& path) const;

  // True if someone may read `path` who may not read the model.
  [[nodiscard]] bool is_exceeded_by(const std::string& path) const;

  [[nodiscard]] const FileState& state() const { return own_.state; }

 private:
  struct Rights {
    FileState state;
    std::string list;  // POSIX's or NFS 4's access list, if it says more than the mode
  };

  static Rights rights_of(const std::string& path);
  // The folders above a path that not everyone may pass through.
  static std::vector<Rights> gates_of(const std::string& path);
  static bool is_as_narrow(const Rights& gate, const Rights& model);
  [[nodiscard]] mode_t widest_mode(const std::string& path) const;

  Rights own_;
  std::vector<Rights> gates_;
  std::vector<std::pair<const char*, std::optional<std::string>>> lists_;  // by attribute
};

}  // namespace cubelet
