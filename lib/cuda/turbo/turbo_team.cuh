// The Team of codec/turbo/encoder.hpp, for one thread block. Its tile is in shared memory.
#pragma once

#include "cuda/loops.cuh"
#include "cuda/turbo/turbo_launch.hpp"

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

extern __shared__ __align__(128) uint32_t turbo_memory[];

CUBELET_DEVICE turbo::TurboTile shared_tile() { return {turbo_memory}; }

// A thread lifts two lines that lie side by side, along z or y of the tile's corner.
template <int kLength, bool kInverse, bool kAlongZ, bool kIsShort>
CUBELET_DEVICE void lift_pairs(int count, int length, int curve) {
  CUBELET_NO_UNROLL
  for (int item = threadIdx.x; item < count * (kLength / 2); item += TurboPolicy::kThreads) {
    const int x = 2 * (item % (kLength / 2U));
    const int other = item / (kLength / 2U);
    const auto pair = [&](int i) -> uint32_t& {
      return reinterpret_cast<uint32_t&>(kAlongZ ? shared_tile().at(i, other, x)
                                                 : shared_tile().at(other, i, x));
    };
    turbo::LiftedLine<turbo::InUpperHalves, kLength> lines[2];
    CUBELET_UNROLL
    for (int i = 0; i < kLength; ++i) {
      lines[0].template at<kInverse>(i) = pair(i) << 16;
      lines[1].template at<kInverse>(i) = pair(i) & 0xffff0000;
    }
    CUBELET_UNROLL
    for (auto& line : lines)
      kInverse ? line.template unlift<kIsShort>(length, curve)
               : line.template lift<kIsShort>(length, curve);
    CUBELET_UNROLL
    for (int i = 0; i < kLength; ++i)
      pair(i) = __byte_perm(lines[0].template at<!kInverse>(i), lines[1].template at<!kInverse>(i),
                            0x7632);
  }
}

// A thread lifts one row.
template <int kLength, bool kInverse, bool kIsShort>
CUBELET_DEVICE void lift_rows(int depth, int length, int curve) {
  CUBELET_NO_UNROLL
  for (int item = threadIdx.x; item < depth * kLength; item += TurboPolicy::kThreads) {
    const auto part = [&](int i) -> uint4& {
      return reinterpret_cast<uint4&>(
          shared_tile().at(item / (kLength + 0U), item % (kLength + 0U), 8 * i));
    };
    turbo::LiftedLine<turbo::InUpperHalves, kLength> line;
    CUBELET_UNROLL
    for (int i = 0; i < kLength / 8; ++i) {
      const uint4 four = part(i);
      const uint32_t pairs[4] = {four.x, four.y, four.z, four.w};
      CUBELET_UNROLL
      for (int j = 0; j < 4; ++j) {
        line.template at<kInverse>(8 * i + 2 * j) = pairs[j] << 16;
        line.template at<kInverse>(8 * i + 2 * j + 1) = pairs[j] & 0xffff0000;
      }
    }
    kInverse ? line.template unlift<kIsShort>(length, curve)
             : line.template lift<kIsShort>(length, curve);
    const auto pair = [&](int x) {
      return __byte_perm(line.template at<!kInverse>(x), line.template at<!kInverse>(x + 1),
                         0x7632);
    };
    CUBELET_UNROLL
    for (int i = 0; i < kLength / 8; ++i)
      part(i) = {pair(8 * i), pair(8 * i + 2), pair(8 * i + 4), pair(8 * i + 6)};
  }
}

template <int kLength, bool kInverse, int kAxis>
CUBELET_DEVICE void lift_corner(Shape shape, bool is_flat, int curve) {
  if (kAxis == 0 && is_flat) return;
  const int length = shape[kAxis];
  const auto lift = [&]<bool kIsShort>(std::bool_constant<kIsShort>, int own_curve) {
    if constexpr (kAxis == 2) {
      lift_rows<kLength, kInverse, kIsShort>(shape.z, length, own_curve);
    } else {
      lift_pairs<kLength, kInverse, kAxis == 0, kIsShort>(kAxis == 0 ? kLength : shape.z, length,
                                                          own_curve);
    }
  };
  if (length < kLength) {
    lift(std::true_type{}, curve);
  } else {
    curve != 0 ? lift(std::false_type{}, -1) : lift(std::false_type{}, 0);
  }
  __syncthreads();
}

template <int kLevel, bool kInverse>
CUBELET_DEVICE void lift_level(Shape block, bool is_flat, bool is_curved) {
  const Shape shape = turbo::shape_at_level(block, is_flat, kLevel);
  const int curve = is_curved || kLevel > 0 ? -1 : 0;
  lift_corner<(kEdge >> kLevel), kInverse, kInverse ? 0 : 1>(shape, is_flat, curve);
  lift_corner<(kEdge >> kLevel), kInverse, 2>(shape, is_flat, curve);
  lift_corner<(kEdge >> kLevel), kInverse, kInverse ? 1 : 0>(shape, is_flat, curve);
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
    lift_level<kInverse ? 2 : 0, kInverse>(shape, is_flat, is_curved);
    lift_level<1, kInverse>(shape, is_flat, is_curved);
    lift_level<kInverse ? 0 : 2, kInverse>(shape, is_flat, is_curved);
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

  CUBELET_DEVICE static bool unpack(int z, turbo::RunEntry entry, const uint32_t* run) {
    turbo::CellPairs pairs;
    move_words(in_global(run), entry.words(), tile().run(z));
    __syncwarp();
    const bool is_sound = turbo::unpack_run(entry, tile().run(z), pairs);
    __syncwarp();
    CUBELET_UNROLL
    for (int row = 0; row < 4; ++row)
      cell_row(z, row) = {pairs[4 * row][0], pairs[4 * row + 1][0], pairs[4 * row + 2][0],
                          pairs[4 * row + 3][0]};
    return is_sound;
  }

  CUBELET_DEVICE static void copy_words(const uint32_t* from, uint32_t count, uint32_t* to) {
    move_words(from, count, in_global(to));
  }

  TurboNotes& notes;

 private:
  CUBELET_DEVICE static void move_words(const uint32_t* from, uint32_t count, uint32_t* to) {
    CUBELET_NO_UNROLL
    for (uint32_t first = lane(); first < count; first += 128) {
      uint32_t words[4];
      CUBELET_UNROLL
      for (int i = 0; i < 4; ++i) words[i] = first + 32 * i < count ? from[first + 32 * i] : 0;
      CUBELET_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (first + 32 * i < count) to[first + 32 * i] = words[i];
      }
    }
  }

  CUBELET_DEVICE static uint4& cell_row(int z, int row) {
    return reinterpret_cast<uint4&>(tile().at(z, lane() / 4 * 4 + row, lane() % 4 * 8));
  }
};

}  // namespace cubelet::cuda
