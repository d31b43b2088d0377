// From the objects of a source file to their copies: committed types, references and attributes.
#pragma once

#include <functional>
#include <map>

#include "formats/hdf5/target_file.hpp"

namespace cubelet::h5 {

// What the values of a type hold, at any depth.
struct Contents {
  bool references = false;
  bool heap_data = false;  // strings and sequences of variable length
};

Contents contents_of(hid_t type);

class Translation {
 public:
  // Copies an object that a reference leads to, and that no link has led to.
  using CopyUnnamed = std::function<void(const Object&)>;

  // Without `copy_unnamed`, attributes that hold references are dropped.
  Translation(const SourceFile& source, TargetFile& target, CopyUnnamed copy_unnamed = {})
      : source_(source), target_(target), copy_unnamed_(std::move(copy_unnamed)) {}

  // The type for a copy of something of this type. A committed one is copied on first use.
  Handle type_for(const Handle& type);

  // Copies the comment and the attributes, but for those that `skip` picks.
  void copy_attributes(hid_t from, hid_t to, bool (*skip)(const std::string& name) = nullptr);

  void note_copy(haddr_t original, hid_t copy) { copies_[original] = address_of(copy); }
  [[nodiscard]] bool has_copy(haddr_t original) const { return copies_.contains(original); }
  [[nodiscard]] Handle open_copy(haddr_t original) const;

  // These come once every object has its copy.
  void fill_in_attributes();
  void rewrite_references(hid_t type, std::byte* values, size_t count, size_t pitch_bytes);
  // How many references led to no object, and became null.
  [[nodiscard]] uint64_t dangling_count() const { return dangling_count_; }

 private:
  void copy_attribute(hid_t from, hid_t to, const std::string& name);
  void copy_values(hid_t from, hid_t to, const std::string& name);
  bool leads_to_copy(haddr_t address);
  void rewrite_object_reference(std::byte* reference);
  void rewrite_region_reference(std::byte* reference);

  const SourceFile& source_;
  TargetFile& target_;
  CopyUnnamed copy_unnamed_;
  std::map<haddr_t, haddr_t> copies_;
  std::map<haddr_t, Handle> types_;  // kept open, since they may have no link yet
  std::map<haddr_t, std::vector<std::string>> null_attributes_;
  uint64_t dangling_count_ = 0;
};

}  // namespace cubelet::h5
