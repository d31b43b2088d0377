#include "formats/hdf5/library/attributes.hpp"

#include <cstring>
#include <limits>
#include <map>
#include "formats/hdf5/library/number_types.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kRead = "read an attribute";

}  // namespace

Attribute::Attribute(hid_t object, const std::string& name) {
  const Watch watch;
  id = Handle(H5Aopen(object, name.c_str(), H5P_DEFAULT), kRead);
  type = Handle(H5Aget_type(id), kRead);
  space = Handle(H5Aget_space(id), kRead);
  count = check(H5Sget_simple_extent_npoints(space), kRead);
}

void Attribute::read(hid_t memory_type, void* values) const {
  const Watch watch;
  check(H5Aread(id, memory_type, values), kRead);
}

ValueBuffer::ValueBuffer(hid_t type, size_t count)
    : type_(type), count_(count), bytes_(product({count, H5Tget_size(type)}) + 1) {}

ValueBuffer::~ValueBuffer() {
  const H5T_class_t type_class = H5Tget_class(type_);
  if (count_ == 0 || type_class == H5T_INTEGER || type_class == H5T_FLOAT) return;
  const hid_t space = H5Screate_simple(1, &count_, nullptr);
  H5Dvlen_reclaim(type_, space, H5P_DEFAULT, bytes_.data());
  H5Sclose(space);
}

// For any order but its own, libhdf5 would hold the values of all of them at once. Where the order
// is not tracked, the first few may still have an age, and libhdf5 lists the rest after them.
std::vector<std::string> attribute_names(hid_t object) {
  const Watch watch;
  static constexpr auto kNoAge = std::numeric_limits<H5O_msg_crt_idx_t>::max();
  using ByAge = std::multimap<H5O_msg_crt_idx_t, std::string>;
  ByAge found;
  const auto add = [](hid_t, const char* name, const H5A_info_t* info, void* list) -> herr_t {
    static_cast<ByAge*>(list)->emplace(info->corder_valid ? info->corder : kNoAge, name);
    return 0;
  };
  check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &found),
        "list the attributes");
  std::vector<std::string> names;
  for (auto& [age, name] : found) names.push_back(std::move(name));
  return names;
}

std::string comment_of(hid_t object) {
  const Watch watch;
  std::string comment(check(H5Oget_comment(object, nullptr, 0), "read the comment"), 0);
  if (comment.empty()) return comment;
  check(H5Oget_comment(object, comment.data(), comment.size() + 1), "read the comment");
  return comment;
}

bool has_attribute(hid_t object, const char* name) {
  const Watch watch;
  return check(H5Aexists(object, name), kRead) > 0;
}

std::string attribute_text(hid_t object, const char* name) {
  if (!has_attribute(object, name)) return {};
  const Attribute attribute(object, name);
  if (H5Tget_class(attribute.type) != H5T_STRING) return {};
  ValueBuffer values(attribute.type, attribute.count);
  attribute.read(attribute.type, values.data());
  const size_t size = H5Tget_size(attribute.type);
  const bool variable = H5Tis_variable_str(attribute.type) > 0;
  std::string text;
  for (size_t i = 0; i < attribute.count; ++i) {
    const char* item = reinterpret_cast<const char*>(values.data()) + i * size;
    if (variable) std::memcpy(&item, values.data() + i * size, sizeof item);
    if (i > 0) text += ' ';
    if (item != nullptr) text.append(item, variable ? std::strlen(item) : strnlen(item, size));
  }
  return text.erase(text.find_last_not_of(' ') + 1);
}

AttributeValue attribute_value(hid_t object, const char* name) {
  if (!has_attribute(object, name)) return {};
  const Attribute attribute(object, name);
  const H5T_class_t type_class = H5Tget_class(attribute.type);
  if (type_class == H5T_STRING) return {attribute_text(object, name)};
  AttributeValue value{{}, {}, type_class == H5T_FLOAT, H5Tget_size(attribute.type)};
  if (attribute.count == 0) return value;
  if (type_class == H5T_INTEGER || type_class == H5T_FLOAT) {
    value.numbers.resize(attribute.count);
    attribute.read(H5T_NATIVE_LDOUBLE, value.numbers.data());
  } else if (const auto element = element_of(attribute.type); element && element->complex) {
    ValueBuffer values(attribute.type, attribute.count);
    attribute.read(attribute.type, values.data());
    for (size_t i = 0; i < 2 * attribute.count; ++i) {
      const std::span part(values.data() + i * element->size(), element->size());
      if (element->foreign_order()) std::ranges::reverse(part);
      value.numbers.push_back(element->value_of(element->load_bits(part.data())).value_or(NAN));
    }
  }
  return value;
}

}  // namespace cubelet::h5
