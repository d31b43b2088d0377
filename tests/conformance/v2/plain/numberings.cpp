// "From words to values".
#include "conformance/v2/plain/body.hpp"

namespace plain::v2 {
namespace {

uint64_t fixed_point_value(Type type, const Block& block, int64_t n, Reader& tails) {
  if (n == 0) return 0;
  const int f = type.bits == 64 ? 52 : 23;
  const uint64_t magnitude = n < 0 ? 0 - static_cast<uint64_t>(n) : n;
  const int cut = std::max(std::min(f + 1 - width(magnitude), block.exponent - 1), block.shift);
  const uint64_t tail = tails.bits(cut - block.shift);
  const uint64_t size = (static_cast<uint64_t>(block.exponent - cut - 1) << f) +
                        (magnitude << cut | tail << block.shift);
  return (size & (sign_bit(type) - 1)) | (n < 0 ? sign_bit(type) : 0);
}

uint64_t scaled_value(Type type, const Block& block, int64_t n, uint64_t phase) {
  double divisor = block.numbering != kDecimal ? std::ldexp(1.0, block.exponent) : 1;
  for (int i = 0; block.numbering == kDecimal && i < block.exponent; ++i) divisor *= 10;
  const double value = (static_cast<double>(n) + std::ldexp(phase, -24)) / divisor;
  return float_bits(type, type.bits == 64 ? value : clamp(value, -0x1p127, 0x1p127));
}

uint64_t value_of_key(Type type, uint64_t key) {
  if (type.kind == 'u') return key;
  return type.kind == 'i' || key >= sign_bit(type) ? key ^ sign_bit(type) : low_bits(type, ~key);
}

}  // namespace

uint64_t value_of_number(const Body& body, const Block& block, int64_t n, uint64_t phase,
                         Reader& tails) {
  if (block.numbering == kOrdered) return ordered_value(body.type, n, block.shift);
  if (block.numbering == kFixedPoint) return fixed_point_value(body.type, block, n, tails);
  if (block.numbering != kPalette) return scaled_value(body.type, block, n, phase);
  return value_of_key(body.type, body.palette[clamp<int64_t>(n, 0, std::ssize(body.palette) - 1)]);
}

}  // namespace plain::v2
