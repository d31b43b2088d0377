// The loops and reductions that a pyramid needs, for all the thread blocks of a cluster as one
// team. Cards before sm_90, and launches that ask for no cluster, have one thread block in each.
#pragma once

#include <cooperative_groups.h>

#include "cuda/loops.cuh"

namespace cubelet::cuda {

inline constexpr int kFirstArchitectureWithClusters = 90;
inline constexpr int kMostClusterBlocks = 8;

// Shared state lies with the first thread block, which also takes the first items of each loop.
template <int kWarpCount>
struct ClusterLoops : private GpuLoops<kWarpCount> {
  using Block = GpuLoops<kWarpCount>;
  using Block::is_first_lane;
  using Block::kSolo;
  using Block::lanes;
  using Block::spread;

#if __CUDA_ARCH__ >= 900
  using Cluster = cooperative_groups::cluster_group;
  CUBELET_DEVICE static int block_count() { return static_cast<int>(Cluster::num_blocks()); }
  CUBELET_DEVICE static int block() { return static_cast<int>(Cluster::block_rank()); }
  CUBELET_DEVICE static void wait() { block_count() == 1 ? Block::wait() : Cluster::sync(); }
  template <class T>
  CUBELET_DEVICE static T* of_first_block(T* own) {
    return block() == 0 ? own : Cluster::map_shared_rank(own, 0);
  }
#else
  CUBELET_DEVICE static int block_count() { return 1; }
  CUBELET_DEVICE static int block() { return 0; }
  CUBELET_DEVICE static void wait() { Block::wait(); }
  template <class T>
  CUBELET_DEVICE static T* of_first_block(T* own) {
    return own;
  }
#endif

  CUBELET_DEVICE static int thread() { return block() * Block::kThreads + Block::thread(); }
  CUBELET_DEVICE static int thread_count() { return block_count() * Block::kThreads; }

  template <class Body>
  CUBELET_DEVICE static void items(int count, Body body) {
    CUBELET_NO_UNROLL
    for (int i = thread(); i < count; i += thread_count()) body(i);
    wait();
  }
  template <class Body>
  CUBELET_DEVICE static void tasks(int count, Body body) {
    items(count, body);
  }
  template <class Body>
  CUBELET_DEVICE static void rows(int count, Body body) {
    items(32 * count, [&](int i) { body(i >> 5); });
  }
  // Calls body(the first thread block's own team), whose barriers are far quicker.
  template <class Body>
  CUBELET_DEVICE static void closely(Body body) {
    if (Block first; block() == 0) body(first);
    wait();
  }
  template <class Body>
  CUBELET_DEVICE static void once(Body body) {
    if (thread() == 0) body();
    wait();
  }
  template <class Body>
  CUBELET_DEVICE static auto share(Body body) {
    using T = decltype(body());
    once([&] { *slots<T>() = body(); });
    const T result = *slots<T>();
    wait();
    return result;
  }
  template <class Size, class Use>
  CUBELET_DEVICE static int scan(int count, Size size, Use use) {
    const int total = block() == 0 ? Block::scan(count, size, use) : 0;
    return share([=] { return total; });
  }

  template <class T>
  CUBELET_DEVICE static T sum(T value) {
    return join(Block::sum(value), Sum());
  }
  template <class T>
  CUBELET_DEVICE static T least(T value) {
    return join(Block::least(value), Least());
  }
  template <class T>
  CUBELET_DEVICE static T most(T value) {
    return join(Block::most(value), Most());
  }

 private:
  CUBELET_DEVICE static uint64_t* slot_memory() {
    __shared__ uint64_t memory[kMostClusterBlocks];
    return of_first_block(memory);
  }
  template <class T>
  CUBELET_DEVICE static T* slots() {
    static_assert(sizeof(T) <= 8);
    return reinterpret_cast<T*>(slot_memory());
  }

  template <class T, class Combine>
  CUBELET_DEVICE static T join(T of_block, Combine combine) {
    if (block_count() == 1) return of_block;
    if (Block::thread() == 0) slots<T>()[block()] = of_block;
    wait();
    const T fetched = Block::lane() < block_count() ? slots<T>()[Block::lane()] : T{};
    wait();
    T all = __shfl_sync(kAllLanes, fetched, 0);
    for (int i = 1; i < block_count(); ++i) all = combine(all, __shfl_sync(kAllLanes, fetched, i));
    return all;
  }
};

}  // namespace cubelet::cuda
