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
  const auto last = hn::Set(d, static_cast<Real>(shape.x - 1));
  for (int z = 0; z < shape.z; ++z) {
    for (int y = 0; y < shape.y; ++y) {
      const int at = PlainLayout::at(z, y, 0);
      decltype(hn::Zero(d)) sums[kVectors];
      for (auto& sum : sums) sum = hn::Zero(d);
      const auto add = [&](int tap, auto values) HWY_ATTR {
        const auto weight = hn::Set(d, weights[tap]);
        CUBELET_UNROLL
        for (int i = 0; i < kVectors; ++i)
          sums[i] = fma_lanes(d, weight, values(i * kLanes), sums[i]);
      };
      const auto add_row = [&](int tap, const Real* row) HWY_ATTR {
        add(tap, [&](int x) HWY_ATTR { return hn::LoadU(d, row + x); });
      };
      CUBELET_UNROLL
      for (int back = 0; back < kHistoryFrames; ++back) add_row(back, history.frame(back) + at);
      const auto steps = history.steps_across(z, y);
      CUBELET_UNROLL
      for (int back = 0; back < kHistoryFrames; ++back) {
        const Real* row = history.frame(back) + at;
        const int first = kHistoryFrames + 6 * back;
        add(first, [&](int x) HWY_ATTR {
          return hn::IfThenElse(hn::FirstN(d, x == 0 ? 1 : 0), hn::LoadU(d, row + x),
                                hn::LoadU(d, row + x - 1));
        });
        add(first + 1, [&](int x) HWY_ATTR {
          return hn::IfThenElse(hn::Iota(d, x) < last, hn::LoadU(d, row + x + 1),
                                hn::LoadU(d, row + x));
        });
        CUBELET_UNROLL
        for (int side = 0; side < 4; ++side) add_row(first + 2 + side, row + steps.of[side]);
      }
      CUBELET_UNROLL
      for (int i = 0; i < kVectors; ++i) hn::StoreU(sums[i], d, guess + at + i * kLanes);
    }
  }
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
