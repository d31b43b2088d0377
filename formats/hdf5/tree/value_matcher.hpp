// Whether values of any HDF5 type, from two files, mean the same.
#pragma once

#include <functional>

#include "formats/hdf5/source_file.hpp"

namespace cubelet::h5 {

// Two files, and which of their objects stand for each other.
struct Counterparts {
  const SourceFile& original;
  const SourceFile& other;
  // Whether they stand for each other. Two that have no counterpart yet come to do so.
  std::function<bool(const Object& original, const Object& other)> pair;
};

// Numbers must have the same bits. Padding does not count, strings and sequences are followed, and
// references must lead to counterparts. One that leads to no object counts as null.
class ValueMatcher {
 public:
  // `files` must outlive this.
  ValueMatcher(hid_t type, const Counterparts& files);

  // True if equal stored bytes mean equal values.
  [[nodiscard]] bool is_flat() const { return flat_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool same(const std::byte* original, const std::byte* other, size_t count) const;

 private:
  enum class Kind { kBytes, kMembers, kArray, kSequence, kText, kObject, kRegion };

  [[nodiscard]] bool same_value(const std::byte* original, const std::byte* other) const;
  [[nodiscard]] bool same_object(haddr_t original, haddr_t other) const;
  [[nodiscard]] bool same_region(const std::byte* original, const std::byte* other) const;

  const Counterparts& files_;
  Kind kind_ = Kind::kBytes;
  size_t size_;
  size_t offset_ = 0;  // within a compound
  bool flat_ = true;
  std::vector<ValueMatcher> parts_;
};

// A dataspace's extent and selection, as bytes that can be compared.
std::string encoded_space(hid_t space);

}  // namespace cubelet::h5
