#include <gtest/gtest.h>

#include <random>

#include "cpu/every_instruction_set.hpp"
#include "cpu/run_twins.hpp"

namespace cubelet::test {
namespace {

Plane random_plane(std::mt19937& random) {
  const uint32_t bits = 1 + random() % 16;
  const uint32_t rarity = 1U << random() % 8;
  const uint32_t loud_cells = 1 + random() % 4;
  return plane_of([&](int cell, int) {
    const uint32_t reach = 1U << (cell % loud_cells == 0 ? bits : bits / 2 + 1);
    return random() % rarity != 0 ? 0 : random() % reach - reach / 2;
  });
}

TEST(TurboRuns, the_cpu_writes_what_the_gpus_packer_does) {
  on_every_instruction_set([] {
    std::mt19937 random(2);
    int raw_count = 0;
    for (int turn = 0; turn < 3000; ++turn) {
      const Plane plane = turn == 0 ? Plane{} : random_plane(random);
      const PackedRun run = packed_on_the_cpu(plane);
      ASSERT_TRUE(run == packed_as_on_a_gpu(plane)) << turn;
      raw_count += run.entry.bits == turbo::RunEntry::kRaw ? 1 : 0;
    }
    EXPECT_GT(raw_count, 10);
    EXPECT_LT(raw_count, 300);
  });
}

// The CPU counts the zeros of a unary code modulo 32.
TEST(TurboRuns, a_unary_code_that_is_a_word_too_long_is_refused) {
  on_every_instruction_set([] {
    PackedRun run = packed_as_on_a_gpu(plane_of([](int, int) { return -1; }));
    ASSERT_EQ(read_both_ways(run), Verdicts::kBothRead);
    run.words.insert(run.words.end() - 3, 0);
    ++run.entry.bits;
    EXPECT_EQ(read_both_ways(run), Verdicts::kBothRefuse);
  });
}

TEST(TurboRuns, the_cpu_reads_and_refuses_what_the_gpus_reader_does) {
  on_every_instruction_set([] {
    std::mt19937 random(1);
    int counts[3] = {};
    for (int turn = 0; turn < 3000; ++turn) {
      PackedRun run = packed_as_on_a_gpu(random_plane(random));
      ASSERT_EQ(read_both_ways(run), Verdicts::kBothRead) << turn;
      if (run.entry.bits == 0 || run.entry.bits == turbo::RunEntry::kRaw) continue;
      uint32_t& word = run.words[random() % run.words.size()];
      word = turn % 3 == 0 ? word & random() & random() : word ^ 1U << random() % 32;
      if (turn % 7 == 0) run.entry.bits ^= 1U << (9 + random() % 7);
      ++counts[static_cast<int>(read_both_ways(run))];
    }
    EXPECT_GT(counts[static_cast<int>(Verdicts::kBothRead)], 300);
    EXPECT_GT(counts[static_cast<int>(Verdicts::kBothRefuse)], 300);
    EXPECT_EQ(counts[static_cast<int>(Verdicts::kDiffer)], 0);
  });
}

}  // namespace
}  // namespace cubelet::test
