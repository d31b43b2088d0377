// Walking folders, and following a path through its symbolic links.
#pragma once

#include <functional>
#include <string>
#include <system_error>
#include <vector>

#include "formats/io/file_state.hpp"

namespace cubelet {

struct FolderVisitor {
  // `state` is the name's own. For a folder, returns whether to go into it.
  std::function<bool(const std::string& path, const FileState& state)> meet;
  std::function<void(const std::string& path, const std::string& problem)> fail;
};

// The paths of a folder's entries, in order. With `error`, that says why some may be absent.
std::vector<std::string> names_in(const std::string& folder, std::error_code* error = nullptr);

// Depth first, in the order of the names. Links to folders are not followed, so cycles end. Part
// files are left out, and so is what vanishes meanwhile.
void walk_folder(const std::string& folder, const FolderVisitor& visitor);

// The one spelling of a name: absolute, and with no link among its folders. It need not exist.
std::string place_of(const std::string& path);

// The places of the symbolic links that `path` passes through, and last that of what it leads to.
// Empty if it leads nowhere.
std::vector<std::string> route_of(const std::string& path);

}  // namespace cubelet
