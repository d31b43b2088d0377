// The guess from earlier frames, a whole row at a time.
#if defined(CUBELET_CPU_FRAME_GUESS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_FRAME_GUESS_INL
#undef CUBELET_CPU_FRAME_GUESS_INL
#else
#define CUBELET_CPU_FRAME_GUESS_INL
#endif

#include "codec/blocks/frames.hpp"
#include "cpu/entry_point.hpp"
#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

template <class Real>
CUBELET_ENTRY_POINT void guess_by_rows(const History<Real>& history, Shape shape,
                                       const Real* weights, Real* guess) {
  const hn::CappedTag<Real, 16> d;
  constexpr int kLanes = hn::MaxLanes(decltype(d)());
  constexpr int kVectors = kEdge / kLanes;
  // A sum is one long chain, so short rows go two at a time. The second may be past the block.
  constexpr int kRows = kVectors > 2 ? 1 : 2;
  const auto last = hn::Set(d, static_cast<Real>(shape.x - 1));
  for (int z = 0; z < shape.z; ++z) {
    for (int y = 0; y < shape.y; y += kRows) {
      const int at = PlainLayout::at(z, y, 0);
      decltype(hn::Zero(d)) sums[kRows * kVectors];
      for (auto& sum : sums) sum = hn::Zero(d);
      // From values(the row in the frame, its y, x).
      const auto add = [&](int tap, int back, auto values) HWY_ATTR {
        const auto weight = hn::Set(d, weights[tap]);
        CUBELET_UNROLL
        for (int i = 0; i < kRows * kVectors; ++i) {
          const Real* row = history.frame(back) + at + i / kVectors * kEdge;
          sums[i] =
              fma_lanes(d, weight, values(row, y + i / kVectors, i % kVectors * kLanes), sums[i]);
        }
      };
      CUBELET_UNROLL
      for (int back = 0; back < kHistoryFrames; ++back)
        add(back, back, [&](const Real* row, int, int x) HWY_ATTR { return hn::Load(d, row + x); });
      CUBELET_UNROLL
      for (int back = 0; back < kHistoryFrames; ++back) {
        const int first = kHistoryFrames + 6 * back;
        add(first, back, [&](const Real* row, int, int x) HWY_ATTR {
          return hn::IfThenElse(hn::FirstN(d, x == 0 ? 1 : 0), hn::Load(d, row + x),
                                load_beside(d, row, x, -1));
        });
        add(first + 1, back, [&](const Real* row, int, int x) HWY_ATTR {
          return hn::IfThenElse(hn::Iota(d, x) < last, load_beside(d, row, x, 1),
                                hn::Load(d, row + x));
        });
        CUBELET_UNROLL
        for (int side = 0; side < 4; ++side) {
          add(first + 2 + side, back, [&](const Real* row, int own_y, int x) HWY_ATTR {
            return hn::Load(d, row + history.steps_across(z, own_y).of[side] + x);
          });
        }
      }
      CUBELET_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) hn::Store(sums[i], d, guess + at + i * kLanes);
    }
  }
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
