// What netCDF, CF and MATLAB attributes say about a dataset's values.
#pragma once

#include <map>
#include <set>

#include "base/request.hpp"
#include "formats/conventions/attribute_set.hpp"

namespace cubelet {

class Conventions {
 public:
  // Comes first, for every object of the file, since one may name another.
  void note(const AttributeSet& object);

  // `paths` are all the names of a numeric dataset.
  [[nodiscard]] Declared declared(const std::vector<std::string>& paths, Element element,
                                  const AttributeSet& attributes) const;

 private:
  [[nodiscard]] const char* why_exact(const std::vector<std::string>& paths, Element element,
                                      const AttributeSet& attributes) const;

  bool is_netcdf_ = false;
  // What attributes name, by the last parts of their paths. That finds all that CF's search through
  // groups finds, and at worst keeps a namesake exact too.
  std::map<std::string, const char*> reasons_;
  std::set<std::string> ancillaries_;
};

}  // namespace cubelet
