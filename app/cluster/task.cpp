#include "app/cluster/task.hpp"

#include <filesystem>

#include "base/wire.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {

// Structures travel as they lie in memory, and every worker must code as the writer would.
static std::string this_build() {
  return fmt::format("{} (format {}, task {})", version(), kFormatVersion, sizeof(Decision));
}

Origin Origin::of(const Container& input, const Entry& entry) {
  return {std::filesystem::absolute(input.path()),
          input.state().size,
          input.state().modified,
          input.options().raw,
          input.options().memory_bytes,
          entry.name};
}

Bytes ClusterTask::bytes() const { return to_wire(this_build(), origin, item); }

ClusterTask ClusterTask::parse(ByteSpan bytes) {
  WireReader wire(bytes);
  if (const auto build = wire.take<std::string>(); build != this_build()) {
    throw Failure("it has cubelet {}, and the client {}; install the same everywhere", this_build(),
                  build);
  }
  return {wire.take<Origin>(), wire.take<Bytes>()};
}

}  // namespace cubelet::app
