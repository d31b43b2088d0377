// The memory that the steps of a batch take as they go, and reads and writes of bits in it.
#pragma once

#include "codec/blocks/block.hpp"

namespace cubelet {

class Pool {
 public:
  // This many bytes past the end of anything in a pool can be read.
  static constexpr size_t kSlack = 64;
  using Counter = unsigned long long;

  Pool() = default;
  // `*used` starts at 0. If it ends above the capacity, the batch must be redone with more.
  Pool(uint8_t* memory, uint64_t capacity, Counter* used)
      : memory_(memory), capacity_(capacity), used_(used) {}

  [[nodiscard]] CUBELET_HOST_DEVICE bool is_spent() const { return *used_ > capacity_; }

  // Null if there is no room. The memory is not cleared.
  template <class T>
  [[nodiscard]] CUBELET_HOST_DEVICE T* take(uint64_t count = 1) const {
    constexpr uint64_t kGrain = 16;
    constexpr uint64_t kAlignment = alignof(T) > kGrain ? alignof(T) : kGrain;
    const uint64_t size = divide_up(count * sizeof(T), kGrain) * kGrain + kAlignment - kGrain;
    const uint64_t start = atomic_add(used_, Counter{size});
    if (start + size > capacity_) return nullptr;
    return reinterpret_cast<T*>(memory_ + divide_up(start, kAlignment) * kAlignment);
  }

  // One allocation for a whole Team.
  template <class T, class Team>
  [[nodiscard]] CUBELET_HOST_DEVICE T* take_for(Team& team, uint64_t count = 1) const {
    return team.share([&] { return take<T>(count); });
  }

 private:
  uint8_t* memory_ = nullptr;
  uint64_t capacity_ = 0;
  Counter* used_ = nullptr;
};

// Eight bytes at any address. A GPU reads the aligned words that hold them.
CUBELET_HOST_DEVICE uint64_t load_eight(const uint8_t* bytes) {
#ifdef __CUDA_ARCH__
  const auto skip = static_cast<int>(reinterpret_cast<uintptr_t>(bytes) & 7);
  const auto* words = reinterpret_cast<const uint64_t*>(bytes - skip);
  return skip == 0 ? words[0] : words[0] >> 8 * skip | words[1] << (64 - 8 * skip);
#else
  uint64_t word = 0;
  memcpy(&word, bytes, sizeof word);
  return word;
#endif
}

// Fields of 0 to 64 bits lie low bit first.
CUBELET_HOST_DEVICE uint64_t get_field(const uint8_t* bytes, uint32_t at, int width) {
  const int skip = static_cast<int>(at & 7);
  uint64_t word = load_eight(bytes + (at >> 3)) >> skip;
  if (skip + width > 64) word |= uint64_t{bytes[(at >> 3) + 8]} << (64 - skip);
  return low_bits(word, width);
}

// Into words that began as zeros, and that other threads may be writing too.
CUBELET_HOST_DEVICE void put_field(uint32_t* words, uint32_t at, uint64_t field) {
  const int skip = static_cast<int>(at & 31);
  words += at >> 5;
  const uint64_t rest = field >> (32 - skip);
  if (field != 0) atomic_or(words, static_cast<uint32_t>(field << skip));
  if (rest != 0) atomic_or(words + 1, static_cast<uint32_t>(rest));
  if (rest >> 32 != 0) atomic_or(words + 2, static_cast<uint32_t>(rest >> 32));
}

// Zeros for put_field, or null.
template <class Team>
CUBELET_HOST_DEVICE uint32_t* take_fields(Team& team, const Pool& pool, uint32_t bit_count,
                                          Span& piece) {
  const auto word_count = static_cast<int>(divide_up(bit_count, 32U));
  uint32_t* words = team.share([&] {
    piece = {bit_count > 0 ? pool.take<uint8_t>(4 * word_count) : nullptr,
             divide_up(bit_count, 8U)};
    return reinterpret_cast<uint32_t*>(piece.data);
  });
  if (words != nullptr) team.items(word_count, [=](int i) { words[i] = 0; });
  return words;
}

}  // namespace cubelet
