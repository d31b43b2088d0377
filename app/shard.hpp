// This process's share of a batch that runs on a cluster.
#pragma once

#include <cstdint>

#include "app/arguments.hpp"

namespace cubelet::app {

struct Shard {
  uint64_t index = 0;
  uint64_t count = 1;
  // Among the launcher's processes on this machine.
  uint64_t local_index = 0;
  uint64_t local_count = 1;

  // Which of the items are this shard's. All shards must see the same sizes in the same order.
  [[nodiscard]] std::vector<bool> share_of(const std::vector<uint64_t>& sizes) const;
  // Gives "auto" and "cuda" a GPU of this process's own.
  [[nodiscard]] std::string own_device(const std::string& device) const;
  // This process's part of the machine's cores, as far as it may run on them.
  [[nodiscard]] int own_threads() const;
};

// From --shard, and for "auto" from what mpirun or srun put in the environment.
Shard shard_of(const Arguments& arguments);

}  // namespace cubelet::app
