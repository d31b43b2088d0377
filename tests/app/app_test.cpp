#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "app/cli/console.hpp"
#include "app/cli/inputs.hpp"
#include "app/cli/launcher.hpp"
#include "app/cli/output_names.hpp"
#include "app/cli/shard.hpp"
#include "app/cli/values.hpp"
#include "app/jobs/array_difference.hpp"
#include "app/supervisor/message.hpp"
#include "app/supervisor/workload.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

using Kind = Tolerance::Kind;

template <class T>
bool breaks(Type type, T original, T other, Tolerance tolerance) {
  Difference difference({type}, {}, tolerance);
  // What the first pair has shown must not change the verdict on the second.
  for (int i = 0; i < 2; ++i) {
    difference.add(std::as_bytes(std::span(&original, 1)), std::as_bytes(std::span(&other, 1)));
  }
  EXPECT_NE(difference.beyond_count(), 1U);
  return difference.beyond_count() > 0;
}

TEST(difference, tells_neighbours_apart_past_two_to_the_53) {
  constexpr uint64_t kTop = ~uint64_t{0};
  EXPECT_FALSE(breaks(Type::kU64, kTop, kTop - 2, {Kind::kAbsolute, 2}));
  EXPECT_TRUE(breaks(Type::kU64, kTop, kTop - 3, {Kind::kAbsolute, 2.9}));
  EXPECT_TRUE(breaks<int64_t>(Type::kI64, INT64_MIN, INT64_MAX, {Kind::kAbsolute, 1}));
}

TEST(difference, sees_an_excess_that_rounding_would_hide) {
  EXPECT_FALSE(breaks(Type::kF64, 1.0, 1e-300, {Kind::kAbsolute, 1}));
  EXPECT_TRUE(breaks(Type::kF64, 1.0, -1e-300, {Kind::kAbsolute, 1}));
}

TEST(difference, pointwise_bound_follows_the_original_magnitude) {
  EXPECT_FALSE(breaks(Type::kF32, -8.0F, -10.0F, {Kind::kPointwise, 0.25}));
  EXPECT_TRUE(breaks(Type::kF32, -8.0F, -10.000001F, {Kind::kPointwise, 0.25}));
  EXPECT_TRUE(breaks(Type::kF32, 0.0F, 1e-45F, {Kind::kPointwise, 0.25}));
}

TEST(difference, lossless_means_the_same_bits) {
  EXPECT_TRUE(breaks(Type::kF32, 0.0F, -0.0F, {Kind::kSameBits}));
}

TEST(difference, tiny_errors_count) {
  EXPECT_TRUE(breaks(Type::kF64, 1e-320, 2e-320, {Kind::kAbsolute, 5e-321}));
  EXPECT_TRUE(breaks(Type::kF64, 1.5e-323, 2.5e-323, {Kind::kPointwise, 0.6}));
}

// Runs of any length, with and without missing values and errors that tie with the bound.
TEST(difference, agrees_with_a_plain_loop) {
  constexpr float kFill = 3;
  std::mt19937 dice(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Tolerance tolerance{trial % 2 == 0 ? Kind::kAbsolute : Kind::kPointwise, 0.25};
    const bool has_fill = trial % 3 == 0;
    std::vector<float> before(1 + dice() % 3000);
    std::vector<float> after(before.size());
    for (size_t i = 0; i < before.size(); ++i) {
      before[i] = static_cast<float>(dice() % 512) / 64 + 1;
      after[i] = before[i] + static_cast<float>(dice() % 16) / 64;
    }
    for (const float odd : {NAN, INFINITY, 0.0F, 1.25F, 1e30F}) {
      const size_t at = dice() % before.size();
      if (dice() % 4 == 0) before[at] = odd;
      if (dice() % 4 == 0) after[at] = odd;
    }
    const auto missing = [&](float x) { return !std::isfinite(x) || (has_fill && x == kFill); };
    uint64_t beyond = 0;
    uint64_t changed = 0;
    std::vector<double> present;
    double worst = 0;
    double squares = 0;
    for (size_t i = 0; i < before.size(); ++i) {
      if (!missing(before[i])) present.push_back(before[i]);
      if (missing(before[i]) || missing(after[i])) {
        changed += std::bit_cast<uint32_t>(before[i]) != std::bit_cast<uint32_t>(after[i]) ? 1 : 0;
        continue;
      }
      const double error = std::abs(double{after[i]} - before[i]);
      beyond += error > 0.25 * (tolerance.kind == Kind::kPointwise ? before[i] : 1) ? 1 : 0;
      worst = std::max(worst, error);
      squares += error * error;
    }
    const std::vector<uint64_t> fills(has_fill ? 1 : 0, std::bit_cast<uint32_t>(kFill));
    Difference found({Type::kF32}, fills, tolerance);
    found.add(std::as_bytes(std::span(before)), std::as_bytes(std::span(after)));
    ASSERT_EQ(found.beyond_count(), beyond) << trial;
    ASSERT_EQ(found.missing_changed_count(), changed) << trial;
    ASSERT_EQ(static_cast<double>(found.worst_error()), worst) << trial;
    ASSERT_EQ(static_cast<double>(found.range()),
              std::ranges::max(present) - std::ranges::min(present))
        << trial;
    const double rmse = std::sqrt(squares / static_cast<double>(present.size()));
    ASSERT_NEAR(static_cast<double>(found.rmse()), rmse, 1e-12 * rmse) << trial;
  }
}

TEST(values, fill_of_64_bits_is_read_exactly) {
  const Element element{Type::kU64};
  EXPECT_EQ(element.bits_of(parse_number("", "18446744073709551614")), ~uint64_t{1});
}

TEST(values, sizes_count_in_powers_of_1024) {
  EXPECT_EQ(parse_size("", "512M"), uint64_t{512} << 20);
  EXPECT_EQ(parse_size("", "1.5GiB"), uint64_t{3} << 29);
  EXPECT_THROW(parse_size("", "512"), UsageError);
}

TEST(values, equals_sign_in_a_name_is_not_a_bound) {
  EXPECT_FALSE(parse_pattern("", "/T=300").bound);
  EXPECT_EQ(parse_pattern("", "/T=300=abs:2").glob, "/T=300");
  EXPECT_THROW(parse_pattern("", "/T=abs"), UsageError);
}

TEST(names, mark_goes_before_the_extension_and_comes_off_again) {
  EXPECT_EQ(compressed_name("a.b/run.nx.hdf"), "a.b/run.nx.cbl.hdf");
  for (const char* name : {"run.h5", "a.b/run", ".hidden", "run.cbl.h5"}) {
    EXPECT_EQ(decompressed_name(compressed_name(name)), name);
  }
  EXPECT_EQ(decompressed_name("a.cbl/run.h5"), "");
}

TEST(shard, largest_file_has_a_shard_to_itself) {
  const std::vector<uint64_t> sizes = {10, 100, 30, 40, 0};
  EXPECT_EQ((Shard{0, 2}.share_of(sizes)), (std::vector{false, true, false, false, false}));
  EXPECT_EQ((Shard{1, 2}.share_of(sizes)), (std::vector{true, false, true, true, true}));
}

TEST(launcher, counts_the_tasks_on_each_node) {
  const std::array<uint64_t, 6> expected{8, 8, 8, 1, 4, 0};
  for (size_t node = 0; node < expected.size(); ++node) {
    EXPECT_EQ(tasks_on_node("8(x3),1,4", node), expected.at(node));
  }
  EXPECT_EQ(tasks_on_node("", 0), 0U);
}

TEST(launcher, gives_each_task_of_a_step_its_part_of_the_cores) {
  const int alone = own_core_count();
  setenv("SLURM_STEP_ID", "0", 1);
  setenv("SLURM_STEP_TASKS_PER_NODE", "100000(x2)", 1);
  EXPECT_EQ(own_core_count(), 1);
  setenv("SLURM_STEP_ID", "-5", 1);
  EXPECT_EQ(own_core_count(), alone);
  unsetenv("SLURM_STEP_ID");
  unsetenv("SLURM_STEP_TASKS_PER_NODE");
}

TEST(console, escapes_controls_and_broken_utf8_only) {
  EXPECT_EQ(printable("größe 名\n\xc2\x9b\xe5\x90"), "größe 名\\x0a\\xc2\\x9b\\xe5\\x90");
}

TEST(message, arrives_whole_or_not_at_all_and_survives_any_flip) {
  Message sent{Message::Kind::kFinished, 7};
  sent.result.report.lines = {"not UTF-8: \xff", ""};
  sent.result.report.json.set("ratio", 0.1);
  sent.result.errors = {"wrong"};
  sent.result.links = {{FileLink::Kind::kVirtual, "part.h5"}};
  sent.result.proof = {{.size = 5}, {.size = 3}, sent.result.links, "tail"};
  const Bytes bytes = sent.frame().bytes();
  for (size_t size = 0; size < bytes.size(); ++size) {
    ByteSpan part(bytes.data(), size);
    EXPECT_FALSE(Frame::take(part));
  }
  ByteSpan whole = bytes;
  EXPECT_EQ(Message::of(Frame::take(whole).value()).frame().bytes(), bytes);
  EXPECT_TRUE(whole.empty());

  size_t refused = 0;
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    Bytes flipped = bytes;
    flipped[bit / 8] ^= std::byte{1} << bit % 8;
    try {
      ByteSpan rest = flipped;
      if (const std::optional<Frame> frame = Frame::take(rest)) Message::of(*frame);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0U);
}

TEST(workload, scales_the_opened_files_work_to_the_whole_batch) {
  Entry volume;
  volume.shape = {100, 100, 100};
  volume.element = Element{Type::kF32};
  Entry bricks = volume;
  bricks.compressed = true;
  const FileJob file{.input = "a.h5", .size_bytes = 1000};
  Workload alone;
  alone.expect(file);
  alone.expect({.input = "film.avi", .kind = FileJob::Kind::kBytes, .size_bytes = 1U << 30});
  EXPECT_EQ(alone.learn(file, {volume}), 0U);
  EXPECT_EQ(alone.learn(file, {volume, volume, volume}), 3'000'000U);
  Workload batch;
  for (int i = 0; i < 200; ++i) batch.expect(file);
  EXPECT_EQ(batch.learn(file, {bricks, volume}), 50'000'000U);
  EXPECT_EQ(batch.learn(file, {}), 25'000'000U);
}

}  // namespace
}  // namespace cubelet::app
