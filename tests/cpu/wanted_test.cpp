// Decoding only the blocks that meet a box.
#include <gtest/gtest.h>

#include "base/fields.hpp"
#include "cpu/cpu_engine.hpp"

namespace cubelet::test {
namespace {

constexpr Shape kFrame{40, 70, 100};
constexpr std::byte kUnwritten{0x5a};

// The case's volume is cut into frames along z.
void expect_wanted_blocks_alone(Case test, int frame_count) {
  const int64_t pitch = kFrame.count();
  const Type type = test.volume.type;
  test.settings.chunk = {.shape = kFrame, .frame_count = frame_count};
  const EncodeJob frames{dense_view(test.volume.bytes.data(), type, kFrame), frame_count, pitch};
  const Bytes brick = cpu::CpuEngine().encode({&frames, 1}, test.settings)[0].bytes;
  // Each engine is new, so that no stream is left inflated from before.
  const auto decode = [&](Shape corner, Shape extent, int wanted_frames) {
    Bytes values(test.volume.bytes.size(), kUnwritten);
    DecodeJob job{brick, dense_view(values.data(), type, kFrame), nullptr, frame_count, pitch};
    job.wanted_corner = corner;
    job.wanted_shape = extent;
    job.wanted_frames = wanted_frames;
    cpu::CpuEngine().decode({&job, 1});
    EXPECT_FALSE(job.fault) << test.name;
    return values;
  };
  const Bytes whole = decode({}, {}, 0);
  const std::pair<Shape, Shape> boxes[] = {{{0, 0, 0}, {1, 1, 1}},      {{39, 69, 99}, {1, 1, 1}},
                                           {{5, 33, 64}, {20, 31, 32}}, {{32, 0, 31}, {8, 70, 2}},
                                           {{0, 0, 70}, {40, 70, 1}},   {{0, 0, 0}, kFrame}};
  int turn = 0;
  for (const auto& [corner, extent] : boxes) {
    const int wanted_frames = 1 + turn++ % frame_count;
    Bytes expected = whole;
    for (int64_t i = 0; i < pitch * frame_count; ++i) {
      const int64_t at[] = {i % pitch / kFrame.x / kFrame.y, i / kFrame.x % kFrame.y, i % kFrame.x};
      bool is_wanted = i / pitch < wanted_frames;
      for (int axis = 0; axis < 3; ++axis) {
        is_wanted &= at[axis] / kEdge >= corner[axis] / kEdge &&
                     at[axis] / kEdge <= (corner[axis] + extent[axis] - 1) / kEdge;
      }
      if (!is_wanted) std::fill_n(&expected[i * size_of(type)], size_of(type), kUnwritten);
    }
    EXPECT_TRUE(decode(corner, extent, wanted_frames) == expected) << test.name << ", box " << turn;
  }
}

TEST(WantedBlocks, AreDecodedAsInTheWholeAndNoOthersAre) {
  expect_wanted_blocks_alone(make_case("dense", Type::kF32, kFrame, ErrorMode::kAbsolute, 0.004),
                             1);
  expect_wanted_blocks_alone(make_case("exact", Type::kU16, kFrame, ErrorMode::kLossless, 0), 1);
}

TEST(WantedBlocks, FindMasksAndFramesInBlocksThatAreNotWanted) {
  const Shape three{3 * kFrame.z, kFrame.y, kFrame.x};
  expect_wanted_blocks_alone(
      with_gaps(make_case("gaps", Type::kF32, three, ErrorMode::kAbsolute, 0.1), 1e20), 3);
}

}  // namespace
}  // namespace cubelet::test
