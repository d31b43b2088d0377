// HDF5's byte shuffle: the first bytes of all values, then their second bytes, and so on.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace cubelet {

// With a size that is known at compile time, compilers turn these loops into vector shuffles.
template <class Size>
void shuffle_values(uint8_t* __restrict to, const uint8_t* __restrict from, size_t count, Size size,
                    bool undo) {
  if (undo) {
    for (size_t i = 0; i < count; ++i) {
      for (size_t byte = 0; byte < size; ++byte) to[i * size + byte] = from[byte * count + i];
    }
  } else {
    for (size_t i = 0; i < count; ++i) {
      for (size_t byte = 0; byte < size; ++byte) to[byte * count + i] = from[i * size + byte];
    }
  }
}

// `to` has room for `from`, and does not overlap it. Bytes that are left over after the last whole
// value stay where they are.
inline void shuffle_bytes(std::byte* to, std::span<const std::byte> from, size_t value_size,
                          bool undo) {
  const size_t count = value_size > 1 ? from.size() / value_size : 0;
  const auto run = [&](auto size) {
    shuffle_values(reinterpret_cast<uint8_t*>(to), reinterpret_cast<const uint8_t*>(from.data()),
                   count, size, undo);
  };
  if (value_size == 2) {
    run(std::integral_constant<size_t, 2>());
  } else if (value_size == 4) {
    run(std::integral_constant<size_t, 4>());
  } else if (value_size == 8) {
    run(std::integral_constant<size_t, 8>());
  } else {
    run(value_size);
  }
  const auto rest = from.subspan(count * value_size);
  std::copy(rest.begin(), rest.end(), to + count * value_size);
}

}  // namespace cubelet
