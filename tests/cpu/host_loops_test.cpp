#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "api/host_loops.hpp"
#include "base/element.hpp"
#include "cpu/every_instruction_set.hpp"

namespace cubelet::cpu {
namespace {

using test::on_every_instruction_set;

// Whole numbers, whose sums are exact in any order.
void check_summary(Element element, size_t count, double fraction, int step) {
  std::mt19937 random(static_cast<unsigned>(count));
  const auto draw = [&] {
    return step * (static_cast<int>(random() % 9) - (element.kind() == 'u' ? 0 : 4));
  };
  std::vector<std::byte> sides[2];
  for (auto& side : sides) side.resize(count * element.size());
  ErrorSummary wanted{HUGE_VAL, -HUGE_VAL, 0, 0, 0, 0, 0, 0};
  for (size_t i = 0; i < count; ++i) {
    const double before = draw();
    const double after = draw();
    element.store_bits(element.bits_of(before).value_or(0), &sides[0][i * element.size()]);
    element.store_bits(element.bits_of(after).value_or(0), &sides[1][i * element.size()]);
    const double error = std::abs(after - before);
    wanted = {std::min(wanted.lowest, before),
              std::max(wanted.highest, before),
              std::max(wanted.worst, error),
              std::max(wanted.excess, error - fraction * std::abs(before)),
              wanted.squares + error * error,
              wanted.sum + after - before,
              wanted.zeros_changed + (before == 0 && after != 0 ? 1 : 0),
              wanted.became_zero + (before != 0 && after == 0 ? 1 : 0)};
  }
  const auto parts = [](const ErrorSummary& of) {
    return std::tuple(of.lowest, of.highest, of.worst, of.excess, of.squares, of.sum,
                      of.zeros_changed, of.became_zero);
  };
  EXPECT_EQ(
      parts(summarise_errors(element.type, sides[0].data(), sides[1].data(), count, fraction)),
      parts(wanted))
      << element.name() << " x " << count;
}

TEST(HostLoops, errors_are_summarised_as_one_by_one_for_any_type_and_length) {
  on_every_instruction_set([] {
    for (int type = 0; type < kTypeCount; ++type) {
      for (const size_t count : {size_t{1}, size_t{7}, size_t{8}, size_t{19}, kMostSummarised}) {
        const Element element{static_cast<Type>(type)};
        for (const double fraction : {0.0, 0.5}) check_summary(element, count, fraction, 1);
        check_summary(element, count, 0, element.size() == 1 ? 31 : 8000);
      }
    }
  });
}

TEST(HostLoops, a_value_that_is_not_finite_shows_in_the_squares_wherever_it_lies) {
  on_every_instruction_set([] {
    const std::vector<float> plain(19, 1);
    for (size_t i = 0; i < 2 * plain.size(); ++i) {
      std::vector<float> odd = plain;
      odd[i / 2] = i % 2 == 0 ? NAN : INFINITY;
      const auto squares = [](const std::vector<float>& a, const std::vector<float>& b) {
        return summarise_errors(Type::kF32, reinterpret_cast<const std::byte*>(a.data()),
                                reinterpret_cast<const std::byte*>(b.data()), a.size(), 0)
            .squares;
      };
      EXPECT_FALSE(std::isfinite(squares(plain, odd)) || std::isfinite(squares(odd, plain)) ||
                   std::isfinite(squares(odd, odd)));
    }
  });
}

TEST(HostLoops, the_sum_of_words_is_the_one_that_files_record) {
  std::vector<std::byte> bytes(8 * 37);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i * 89);
  for (const Element word : {Element{Type::kU8}, Element{Type::kU16}, Element{Type::kU32}}) {
    uint64_t wanted = 0;
    for (size_t at = 0; at < bytes.size(); at += word.size()) {
      const uint64_t bits = word.load_bits(&bytes[at]);
      wanted += (bits ^ 0x9e3779b9) * (bits ^ 0x7f4a7c15);
    }
    on_every_instruction_set(
        [&] { EXPECT_EQ(sum_words(bytes.data(), bytes.size(), word.size()), wanted); });
  }
}

}  // namespace
}  // namespace cubelet::cpu
