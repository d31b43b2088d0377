// Sharing threads and memory among files and datasets.
#include "app/jobs/lookahead.hpp"

#include <gtest/gtest.h>

#include <latch>
#include <random>

#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

TEST(budget, is_never_overdrawn_and_admits_what_is_too_large_alone) {
  Budget budget({4, 100});
  std::atomic<int> threads = 0;
  std::atomic<uint64_t> bytes = 0;
  std::vector<std::jthread> files;
  for (unsigned seed = 0; seed < 8; ++seed) {
    files.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int i = 0; i < 200; ++i) {
        const Resources need{static_cast<int>(1 + random() % 5), random() % 120};
        const Budget::Share share = budget.admit(need);
        EXPECT_LE(threads += std::min(need.threads, 4), 4);
        EXPECT_LE(bytes += std::min<uint64_t>(need.memory_bytes, 100), 100U);
        std::this_thread::yield();
        threads -= std::min(need.threads, 4);
        bytes -= std::min<uint64_t>(need.memory_bytes, 100);
      }
    });
  }
}

TEST(budget, lends_only_what_is_free_and_takes_it_back) {
  Budget budget({4, 100});
  Budget::Share first = budget.admit({1, 10});
  {
    Budget::Share second = budget.admit({2, 50});
    EXPECT_FALSE(first.try_hold({3, 10}));
    EXPECT_FALSE(first.try_hold({1, 51}));
    EXPECT_TRUE(first.try_hold({2, 50}));
    EXPECT_TRUE(second.try_hold({0, 0}));
    EXPECT_FALSE(first.try_hold({3, 50}));
  }
  EXPECT_TRUE(first.try_hold({4, 100}));
}

class Datasets : public testing::Test {
 protected:
  void SetUp() override {
    if (!h5::may_open_files_at_once()) GTEST_SKIP() << "libhdf5 is not thread-safe";
    small.element = large.element = Element{Type::kF32};
    small.shape = {64, 64, 64};
    large.shape = {512, 512, 512};
  }

  // The most that were in work at once. The first `together` wait for each other.
  int most_at_once(Resources whole, const Entries& datasets, int together) const {
    Budget budget(whole);
    Budget::Share share = budget.admit(need_of(small));
    std::latch all_begun(together);
    std::mutex mutex;
    std::vector<int> calls(datasets.size());
    int running = 0;
    int most = 0;
    const auto work = [&](size_t index, const Progress&) {
      std::unique_lock lock(mutex);
      ++calls[index];
      most = std::max(most, ++running);
      lock.unlock();
      if (std::cmp_less(index, together)) all_begun.arrive_and_wait();
      std::this_thread::yield();
      lock.lock();
      EXPECT_TRUE(datasets[index] != &large || running == 1);
      --running;
    };
    for_each_dataset(
        share, datasets, [](double) {}, work);
    EXPECT_EQ(calls, std::vector(datasets.size(), 1));
    return most;
  }

  static constexpr uint64_t kAmple = uint64_t{1} << 30;
  Entry small;
  Entry large;
};

TEST_F(Datasets, small_ones_fill_the_threads_or_the_memory_and_no_more) {
  const Entries datasets(40, &small);
  EXPECT_EQ(most_at_once({1, kAmple}, datasets, 1), 1);
  EXPECT_EQ(most_at_once({4, kAmple}, datasets, 4), 4);
  EXPECT_EQ(most_at_once({16, 3 * need_of(small).memory_bytes}, datasets, 3), 3);
}

TEST_F(Datasets, one_that_has_ended_holds_only_its_result_while_it_waits_for_its_turn) {
  const Resources need = need_of(small);
  Budget budget({2, 2 * need.memory_bytes + kLeastNeededBytes});
  Budget::Share share = budget.admit(need);
  std::latch third_has_begun(1);
  Lookahead ahead(share, Entries(3, &small), [&](size_t index) {
    if (index == 0) third_has_begun.wait();
    if (index == 2) third_has_begun.count_down();
    return uint64_t{0};
  });
  EXPECT_TRUE(ahead.await(0));
}

TEST_F(Datasets, a_large_one_runs_alone) {
  EXPECT_EQ(most_at_once({4, kAmple}, {&small, &small, &large, &small, &large, &small, &small}, 2),
            2);
}

TEST_F(Datasets, a_failure_is_thrown_in_its_turn_and_one_that_is_passed_over_is_not) {
  Budget budget({4, kAmple});
  Budget::Share share = budget.admit(need_of(small));
  Lookahead ahead(share, Entries(5, &small), [](size_t index) {
    if (index % 2 == 1) throw Failure("bad");
    return uint64_t{0};
  });
  EXPECT_TRUE(ahead.await(0));
  EXPECT_TRUE(ahead.await(2));
  EXPECT_FALSE(ahead.await(1));
  EXPECT_THROW(ahead.await(3), Error);
}

}  // namespace
}  // namespace cubelet::app
