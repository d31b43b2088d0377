// What follows from a request and a profile.
#include "guards/decision.hpp"

#include <gmock/gmock.h>

#include <bit>

namespace cubelet {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

uint64_t float_bits(float value) { return std::bit_cast<uint32_t>(value); }

Profile spanning(float lowest, float highest) {
  return {.range = ValueRange{float_bits(lowest), float_bits(highest)}, .present_count = 1000};
}

Decision decided(const Request& request, const Profile& profile) {
  return decide(request, {Type::kF32}, {2, 20, 25}, profile);
}

TEST(Decide, takes_a_relative_bound_from_the_range_without_sentinels) {
  Profile profile = spanning(10, 138);
  profile.sentinels = {float_bits(-9999)};
  const Decision decision = decided({{BoundKind::kRel, 0x1p-10}}, profile);
  EXPECT_EQ(decision.bound.kind, BoundKind::kAbs);
  EXPECT_NEAR(decision.bound.value, 0.125, 1e-12);
  EXPECT_LE(decision.bound.value, 0.125);
  EXPECT_THAT(decision.missing.fills, ElementsAre(float_bits(-9999)));
  EXPECT_THAT(decision.guarantee.kept_exact, ElementsAre("-9999: undeclared sentinel"));
}

TEST(Decide, marks_by_a_valid_range_when_the_list_is_full) {
  Profile profile = spanning(10, 20);
  profile.sentinels = {float_bits(-9999), float_bits(-999)};
  const Request request{{BoundKind::kAbs, 1}, Speed::kDefault, {.fills = {1, 2, 3, 4, 5, 6, 7}}};
  const Decision decision = decided(request, profile);
  EXPECT_EQ(decision.missing.fills, request.declared.fills);
  EXPECT_EQ(decision.missing.valid.value().lowest, float_bits(10));
}

TEST(Decide, gives_each_level_its_own_bound) {
  Profile profile = spanning(0, 1024);
  profile.levels[0] = {{spanning(0, 1024).range.value()}, {spanning(0, 1).range.value()}};
  const Decision decision = decided({.bound = {BoundKind::kRel, 0.25}, .per_axis = 0}, profile);
  EXPECT_NEAR(decision.levels.at(0).bound, 256, 1e-9);
  EXPECT_NEAR(decision.levels.at(1).bound, 0.25, 1e-12);
}

TEST(Decide, counts_a_bound_on_packed_values_in_stored_units) {
  const Request request{{BoundKind::kAbs, 1}, Speed::kDefault, {.packing = Packing{0.125, 0}}};
  const Decision decision =
      decide(request, {Type::kI16}, {2, 20, 25}, {.range = ValueRange{0, 900}});
  EXPECT_THAT(decision.bound.value, testing::AllOf(testing::Gt(7.99), testing::Le(8)));
  EXPECT_FALSE(stands_without_profile(request, decision));
}

TEST(Decide, gives_no_bound_to_what_is_declared_exact) {
  const Decision decision = decided(
      {{BoundKind::kAbs, 1}, Speed::kDefault, {.why_exact = "coordinates"}}, spanning(0, 90));
  EXPECT_EQ(decision.bound.kind, BoundKind::kLossless);
  EXPECT_THAT(decision.guarantee.kept_exact, ElementsAre("all values: coordinates"));
}

TEST(Decide, lists_zeros_only_where_the_range_may_hold_them) {
  const Request request{{BoundKind::kAbs, 1}};
  EXPECT_THAT(decided(request, spanning(-1, 90)).guarantee.kept_exact, ElementsAre("zeros"));
  EXPECT_THAT(decided(request, spanning(1, 90)).guarantee.kept_exact, IsEmpty());
}

}  // namespace
}  // namespace cubelet
