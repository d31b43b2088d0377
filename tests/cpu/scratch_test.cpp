// The memory that the CPU's coders share.
#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <random>
#include <thread>

#include "cpu/scratch_store.hpp"

namespace cubelet::cpu {
namespace {

constexpr size_t kUnitBytes = 100'000;

// Each call takes one unit, and some then take five more. Returns the most that the store had.
uint64_t peak_of_calls(ScratchStore& store, int thread_count) {
  std::vector<uint64_t> peaks(thread_count);
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (int thread = 0; thread < thread_count; ++thread) {
    threads.emplace_back([&, thread] {
      std::mt19937 random(thread);
      for (int call = 0; call < 200; ++call) {
        ScratchStore::Loan loan(store);
        const std::span own(loan.reserve(0, kUnitBytes), kUnitBytes);
        std::ranges::fill(own, static_cast<std::byte>(thread));
        if (random() % 4 == 0) loan.reserve(1, 5 * kUnitBytes);
        peaks[thread] = std::max(peaks[thread], store.size_bytes());
        std::this_thread::yield();
        EXPECT_EQ(std::ranges::count(own, static_cast<std::byte>(thread)), kUnitBytes);
      }
    });
  }
  threads.clear();
  return std::ranges::max(peaks);
}

TEST(ScratchStore, calls_pass_their_allowance_by_one_call_at_most) {
  for (const uint64_t units : {0, 3, 12}) {
    ScratchStore store(units * kUnitBytes);
    EXPECT_LE(peak_of_calls(store, 16), (units + 7) * kUnitBytes) << units;
  }
}

TEST(ScratchStore, a_claim_takes_from_the_allowance) {
  ScratchStore store(40 * kUnitBytes);
  ScratchStore::Loan(store).reserve(0, 30 * kUnitBytes);
  EXPECT_GE(store.size_bytes(), 30 * kUnitBytes);
  const ScratchStore::Claim claim(store, 37 * kUnitBytes, /*is_apart=*/false);
  EXPECT_EQ(store.size_bytes(), 0);
  EXPECT_LE(peak_of_calls(store, 16), 10 * kUnitBytes);
}

TEST(ScratchStore, jobs_that_are_apart_do_not_wait_for_each_other) {
  constexpr int kJobs = 4;
  ScratchStore store(10 * kUnitBytes);
  std::latch claimed(kJobs), lent(kJobs);
  std::vector<std::jthread> threads;
  threads.reserve(kJobs);
  for (int job = 0; job < kJobs; ++job) {
    threads.emplace_back([&] {
      const ScratchStore::Claim claim(store, 5 * kUnitBytes, /*is_apart=*/true);
      claimed.arrive_and_wait();
      ScratchStore::Loan loan(store);
      loan.reserve(0, 4 * kUnitBytes);
      lent.arrive_and_wait();
    });
  }
  threads.clear();
  EXPECT_LE(store.size_bytes(), 10 * kUnitBytes);
}

TEST(ScratchStore, memory_is_aligned_and_reused) {
  ScratchStore store;
  const std::byte* first = ScratchStore::Loan(store).reserve(2, kUnitBytes);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % 64, 0);
  ScratchStore::Loan loan(store);
  EXPECT_EQ(loan.reserve(2, kUnitBytes / 2), first);
  EXPECT_EQ(loan.reserve(2, kUnitBytes), first);
  loan.reserve(2, 2 * kUnitBytes);
  EXPECT_LT(store.size_bytes(), 3 * kUnitBytes);
}

}  // namespace
}  // namespace cubelet::cpu
