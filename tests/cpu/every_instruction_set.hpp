#pragma once

#include <hwy/targets.h>

namespace cubelet::test {

template <class Check>
void on_every_instruction_set(const Check& check) {
  for (int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
    hwy::SetSupportedTargetsForTest(left);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace cubelet::test
