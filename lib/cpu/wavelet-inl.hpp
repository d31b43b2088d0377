// The CDF 9/7 pyramid in a tile. A vector holds one sample of each of several lines.
#if defined(CUBELET_CPU_WAVELET_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_WAVELET_INL
#undef CUBELET_CPU_WAVELET_INL
#else
#define CUBELET_CPU_WAVELET_INL
#endif

#include "codec/blocks/gram.hpp"
#include "codec/blocks/lifting.hpp"
#include "cpu/loops.hpp"
#include "cpu/vector-inl.hpp"
#include "cpu/workspace.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

template <class Real, int kRoom>
struct VectorLine {
  using D = hn::CappedTag<Real, 32 / sizeof(Real)>;
  using V = hn::Vec<D>;
  static constexpr int kLanes = hn::MaxLanes(D());

  V samples[kRoom];

  // An implicit constructor would not be built for this target, which NEON's vectors need.
  VectorLine() {
    CUBELET_UNROLL
    for (V& sample : samples) sample = hn::Zero(D());
  }

  void lift(int i, int left, int right, Real weight) {
    samples[i] =
        fma_lanes(D(), hn::Set(D(), weight), hn::Add(samples[left], samples[right]), samples[i]);
  }
  void scale(int i, Real gain) { samples[i] = hn::Mul(samples[i], hn::Set(D(), gain)); }

  // Lines along x lie a row apart; the others lie side by side.
  void load(const Real* first, ptrdiff_t pitch, int count) {
    if (pitch == 1) {
      CUBELET_UNROLL
      for (int i = 0; i < count; i += Strip<D>::kGroup)
        Strip<D>::load(first + i, kEdge, samples + i);
    } else {
      CUBELET_UNROLL
      for (int i = 0; i < count; ++i) samples[i] = hn::Load(D(), first + i * pitch);
    }
  }
  void store(Real* first, ptrdiff_t pitch, int count) const {
    if (pitch == 1) {
      CUBELET_UNROLL
      for (int i = 0; i < count; i += Strip<D>::kGroup)
        Strip<D>::store(samples + i, first + i, kEdge);
    } else {
      CUBELET_UNROLL
      for (int i = 0; i < count; ++i) hn::Store(samples[i], D(), first + i * pitch);
    }
  }
};

// One level along one axis of a cube of edge kRoom, which fills whole vectors.
template <class Real, bool kInverse, int kRoom, int kAxis>
CUBELET_ENTRY_POINT void lift_cube(Real* tile) {
  using Line = VectorLine<Real, kRoom>;
  for (int a = 0; a < kRoom; ++a) {
    for (int b = 0; b < kRoom; b += Line::kLanes) {
      Real* first = tile + line_start<WorkspaceLayout>(kAxis, a, b);
      Line stored;
      Line line;
      stored.load(first, WorkspaceLayout::pitch(kAxis), kRoom);
      CUBELET_UNROLL
      for (int i = 0; i < kRoom; ++i)
        line.samples[i] = stored.samples[kInverse ? split_index(i, kRoom) : i];
      lift_line<Real, kRoom, kInverse>(line, kRoom);
      CUBELET_UNROLL
      for (int i = 0; i < kRoom; ++i)
        stored.samples[kInverse ? i : split_index(i, kRoom)] = line.samples[i];
      stored.store(first, WorkspaceLayout::pitch(kAxis), kRoom);
    }
  }
}

// One level along one axis of any corner of the tile.
template <class Real, bool kInverse>
CUBELET_ENTRY_POINT void lift_corner(Real* tile, Shape corner, int axis) {
  using Line = VectorLine<Real, kEdge>;
  const int length = corner[axis];
  const int across = axis == 2 ? corner.y : corner.x;
  if (length < 2) return;
  Line stored;
  Line line;
  for (int a = 0; a < (axis == 0 ? corner.y : corner.z); ++a) {
    for (int b = 0; b < across; b += Line::kLanes) {
      Real* first = tile + line_start<WorkspaceLayout>(axis, a, b);
      stored.load(first, WorkspaceLayout::pitch(axis), length);
      for (int i = 0; i < length; ++i) {
        line.samples[i] = stored.samples[kInverse ? split_index(i, length) : i];
      }
      lift_line<Real, kEdge, kInverse>(line, length);
      const auto inside = hn::FirstN(typename Line::D(), min(across - b, Line::kLanes));
      for (int i = 0; i < length; ++i) {
        auto& sample = stored.samples[kInverse ? i : split_index(i, length)];
        sample = hn::IfThenElse(inside, line.samples[i], sample);
      }
      stored.store(first, WorkspaceLayout::pitch(axis), length);
    }
  }
}

// Forward along x, y, z; inverse along z, y, x.
template <class Real, bool kInverse, int kRoom>
void lift_level(Real* tile) {
  lift_cube<Real, kInverse, kRoom, kInverse ? 0 : 2>(tile);
  lift_cube<Real, kInverse, kRoom, 1>(tile);
  lift_cube<Real, kInverse, kRoom, kInverse ? 2 : 0>(tile);
}

template <bool kInverse, class Real>
void wavelet_pyramid(Real* tile, Shape shape) {
  for (int turn = 0; turn < kWaveletLevels; ++turn) {
    const Shape corner = level_shape(shape, kInverse ? kWaveletLevels - 1 - turn : turn);
    if (corner == whole_block()) {
      lift_level<Real, kInverse, kEdge>(tile);
    } else if (corner == level_shape(whole_block(), 1)) {
      lift_level<Real, kInverse, kEdge / 2>(tile);
    } else {
      for (int i = 0; i < 3; ++i) lift_corner<Real, kInverse>(tile, corner, kInverse ? i : 2 - i);
    }
  }
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
