#include "app/cli/launcher.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "app/cli/arguments.hpp"
#include "app/cli/values.hpp"
#include "formats/io/process.hpp"

namespace cubelet::app {
namespace {

struct Mpi {
  const char* index;
  const char* count;
  const char* local_index;
  const char* local_count;
};

// These come before Slurm: inside a job, mpirun leaves Slurm's variables the same on every rank.
constexpr Mpi kMpis[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
};

std::string_view text_of(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

// For what decides which files are done, so that a bad value is an error.
std::optional<uint64_t> variable(const char* name, uint64_t least, uint64_t most) {
  const std::string_view text = text_of(name);
  return text.empty() ? std::nullopt : std::optional(parse_count(name, text, least, most));
}

// For what only sets the pace. 0 if the text does not begin with a number.
uint64_t leading_number(std::string_view text) {
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// Under `srun --pty bash` only task 0 gets a shell. The tasks of an srun that is typed there
// inherit the variable, but have no terminal.
bool is_in_interactive_shell() {
  if (text_of("SLURM_PTY_PORT").empty() || leading_number(text_of("SLURM_PROCID")) != 0) {
    return false;
  }
  const auto task = static_cast<pid_t>(leading_number(text_of("SLURM_TASK_PID")));
  return task != getpid() && has_terminal(task).value_or(true);
}

// A batch script and salloc's shell have a rank of 0 and the job's count of tasks, yet run alone.
// They have no step, or one of Slurm's own, whose numbers are just below 0 or 2^32.
bool is_slurm_script() {
  constexpr uint64_t kFirstSpecialStep = 0xfffffff0;
  if (is_in_interactive_shell()) return true;
  std::string_view step = text_of("SLURM_STEP_ID");
  if (step.empty()) step = text_of("SLURM_STEPID");
  if (!step.empty())
    return step[0] < '0' || step[0] > '9' || leading_number(step) >= kFirstSpecialStep;
  return !text_of("SLURM_JOB_ID").empty() && text_of("SLURM_STEP_NUM_TASKS").empty() &&
         leading_number(text_of("SLURM_PROCID")) == 0;
}

std::optional<Rank> rank_by(const char* index_name, const char* count_name,
                            const char* local_name) {
  const auto count = variable(count_name, 1, kMaxShards);
  const auto index = count ? variable(index_name, 0, *count - 1) : std::nullopt;
  if (!index) return std::nullopt;
  const auto local_index = variable(local_name, 0, kMaxShards);
  return Rank{*index, *count, local_index.value_or(leading_number(text_of("SLURM_LOCALID")))};
}

std::optional<Rank> rank_in_launch() {
  for (const Mpi& mpi : kMpis) {
    if (const auto rank = rank_by(mpi.index, mpi.count, mpi.local_index)) return rank;
  }
  if (is_slurm_script()) return Rank{};
  for (const char* count : {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}) {
    if (const auto rank = rank_by("SLURM_PROCID", count, "SLURM_LOCALID")) return rank;
  }
  return std::nullopt;
}

std::optional<Rank> rank_in_array() {
  constexpr uint64_t kMostId = UINT32_MAX;
  const auto id = variable("SLURM_ARRAY_TASK_ID", 0, kMostId);
  if (!id) return std::nullopt;
  const uint64_t first = variable("SLURM_ARRAY_TASK_MIN", 0, *id).value_or(0);
  const auto last = variable("SLURM_ARRAY_TASK_MAX", *id, kMostId);
  const auto stated_count = variable("SLURM_ARRAY_TASK_COUNT", 1, kMaxShards);
  uint64_t step = variable("SLURM_ARRAY_TASK_STEP", 1, kMostId).value_or(1);
  // For a list Slurm gives a step of 1. If the list is uneven, some task lies off this grid.
  if (last && stated_count > 1U)
    step = std::max<uint64_t>(1, (*last - first) / (*stated_count - 1));
  const uint64_t places = last ? (*last - first) / step + 1 : 0;
  const uint64_t count = stated_count.value_or(places);
  const uint64_t index = (*id - first) / step;
  if ((last && (places != count || (*last - first) % step != 0)) || index >= count ||
      (*id - first) % step != 0) {
    throw UsageError(
        "--shard auto needs a job array whose indices are evenly spaced, as in --array=0-7; for "
        "any other, give --shard I/N");
  }
  return Rank{index, count};
}

// 0 if it is not known.
uint64_t processes_on_node() {
  for (const Mpi& mpi : kMpis) {
    if (const uint64_t count = leading_number(text_of(mpi.local_count))) return count;
  }
  if (is_slurm_script()) return 0;
  for (const char* list : {"SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"}) {
    const uint64_t count = tasks_on_node(text_of(list), leading_number(text_of("SLURM_NODEID")));
    if (count > 0) return count;
  }
  return leading_number(text_of("SLURM_NTASKS_PER_NODE"));
}

}  // namespace

uint64_t tasks_on_node(std::string_view list, uint64_t node) {
  for (const std::string_view item : split(list, ',')) {
    const size_t mark = item.find("(x");
    const uint64_t nodes = mark == item.npos ? 1 : leading_number(item.substr(mark + 2));
    if (node < nodes) return leading_number(item);
    node -= nodes;
  }
  return 0;
}

std::optional<Rank> launched_rank() {
  const std::optional<Rank> inner = rank_in_launch();
  const std::optional<Rank> outer = rank_in_array();
  if (!inner || !outer) return inner ? inner : outer;
  return Rank{outer->index * inner->count + inner->index, outer->count * inner->count,
              inner->local_index};
}

int own_core_count() {
  auto cores = static_cast<uint64_t>(sysconf(_SC_NPROCESSORS_ONLN));
  if (const uint64_t granted = leading_number(text_of("SLURM_CPUS_ON_NODE"))) {
    cores = std::min(cores, granted);
  }
  cores /= std::max<uint64_t>(1, processes_on_node());
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cores = std::min<uint64_t>(cores, CPU_COUNT(&allowed));
  }
  return static_cast<int>(std::max<uint64_t>(1, cores));
}

}  // namespace cubelet::app
