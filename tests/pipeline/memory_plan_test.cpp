// How many threads and slabs a pass gets for its memory.
#include "pipeline/memory_plan.hpp"

#include <gtest/gtest.h>

#include "pipeline/bricks/work_shapes.hpp"

namespace cubelet::pipeline {
namespace {

MemoryPlan plan_on_cpu(const BrickLayout& bricks, int thread_count, uint64_t memory_bytes) {
  const Layout layout = checked_layout(bricks);
  const Index slab = choose_slab(layout, host_slab_budget(memory_bytes));
  return plan_memory(layout, Grid(layout.whole, slab), layout.bytes(product(slab)),
                     {thread_count, memory_bytes});
}

const BrickLayout kSeriesOfMaps{
    Type::kF32, {32, 64, 512, 1024}, {16, 16, 96, 96}, {1, 1, 512, 1024}};
const BrickLayout kCube{Type::kF32, {1, 1024, 1024, 1024}, {1, 128, 128, 128}, {1, 1, 1, 1}};

TEST(MemoryPlan, a_slab_of_half_the_memory_leaves_room_for_sixteen_threads) {
  const MemoryPlan plan = plan_on_cpu(kSeriesOfMaps, 16, 1 << 30);
  EXPECT_EQ(plan.thread_count, 16);
  EXPECT_EQ(plan.max_transfers, 16);
  EXPECT_EQ(plan.slots, 1U);
}

TEST(MemoryPlan, small_slabs_are_read_while_others_are_coded) {
  const MemoryPlan plan = plan_on_cpu(kCube, 16, 1 << 30);
  EXPECT_EQ(plan.thread_count, 16);
  EXPECT_GT(plan.slots, 1U);
}

TEST(MemoryPlan, every_thread_is_left_the_usual_scratch) {
  for (const BrickLayout& bricks : {kSeriesOfMaps, kCube}) {
    for (const int threads : {1, 2, 16, 128}) {
      for (const uint64_t mebibytes : {256, 1024, 4096}) {
        const MemoryPlan plan = plan_on_cpu(bricks, threads, mebibytes << 20);
        EXPECT_LE(
            plan.host_bytes + plan.thread_count * product(bricks.brick) * kUsualScratchBytesEach,
            usable_bytes(mebibytes << 20))
            << threads << " threads in " << mebibytes;
      }
    }
  }
}

}  // namespace
}  // namespace cubelet::pipeline
