// What mpirun, srun and sbatch tell a process through its environment.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace cubelet::app {

inline constexpr uint64_t kMaxShards = 1 << 20;

struct Rank {
  uint64_t index = 0;
  uint64_t count = 1;
  uint64_t local_index = 0;  // among the processes on this machine
};

// Among all processes of the launch, and of all tasks of a job array. A batch script that runs the
// program itself is one process. Nothing without a launcher. Throws UsageError if the variables
// make no sense.
std::optional<Rank> launched_rank();

// From a list of Slurm's such as "2(x3),1", which has a count for each node. 0 if it has none.
uint64_t tasks_on_node(std::string_view list, uint64_t node);

// This process's part of the machine's cores, as far as it may run on them.
int own_core_count();

}  // namespace cubelet::app
