// What netCDF, CF and MATLAB attributes say about a dataset's values.
#pragma once

#include <map>
#include <set>

#include "formats/array/bound.hpp"
#include "formats/array/packing.hpp"
#include "formats/hdf5/source_file.hpp"

namespace cubelet::formats::h5 {

struct Meaning {
  std::vector<uint64_t> fills;      // bits of the finite values that stand for "missing"
  std::optional<ValueRange> valid;  // all else is missing too
  const char* exact = nullptr;      // if set, why the values must not change: "flags or codes"
  std::optional<Packing> packing;
  std::optional<Real> stored_zero;  // what unpacks to 0, if that is not 0 itself
  bool states_extremes = false;
  std::string quantised_by;  // the attribute that says that the values are quantised
  std::optional<Loss> earlier_loss;
  bool loss_unreadable = false;
};

// Adds `value` as the type stores it, unless it is there already or the type cannot hold it.
void add_fill(std::vector<uint64_t>& fills, Element element, Real value);

class Conventions {
 public:
  explicit Conventions(const Source& source);
  // For a numeric dataset.
  [[nodiscard]] Meaning meaning_of(const Object& object, const Dataset& dataset) const;

 private:
  void note_references(hid_t object);
  [[nodiscard]] const char* why_exact(const Object& object, const Dataset& dataset) const;

  bool is_netcdf_;
  // What attributes name, by the last parts of their paths. That finds all that CF's search through
  // groups finds, and at worst keeps a namesake exact too.
  std::map<std::string, const char*> reasons_;
  std::set<std::string> ancillaries_;
};

}  // namespace cubelet::formats::h5
