#include "base/element.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <limits>

#include "base/number.hpp"

namespace cubelet {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 64);

constexpr Real kLargestHalf = 65504;

uint64_t all_ones(size_t size_bytes) { return ~uint64_t{0} >> (64 - 8 * size_bytes); }

// Where a narrow value lies within a native 64-bit word.
size_t low_end(size_t size_bytes) {
  return std::endian::native == std::endian::big ? sizeof(uint64_t) - size_bytes : 0;
}

struct Half {
  uint16_t bits;

  explicit operator double() const {
    return is_finite(Type::kF16, bits) ? half_to_float(bits)
                                       : std::numeric_limits<double>::quiet_NaN();
  }
};

template <class Stored>
void widen(const std::byte* native, std::span<double> numbers) {
  for (size_t i = 0; i < numbers.size(); ++i) {
    Stored value;
    std::memcpy(&value, native + i * sizeof value, sizeof value);
    numbers[i] = static_cast<double>(value);
  }
}

}  // namespace

std::optional<Element> Element::of(char kind, size_t size_bytes, bool big_endian) {
  if (kind == 'c') {
    if (size_bytes != 8 && size_bytes != 16) return std::nullopt;
    return Element{size_bytes == 8 ? Type::kF32 : Type::kF64, big_endian, /*complex=*/true};
  }
  for (int number = 0; number < kTypeCount; ++number) {
    const Element element{static_cast<Type>(number), big_endian && size_bytes > 1};
    if (element.kind() == kind && element.size() == size_bytes) return element;
  }
  return std::nullopt;
}

std::optional<Element> Element::named(std::string_view name) {
  const bool big = name.ends_with("be");
  if (big || name.ends_with("le")) name.remove_suffix(2);
  if (name == "complex64" || name == "complex128") return of('c', name.back() == '4' ? 8 : 16, big);
  for (int number = 0; number < kTypeCount; ++number) {
    const Element element{static_cast<Type>(number)};
    if (name == element.name() || name == fmt::format("{}{}", element.kind(), 8 * element.size())) {
      return of(element.kind(), element.size(), big);
    }
  }
  return std::nullopt;
}

char Element::kind() const {
  if (is_float(type)) return 'f';
  return is_signed_integer(type) ? 'i' : 'u';
}

std::string Element::name() const {
  const char* order = big_endian ? "be" : "";
  if (complex && kind() == 'f') return fmt::format("complex{}{}", 8 * stored_size(), order);
  const char* integer = kind() == 'i' ? "int" : "uint";
  return fmt::format("{}{}{}{}", complex ? "complex_" : "", kind() == 'f' ? "float" : integer,
                     8 * size(), order);
}

Dims Element::with_parts(Dims lengths) const {
  if (complex) lengths.push_back(2);
  return lengths;
}

Slab Element::with_parts(Slab slab) const {
  if (complex) slab.start.push_back(0);
  return {std::move(slab.start), with_parts(std::move(slab.count))};
}

Dims Element::without_parts(Dims lengths) const {
  if (complex && !lengths.empty()) lengths.pop_back();
  return lengths;
}

Slab Element::without_parts(const Slab& slab) const {
  return {without_parts(slab.start), without_parts(slab.count)};
}

uint64_t Element::load_bits(const std::byte* native) const {
  return with_storage(type, [&]<class S>(S) -> uint64_t {
    typename S::Bits bits = 0;
    std::memcpy(&bits, native, sizeof bits);
    return bits;
  });
}

void Element::store_bits(uint64_t bits, std::byte* native) const {
  std::memcpy(native, reinterpret_cast<const std::byte*>(&bits) + low_end(size()), size());
}

std::optional<Real> Element::value_of(uint64_t bits) const {
  if (!is_finite(type, bits)) return std::nullopt;
  if (type == Type::kI64) return static_cast<Real>(static_cast<int64_t>(bits));
  if (type == Type::kU64) return static_cast<Real>(bits);
  return to_double(type, bits);
}

void Element::to_doubles(const std::byte* native, std::span<double> numbers) const {
  // In the order of Type.
  static constexpr std::array kWideners = {widen<int8_t>,   widen<uint8_t>,  widen<int16_t>,
                                           widen<uint16_t>, widen<int32_t>,  widen<uint32_t>,
                                           widen<int64_t>,  widen<uint64_t>, widen<Half>,
                                           widen<float>,    widen<double>};
  kWideners.at(static_cast<size_t>(type))(native, numbers);
}

std::optional<uint64_t> Element::bits_of(Real value) const {
  if (kind() == 'f') {
    if (type == Type::kF16 && !(std::abs(value) <= kLargestHalf)) return std::nullopt;
    const auto single = static_cast<float>(value);
    uint64_t bits = std::bit_cast<uint64_t>(static_cast<double>(value));
    if (type == Type::kF32) bits = std::bit_cast<uint32_t>(single);
    if (type == Type::kF16) bits = float_to_half(single);
    return value_of(bits) ? std::optional(bits) : std::nullopt;
  }
  const auto highest = static_cast<Real>(all_ones(size()) >> (kind() == 'i' ? 1 : 0));
  const Real lowest = kind() == 'i' ? -highest - 1 : 0;
  if (!(value >= lowest && value <= highest) || value != std::floor(value)) return std::nullopt;
  const auto magnitude = static_cast<uint64_t>(std::abs(value));
  return (value < 0 ? 0 - magnitude : magnitude) & all_ones(size());
}

void add_fill(std::vector<uint64_t>& fills, Element element, Real value) {
  const auto bits = element.bits_of(value);
  if (bits && std::ranges::count(fills, *bits) == 0) fills.push_back(*bits);
}

void fill_values(const Strided& to, const Dims& count, Element element, uint64_t bits,
                 bool swap_bytes) {
  std::byte value[sizeof bits];
  element.store_bits(bits, value);
  copy_values(to, {value, Dims(count.size())}, count, element.size(), swap_bytes);
}

}  // namespace cubelet
