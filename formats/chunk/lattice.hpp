// A fixed set of values to round to. Rounding twice changes nothing, so it can be done at every
// rewrite of a chunk without the loss adding up.
#pragma once

#include "formats/chunk/chunk_format.hpp"

namespace cubelet {

// Under an absolute bound: the multiples of a power of two, or for integers of an odd number. Under
// a pointwise one: the numbers with few significant bits.
class Lattice {
 public:
  Lattice(Type type, Bound bound, std::vector<uint64_t> fills);

  // The bits of the nearest point. A value that is missing stays as it is, and so does one whose
  // nearest point is missing or outside the type.
  [[nodiscard]] uint64_t round(uint64_t bits) const;
  [[nodiscard]] bool holds(uint64_t bits) const { return round(bits) == bits; }
  // True for what every encoding keeps: missing values, and a float's zeros.
  [[nodiscard]] bool is_always_exact(uint64_t bits) const;

 private:
  [[nodiscard]] uint64_t round_float(uint64_t bits) const;
  [[nodiscard]] uint64_t round_integer(uint64_t bits) const;

  Type type_;
  Bound bound_;
  std::vector<uint64_t> fills_;
  uint64_t sign_;
  int mantissa_bits_;
  int step_log2_;  // of the largest power of two within twice the bound
};

}  // namespace cubelet
