// The numeric types that cubelet compresses, as files store them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/strided.hpp"
#include "base/volume.hpp"

namespace cubelet {

// Holds every finite value of every type exactly, 64-bit integers included.
using Real = long double;

struct Element {
  Type type = Type::kF32;
  bool big_endian = false;
  // The values are the parts of complex ones. Every shape then has one more axis than the user's,
  // of length 2, at its end.
  bool complex = false;

  // `kind` is NumPy's letter: 'i', 'u', 'f', or 'c' with the size of both parts.
  static std::optional<Element> of(char kind, size_t size_bytes, bool big_endian);
  // "float32", "f32" or "complex64", with "be" or "le" after it or not.
  static std::optional<Element> named(std::string_view name);

  [[nodiscard]] char kind() const;
  [[nodiscard]] size_t size() const { return size_of(type); }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool foreign_order() const {
    return big_endian != (std::endian::native == std::endian::big);
  }

  // Of a whole value, as a file counts them.
  [[nodiscard]] size_t stored_size() const { return complex ? 2 * size() : size(); }
  [[nodiscard]] std::optional<size_t> parts_axis(const Dims& shape) const {
    return complex ? std::optional(shape.size() - 1) : std::nullopt;
  }
  // From the user's axes to ours, and back.
  [[nodiscard]] Dims with_parts(Dims lengths) const;
  [[nodiscard]] Slab with_parts(Slab slab) const;
  [[nodiscard]] Dims without_parts(Dims lengths) const;
  [[nodiscard]] Slab without_parts(const Slab& slab) const;

  // "Bits" are a value's bit pattern, zero-extended.
  [[nodiscard]] uint64_t load_bits(const std::byte* native) const;
  void store_bits(uint64_t bits, std::byte* native) const;
  // Nothing for NaN and the infinities.
  [[nodiscard]] std::optional<Real> value_of(uint64_t bits) const;
  // Dense native values, each as the nearest double. What is not finite stays so.
  void to_doubles(const std::byte* native, std::span<double> numbers) const;
  // The nearest float, or the equal integer. Nothing if the type has no such finite value.
  [[nodiscard]] std::optional<uint64_t> bits_of(Real value) const;
};

// Adds `value` as the type stores it, unless it is there already or the type cannot hold it.
void add_fill(std::vector<uint64_t>& fills, Element element, Real value);

void fill_values(const Strided& to, const Dims& count, Element element, uint64_t bits,
                 bool swap_bytes = false);

}  // namespace cubelet
