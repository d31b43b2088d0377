// What Python's `encode` puts in front of the library's bytes for an array that those cannot
// describe alone. docs/python.md gives the fields.
#pragma once

#include <optional>

#include "base/bytes.hpp"
#include "base/geometry.hpp"

namespace cubelet {

// The numbers are part of the format.
enum class ValueKind : uint8_t { kReal, kComplex, kBool };

struct ArrayEnvelope {
  Dims shape;
  ValueKind kind = ValueKind::kReal;
  // The values follow the envelope, and a masked array's mask follows them, as 0 and 1 in bytes.
  uint64_t values_bytes = 0;
  uint64_t mask_bytes = 0;
  std::array<uint64_t, 2> fill_bits{};  // a masked array's fill value, as it lies in memory

  // False for an array that needs no envelope.
  [[nodiscard]] bool is_needed() const;
  [[nodiscard]] size_t size_bytes() const;
  [[nodiscard]] Bytes bytes() const;
  // Nothing if the bytes do not start with one. Throws Error (kDamaged, kNewerFormat).
  static std::optional<ArrayEnvelope> parse(ByteSpan all);
};

// The shape in which the library codes an array: complex parts are one more axis at the end, and
// leading axes are joined until four are left.
Dims coded_shape(Dims shape, ValueKind kind);

// True if they start as the results of `encode` do, with an envelope or without.
bool is_encoded_array(ByteSpan first_bytes);

}  // namespace cubelet
