// The Team of codec/turbo/encoder.hpp, for one thread block. Its tile is in shared memory.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/turbo/turbo_launch.hpp"
#include "cuda/turbo/turbo_wavelet.cuh"

namespace cubelet::cuda {

// Three thread blocks share an H100's multiprocessor, so one can wait for memory while two work.
struct TurboPolicy {
  static constexpr int kWarps = 8;
  static constexpr int kThreads = 32 * kWarps;
#if __CUDA_ARCH__ == 900 || __CUDA_ARCH__ >= 1000
  static constexpr int kResident = 3;
#else
  static constexpr int kResident = 2;
#endif
  static constexpr int kTileBytes = 2 * kBlockValues;
};

// With a thread block for each item, or else as many as there are spare notes.
template <class Batch>
cudaError_t launch_turbo_teams(void (*kernel)(Batch, TurboNotes*), const TurboGrid& grid,
                               int item_count, const Batch& batch) {
  const bool has_spares = grid.spare_notes != nullptr;
  const int size_bytes = TurboPolicy::kTileBytes + (has_spares ? 0 : sizeof(TurboNotes));
  const cudaError_t status =
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, size_bytes);
  if (status != cudaSuccess) return status;
  kernel<<<has_spares ? min(item_count, grid.multiprocessors) : item_count, TurboPolicy::kThreads,
           size_bytes, grid.stream>>>(batch, grid.spare_notes);
  return cudaGetLastError();
}

// Moves a thread block of such a kernel on to its next item, if it has one. Where it never has,
// the compiler must see that: around a loop it would hold more values than there are registers.
CUBELET_DEVICE bool move_to_next([[maybe_unused]] int& item, [[maybe_unused]] int item_count) {
#if __CUDA_ARCH__ >= 800
  return false;
#else
  __syncthreads();
  return (item += gridDim.x) < item_count;
#endif
}

// By the threads from `first_thread` on.
template <class T>
CUBELET_DEVICE void copy_by_threads(const T& from, T& to, int first_thread) {
  static_assert(sizeof(T) % 8 == 0 && alignof(T) == 8);
  if (const unsigned i = threadIdx.x - first_thread; i < sizeof(T) / 8)
    reinterpret_cast<uint64_t*>(&to)[i] = reinterpret_cast<const uint64_t*>(&from)[i];
}

class TurboWarps : public GpuLoops<TurboPolicy::kWarps> {
 public:
  CUBELET_DEVICE explicit TurboWarps([[maybe_unused]] TurboNotes* spare_notes)
#if __CUDA_ARCH__ >= 800
      : notes(*reinterpret_cast<TurboNotes*>(turbo_memory + TurboPolicy::kTileBytes / 4))
#else
      : notes(spare_notes[blockIdx.x])
#endif
  {
  }

  CUBELET_DEVICE static turbo::TurboTile tile() { return shared_tile(); }
  CUBELET_DEVICE turbo::TurboState& state() const { return notes.state; }

  template <class Step>
  CUBELET_DEVICE static void planes(int count, Step step) {
    CUBELET_NO_UNROLL
    for (int z = uniform_warp(); z < count; z += TurboPolicy::kWarps) step(z);
  }
  template <class Step>
  CUBELET_DEVICE static void lead(Step step) {
    if (uniform_warp() == 0) step();
  }
  template <class Action>
  CUBELET_DEVICE static void with_type(Type type, Action action) {
    with_storage(type, action);
  }

  template <bool kInverse>
  CUBELET_DEVICE static void transform(Shape shape, bool is_flat, bool is_curved, int /*finest*/) {
    TurboWavelet<TurboPolicy::kWarps, kInverse>::run(shape, is_flat, is_curved);
  }

  CUBELET_DEVICE static turbo::RunEntry pack(int z) {
    turbo::CellPairs pairs;
    CUBELET_UNROLL
    for (int row = 0; row < 4; ++row) {
      const uint4 four = cell_row(z, row);
      pairs[4 * row] = {four.x}, pairs[4 * row + 1] = {four.y}, pairs[4 * row + 2] = {four.z},
                pairs[4 * row + 3] = {four.w};
    }
    return turbo::pack_run(pairs, tile().run(z));
  }

  // Brings the runs of this warp to their planes, for `unpack`.
  CUBELET_DEVICE void fetch_runs(const uint32_t* record) const {
    planes(kEdge, [&](int z) {
      move_words(in_global(record) + state().run_place[z], turbo::RunEntry{state().runs[z]}.words(),
                 tile().run(z),
                 [](const uint32_t* from, uint32_t* to) { __pipeline_memcpy_async(to, from, 4); });
    });
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncwarp();
  }

  CUBELET_DEVICE static bool unpack(int z, turbo::RunEntry entry, const uint32_t* /*run*/) {
    turbo::CellPairs pairs;
    const bool is_sound = turbo::unpack_run(entry, tile().run(z), pairs);
    __syncwarp();
    CUBELET_UNROLL
    for (int row = 0; row < 4; ++row)
      cell_row(z, row) = {pairs[4 * row][0], pairs[4 * row + 1][0], pairs[4 * row + 2][0],
                          pairs[4 * row + 3][0]};
    return is_sound;
  }

  CUBELET_DEVICE static void copy_words(const uint32_t* from, uint32_t count, uint32_t* to) {
    move_words(from, count, in_global(to),
               [](const uint32_t* word, uint32_t* place) { __stcg(place, *word); });
  }

  TurboNotes& notes;

 private:
  template <class Move>
  CUBELET_DEVICE static void move_words(const uint32_t* from, int count, uint32_t* to, Move move) {
    constexpr int kAtOnce = 192;
    from += lane(), to += lane();
    CUBELET_NO_UNROLL
    for (; count > 0; count -= kAtOnce, from += kAtOnce, to += kAtOnce) {
      CUBELET_UNROLL
      for (int i = 0; i < kAtOnce; i += 32) {
        if (count - lane() > i) move(from + i, to + i);
      }
    }
  }

  CUBELET_DEVICE static uint4& cell_row(int z, int row) {
    return reinterpret_cast<uint4&>(tile().at(z, lane() / 4 * 4, row, lane() % 4 * 8));
  }
};

}  // namespace cubelet::cuda
