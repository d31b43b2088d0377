#include "formats/conventions/conventions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "formats/conventions/known_names.hpp"
#include "formats/conventions/missing_values.hpp"
#include "formats/io/words.hpp"

namespace cubelet {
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

// netCDF stores a variable under this prefix if it has a dimension's name and more axes.
constexpr std::string_view kNonCoordinate = "_nc4_non_coord_";

// An attribute of CF's or UGRID's that names other variables.
struct NameList {
  std::string_view attribute;  // or, from an underscore on, the end of its name
  const char* reason;          // null if only the flags among them stay exact
  bool with_keys = false;      // a word before a colon is a name too, as in "crs: x y"

  [[nodiscard]] bool is(const std::string& name) const {
    return attribute.starts_with('_') ? name.ends_with(attribute) : name == attribute;
  }
};

constexpr NameList kLists[] = {{"coordinates", kCoordinates},
                               {"bounds", kCoordinates},
                               {"bounds_tie_points", kCoordinates},
                               {"climatology", kCoordinates},
                               {"nodes", kCoordinates},
                               {"_coordinates", kCoordinates},
                               {"coordinate_interpolation", kCoordinates, true},
                               {"_connectivity", kIds},
                               {"location_index_set", kIds},
                               {"volume_shape_type", kFlags},
                               {"interpolation_parameters", kGrid},
                               {"tie_point_mapping", kGrid},
                               {"cell_measures", kGrid},
                               {"formula_terms", kGrid},
                               {"grid_mapping", kGrid, true},
                               {"node_count", kGrid},
                               {"part_node_count", kGrid},
                               {"interior_ring", kGrid},
                               {"ancillary_variables", nullptr}};

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// The words of a list such as "lat lon" or "area: cell_area volume: cell_volume".
std::vector<std::string> names_listed(const std::string& list, bool with_keys) {
  std::vector<std::string> names;
  std::string spaced;
  for (const char letter : list) {
    spaced += letter == ':' ? " : " : std::string(1, letter == ',' ? ' ' : letter);
  }
  std::istringstream words(spaced);
  for (std::string word; words >> word;) {
    if (word != ":") {
      names.push_back(last_part(word));
    } else if (!with_keys && !names.empty()) {
      names.pop_back();
    }
  }
  return names;
}

bool has_any(const AttributeSet& object, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return object.has(name); });
}

bool says_any(const AttributeSet& object, const char* name,
              std::initializer_list<std::string_view> texts) {
  return std::ranges::count(texts, object.text(name)) > 0;
}

bool mentions_any(const std::string& text, std::initializer_list<std::string_view> words) {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(
      words, [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

// CF allows degrees_north, degree_north, degree_N, degrees_N, degreeN and degreesN, and the same
// for east. UDUNITS knows west and south too.
bool is_latitude_or_longitude(const std::string& units) {
  std::string rest = lower_case(units);
  std::erase_if(rest, [](char letter) { return letter == '_' || letter == ' '; });
  if (!rest.starts_with("degree")) return false;
  rest.erase(0, rest.starts_with("degrees") && rest != "degreesouth" ? 7 : 6);
  constexpr std::array<std::string_view, 8> kWays = {"north", "east", "west", "south",
                                                     "n",     "e",    "w",    "s"};
  return std::ranges::count(kWays, rest) > 0;
}

// UDUNITS has other words for "since". They count only after a unit of time, unlike that of
// "degrees from north". "day as %Y%m%d" is CDO's.
bool is_time(const std::string& units) {
  std::istringstream words(lower_case(units));
  std::string unit;
  std::string link;
  words >> unit >> link;
  const bool shifts =
      link == "after" || link == "from" || link == "ref" || link == "as" || link.starts_with('@');
  constexpr std::string_view kSymbols[] = {"ns", "us",  "ms", "s",  "h",
                                           "hr", "hrs", "d",  "yr", "yrs"};
  const bool of_time = std::ranges::count(kSymbols, unit) > 0 ||
                       mentions_any(unit, {"sec", "min", "hour", "day", "week", "month", "year"});
  return mentions_any(units, {" since"}) || (shifts && of_time);
}

// Of the ancillary variables, measures such as a standard error are data like any other.
bool looks_like_flags(const std::string& name, Element element, const AttributeSet& attributes) {
  const std::string words =
      name + ' ' + attributes.text("standard_name") + ' ' + attributes.text("long_name");
  return (element.kind() != 'f' && !attributes.has("scale_factor")) ||
         mentions_any(words, {"flag", "quality", "status", "qc", "number_of_observations"});
}

std::optional<Packing> packing_of(const AttributeSet& attributes) {
  Packing packing;
  const auto largest = [&](const char* name) {
    Real found = 0;
    const AttributeValue value = attributes.value(name);
    for (const Real number : value.numbers) {
      if (!std::isfinite(number)) continue;
      found = std::max(found, std::abs(number));
      packing.single_precision |= value.number_bytes <= sizeof(float);
    }
    return found;
  };
  if (const Real scale = largest("scale_factor"); scale > 0) packing.scale = scale;
  packing.offset = largest("add_offset");
  return packing.scale != 1 || packing.offset != 0 ? std::optional(packing) : std::nullopt;
}

// Writers that pack rain put 0 on a stored integer, but for the rounding of the two attributes.
std::optional<Real> stored_zero_of(const AttributeSet& attributes, Element element) {
  constexpr Real kMostRoundingSteps = 0.01;
  const std::vector<Real> scale = attributes.numbers("scale_factor");
  const std::vector<Real> offset = attributes.numbers("add_offset");
  if (element.kind() == 'f' || offset.size() != 1 || scale.size() > 1) return std::nullopt;
  const Real place = -offset[0] / (scale.empty() ? 1 : scale[0]);
  const Real stored = std::round(place);
  return stored != 0 && std::abs(place - stored) <= kMostRoundingSteps ? std::optional(stored)
                                                                       : std::nullopt;
}

// netCDF's _QuantizeBitRound... and their like, CF's quantization, and NCO's and netCDF4's own.
std::string quantisation_mark(const AttributeSet& attributes) {
  for (const std::string& name : attributes.names()) {
    const std::string lower = lower_case(name);
    for (const char* start : {"_quantize", "quantizebit", "quantizegranular", "quantization",
                              "least_significant_digit", "number_of_significant_"}) {
      if (lower.starts_with(start)) return name;
    }
  }
  return {};
}

}  // namespace

void Conventions::note(const AttributeSet& object, const std::string& path) {
  if (path.ends_with("/what")) group_fills_[path.substr(0, path.rfind('/') + 1)] = fills_in(object);
  for (const std::string& attribute : object.names()) {
    is_netcdf_ = is_netcdf_ || attribute == "_NCProperties" || attribute == "_nc3_strict";
    is_grid_file_ =
        is_grid_file_ || (path == "/" && attribute == "map_method" && object.has("normalization"));
    const auto* list =
        std::ranges::find_if(kLists, [&](const NameList& one) { return one.is(attribute); });
    if (list == std::end(kLists)) continue;
    for (std::string& name : names_listed(object.text(attribute.c_str()), list->with_keys)) {
      if (list->reason != nullptr) {
        reasons_.emplace(std::move(name), list->reason);
      } else {
        ancillaries_.insert(std::move(name));
      }
    }
  }
}

std::string Conventions::why_exact(const std::vector<std::string>& paths, Element element,
                                   const AttributeSet& attributes) const {
  const std::string name = last_part(paths.front());
  // Stored -1 and 0 are neighbours, and would be read as the largest and the smallest value.
  if (element.kind() == 'i' && says_any(attributes, "_Unsigned", {"true", "True", "TRUE"})) {
    return std::string(kUnsignedInSigned);
  }
  if (const std::string claim = quantisation_mark(attributes); !claim.empty()) {
    return std::string(kStatedPrecision) + claim;
  }
  if (has_any(attributes, {"flag_values", "flag_masks", "flag_meanings"}) ||
      says_any(attributes, "MATLAB_class", {"logical", "char"}) ||
      attributes.text("standard_name").ends_with("_flag") ||
      (ancillaries_.contains(name) && looks_like_flags(name, element, attributes))) {
    return kFlags;
  }
  for (const std::string& path : paths) {
    if (const auto found = reasons_.find(last_part(path)); found != reasons_.end())
      return found->second;
  }
  const std::string units = attributes.text("units");
  if (name.starts_with(kNonCoordinate) || is_latitude_or_longitude(units) ||
      says_any(attributes, "CLASS", {"DIMENSION_SCALE"}) ||
      says_any(attributes, "axis", {"X", "Y", "Z", "T"}) ||
      says_any(attributes, "standard_name",
               {"latitude", "longitude", "time", "grid_latitude", "grid_longitude",
                "projection_x_coordinate", "projection_y_coordinate"})) {
    return kCoordinates;
  }
  if (is_time(units)) return "times";
  if (has_any(attributes, {"cf_role", "compress", "sample_dimension", "instance_dimension"})) {
    return kIds;
  }
  if (is_grid_file_) return kGrid;
  for (const std::string& path : paths) {
    if (const char* why = why_name_is_exact(path, element, attributes)) return why;
  }
  return {};
}

Declared Conventions::declared(const std::vector<std::string>& paths, Element element,
                               const AttributeSet& attributes) const {
  Declared found;
  found.why_exact = why_exact(paths, element, attributes);
  for (const Real value : fills_in(attributes)) add_fill(found.fills, element, value);
  const std::string& path = paths.front();
  for (size_t slash = path.find('/'); slash != std::string::npos;
       slash = path.find('/', slash + 1)) {
    const auto group = group_fills_.find(path.substr(0, slash + 1));
    if (group == group_fills_.end()) continue;
    for (const Real value : group->second) add_fill(found.fills, element, value);
  }
  if (const auto fill = element.value_of(attributes.fill_bits()); fill && *fill != 0) {
    add_fill(found.fills, element, *fill);
  }
  const auto& default_fill = kNetcdfFills.at(static_cast<size_t>(element.type));
  if (default_fill && !attributes.has("_FillValue") &&
      (is_netcdf_ ||
       has_any(attributes, {"DIMENSION_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates"}))) {
    add_fill(found.fills, element, *default_fill);
  }

  found.valid = valid_range_of(element, attributes);
  found.packing = packing_of(attributes);
  found.stored_zero = stored_zero_of(attributes, element);
  found.states_extremes = has_any(attributes, {"actual_range", "actual_min", "actual_max"});
  return found;
}

}  // namespace cubelet
