// Reading the attributes that mean something to cubelet.
#pragma once

#include <string>

#include "base/element.hpp"
#include "formats/conventions/attribute_set.hpp"
#include "formats/hdf5/library/handle.hpp"

namespace cubelet::h5 {

struct Attribute {
  Attribute(hid_t object, const std::string& name);

  // As `count` values of `memory_type`.
  void read(hid_t memory_type, void* values) const;

  Handle id;
  Handle type;
  Handle space;
  size_t count = 0;
};

// Zeroed room for values of any type, which frees the strings and sequences that are read into it.
class ValueBuffer {
 public:
  // `type` must outlive this.
  ValueBuffer(hid_t type, size_t count);
  ValueBuffer(const ValueBuffer&) = delete;
  ValueBuffer& operator=(const ValueBuffer&) = delete;
  ~ValueBuffer();

  std::byte* data() { return bytes_.data(); }

 private:
  hid_t type_;
  hsize_t count_;
  std::vector<std::byte> bytes_;
};

// In the order of their creation, as far as the file tells it.
std::vector<std::string> attribute_names(hid_t object);
std::string comment_of(hid_t object);
bool has_attribute(hid_t object, const char* name);
// Its strings, joined by spaces; empty if it is absent or is not text.
std::string attribute_text(hid_t object, const char* name);
// Empty if it is absent.
AttributeValue attribute_value(hid_t object, const char* name);

}  // namespace cubelet::h5
