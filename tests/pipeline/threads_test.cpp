// What threads do side by side.
#include <gtest/gtest.h>

#include <latch>
#include <numeric>

#include "pipeline/sweep.hpp"
#include "pipeline/threaded_reader.hpp"

namespace cubelet::pipeline {
namespace {

// Sends its first result only when it is told to.
struct SlowOutbox final : Outbox {
  bool send_one() override {
    if (!is_first.exchange(false)) return false;
    may_send.wait();
    return true;
  }
  [[nodiscard]] bool is_full() const override { return false; }

  std::atomic<bool> is_first = true;
  std::latch may_send{1};
};

TEST(Threads, a_result_that_is_being_sent_does_not_hold_up_the_next_slab) {
  Context context("cpu", 2, 0);
  Job job(context, 0, nullptr);
  Worker lead(job, context.cpu());
  SlowOutbox outbox;
  Sweep sweep{.slab_count = 3, .slots = 1, .stages = {}, .outbox = &outbox};
  sweep.stages[0] = {[](uint64_t) { return 1; },
                     [&](Worker&, uint64_t slab, uint64_t) {
                       if (slab == 2) outbox.may_send.count_down();
                     }};
  run_sweep(job, context.cpu(), lead, 2, sweep);
  EXPECT_TRUE(outbox.may_send.try_wait());
}

// Its first two reads wait for each other.
struct ChunkedPlanes final : MemoryReader {
  using MemoryReader::MemoryReader;
  [[nodiscard]] Dims chunk() const override { return {1, 1024, 1024}; }
  void read(const Slab& slab, const Strided& to) override {
    if (read_count++ < 2) two_at_once.arrive_and_wait();
    MemoryReader::read(slab, to);
  }

  std::atomic<int> read_count = 0;
  std::latch two_at_once{2};
};

TEST(Threads, share_the_large_chunks_that_a_sample_touches_and_read_each_once) {
  const Dims shape{8, 4, 4};
  std::vector<uint32_t> values(product(shape));
  std::iota(values.begin(), values.end(), 0);
  ChunkedPlanes planes(Strided::dense(values.data(), shape, 4), 4);
  Context context("cpu", 2, 0);
  std::vector<uint32_t> found(values.size());
  ThreadedReader(context, planes, Type::kU32)
      .read(Slab::whole(shape), Strided::dense(found.data(), shape, 4));
  EXPECT_EQ(found, values);
  EXPECT_EQ(planes.read_count, 8);
}

}  // namespace
}  // namespace cubelet::pipeline
