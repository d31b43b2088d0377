// Copying what lies in a project beside its volumes: other files, symbolic links and folders.
#pragma once

#include "app/archive/delivery.hpp"

namespace cubelet::app {

struct Copied {
  bool skipped = false;
  uint64_t size_bytes = 0;
  std::optional<Proof> proof{};
  std::string fault{};  // as Delivery::fault
};

// Failures do not name the input.
Copied mirror_file(const std::string& input, const std::string& output, const OutputRules& rules);
Copied mirror_link(const std::string& input, const std::string& output, const OutputRules& rules);

// Makes the folder `output` if it is absent, with the metadata of `input`. The `depth` - 1 folders
// above it are made like those above `input`, and the rest plainly.
void mirror_folders(const std::string& input, const std::string& output, size_t depth,
                    const OutputRules& rules);

// For a folder that existed before: it loses the rights that its model lacks, and gains none, since
// it may hold older files.
void narrow_folder(const FileState& model, const std::string& output);

}  // namespace cubelet::app
