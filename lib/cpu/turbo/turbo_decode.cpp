// Decodes turbo blocks. Built once for each instruction set, by Highway.
#include "cpu/entry_point.hpp"
#include "cpu/turbo/turbo_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/turbo/turbo_decode.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/turbo/turbo_team-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

CUBELET_ENTRY_POINT bool run_turbo_decode(TurboWorkspace& workspace, const turbo::TurboBlock& block,
                                          turbo::TurboRecord record, int level) {
  TurboThread team(workspace);
  workspace.state.is_malformed = false;
  if (!turbo::open_record(block, record, workspace.state) ||
      !turbo::read_block(team, block, record, level))
    return false;
  if (level == 0) turbo::write_block(team, block, record);
  return true;
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::cpu {

HWY_EXPORT(run_turbo_decode);

bool decode_turbo_block(TurboWorkspace& workspace, const turbo::TurboBlock& block,
                        turbo::TurboRecord record, int level) {
  return HWY_DYNAMIC_DISPATCH(run_turbo_decode)(workspace, block, record, level);
}

}  // namespace cubelet::cpu
#endif
