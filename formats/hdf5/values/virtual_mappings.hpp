// Where each part of a virtual dataset lies.
#pragma once

#include <string>
#include <vector>

#include "formats/hdf5/library/dataset.hpp"

namespace cubelet::h5 {

struct Mapping {
  std::string file;  // as it is stored, but for the number; "." is the dataset's own
  std::string dataset;
  Handle target;  // a selection in the virtual dataset
  Handle source;  // one in the source, or no handle for all of it
  Slab bounds;    // of `target`
  // Both selections go on without end, and are cut to what the source holds by `fit`.
  bool is_unlimited = false;
  // The first of a numbered series that the virtual dataset's shape leaves out.
  bool is_past_end = false;
};

// A numbered name gives a mapping for each number.
std::vector<Mapping> mappings_in(const Dataset& dataset);

struct FittedMapping {
  Handle target;
  Handle source;
};

// Throws Failure if the source is too small for the mapping, or has outgrown the virtual dataset.
FittedMapping fit(const Mapping& mapping, const Dataset& dataset, const Dataset& source);

// The box around a selection.
Slab bounds_of(hid_t selection);

// The part of `to` that answers to where `from` meets `part`.
Handle project(hid_t from, hid_t to, hid_t part);

}  // namespace cubelet::h5
