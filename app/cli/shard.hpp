// This process's share of a batch that runs on a cluster.
#pragma once

#include <cstdint>

#include "app/cli/arguments.hpp"

namespace cubelet::app {

struct Shard {
  uint64_t index = 0;
  uint64_t count = 1;
  uint64_t local_index = 0;  // among the launcher's processes on this machine

  // Which of the items are this shard's. All shards must see the same sizes in the same order.
  [[nodiscard]] std::vector<bool> share_of(const std::vector<uint64_t>& sizes) const;
  // By the name alone, so the shares are even only in number, and only roughly.
  [[nodiscard]] bool owns(const std::string& name) const;
  // Gives "auto" and "cuda" a GPU of this process's own.
  [[nodiscard]] std::string own_device(const std::string& device) const;
};

// From --shard, and for "auto" from what mpirun or Slurm put in the environment.
Shard shard_of(const Arguments& arguments);

}  // namespace cubelet::app
