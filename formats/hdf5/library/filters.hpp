// A dataset's filter pipeline.
#pragma once

#include <string>
#include <vector>

#include "formats/hdf5/library/filter_id.hpp"
#include "formats/hdf5/library/handle.hpp"

namespace cubelet::h5 {

struct Filter {
  int id = 0;
  unsigned flags = H5Z_FLAG_OPTIONAL;
  std::vector<unsigned> values;
  std::string name;

  // "32000 (lzf)"
  [[nodiscard]] std::string label() const;
  [[nodiscard]] bool can_read() const;
  [[nodiscard]] bool can_write() const;
  // False for filters that lose data, and for those that cubelet does not know.
  [[nodiscard]] bool is_lossless() const;
};

using Pipeline = std::vector<Filter>;

Pipeline pipeline_of(hid_t creation_list);
// So that a dataset made from the list has these filters, with these very settings.
void set_pipeline(hid_t creation_list, const Pipeline& pipeline);

// Gives libhdf5 the built-in packers, and the name of cubelet's filter. Bricks never pass through
// that: they are moved as raw chunks.
void register_filters();

}  // namespace cubelet::h5
