// The exact mode's integer for a value: in the values' order, and without `shift` low zero bits.
#pragma once

#include "core/number.hpp"

namespace cubelet {

template <class S>
struct ExactNumber {
  using Word = typename S::Word;
  using Signed = std::make_signed_t<Word>;

  CUBELET_HOST_DEVICE static Signed from_bits(Word bits, Word flip, int shift) {
    if constexpr (S::kFloat) {
      const auto size = static_cast<Signed>(S::magnitude(bits, 0) >> shift);
      return S::negative(bits, 0) ? ~size : size;
    }
    return static_cast<Signed>((bits ^ flip) - S::kSign) >> shift;
  }
  CUBELET_HOST_DEVICE static Word to_bits(Signed number, Word flip, int shift) {
    if constexpr (S::kFloat) {
      const Word size = static_cast<Word>(number < 0 ? ~number : number) << shift;
      return (size & (S::kSign - 1)) | (number < 0 ? S::kSign : 0);
    }
    return (((static_cast<Word>(number) << shift) + S::kSign) ^ flip) & S::kAll;
  }
};

}  // namespace cubelet
