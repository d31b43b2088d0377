// The attributes that declare which values are missing, as numbers or as text.
#pragma once

#include "base/packing.hpp"
#include "base/request.hpp"
#include "formats/conventions/attribute_set.hpp"

namespace cubelet {

// The numbers in "-999, 1e20f". Words that are no finite numbers are passed over.
std::vector<Real> numbers_in(std::string_view text);

// An attribute's numbers, or those that its text spells.
std::vector<Real> declared_numbers(const AttributeSet& attributes, const char* name);

// From _FillValue and missing_value, and then from nodata, _Undetect and their kin.
std::vector<Real> fills_in(const AttributeSet& attributes);

// From valid_range, or valid_min and valid_max. Nothing if every finite value is valid, or none.
std::optional<ValueRange> valid_range_of(Element element, const AttributeSet& attributes);

}  // namespace cubelet
