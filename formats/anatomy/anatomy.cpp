#include "formats/anatomy/anatomy.hpp"

#include <cmath>

namespace cubelet {

void Annotation::add_number(std::vector<Annotation>& to, const char* name, Type type, Real number) {
  const Element element{type};
  const std::optional<uint64_t> bits = element.bits_of(number);
  if (!bits) return;
  to.push_back({name, element, Bytes(element.size())});
  element.store_bits(*bits, to.back().values.data());
}

void PlacedArray::note_scaling(Type type, double scale, double offset) {
  if (scale == 0 || !std::isfinite(scale)) return;
  if (scale != 1) Annotation::add_number(annotations, "scale_factor", type, scale);
  if (offset != 0) Annotation::add_number(annotations, "add_offset", type, offset);
}

std::vector<const Placement*> Anatomy::placements() const {
  std::vector<const Placement*> found;
  for (const PlacedArray& array : arrays) {
    if (!array.is_text) found.push_back(&array.placement);
  }
  return found;
}

void Anatomy::require_within(uint64_t file_bytes) const {
  std::vector<const Placement*> all;
  for (const PlacedArray& array : arrays) {
    array.placement.require_within(file_bytes);
    all.push_back(&array.placement);
  }
  for_each_gap(all, file_bytes, [](Extent) {});
}

}  // namespace cubelet
