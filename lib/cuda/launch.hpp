// The kernels, as the host sees them. Each call queues work on a stream and returns. All pointers
// are ones that the device can use, and the caller owns them.
#pragma once

#include <cuda_runtime_api.h>

#include "codec/blocks/body/batch.hpp"
#include "codec/coder.hpp"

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

// The spare tiles of the thread blocks that code blocks. Each locks a slot while it runs.
struct TeamScratch {
  int* locks;
  int slot_count;
  std::byte* spares;        // and after them the tile, where shared memory does not hold it
  std::byte* frame_spares;  // null unless there are frames
};

inline constexpr int kScratchMargin = 128;
inline constexpr size_t kSpareSlotBytes =
    sizeof(double) * ((kSpareCount + 1) * kBlockValues + 2 * kScratchMargin);
inline constexpr size_t kFrameSlotBytes =
    sizeof(double) * ((kSpareCountWithFrames - kSpareCount) * kBlockValues + kScratchMargin);

// What one frame of a column leaves for the next, beside its spares. It starts as zeros.
struct Baton {
  int frames_done;
  ColumnTaps taps;
};

// For narrow columns that pass from one thread block to another: see turns.cuh.
struct Relay {
  int column_count = 0;
  int frame_count = 0;  // of the longest
  Baton* batons = nullptr;
  std::byte* spares = nullptr;  // as a slot's frame_spares, for each column
};

inline constexpr size_t kRelayColumnBytes = kFrameSlotBytes / 2;

// Where shared memory could hold a narrow tile, it has room for half of a wide one.
inline constexpr int kMoreWidePlanes = 12;

struct Launch {
  cudaStream_t stream;
  TileStorage storage;
  TeamScratch scratch;
  Relay relay{};
  int more_planes = 0;  // than its storage needs in shared memory
};

// What the current device's kernels were written for, such as 75; 0 if this build has none. It is
// older than the device where the driver compiled them from PTX.
int kernel_architecture();

// These return whether the step is one of theirs, and leave any error for cudaGetLastError.
bool launch_planning(cudaStream_t stream, Step step, const Batch& batch);
bool launch_stream_step(cudaStream_t stream, Step step, const Batch& batch);
bool launch_pyramid_step(cudaStream_t stream, Step step, const Batch& batch, int cluster_blocks);

// How many thread blocks may work on one pyramid.
int most_cluster_blocks(int architecture);

// Most blocks of a large volume take the fast path: whole, with nothing missing, and with few modes
// to try. They have kernels of their own, which share a `room` of fast_path_room_bytes.
size_t fast_path_room_bytes(const Batch& batch);

// The predictor's own kernel takes 280 us on an H200, however few its blocks are. Up to this many,
// the general one is done sooner.
inline constexpr int kMostBlocksWithoutPredictor = 128;

CUBELET_HOST_DEVICE bool has_fast_path_predictor(const Batch& batch) {
  return !batch.fast && batch.error_mode != ErrorMode::kLossless && !batch.has_frames() &&
         batch.whole_column_count > kMostBlocksWithoutPredictor;
}

// Up to this many blocks leave room for the trials on an H200. The predictor then starts with
// them, on the chance that it will be chosen.
inline constexpr int kMostBlocksBesideTrials = 768;

CUBELET_HOST_DEVICE bool predicts_beside_trials(const Batch& batch) {
  return has_fast_path_predictor(batch) && batch.whole_column_count <= kMostBlocksBesideTrials;
}

// These two are for a batch that has_fast_path_predictor. The second fills kUnusualQueue.
cudaError_t launch_fast_path_predictor(cudaStream_t stream, const Batch& batch, std::byte* room);
cudaError_t launch_unusual_sorter(cudaStream_t stream, const Batch& batch);

// It follows the predictor, and puts the narrow blocks that are still to do in kLeftOverQueue.
cudaError_t launch_fast_path_blocks(const Launch& launch, const Batch& batch, std::byte* room);

// The fast-path blocks of the predictor have a decoder of their own too. It takes longer over one
// block, so it pays only from this many for each multiprocessor.
inline constexpr int kLeastFastPathBlocksEach = 3;

// It puts the narrow blocks that are still to do in kLeftOverQueue.
cudaError_t launch_fast_path_decoder(const Launch& launch, const Batch& batch);

// Each serves a queue of its storage's precision.
cudaError_t launch_sample(const Launch& launch, const Batch& batch, int queue);
cudaError_t launch_encode(const Launch& launch, const Batch& batch, int queue);
cudaError_t launch_decode(const Launch& launch, const Batch& batch, int queue);

cudaError_t launch_transform(const Launch& launch, Stage stage, const View& input,
                             const Model& model, const View& output);

// Starts as zeros. A range is its lowest key inverted, and its highest; a listed key is inverted.
struct ScanRecord {
  uint64_t present_count, range[2], is_full;
  SeenKey listed[kMostListedKeys + 1];
};
struct ScanOutput {
  ScanRecord* record;
  uint64_t* by_index[kRank];  // ranges
};

cudaError_t launch_scan(cudaStream_t stream, int multiprocessors, const KeyScan& scan,
                        const ScanOutput& output);

struct RunGathering {
  const std::byte* values;
  const uint64_t* offset_bytes;
  uint64_t pitch_bytes;
  int length;
  int value_count;
  int value_size;
  std::byte* to;
};
cudaError_t launch_gathering(cudaStream_t stream, const RunGathering& runs);

// Every value is aligned to its size.
struct StridedCopy {
  const std::byte* from;
  std::byte* to;
  int64_t from_strides[4], to_strides[4];  // in bytes
  uint64_t shape[4];
  int value_size;
};

cudaError_t launch_strided_copy(cudaStream_t stream, StridedCopy copy);

}  // namespace cubelet::cuda
