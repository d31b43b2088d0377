#include "app/shard.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <queue>

#include "api/cubelet.hpp"
#include "app/values.hpp"

namespace cubelet::app {
namespace {

constexpr uint64_t kMaxShards = 1 << 20;

struct Launcher {
  const char* index;
  const char* count;
  const char* local_index;
  const char* local_count;
};

// mpirun comes first: inside a Slurm job it leaves Slurm's variables the same on every rank. A
// batch script has SLURM_PROCID and SLURM_NTASKS too, but only srun sets the count of a step's
// tasks.
constexpr Launcher kLaunchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_NTASKS_PER_NODE"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", "SLURM_NTASKS_PER_NODE"},
};

std::optional<uint64_t> variable(const char* name, uint64_t least, uint64_t most) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::optional(parse_count(name, text, least, most)) : std::nullopt;
}

Shard launched_shard() {
  for (const Launcher& launcher : kLaunchers) {
    const auto count = variable(launcher.count, 1, kMaxShards);
    const auto index = count ? variable(launcher.index, 0, *count - 1) : std::nullopt;
    if (!index) continue;
    const bool is_batch_script = std::string_view(launcher.count) == "SLURM_NTASKS" && *count > 1 &&
                                 std::getenv("SLURM_JOB_ID") != nullptr &&
                                 std::getenv("SLURM_CLUSTER_NAME") != nullptr &&
                                 std::getenv("SLURM_STEP_ID") == nullptr;
    if (is_batch_script) break;
    const auto local_index = variable(launcher.local_index, 0, kMaxShards);
    return {*index, *count,
            local_index.value_or(variable("SLURM_LOCALID", 0, kMaxShards).value_or(0)),
            variable(launcher.local_count, 1, kMaxShards).value_or(1)};
  }
  throw UsageError("--shard auto finds no launcher; run under mpirun or srun, or give --shard I/N");
}

}  // namespace

// Largest first, each to the shard that has least so far.
std::vector<bool> Shard::share_of(const std::vector<uint64_t>& sizes) const {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return sizes[a] > sizes[b]; });
  using Load = std::pair<uint64_t, uint64_t>;  // bytes, shard
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (uint64_t shard = 0; shard < std::min<uint64_t>(count, sizes.size()); ++shard) {
    loads.emplace(0, shard);
  }
  std::vector<bool> mine(sizes.size());
  for (const size_t item : order) {
    const auto [bytes, shard] = loads.top();
    loads.pop();
    loads.emplace(bytes + sizes[item] + 1, shard);
    mine[item] = shard == index;
  }
  return mine;
}

std::string Shard::own_device(const std::string& device) const {
  if (local_index == 0 || (device != "auto" && device != "cuda")) return device;
  const int gpus = gpu_count();
  return gpus > 0 ? fmt::format("{}:{}", device, local_index % gpus) : device;
}

int Shard::own_threads() const {
  cpu_set_t cores;
  const auto share = std::max<int64_t>(1, sysconf(_SC_NPROCESSORS_ONLN) / local_count);
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return static_cast<int>(share);
  return static_cast<int>(std::min<int64_t>(share, CPU_COUNT(&cores)));
}

Shard shard_of(const Arguments& arguments) {
  const auto text = arguments.one("shard");
  if (!text) return {};
  if (*text == "auto") return launched_shard();
  const std::vector<std::string_view> parts = split(*text, '/');
  if (parts.size() != 2) throw UsageError("--shard: '{}' is not I/N, such as 0/4, or auto", *text);
  const uint64_t count = parse_count("--shard", parts[1], 1, kMaxShards);
  return {parse_count("--shard", parts[0], 0, count - 1), count};
}

}  // namespace cubelet::app
