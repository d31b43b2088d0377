// Runs a step that needs nothing but the plain loops. Highway includes this for each target.
#if defined(CUBELET_CPU_STEP_TEAM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_STEP_TEAM_INL
#undef CUBELET_CPU_STEP_TEAM_INL
#else
#define CUBELET_CPU_STEP_TEAM_INL
#endif

#include "cpu/products-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// A type of its own for each target, or they would share one copy of the loops, built for none.
struct StepTeam : FittingLoops {
  template <auto kStage, class... Arguments>
  CUBELET_ENTRY_POINT auto call(Arguments&... arguments) {
    return kStage(*this, arguments...);
  }
};

template <class Step>
CUBELET_ENTRY_POINT void run_step(const Batch& batch, int count) {
  StepTeam team;
  typename Step::Scratch scratch;
  for (int index = 0; index < count; ++index) Step::run(team, batch, index, scratch);
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
