// The shapes of bricks, slabs and pieces, and the search for a bound.
#include "pipeline/bricks/work_shapes.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "pipeline/root_search.hpp"

namespace cubelet::pipeline {
namespace {

constexpr uint64_t kMemory = uint64_t{1} << 30;

Layout planned(const Index& shape, const Index& chunk = {1, 1, 1, 1}) {
  BrickLayout layout{Type::kF32, shape, {}, chunk};
  layout.brick = choose_brick(checked_volume(layout), kMemory);
  return checked_layout(layout);
}

Index slab_of(const Layout& layout) { return choose_slab(layout, host_slab_budget(kMemory)); }

// How often the average source chunk is touched in one pass.
double visits(const Layout& layout) {
  const Grid slabs(layout.whole, slab_of(layout));
  uint64_t count = 0;
  for (uint64_t i = 0; i < slabs.size(); ++i) {
    const Grid pieces = cut_pieces(layout, slabs[i], 2 << 20);
    for (uint64_t k = 0; k < pieces.size(); ++k)
      count += Grid(pieces[k], layout.source_chunk).size();
  }
  return 1.0 * count / Grid(layout.whole, layout.source_chunk).size();
}

TEST(Plan, a_large_volume_gets_cubes_and_a_small_one_a_single_brick) {
  EXPECT_EQ(planned({1, 1024, 1024, 1024}).brick, (Index{1, 128, 128, 128}));
  EXPECT_EQ(planned({5, 108, 196, 196}).brick, (Index{1, 108, 196, 196}));
}

TEST(Plan, a_thin_volume_gets_wide_bricks_and_no_sliver) {
  EXPECT_EQ(planned({1, 8, 4096, 4096}).brick, (Index{1, 8, 512, 512}));
  EXPECT_EQ(planned({1, 130, 1024, 1024}).brick[1], 130U);
}

TEST(Plan, a_stack_of_huge_frames_gets_shallow_bricks_and_each_frame_is_read_once) {
  for (const auto& [edge, depth] : {std::pair<uint64_t, uint64_t>{2048, 32}, {4096, 8}}) {
    const Layout layout = planned({1, 128, edge, edge}, {1, 1, edge, edge});
    EXPECT_EQ(layout.brick[1], depth);
    EXPECT_EQ(visits(layout), 1);
  }
}

TEST(Plan, source_chunks_are_not_split_where_memory_allows) {
  EXPECT_EQ(visits(planned({1, 512, 512, 512}, {1, 1, 512, 512})), 1);
  EXPECT_EQ(visits(planned({1, 2048, 2048, 2048}, {1, 256, 256, 256})), 1);
  EXPECT_EQ(visits(planned({1, 500, 500, 500}, {1, 63, 63, 125})), 1);
  EXPECT_EQ(visits(planned({3, 300, 300, 300}, {3, 10, 300, 300})), 1);
}

TEST(Plan, contiguous_values_go_by_one_row_of_bricks) {
  EXPECT_EQ(slab_of(planned({1, 1024, 1024, 1024})), (Index{1, 128, 128, 1024}));
  EXPECT_EQ(slab_of(planned({1, 256, 256, 256})), (Index{1, 128, 128, 256}));
}

TEST(Plan, any_shape_gets_legal_bricks_and_a_slab_within_memory) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 500; ++round) {
    Index shape = {1 + random() % 3, 1, 1, 1};
    Index chunk = {1, 1, 1, 1};
    for (int axis = 1; axis < kRank; ++axis) {
      const int bits = round % 4 == axis ? 34 : (round % 4 == 0 ? 14 : 5);
      shape[axis] += random() % (uint64_t{1} << random() % bits);
      chunk[axis] += random() % 2 * (random() % shape[axis]);
    }
    const Layout layout = planned(shape, chunk);
    const Index slab = slab_of(layout);
    EXPECT_LE(product(layout.brick), uint64_t{5} << 20);
    EXPECT_LE(layout.bytes(product(slab)), host_slab_budget(kMemory));
    for (int axis = 0; axis < kRank; ++axis) {
      EXPECT_LE(layout.brick[axis], shape[axis]);
      EXPECT_TRUE(slab[axis] % layout.brick[axis] == 0 || slab[axis] == shape[axis]);
    }
  }
}

TEST(RootSearch, closes_in_on_a_curve_in_a_few_steps) {
  RootSearch search(0, 1, -50, 50);
  const auto curve = [](double x) { return std::exp(x / 4) - 3; };
  for (int step = 0; step < 6; ++step) search.tell(curve(search.next().value()));
  EXPECT_NEAR(curve(search.next().value()), 0, 1e-3);
}

TEST(RootSearch, ends_at_a_jump_and_at_a_limit) {
  for (const double jump : {7.3, 99.0}) {
    RootSearch search(0, 1, -50, 50);
    double last = 0;
    for (int step = 0; search.next(); ++step) {
      ASSERT_LT(step, 24);
      last = *search.next();
      search.tell(last < jump ? -HUGE_VAL : 1);
    }
    EXPECT_NEAR(last, std::min(jump, 50.0), 1e-3);
  }
}

}  // namespace
}  // namespace cubelet::pipeline
