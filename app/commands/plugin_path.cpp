#include <filesystem>

#include "app/cli/console.hpp"
#include "app/commands/commands.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

namespace fs = std::filesystem;

int plugin_path(const Arguments& arguments) {
  if (!arguments.files().empty()) throw UsageError("plugin-path takes no file");
  const fs::path home = fs::read_symlink("/proc/self/exe").parent_path();
  // Beside the program in a build tree; among the libraries once it is installed.
  const fs::path installed = (home / CUBELET_PLUGIN_FROM_PROGRAM).lexically_normal();
  for (const fs::path& folder : {home / "plugin", installed}) {
    if (!fs::exists(folder / CUBELET_PLUGIN_NAME)) continue;
    fmt::print("{}\n", arguments.has("json") ? Json().set("plugin_path", folder.string()).dump()
                                             : folder.string());
    return 0;
  }
  throw Failure("{} is not in {}; install cubelet again", CUBELET_PLUGIN_NAME, installed.string());
}

}  // namespace

Command plugin_path_command() {
  return {"plugin-path",
          "",
          "Print the folder to put in HDF5_PLUGIN_PATH",
          {},
          "  HDF5_PLUGIN_PATH=$(cubelet plugin-path) h5dump -d /data run.cbl.h5\n",
          plugin_path};
}

}  // namespace cubelet::app
