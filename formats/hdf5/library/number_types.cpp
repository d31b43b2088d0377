#include "formats/hdf5/library/number_types.hpp"

#include <array>
#include <cctype>
#include <memory>

namespace cubelet::h5 {
namespace {

constexpr const char* kReadType = "read the dataset's type";
constexpr const char* kMakeType = "make a type";

Handle real_type_of(Element element) {
  // In the order of Type.
  static const std::array models{H5T_STD_I8LE,   H5T_STD_U8LE,   H5T_STD_I16LE, H5T_STD_U16LE,
                                 H5T_STD_I32LE,  H5T_STD_U32LE,  H5T_STD_I64LE, H5T_STD_U64LE,
                                 H5T_IEEE_F32LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE};
  Handle type(H5Tcopy(models.at(static_cast<size_t>(element.type))), kMakeType);
  if (element.type == Type::kF16) {
    check(H5Tset_fields(type, 15, 10, 5, 0, 10), kMakeType);
    check(H5Tset_size(type, 2), kMakeType);
    check(H5Tset_ebias(type, 15), kMakeType);
  }
  if (element.big_endian) check(H5Tset_order(type, H5T_ORDER_BE), kMakeType);
  return type;
}

std::optional<Element> real_element_of(hid_t type) {
  const H5T_class_t type_class = H5Tget_class(type);
  if (type_class != H5T_INTEGER && type_class != H5T_FLOAT) return std::nullopt;
  char kind = 'f';
  if (type_class == H5T_INTEGER) kind = H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i';
  const size_t size = H5Tget_size(type);
  const auto element = Element::of(kind, size, H5Tget_order(type) == H5T_ORDER_BE);
  if (!element) return std::nullopt;
  // Types with unused bits, and floats that are not IEEE's, have values that ours do not.
  const bool plain =
      size == 1 ? H5Tget_precision(type) == 8 : H5Tequal(type, real_type_of(*element)) > 0;
  return plain ? element : std::nullopt;
}

std::string member_name(hid_t compound, unsigned index) {
  const std::unique_ptr<char, herr_t (*)(void*)> text(H5Tget_member_name(compound, index),
                                                      H5free_memory);
  std::string name = text ? text.get() : "";
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter & 0xff));
  return name;
}

// Velox, for one, follows "real" and "imag" with the same further word.
bool name_parts(const std::string& first, const std::string& second) {
  if (first.starts_with("real")) return second == "imaginary" || second == "imag" + first.substr(4);
  return (first == "r" && second == "i") || (first == "re" && second == "im");
}

// The type of each part, if this is a complex value with no gap in it.
std::optional<Handle> part_type_of(hid_t type) {
#if H5_VERSION_GE(2, 0, 0)
  if (H5Tget_class(type) == H5T_COMPLEX) return Handle(H5Tget_super(type), kReadType);
#endif
  if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return std::nullopt;
  const unsigned first = H5Tget_member_offset(type, 0) == 0 ? 0 : 1;
  Handle part(H5Tget_member_type(type, first), kReadType);
  const size_t size = H5Tget_size(part);
  if (!name_parts(member_name(type, first), member_name(type, 1 - first)) ||
      H5Tget_size(type) != 2 * size || H5Tget_member_offset(type, first) != 0 ||
      H5Tget_member_offset(type, 1 - first) != size ||
      H5Tequal(part, Handle(H5Tget_member_type(type, 1 - first), kReadType)) <= 0) {
    return std::nullopt;
  }
  return part;
}

}  // namespace

std::optional<Element> element_of(hid_t type) {
  const std::optional<Handle> part = part_type_of(type);
  std::optional<Element> element = real_element_of(part ? hid_t{*part} : type);
  if (element) element->complex = part.has_value();
  return element;
}

Handle type_of(Element element) {
  Handle part = real_type_of(element);
  if (!element.complex) return part;
  Handle pair(H5Tcreate(H5T_COMPOUND, element.stored_size()), kMakeType);
  check(H5Tinsert(pair, "r", 0, part), kMakeType);
  check(H5Tinsert(pair, "i", element.size(), part), kMakeType);
  return pair;
}

}  // namespace cubelet::h5
