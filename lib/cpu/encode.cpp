// Samples and encodes blocks. Built once for each instruction set, by Highway.
#include "cpu/kernels.hpp"

// Before any target is chosen, so that these stay plain code that every target can inline.
#include "codec/blocks/body/columns.hpp"
#include "cpu/loops.hpp"
#include "cpu/nudge_list.hpp"
#include "cpu/tails.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/encode.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/team-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

void run_encoding(Workspace& workspace, const Batch& batch, Phase phase) {
  if (phase == Phase::kSample) return serve_queues<Phase::kSample>(workspace, batch, phase);
  serve_queues<Phase::kEncode>(workspace, batch, phase);
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::cpu {

HWY_EXPORT(run_encoding);

void encode_blocks(Workspace& workspace, const Batch& batch, Phase phase) {
  HWY_DYNAMIC_DISPATCH(run_encoding)(workspace, batch, phase);
}

}  // namespace cubelet::cpu
#endif
