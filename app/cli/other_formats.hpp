// Which files of other formats a search through folders takes, and what it says of the rest.
#pragma once

#include <map>
#include <set>

#include "app/cli/arguments.hpp"
#include "formats/registry.hpp"

namespace cubelet::app {

Option include_option();

class OtherFormats {
 public:
  // Throws UsageError for a format that --include does not know.
  explicit OtherFormats(const Arguments& arguments);

  // For a file of one of the foreign formats.
  [[nodiscard]] bool takes(const std::string& path) const;
  // Counts a file that is passed over or copied, if it is of a kind that has a name.
  void leave_file(const std::string& path);
  void leave_zarr_store() { ++zarr_count_; }
  // A line for what --include would take, and one for what nothing would.
  [[nodiscard]] std::vector<std::string> remarks(bool are_copied) const;

 private:
  std::set<const ForeignFormat*> included_;
  std::set<const ForeignFormat*> left_formats_;
  uint64_t left_count_ = 0;
  uint64_t left_bytes_ = 0;
  std::map<std::string, uint64_t> unread_counts_;  // by format
  uint64_t zarr_count_ = 0;
};

}  // namespace cubelet::app
