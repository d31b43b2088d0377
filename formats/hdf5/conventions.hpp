// What netCDF, CF and MATLAB attributes say about a dataset's values.
#pragma once

#include <set>

#include "formats/hdf5/source_file.hpp"

namespace cubelet::formats::h5 {

struct Meaning {
  std::vector<uint64_t> fills;  // bits of the finite values that stand for "missing"
  const char* exact = nullptr;  // if set, why the values must not change: "flags"
  std::optional<Real> scale;    // from stored to physical units
  bool has_offset = false;      // a stored 0 is not a physical 0
};

// Adds `value` as the type stores it, unless it is there already or the type cannot hold it.
void add_fill(std::vector<uint64_t>& fills, Element element, Real value);

class Conventions {
 public:
  explicit Conventions(const Source& source);
  // For a numeric dataset.
  [[nodiscard]] Meaning meaning_of(const Object& object, const Dataset& dataset) const;

 private:
  [[nodiscard]] const char* why_exact(const Object& object, const Dataset& dataset) const;

  bool is_netcdf_;
  std::set<std::string> coordinate_names_;  // the last parts of their paths
};

}  // namespace cubelet::formats::h5
