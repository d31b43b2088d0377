// Finds the pages of a TIFF file whose pixels are plain numbers.
#pragma once

#include <compare>

#include "formats/tiff/tiff_structure.hpp"

namespace cubelet::tiff {

// What the pages of one array have in common.
struct PageKind {
  Type type = Type::kU8;
  Dims shape{};  // rows and columns; several samples come first if they are planes, or else last
  Dims cell{};   // a strip or a tile
  uint64_t sample_count = 1;
  uint64_t compression = 1;
  uint64_t predictor = 1;
  bool has_planes = false;
  bool is_reduced = false;  // a thumbnail, or a level of a pyramid
  std::optional<uint64_t> nodata_bits{};

  [[nodiscard]] bool is_packed() const { return compression != 1; }
  friend auto operator<=>(const PageKind&, const PageKind&) = default;
};

struct TiffPage {
  size_t kind = 0;              // among the survey's
  std::vector<Extent> cells{};  // the only one may run on through pages that have no directory
  uint64_t offsets_entry = 0;   // these two list its cells
  uint64_t sizes_entry = 0;
  bool states_extremes = false;
  bool is_first = false;  // in the file
};

struct PageSurvey {
  TiffStructure structure;
  std::vector<Extent> used{};  // by that and by any page, in order
  std::vector<PageKind> kinds{};
  std::vector<TiffPage> pages{};
  Dims stack_lengths{};  // as the first page states them
};

// Leaves out the pages that must be copied: palettes, JPEG, depths such as 1 or 12 bits, and those
// that share bytes with anything else.
PageSurvey survey_pages(TagReader& file);

}  // namespace cubelet::tiff
