#include "formats/hdf5/conventions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "formats/hdf5/attributes.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::formats::h5 {
namespace {

// NC_FILL_* of netcdf.h, in the order of Type. Readers do not apply them to bytes.
const std::array<std::optional<Real>, 11> kNetcdfFills = {std::nullopt,
                                                          std::nullopt,
                                                          -32767.0L,
                                                          65535.0L,
                                                          -2147483647.0L,
                                                          4294967295.0L,
                                                          -9223372036854775806.0L,
                                                          18446744073709551614.0L,
                                                          std::nullopt,
                                                          9.9692099683868690e+36,
                                                          9.9692099683868690e+36};

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool has_any(hid_t object, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return has_attribute(object, name); });
}

bool says_any(hid_t object, const char* name, std::initializer_list<std::string_view> texts) {
  return std::ranges::count(texts, attribute_text(object, name)) > 0;
}

}  // namespace

void add_fill(std::vector<uint64_t>& fills, Element element, Real value) {
  const auto bits = element.bits_of(value);
  if (bits && std::ranges::count(fills, *bits) == 0) fills.push_back(*bits);
}

Conventions::Conventions(const Source& source)
    : is_netcdf_(has_any(source.id(), {"_NCProperties", "_nc3_strict"})) {
  for (const Object& object : source.tree().objects) {
    within(object.label(), [&] {
      const Handle id = source.open(object);
      for (const char* list : {"coordinates", "bounds", "climatology"}) {
        std::istringstream names(attribute_text(id, list));
        for (std::string name; names >> name;) coordinate_names_.insert(last_part(name));
      }
    });
  }
}

const char* Conventions::why_exact(const Object& object, const Dataset& dataset) const {
  const hid_t id = dataset.id;
  if (has_any(id, {"flag_values", "flag_masks", "flag_meanings"}) ||
      says_any(id, "MATLAB_class", {"logical", "char"})) {
    return "flags or codes";
  }
  if (coordinate_names_.contains(last_part(object.path)) ||
      says_any(id, "CLASS", {"DIMENSION_SCALE"}) ||
      says_any(id, "standard_name", {"latitude", "longitude", "time"}) ||
      says_any(id, "units", {"degrees_north", "degrees_east", "degree_north", "degree_east"})) {
    return "coordinates";
  }
  // Stored -1 and 0 are neighbours, and would be read as the largest and the smallest value.
  if (dataset.element->kind() == 'i' && says_any(id, "_Unsigned", {"true", "True", "TRUE"})) {
    return "unsigned values in a signed type";
  }
  return nullptr;
}

Meaning Conventions::meaning_of(const Object& object, const Dataset& dataset) const {
  const hid_t id = dataset.id;
  const Element element = *dataset.element;
  Meaning meaning;
  meaning.exact = why_exact(object, dataset);

  for (const char* name : {"_FillValue", "missing_value"}) {
    for (const Real value : attribute_numbers(id, name)) add_fill(meaning.fills, element, value);
  }
  if (const auto fill = element.value_of(dataset.fill_bits()); fill && *fill != 0) {
    add_fill(meaning.fills, element, *fill);
  }
  const auto& default_fill = kNetcdfFills.at(static_cast<size_t>(element.type));
  if (default_fill && !has_attribute(id, "_FillValue") &&
      (is_netcdf_ || has_any(id, {"DIMENSION_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates"}))) {
    add_fill(meaning.fills, element, *default_fill);
  }

  for (const Real scale : attribute_numbers(id, "scale_factor")) {
    if (!std::isfinite(scale) || scale == 0) continue;
    meaning.scale = std::max(meaning.scale.value_or(0), std::abs(scale));
  }
  meaning.has_offset = std::ranges::any_of(attribute_numbers(id, "add_offset"),
                                           [](Real offset) { return offset != 0; });
  return meaning;
}

}  // namespace cubelet::formats::h5
