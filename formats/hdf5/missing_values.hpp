// The attributes that declare which values are missing, as numbers or as text.
#pragma once

#include "formats/array/packing.hpp"
#include "formats/hdf5/dataset.hpp"
#include "pipeline/request.hpp"

namespace cubelet::formats::h5 {

// The numbers in "-999, 1e20f". Words that are no finite numbers are passed over.
std::vector<Real> numbers_in(std::string_view text);

// An attribute's numbers, or those that its text spells.
std::vector<Real> declared_numbers(hid_t object, const char* name);

// From valid_range, or valid_min and valid_max. Nothing if every finite value is valid, or none.
std::optional<ValueRange> valid_range_of(const Dataset& dataset);

}  // namespace cubelet::formats::h5
