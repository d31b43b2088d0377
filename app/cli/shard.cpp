#include "app/cli/shard.hpp"

#include <xxhash.h>

#include <algorithm>
#include <numeric>
#include <queue>

#include "api/cubelet.hpp"
#include "app/cli/launcher.hpp"
#include "app/cli/values.hpp"

namespace cubelet::app {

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

bool Shard::owns(const std::string& name) const {
  return XXH3_64bits(name.data(), name.size()) % count == index;
}

Shard shard_of(const Arguments& arguments) {
  const auto text = arguments.one("shard");
  if (!text) return {};
  if (*text == "auto") {
    if (const auto rank = launched_rank()) return {rank->index, rank->count, rank->local_index};
    throw UsageError(
        "--shard auto finds no launcher; run under mpirun or Slurm, or give --shard I/N");
  }
  const std::vector<std::string_view> parts = split(*text, '/');
  if (parts.size() != 2) throw UsageError("--shard: '{}' is not I/N, such as 0/4, or auto", *text);
  const uint64_t count = parse_count("--shard", parts[1], 1, kMaxShards);
  return {parse_count("--shard", parts[0], 0, count - 1), count};
}

}  // namespace cubelet::app
