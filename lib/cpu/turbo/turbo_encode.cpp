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

class EncodingThread : public TurboThread {
 public:
  EncodingThread(TurboWorkspace& workspace, const turbo::TurboTask& task,
                 const turbo::TurboBlock& block, const turbo::TurboRules& rules,
                 std::span<uint32_t> room)
      : TurboThread(workspace), task_(task), block_(block), rules_(rules), room_(room) {}

  [[nodiscard]] const turbo::TurboTask& task() const { return task_; }
  [[nodiscard]] const turbo::TurboBlock& block() const { return block_; }
  [[nodiscard]] const turbo::TurboRules& rules() const { return rules_; }

  template <auto kStage, class... Arguments>
  CUBELET_ENTRY_POINT auto call(Arguments... arguments) {
    return kStage(*this, arguments...);
  }

  uint32_t* claim(uint32_t word_count) {
    claimed_words = word_count;
    return word_count <= room_.size() ? room_.data() : nullptr;
  }

  uint32_t claimed_words = 0;

 private:
  const turbo::TurboTask& task_;
  const turbo::TurboBlock& block_;
  const turbo::TurboRules& rules_;
  std::span<uint32_t> room_;
};

CUBELET_ENTRY_POINT uint32_t run_turbo_encode(TurboWorkspace& workspace,
                                              const turbo::TurboTask& task,
                                              const turbo::TurboBlock& block,
                                              const turbo::TurboRules& rules,
                                              std::span<uint32_t> room) {
  EncodingThread team(workspace, task, block, rules, room);
  TurboThread::with_type(block.values.type, [&]<class S>(S) {
    turbo::BlockChooser<S>(task, block, rules).choose_from_sample().put_in(workspace.state);
  });
  turbo::encode_block(team);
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
