// Encodes turbo blocks. Built once for each instruction set, by Highway.
#include "cpu/entry_point.hpp"
#include "cpu/turbo/turbo_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/turbo/turbo_encode.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/turbo/turbo_team-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

CUBELET_ENTRY_POINT uint32_t run_turbo_encode(TurboWorkspace& workspace,
                                              const turbo::TurboTask& task,
                                              const turbo::TurboBlock& block,
                                              const turbo::TurboRules& rules,
                                              std::span<uint32_t> room) {
  TurboThread team(workspace, room);
  TurboThread::with_type(block.values.type, [&]<class S>(S) {
    turbo::BlockChooser<S>(task, block, rules).choose_from_sample().put_in(workspace.state);
  });
  turbo::encode_block(team, task, block, rules);
  return team.claimed_words;
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::cpu {

HWY_EXPORT(run_turbo_encode);

uint32_t encode_turbo_block(TurboWorkspace& workspace, const turbo::TurboTask& task,
                            const turbo::TurboBlock& block, const turbo::TurboRules& rules,
                            std::span<uint32_t> room) {
  return HWY_DYNAMIC_DISPATCH(run_turbo_encode)(workspace, task, block, rules, room);
}

}  // namespace cubelet::cpu
#endif
