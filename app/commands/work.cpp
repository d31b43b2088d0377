#include <unistd.h>

#include "app/cli/options.hpp"
#include "app/cli/shard.hpp"
#include "app/cli/values.hpp"
#include "app/cluster/task_worker.hpp"
#include "app/commands/commands.hpp"

namespace cubelet::app {
namespace {

int work(const Arguments& arguments) {
  if (!arguments.files().empty()) throw UsageError("it takes no file");
  const uint64_t rank = parse_count("--rank", arguments.one("rank").value_or("0"), 0, UINT32_MAX);
  Channel channel(STDIN_FILENO);
  serve_tasks(channel, Shard{.local_index = rank}.own_device(device_of(arguments)),
              resources_of(arguments).threads);
  return 0;
}

}  // namespace

Command work_command() {
  return {
      "work",
      "[OPTION]...",
      "Do the tasks of cubelet.dask, from a socket on standard input",
      {{"Options", {{"rank", "N", "its place among this machine's workers, which picks a GPU"}}}},
      "  python -c 'import cubelet; help(cubelet.dask.compress)'\n",
      work};
}

}  // namespace cubelet::app
