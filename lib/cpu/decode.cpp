// Decodes blocks, and runs transforms alone. Built once for each instruction set, by Highway.
#include "cpu/kernels.hpp"

// Before any target is chosen, so that these stay plain code that every target can inline.
#include "codec/blocks/body/columns.hpp"
#include "codec/blocks/stage.hpp"
#include "cpu/loops.hpp"
#include "cpu/nudge_list.hpp"
#include "cpu/tails.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/decode.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/team-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

void run_decoding(Workspace& workspace, const Batch& batch) {
  serve_queues<Phase::kDecode>(workspace, batch, Phase::kDecode);
}

template <class Real>
CUBELET_ENTRY_POINT void transform_as(Workspace& workspace, Stage stage, const View& input,
                                      const Model& model, const View& output) {
  CpuTeam<Real> team(workspace);
  transform_block(team, stage, input, model.bases_for<Real>(input.shape), output);
}

void run_transform(Workspace& workspace, Stage stage, const View& input, const Model& model,
                   const View& output) {
  (input.type == Type::kF64 ? transform_as<double> : transform_as<float>)(workspace, stage, input,
                                                                          model, output);
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::cpu {

HWY_EXPORT(target_name);
HWY_EXPORT(run_decoding);
HWY_EXPORT(run_transform);

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

void decode_blocks(Workspace& workspace, const Batch& batch) {
  HWY_DYNAMIC_DISPATCH(run_decoding)(workspace, batch);
}

void transform(Workspace& workspace, Stage stage, const View& input, const Model& model,
               const View& output) {
  HWY_DYNAMIC_DISPATCH(run_transform)(workspace, stage, input, model, output);
}

}  // namespace cubelet::cpu
#endif
