// A file of another format is arrays at known places, and other bytes.
#pragma once

#include <memory>

#include "base/array.hpp"
#include "base/bytes.hpp"
#include "base/guarantee.hpp"
#include "formats/anatomy/placement.hpp"

namespace cubelet {

// What a header says, as an attribute of the compressed file.
struct Annotation {
  std::string name;
  std::optional<Element> element{};  // nothing for text
  Bytes values{};                    // in native byte order

  // Nothing is added if the type has no such value.
  static void add_number(std::vector<Annotation>& to, const char* name, Type type, Real number);
};

// A dimension of netCDF's.
struct NamedAxis {
  std::string name;
  uint64_t length = 0;
  bool is_unlimited = false;
};

struct PlacedArray {
  std::string name;  // of its dataset, as in "/data"
  Placement placement;
  std::vector<Annotation> annotations{};
  std::vector<size_t> axes{};           // among the file's named ones
  std::optional<uint64_t> fill_bits{};  // HDF5's fill value
  bool is_text = false;                 // its bytes count among the other bytes
  bool is_picture = false;              // it takes a bound although its rank is 2
  bool states_extremes = false;         // in the header, which must stay true
  const char* why_exact = nullptr;      // unless the user gives it a bound by its name
  const char* why_no_bound = nullptr;   // as an Entry's

  // For a header that says: physical = offset + scale * stored. `type` is that of the two.
  void note_scaling(Type type, double scale, double offset);
};

// Where packed cells have changed their sizes, other bytes move by multiples of this.
inline constexpr uint64_t kMoveUnitBytes = 64;

struct Anatomy {
  std::vector<PlacedArray> arrays{};
  std::vector<Annotation> annotations{};
  // With these, the compressed file is netCDF-4.
  std::optional<std::vector<NamedAxis>> axes{};
  // The other bytes that follow from the values: statistics, checksums, and the directories
  // that lead to packed cells.
  std::vector<Extent> derived{};
  uint64_t directory_digest = 0;  // of all else that those directories say
  uint64_t period_bytes = 1;      // at which the other bytes resemble each other

  [[nodiscard]] std::vector<const Placement*> placements() const;  // but for those of text
  // Throws Error unless the arrays lie in a file of this size, and apart.
  void require_within(uint64_t file_bytes) const;
};

// What a format's folder gives to the registry. Failures name neither the file nor the format.
struct ForeignFormat {
  static constexpr uint64_t kHeadBytes = 3600;

  const char* name;                          // for --include, and stored in files
  const char* title;                         // for people
  std::vector<std::string_view> extensions;  // the usual one first
  // From the first kHeadBytes, or all if there are fewer. The size is 0 if it is not known.
  bool (*recognises)(std::string_view head, uint64_t file_bytes);
  Anatomy (*dissect)(const File& file);
  // Makes what is derived from an array true again, once values with this loss are in their place.
  void (*mend)(File& file, const Placement& array, Loss loss) = nullptr;
  // These are for a format with packed cells. The second adds them to a file that has all its other
  // bytes, and the third comes last, and takes out the room that they have left.
  std::unique_ptr<ArrayReader> (*packed_reader)(const File& file, const Placement& array) = nullptr;
  void (*write_packed)(File& file, const Placement& array, ArrayReader& values) = nullptr;
  void (*close_gaps)(File& file) = nullptr;
};

}  // namespace cubelet
