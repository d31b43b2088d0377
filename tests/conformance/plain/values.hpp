// The arithmetic of the stored types. Values are their bits.
#pragma once

#include <cstdint>

#include "conformance/plain/box.hpp"

namespace plain {

using Values = std::vector<uint64_t>;

struct Type {
  int bits;
  char kind;  // 'i', 'u' or 'f'
};

// What the envelope tells a body of blocks.
struct Description {
  Type type{};
  int error_mode = 0;
  Point shape{};
  int frame_count = 1;

  [[nodiscard]] bool pointwise() const { return error_mode == 2; }
};

// All that a work value needs to become a value.
struct Scale {
  Type type{};
  bool pointwise = false;
  bool wide = false;
  bool anchored = false;
  int log_base = 0;
  double unit = 0;
  uint64_t lowest = 0;
  uint64_t highest = 0;
};

template <class T>
T clamp(T v, T low, T high) {
  const T t = v > low ? v : low;
  return t < high ? t : high;
}

inline uint64_t sign_bit(Type type) { return uint64_t{1} << (type.bits - 1); }
inline uint64_t low_bits(Type type, uint64_t n) { return n & (2 * sign_bit(type) - 1); }

double number_of(Type type, uint64_t bits);
uint64_t float_bits(Type type, double number);
bool is_sound(const Scale& scale);
uint64_t value_of_work(const Scale& scale, double w, bool negative);
uint64_t ordered_value(Type type, int64_t n, int shift);

}  // namespace plain
