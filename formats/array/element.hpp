// The numeric types that cubelet compresses, as files store them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/volume.hpp"
#include "pipeline/strided.hpp"

namespace cubelet::formats {

// Holds every finite value of every type exactly, 64-bit integers included.
using Real = long double;

struct Element {
  Type type = Type::kF32;
  bool big_endian = false;

  // `kind` is NumPy's letter: 'i', 'u' or 'f'.
  static std::optional<Element> of(char kind, size_t size_bytes, bool big_endian);
  // "float32" or "f32", with "be" or "le" after it or not.
  static std::optional<Element> named(std::string_view name);

  [[nodiscard]] char kind() const;
  [[nodiscard]] size_t size() const { return size_of(type); }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool foreign_order() const {
    return big_endian != (std::endian::native == std::endian::big);
  }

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

void fill_values(const Strided& to, const Dims& count, Element element, uint64_t bits,
                 bool swap_bytes = false);

}  // namespace cubelet::formats
