#include <gtest/gtest.h>

#include <random>

#include "cpu/run_readers.hpp"

namespace cubelet::test {
namespace {

PackedRun random_run(std::mt19937& random) {
  const uint32_t bits = 1 + random() % 14;
  const uint32_t rarity = 1U << random() % 8;
  return packed_run([&](int cell, int) {
    const uint32_t reach = 1U << (cell % 3 == 0 ? bits : bits / 2 + 1);
    return random() % rarity != 0 ? 0 : random() % reach - reach / 2;
  });
}

TEST(TurboRuns, the_cpu_reads_and_refuses_what_the_gpus_reader_does) {
  std::mt19937 random(1);
  int counts[3] = {};
  for (int turn = 0; turn < 3000; ++turn) {
    PackedRun run = random_run(random);
    if (run.entry.bits == 0 || run.entry.bits == turbo::RunEntry::kRaw) continue;
    ASSERT_EQ(read_both_ways(run), Verdicts::kBothRead) << turn;
    uint32_t& word = run.words[random() % run.words.size()];
    word = turn % 3 == 0 ? word & random() & random() : word ^ 1U << random() % 32;
    if (turn % 7 == 0) run.entry.bits ^= 1U << (9 + random() % 7);
    ++counts[static_cast<int>(read_both_ways(run))];
  }
  EXPECT_GT(counts[static_cast<int>(Verdicts::kBothRead)], 300);
  EXPECT_GT(counts[static_cast<int>(Verdicts::kBothRefuse)], 300);
  EXPECT_EQ(counts[static_cast<int>(Verdicts::kDiffer)], 0);
}

}  // namespace
}  // namespace cubelet::test
