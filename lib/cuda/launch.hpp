// The kernels, as the host sees them. Each call queues work on a stream and returns. All pointers
// are ones that the device can use, and the caller owns them.
#pragma once

#include <cuda_runtime_api.h>

#include "core/gram.hpp"
#include "core/survey.hpp"

namespace cubelet::cuda {

// Where a thread block keeps its tile.
enum class TileStorage : uint8_t {
  kSharedFloat,   // in shared memory
  kScratchFloat,  // in global memory, with planes passing through shared memory
  kScratchDouble,
};

// No older card holds a tile, so their builds leave kSharedFloat's code out.
inline constexpr int kFirstArchitectureToHoldTile = 80;

size_t shared_bytes(TileStorage storage);
size_t scratch_bytes(TileStorage storage);  // for each thread block

struct Launch {
  cudaStream_t stream;
  TileStorage storage;
  int thread_blocks;  // they stride over the jobs
  std::byte* scratch;
  const BlockJob* jobs;
  int job_count;
  const ValueMap* maps;
  const void* bases;  // of the tile storage's precision
};

// Extents count from `memory`. `*used` starts at 0, and goes past `capacity` if that was too small.
struct DeviceArena {
  std::byte* memory;
  uint64_t capacity;
  unsigned long long* used;
};

// What the current device's kernels were written for, such as 75; 0 if this build has none. It is
// older than the device where the driver compiled them from PTX.
int kernel_architecture();

cudaError_t launch_survey(cudaStream_t stream, const View* blocks, int count,
                          const MissingRule& rule, BlockSurvey* surveys);
cudaError_t launch_keys_between(cudaStream_t stream, const View* blocks, int count,
                                const MissingRule& rule, KeyRange outer, KeyRange* ranges);
// `parts` and `targets` have three entries for each job.
cudaError_t launch_sample(const Launch& launch, GramParts* parts, const int* targets, Gram* grams,
                          int gram_count);
cudaError_t launch_encode(const Launch& launch, BlockCode* codes, DeviceArena arena);
cudaError_t launch_decode(const Launch& launch, const BlockCode* codes, const std::byte* pieces);
// `all_whole` says that no block is short.
cudaError_t launch_transform(const Launch& launch, Stage stage, const View* outputs,
                             bool all_whole);

}  // namespace cubelet::cuda
