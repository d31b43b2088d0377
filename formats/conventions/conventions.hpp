// What netCDF, CF and MATLAB attributes say about a dataset's values.
#pragma once

#include <map>
#include <set>

#include "base/request.hpp"
#include "formats/conventions/attribute_set.hpp"

namespace cubelet {

// The one reason to stay exact that the bound itself needs.
inline constexpr std::string_view kUnsignedInSigned = "unsigned values in a signed type";
// It starts the reason that only --bound-only overrules, since a claim must stay true.
inline constexpr std::string_view kStatedPrecision = "their precision is stated by ";

class Conventions {
 public:
  // Comes first, for every object of the file, since one may name another.
  void note(const AttributeSet& object, const std::string& path = {});

  // `paths` are all the names of a numeric dataset.
  [[nodiscard]] Declared declared(const std::vector<std::string>& paths, Element element,
                                  const AttributeSet& attributes) const;

 private:
  [[nodiscard]] std::string why_exact(const std::vector<std::string>& paths, Element element,
                                      const AttributeSet& attributes) const;

  bool is_netcdf_ = false;
  bool is_grid_file_ = false;  // it holds SCRIP's or ESMF's weights between two grids
  // What attributes name, by the last parts of their paths. That finds all that CF's search through
  // groups finds, and at worst keeps a namesake exact too.
  std::map<std::string, const char*> reasons_;
  std::set<std::string> ancillaries_;
  // ODIM keeps them in a group "what". By the path of its parent, with the last slash.
  std::map<std::string, std::vector<Real>> group_fills_;
};

}  // namespace cubelet
