#include "base/packing.hpp"

#include <cfloat>
#include <cmath>

namespace cubelet {
namespace {

// The fewest significant bits that netCDF4 or xarray unpack with. Their choice has changed from
// version to version: short integers have gone through float32 even with a float64 scale.
int precision_bits(const Packing& packing, Element element) {
  if (element.type == Type::kF16) return 11;
  const bool single = packing.single_precision || element.size() <= 2 || element.type == Type::kF32;
  return single ? FLT_MANT_DIG : DBL_MANT_DIG;
}

bool is_power_of_two(Real value) {
  int exponent = 0;
  return std::frexp(value, &exponent) == 0.5L;
}

// True if no step of unpacking rounds.
bool unpacks_exactly(const Packing& packing, Element element, Real magnitude) {
  const int bits = precision_bits(packing, element);
  if (element.kind() == 'f') {
    const bool narrowed = element.type == Type::kF64 && bits < DBL_MANT_DIG;
    return !narrowed && packing.offset == 0 && is_power_of_two(packing.scale);
  }
  const Real largest = magnitude * packing.scale + packing.offset;
  if (largest == 0) return true;
  const Real last_place = std::ldexp(1.0L, std::ilogb(largest) + 1 - bits);
  return magnitude <= std::ldexp(1.0L, bits) && std::fmod(packing.scale, last_place) == 0 &&
         std::fmod(packing.offset, last_place) == 0;
}

}  // namespace

// Each of the two values is rounded as it is converted, as it is multiplied by a rounded scale, and
// as the offset is added. The last factor covers what those errors do to each other.
double Packing::slack(Element element, Real magnitude) const {
  if (unpacks_exactly(*this, element, magnitude)) return 0;
  const Real roundoff = std::ldexp(1.0L, -precision_bits(*this, element));
  return static_cast<double>(
      std::min<Real>(2 * roundoff * (4 * magnitude + offset / scale) * 1.01L, DBL_MAX));
}

double Packing::stored_fraction(Element element, double fraction) const {
  const Real widest = std::ldexp(1.0L, 8 * static_cast<int>(element.size()));
  if (unpacks_exactly(*this, element, widest)) return fraction;
  return std::max(0.0, fraction - std::ldexp(10.0, -precision_bits(*this, element)));
}

double Packing::stored_bound(double bound) const {
  const auto quotient = static_cast<double>(std::min<Real>(bound / scale, DBL_MAX));
  return std::fma(quotient, scale, -static_cast<Real>(bound)) > 0 ? std::nextafter(quotient, 0)
                                                                  : quotient;
}

}  // namespace cubelet
