// The values of options. Each function takes all of its text, or throws a UsageError that names
// `option`.
#pragma once

#include <string_view>
#include <vector>

#include "app/jobs/pattern.hpp"
#include "app/jobs/region.hpp"
#include "base/guarantee.hpp"

namespace cubelet::app {

std::vector<std::string_view> split(std::string_view text, char separator);

// A finite decimal number.
Real parse_number(std::string_view option, std::string_view text);
uint64_t parse_count(std::string_view option, std::string_view text, uint64_t least, uint64_t most);
// "512M", "2GiB", "1gb": powers of 1024.
uint64_t parse_size(std::string_view option, std::string_view text);
// "float32", "F32", "int16be"; NumPy's "f4" and ">u2"; C's "float" and "double"
Element parse_type(std::string_view option, std::string_view text);
// "64x128x128", "64,128,128" or "(64, 128, 128)"
Dims parse_shape(std::string_view option, std::string_view text);
// "0:10,:,5:"
Region parse_region(std::string_view option, std::string_view text);
int parse_coarseness(std::string_view option, std::string_view text);
// A fraction may be given in percent.
Bound parse_bound(std::string_view option, BoundKind kind, std::string_view text);
// True for the bounds that --per bears on.
inline bool takes_range(const std::optional<Bound>& bound) {
  return bound && (bound->kind == BoundKind::kRel || bound->kind == BoundKind::kPsnr);
}
// "1", or "-1" for the last
int64_t parse_axis(std::string_view option, std::string_view text);
// True for "keep", and false for "loose".
bool parse_zeros(std::string_view option, std::string_view text);
Access parse_access(std::string_view option, std::string_view text);
// "GLOB", "GLOB=abs:0.01" or "GLOB=lossless"
Pattern parse_pattern(std::string_view option, std::string_view text);

}  // namespace cubelet::app
