#include "cpu/instruction_sets.hpp"

#include <hwy/targets.h>

namespace cubelet::cpu {

std::string built_instruction_sets() {
  std::string names;
  for (int64_t rest = HWY_TARGETS; rest != 0; rest &= rest - 1) {
    names += std::string(names.empty() ? "" : ", ") + hwy::TargetName(rest & -rest);
  }
  return names;
}

}  // namespace cubelet::cpu
