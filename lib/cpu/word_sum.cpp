// Built once for each instruction set, by Highway.
#include "cpu/word_sum.hpp"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/word_sum.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Each word adds a product, so that changes to two values are unlikely to cancel.
template <class Word>
uint64_t sum_words_as(const std::byte* first, uint64_t count) {
  constexpr uint32_t kFlips[2] = {0x9e3779b9, 0x7f4a7c15};
  uint64_t sum = 0;
  uint64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  constexpr hn::ScalableTag<uint32_t> kWords;
  constexpr hn::ScalableTag<uint64_t> kPairs;
  constexpr int kAheadBytes = 2048;  // a quarter quicker than the processor's own foresight
  auto sums = hn::Zero(kPairs);
  constexpr hn::Rebind<Word, decltype(kWords)> kStored;
  constexpr hn::Repartition<uint8_t, decltype(kStored)> kBytes;
  for (; i + hn::Lanes(kWords) <= count; i += hn::Lanes(kWords)) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(first + i * sizeof(Word));
    __builtin_prefetch(bytes + kAheadBytes);
    const auto stored = hn::BitCast(kStored, hn::LoadU(kBytes, bytes));
    hn::Vec<decltype(kWords)> even;
    if constexpr (sizeof(Word) == 4) {
      even = stored;
    } else {
      even = hn::PromoteTo(kWords, stored);
    }
    const auto odd = hn::BitCast(kWords, hn::ShiftRight<32>(hn::BitCast(kPairs, even)));
    sums += hn::MulEven(even ^ hn::Set(kWords, kFlips[0]), even ^ hn::Set(kWords, kFlips[1])) +
            hn::MulEven(odd ^ hn::Set(kWords, kFlips[0]), odd ^ hn::Set(kWords, kFlips[1]));
  }
  sum = hn::GetLane(hn::SumOfLanes(kPairs, sums));
#endif
  for (Word word; i < count; ++i) {
    std::memcpy(&word, first + i * sizeof word, sizeof word);
    sum += uint64_t{word ^ kFlips[0]} * (word ^ kFlips[1]);
  }
  return sum;
}

uint64_t run_word_sum(const std::byte* first, uint64_t size_bytes, size_t value_size) {
  if (value_size == 1) return sum_words_as<uint8_t>(first, size_bytes);
  if (value_size == 2) return sum_words_as<uint16_t>(first, size_bytes / 2);
  return sum_words_as<uint32_t>(first, size_bytes / 4);
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::cpu {

HWY_EXPORT(run_word_sum);

uint64_t sum_words(const std::byte* first, uint64_t size_bytes, size_t value_size) {
  return HWY_DYNAMIC_DISPATCH(run_word_sum)(first, size_bytes, value_size);
}

}  // namespace cubelet::cpu
#endif
