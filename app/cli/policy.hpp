// A file of bounds and settings by dataset, in TOML.
#pragma once

#include "app/jobs/compress_file.hpp"

namespace cubelet::app {

struct Policy {
  Pattern defaults;  // with no glob
  std::vector<Pattern> entries;
  std::vector<std::string> places;  // of the entries: "policy.toml, line 3"
};

// Both throw a UsageError that names the file and the line.
Policy read_policy(const std::string& path);
Policy parse_policy(std::string_view text, const std::string& path);
// The bounds and fill values alone, as a file that gives them back.
std::string policy_text(const Policy& policy);

}  // namespace cubelet::app
