// Copying what lies in a project beside its volumes: other files, symbolic links and folders.
#pragma once

#include <functional>

#include "formats/archive/proof.hpp"

namespace cubelet::formats {

// What to do about an output that exists.
enum class IfPresent { kRefuse, kReplace, kSkip, kUpdate };

struct CopyOptions {
  IfPresent if_present = IfPresent::kRefuse;
  bool force = false;  // an update may replace what is not its own
  bool dry_run = false;
  bool verify = false;       // what is written
  bool needs_proof = false;  // also of an output that is left as it is
  std::function<void()> before_naming = [] {};
};

struct Copied {
  bool skipped = false;
  uint64_t size_bytes = 0;
  std::optional<Proof> proof{};
};

// Each keeps the time of modification, and a file its permissions. Failures do not name the input.
Copied mirror_file(const std::string& input, const std::string& output, const CopyOptions& options);
Copied mirror_link(const std::string& input, const std::string& output, const CopyOptions& options);

// Makes the folder if it is absent, no more open to others than its model.
void mirror_folder(const FileState& model, const std::string& output);

}  // namespace cubelet::formats
