// Encodes and decodes pyramids. Built once for each instruction set, by Highway.
#include "cpu/kernels.hpp"

// Before any target is chosen, so that these stay plain code that every target can inline.
#include "codec/pyramid/steps.hpp"
#include "cpu/loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pyramids.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/step_team-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

bool run_pyramids(Step step, const Batch& batch) {
  return with_pyramid_step(step, batch, [&]<class S>(S, int count) { run_step<S>(batch, count); });
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::cpu {

HWY_EXPORT(run_pyramids);

bool work_on_pyramids(Step step, const Batch& batch) {
  return HWY_DYNAMIC_DISPATCH(run_pyramids)(step, batch);
}

}  // namespace cubelet::cpu
#endif
