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

// One level along one axis of a corner of the tile. With a `kLength` other than 0, which is then
// the corner's along that axis, a line stays in registers.
template <class Real, bool kInverse, int kAxis, int kLength>
CUBELET_ENTRY_POINT void lift_lines(Real* tile, Shape corner) {
  constexpr int kRoom = kLength > 0 ? kLength : kEdge;
  using Line = VectorLine<Real, kRoom>;
  const int length = kLength > 0 ? kLength : min(corner[kAxis], kEdge);
  const int across = kAxis == 2 ? corner.y : corner.x;
  Line stored;
  Line line;
  for (int a = 0; a < (kAxis == 0 ? corner.y : corner.z); ++a) {
    for (int b = 0; b < across; b += Line::kLanes) {
      Real* first = tile + line_start<WorkspaceLayout>(kAxis, a, b);
      stored.load(first, WorkspaceLayout::pitch(kAxis), length);
      CUBELET_UNROLL
      for (int i = 0; i < length; ++i)
        line.samples[i] = stored.samples[kInverse ? split_index(i, length) : i];
      lift_line<Real, kRoom, kInverse>(line, length);
      const auto inside = hn::FirstN(typename Line::D(), min(across - b, Line::kLanes));
      CUBELET_UNROLL
      for (int i = 0; i < length; ++i) {
        auto& sample = stored.samples[kInverse ? i : split_index(i, length)];
        sample = kLength > 0 ? line.samples[i] : hn::IfThenElse(inside, line.samples[i], sample);
      }
      stored.store(first, WorkspaceLayout::pitch(kAxis), length);
    }
  }
}

template <class Real, bool kInverse, int kAxis>
void lift_along(Real* tile, Shape corner) {
  const int length = corner[kAxis];
  const bool fills_vectors = (kAxis == 2 ? corner.y : corner.x) % VectorLine<Real, 1>::kLanes == 0;
  if (fills_vectors && length == kEdge)
    return lift_lines<Real, kInverse, kAxis, kEdge>(tile, corner);
  if (fills_vectors && length == kEdge / 2)
    return lift_lines<Real, kInverse, kAxis, kEdge / 2>(tile, corner);
  if (length > 1) lift_lines<Real, kInverse, kAxis, 0>(tile, corner);
}

// Forward along x, y, z; inverse along z, y, x.
template <bool kInverse, class Real>
void wavelet_pyramid(Real* tile, Shape shape) {
  for (int turn = 0; turn < kWaveletLevels; ++turn) {
    const Shape corner = level_shape(shape, kInverse ? kWaveletLevels - 1 - turn : turn);
    lift_along<Real, kInverse, kInverse ? 0 : 2>(tile, corner);
    lift_along<Real, kInverse, 1>(tile, corner);
    lift_along<Real, kInverse, kInverse ? 2 : 0>(tile, corner);
  }
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
