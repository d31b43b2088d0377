// Which values are missing, and so come back bit for bit.
#pragma once

#include "base/number.hpp"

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
  CUBELET_HOST_DEVICE explicit MissingTest(const MissingRule& rule, Type type)
      : flip_(S::sign_flip(type)),
        lowest_key_(static_cast<Word>(min<uint64_t>(rule.fills.valid_lowest_key, S::kAll))),
        highest_key_(static_cast<Word>(min<uint64_t>(rule.fills.valid_highest_key, S::kAll))),
        any_fill_(rule.fills.count > 0),
        zeros_(rule.zeros) {
    if constexpr (S::kFloat) {  // NaN and the infinities lie past the finite keys
      lowest_key_ = max(lowest_key_, S::key(S::kSign | (S::kExponent - 1), 0));
      highest_key_ = min(highest_key_, S::key(S::kExponent - 1, 0));
    }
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
    const Word key = S::key(bits, flip_);
    const bool zero = S::zero(bits);
    return (key < lowest_key_) | (key > highest_key_) | (is_fill & any_fill_) | (zero & zeros_);
  }

  [[nodiscard]] CUBELET_HOST_DEVICE bool tests_only_keys() const { return !any_fill_ && !zeros_; }
  [[nodiscard]] CUBELET_HOST_DEVICE bool is_outside(Word key) const {
    return CUBELET_EITHER(key<lowest_key_, key> highest_key_);
  }

 private:
  Word fills_[kMaxFills];
  Word flip_, lowest_key_, highest_key_;
  bool any_fill_;
  bool zeros_;
};

CUBELET_RARE inline bool is_missing(const MissingRule& rule, Type type, uint64_t bits) {
  return with_storage(type, [&]<class S>(S) {
    return MissingTest<S>(rule, type)(static_cast<typename S::Word>(bits));
  });
}

}  // namespace cubelet
