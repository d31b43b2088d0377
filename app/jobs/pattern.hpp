// Choosing datasets by name.
#pragma once

#include "base/request.hpp"
#include "formats/registry.hpp"

namespace cubelet::app {

// A shell glob over a dataset's path from the root, in which `*` also matches `/`.
struct Pattern {
  std::string glob;
  std::optional<Bound> bound;
  // These go with the bound, in place of the options of the same names; the fills add to theirs.
  std::optional<int64_t> per_axis{};
  std::optional<bool> keep_zeros{};
  std::vector<Real> fills{};
  std::optional<Access> access{};
  std::optional<Speed> speed{};
  std::optional<bool> bound_only{};
  // An entry of a policy. It need not match, does not limit the work, and may leave out the bound.
  bool optional = false;

  [[nodiscard]] bool matches(const Entry& entry) const;
  [[nodiscard]] bool matches_any(const std::vector<Entry>& entries) const;
  // True if it spells out one of the dataset's paths.
  [[nodiscard]] bool spells(const Entry& entry) const;
};

// The datasets that any pattern matches, or all of them if there is no pattern. Throws Failure,
// with a list of the datasets, if some pattern that is not optional matches none.
Entries select(const std::vector<Pattern>& patterns, const std::vector<Entry>& entries);

// One that matches this path and no other.
std::string glob_for(const std::string& path);

// "/a, /b and 3 more"
std::string list_names(const Entries& entries);

}  // namespace cubelet::app
