// The name of one file inside another, and where it leads.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cubelet {

// In the names of a virtual dataset's sources, "%b" stands for the number, and "%%" for the sign.
std::string with_number(const std::string& pattern, uint64_t number);

struct FileLink {
  enum class Kind : char { kExternal = 'e', kVirtual = 'v', kRawValues = 'r', kSymbolic = 's' };

  Kind kind = Kind::kExternal;
  std::string name;  // as it is stored

  static auto parts(auto& self) { return std::tie(self.kind, self.name); }

  // The files that it leads to from the file `holder`: at most one, unless it is the numbered name
  // of a virtual dataset's sources. HDF5's links are sought as libhdf5 does: an absolute name as it
  // is and then without its folders, beside the holder, in the working folder, and beside what the
  // holder is a symbolic link to.
  [[nodiscard]] std::vector<std::string> targets_from(const std::string& holder,
                                                      bool in_working_folder = true) const;
  // True if it leads to a file from `holder`, but not from `copy`. The working folder counts for
  // the copy only where the holder needs it too.
  [[nodiscard]] bool breaks_between(const std::string& holder, const std::string& copy) const;
  [[nodiscard]] std::vector<std::string> targets_from_copy(const std::string& holder,
                                                           const std::string& copy) const;
  [[nodiscard]] bool is_numbered() const;

  friend auto operator<=>(const FileLink&, const FileLink&) = default;
};

}  // namespace cubelet
