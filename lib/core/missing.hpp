// Which values are missing, and so come back bit for bit.
#pragma once

#include "core/number.hpp"

namespace cubelet {

// Under a pointwise bound zeros are missing too, which keeps them exact.
struct MissingRule {
  Fills fills;
  bool zeros = false;
};

template <class S>
class MissingTest {
 public:
  using Word = typename S::Word;

  // Unused places repeat a used one, so that the test has no branch.
  CUBELET_HOST_DEVICE explicit MissingTest(const MissingRule& rule)
      : any_fill_(rule.fills.count > 0), zeros_(rule.zeros) {
    CUBELET_UNROLL
    for (int i = 0; i < kMaxFills; ++i) {
      fills_[i] = static_cast<Word>(rule.fills.bits[i < rule.fills.count ? i : 0]);
      zeros_ = zeros_ || (any_fill_ && S::zero(fills_[i]));
    }
  }

  CUBELET_HOST_DEVICE bool operator()(Word bits) const {
    bool is_fill = false;
    CUBELET_UNROLL
    for (const Word fill : fills_) is_fill |= bits == fill;
    const bool finite = S::finite(bits);
    const bool zero = S::zero(bits);
    return (!finite) | (is_fill & any_fill_) | (zero & zeros_);
  }

 private:
  Word fills_[kMaxFills];
  bool any_fill_;
  bool zeros_;
};

}  // namespace cubelet
