// The steps that plan and learn. Built once for each instruction set, by Highway.
#include "cpu/kernels.hpp"

// Before any target is chosen, so that these stay plain code that every target can inline.
#include "codec/blocks/body/steps.hpp"
#include "cpu/loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/planning.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/step_team-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

bool run_planning(Step step, const Batch& batch) {
  return with_planning_step(step, batch, [&]<class S>(S, int count) { run_step<S>(batch, count); });
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::cpu {

HWY_EXPORT(run_planning);

bool plan(Step step, const Batch& batch) { return HWY_DYNAMIC_DISPATCH(run_planning)(step, batch); }

}  // namespace cubelet::cpu
#endif
