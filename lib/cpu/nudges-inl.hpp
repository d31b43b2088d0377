// The first test of the bound in a plane, with the nudges that it calls for.
#if defined(CUBELET_CPU_NUDGES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_NUDGES_INL
#undef CUBELET_CPU_NUDGES_INL
#else
#define CUBELET_CPU_NUDGES_INL
#endif

#include "codec/blocks/bound_check.hpp"
#include "cpu/marks-inl.hpp"
#include "cpu/workspace.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// Testing every value twice in SIMD code is quicker than visiting those that fail. No value is
// missing.
template <class Real, class Converter>
CUBELET_ENTRY_POINT void nudge_plane(const SharedState& shared_state, BlockNotes& notes, Real* tile,
                                     int z, const Converter converter, uint32_t* failed,
                                     uint32_t* nudged) {
  constexpr uint32_t kFails = 1;
  constexpr uint32_t kMends = 2;
  constexpr uint32_t kFalls = 4;
  const View values = shared_state.site.values;
  const Real least =
      shared_state.map.anchored ? 0 : -1;  // zeros that must stay are mended in other ways
  const PlaneFlags flags(
      values, z, [=](int y, int x) { return converter.read(values, z, y, x); },
      [=](int y, int x, typename Converter::Word original) {
        const auto is_good = [=](Real work) {
          return converter.holds(converter.from_work(work, false), original);
        };
        Real& slot = tile[WorkspaceLayout::at(z, y, x)];
        const Real work = slot;
        const Real wanted = converter.to_work(original);
        const Real steps = steps_between(work, wanted);
        const Real moved = fma(Real{2}, steps, work);
        const uint32_t fails = is_good(work) ? 0 : kFails;
        uint32_t mends = is_good(moved) ? fails * kMends : 0;
        mends = absolute(steps) == 1 ? mends : 0;
        mends = absolute(wanted) > least ? mends : 0;
        slot = mends != 0 ? moved : work;
        return fails | mends | (steps < 0 ? kFalls : 0);
      });
  CpuLoops::rows(values.shape.y, [&](int y) {
    nudged[y] = flags.row(y, kMends);
    failed[y] = flags.row(y, kFails) & ~nudged[y];
    falling_rows(notes)[z * kEdge + y] = flags.row(y, kFalls) & nudged[y];
  });
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
