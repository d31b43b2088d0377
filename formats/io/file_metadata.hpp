// What a file system knows of a file or folder beside its bytes, and an output takes over.
#pragma once

#include <map>
#include <string>

#include "formats/io/permissions.hpp"

namespace cubelet {

class FileMetadata {
 public:
  explicit FileMetadata(const std::string& path);

  [[nodiscard]] const Permissions& permissions() const { return permissions_; }

  // The output also holds values from these files, and so is for no one who cannot read them all.
  void take_in(const std::vector<std::string>& paths);
  // For one of cubelet's own attributes, which are otherwise left behind.
  void keep_attribute(const std::string& path, const char* name);

  void give_permissions(const File& file, const std::string& path, Permissions::Copy how) const;
  // The extended attributes and the time of modification, as far as `file` can take them.
  void label(const File& file) const;

  // These give the first thing that is wrong with an output, as in "lacks its owner", or nothing.
  // The first asks only for what any user can keep.
  [[nodiscard]] std::string fault_of(const std::string& output) const;
  [[nodiscard]] std::string shortfall_of(const std::string& output) const;

 private:
  Permissions permissions_;
  std::vector<Permissions> taken_in_;
  std::map<std::string, std::string> attributes_;
};

// The same for the owner and the time alone, which is all that a symbolic link has.
std::string shortfall_between(const FileState& input, const FileState& output);

}  // namespace cubelet
