#include "formats/hdf5/tree/value_matcher.hpp"

#include <algorithm>
#include <cstring>

#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kExamine = "compare it";

template <class Value>
Value load_unaligned(const std::byte* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// The dataset's address, and the selection in it.
std::pair<haddr_t, std::string> follow_region(const SourceFile& source,
                                              const std::byte* reference) {
  const Watch watch;
  const bool null = std::count(reference, reference + sizeof(hdset_reg_ref_t), std::byte{}) ==
                    sizeof(hdset_reg_ref_t);
  const hid_t found =
      null ? H5I_INVALID_HID
           : H5Rdereference2(source.id(), H5P_DEFAULT, H5R_DATASET_REGION, reference);
  if (found < 0) return {};
  const Handle dataset(found, kExamine);
  const Handle region(H5Rget_region(source.id(), H5R_DATASET_REGION, reference), kExamine);
  return {address_of(dataset), encoded_space(region)};
}

}  // namespace

std::string encoded_space(hid_t space) {
  size_t size = 0;
  check(H5Sencode(space, nullptr, &size), kExamine);
  std::string bytes(size, 0);
  check(H5Sencode(space, bytes.data(), &size), kExamine);
  return bytes;
}

ValueMatcher::ValueMatcher(hid_t type, const Counterparts& files)
    : files_(files), size_(H5Tget_size(type)) {
  const H5T_class_t type_class = H5Tget_class(type);
  if (type_class == H5T_COMPOUND) {
    kind_ = Kind::kMembers;
    for (int i = 0; i < check(H5Tget_nmembers(type), kExamine); ++i) {
      parts_.emplace_back(Handle(H5Tget_member_type(type, i), kExamine), files).offset_ =
          H5Tget_member_offset(type, i);
    }
  } else if (type_class == H5T_ARRAY || type_class == H5T_VLEN) {
    kind_ = type_class == H5T_ARRAY ? Kind::kArray : Kind::kSequence;
    parts_.emplace_back(Handle(H5Tget_super(type), kExamine), files);
  } else if (H5Tis_variable_str(type) > 0) {
    kind_ = Kind::kText;
  } else if (type_class == H5T_REFERENCE) {
    kind_ = H5Tequal(type, H5T_STD_REF_OBJ) > 0 ? Kind::kObject : Kind::kRegion;
    if (kind_ == Kind::kRegion && H5Tequal(type, H5T_STD_REF_DSETREG) <= 0) {
      throw Failure("it holds references of the kind that HDF5 1.12 added, which are not compared");
    }
  }
  flat_ = (kind_ == Kind::kBytes || kind_ == Kind::kMembers || kind_ == Kind::kArray) &&
          std::ranges::all_of(parts_, &ValueMatcher::flat_);
}

bool ValueMatcher::same(const std::byte* original, const std::byte* other, size_t count) const {
  if (count == 0 || (flat_ && std::memcmp(original, other, count * size_) == 0)) return true;
  for (size_t i = 0; i < count; ++i) {
    if (!same_value(original + i * size_, other + i * size_)) return false;
  }
  return true;
}

bool ValueMatcher::same_value(const std::byte* original, const std::byte* other) const {
  switch (kind_) {
    case Kind::kMembers:
      return std::ranges::all_of(parts_, [&](const ValueMatcher& member) {
        return member.same_value(original + member.offset_, other + member.offset_);
      });
    case Kind::kArray:
      return parts_[0].same(original, other, size_ / parts_[0].size_);
    case Kind::kSequence: {
      const auto one = load_unaligned<hvl_t>(original);
      const auto two = load_unaligned<hvl_t>(other);
      return one.len == two.len && parts_[0].same(static_cast<std::byte*>(one.p),
                                                  static_cast<std::byte*>(two.p), one.len);
    }
    case Kind::kText: {
      const char* one = load_unaligned<const char*>(original);
      const char* two = load_unaligned<const char*>(other);
      return std::strcmp(one != nullptr ? one : "", two != nullptr ? two : "") == 0;
    }
    case Kind::kObject:
      return same_object(load_unaligned<hobj_ref_t>(original), load_unaligned<hobj_ref_t>(other));
    case Kind::kRegion:
      return same_region(original, other);
    case Kind::kBytes:
      break;
  }
  return std::memcmp(original, other, size_) == 0;
}

bool ValueMatcher::same_object(haddr_t original, haddr_t other) const {
  const Object* object = files_.original.reach(original);
  if (object == nullptr) return other == 0 || other == original;
  const Object* twin = files_.other.reach(other);
  return twin != nullptr && files_.pair(*object, *twin);
}

bool ValueMatcher::same_region(const std::byte* original, const std::byte* other) const {
  const auto one = follow_region(files_.original, original);
  const auto two = follow_region(files_.other, other);
  return same_object(one.first, two.first) && (two.first == 0 || one.second == two.second);
}

}  // namespace cubelet::h5
