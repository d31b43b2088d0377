// How many threads, bricks and slabs a pass may have in work, within the memory that it is given.
#pragma once

#include "pipeline/layout.hpp"

namespace cubelet::pipeline {

// Values cross between host and slab in pieces of about this size. Pinning memory runs at 2 GB/s,
// so each GPU coder pins no more, and a piece of this size stays in a CPU's cache.
inline constexpr uint64_t kPieceBytes = uint64_t{2} << 20;

// Each thread may have a coder on a GPU up to this many, at about 100 MB of its memory each, or
// 250 MB where it tries pyramids.
inline constexpr int kMaxGpuThreads = 16;

// An eighth is left for the program itself and for bricks that wait their turn.
inline uint64_t usable_bytes(uint64_t memory_bytes) { return memory_bytes / 8 * 7; }

// How many threads may be in a read or write callback at once, given this much host memory.
int max_transfers(uint64_t chunk_bytes, uint64_t memory_bytes, int thread_count);

// The same for a pass that only reads, of whose `memory_bytes` others have `held_bytes`.
int max_readers(uint64_t chunk_bytes, uint64_t memory_bytes, uint64_t held_bytes, int thread_count);

struct PassMeans {
  int thread_count = 1;
  uint64_t memory_bytes = 0;  // of the host
  uint64_t held_bytes = 0;    // the part of that which others have
  uint64_t batch_values = 1;
  // Room for slabs on a GPU. Nothing for the CPU, whose slabs are in the host's memory.
  std::optional<uint64_t> gpu_bytes{};
};

struct MemoryPlan {
  int thread_count = 1;
  int max_transfers = 1;
  uint64_t batch_bricks = 1;
  uint64_t slots = 1;       // slabs in flight
  uint64_t host_bytes = 0;  // all but what the CPU's coders borrow
  // What one of those may borrow beyond the allowance, when all others wait.
  uint64_t overdraft_bytes = 0;
};

// `slab_bytes` is 0 where the values are coded as they lie, with no transfers.
MemoryPlan plan_memory(const Layout& layout, const Grid& slabs, uint64_t slab_bytes,
                       const PassMeans& means);

}  // namespace cubelet::pipeline
