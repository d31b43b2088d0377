#include "formats/hdf5/tree/translation.hpp"

#include <algorithm>
#include <cstring>

#include "formats/hdf5/library/attributes.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kType = "read a type";
constexpr const char* kCopy = "copy it";

unsigned member_count(hid_t type) { return check(H5Tget_nmembers(type), kType); }

void copy_comment(hid_t from, hid_t to) {
  const std::string comment = comment_of(from);
  if (!comment.empty()) check(H5Oset_comment(to, comment.c_str()), "write the comment");
}

}  // namespace

Contents contents_of(hid_t type) {
  const H5T_class_t type_class = H5Tget_class(type);
  Contents contents{type_class == H5T_REFERENCE,
                    type_class == H5T_VLEN || H5Tis_variable_str(type) > 0};
  const auto include = [&](hid_t part) {
    const Contents inner = contents_of(Handle(part, kType));
    contents.references |= inner.references;
    contents.heap_data |= inner.heap_data;
  };
  if (type_class == H5T_VLEN || type_class == H5T_ARRAY) include(H5Tget_super(type));
  if (type_class == H5T_COMPOUND) {
    for (unsigned i = 0; i < member_count(type); ++i) include(H5Tget_member_type(type, i));
  }
  return contents;
}

Handle Translation::type_for(const Handle& type) {
  if (check(H5Tcommitted(type), kType) == 0) return type.share();
  const haddr_t address = address_of(type);
  if (!types_.contains(address)) {
    Handle copy(H5Tcopy(type), kType);
    const Handle creation(H5Tget_create_plist(type), kType);
    check(H5Pset_obj_track_times(creation, false), kType);
    check(H5Tcommit_anon(target_.id(), copy, creation, H5P_DEFAULT), "commit a type");
    note_copy(address, copy);
    copy_attributes(type, types_[address] = std::move(copy));
  }
  return types_[address].share();
}

void Translation::copy_attributes(hid_t from, hid_t to, bool (*skip)(const std::string&)) {
  Salvage& salvage = source_.salvage();
  salvage.attempt("its comment", [&] { copy_comment(from, to); });
  std::vector<std::string> names;
  salvage.attempt("its attributes", [&] { names = attribute_names(from); });
  if (skip != nullptr) std::erase_if(names, skip);
  for (const std::string& name : names) {
    // An attribute whose values are lost must not stay behind as zeros.
    if (!salvage.attempt("attribute " + name, [&] { copy_attribute(from, to, name); })) {
      H5Adelete(to, name.c_str());
    }
  }
}

void Translation::copy_attribute(hid_t from, hid_t to, const std::string& name) {
  const Attribute original(from, name);
  const Contents contents = contents_of(original.type);
  if (contents.references && !copy_unnamed_) return;
  source_.salvage().admit_extra(contents.heap_data);
  // One of 20 MiB took 120 MiB to copy, with libhdf5 1.10.8.
  constexpr uint64_t kCopiesHeld = 6;
  source_.admit_piece("it, with libhdf5's copies of it,",
                      product({kCopiesHeld, original.count, H5Tget_size(original.type)}));
  const Handle creation(H5Aget_create_plist(original.id), kCopy);
  Handle(
      H5Acreate2(to, name.c_str(), type_for(original.type), original.space, creation, H5P_DEFAULT),
      kCopy)
      .close();
  contents.references ? null_attributes_[address_of(from)].push_back(name)
                      : copy_values(from, to, name);
}

void Translation::copy_values(hid_t from, hid_t to, const std::string& name) {
  const Attribute original(from, name);
  if (original.count == 0) return;
  ValueBuffer values(original.type, original.count);
  original.read(original.type, values.data());
  rewrite_references(original.type, values.data(), original.count, H5Tget_size(original.type));
  check(H5Awrite(Attribute(to, name).id, original.type, values.data()), "write the output");
}

Handle Translation::open_copy(haddr_t original) const {
  return {H5Oopen_by_addr(target_.id(), copies_.at(original)), "open its copy"};
}

void Translation::fill_in_attributes() {
  Salvage& salvage = source_.salvage();
  // Copying an object without a name may add to them.
  while (!null_attributes_.empty()) {
    const auto pending = null_attributes_.extract(null_attributes_.begin());
    const haddr_t address = pending.key();
    const std::vector<std::string>& names = pending.mapped();
    if (!has_copy(address)) continue;
    const Handle from(H5Oopen_by_addr(source_.id(), address), kCopy);
    const Handle to = open_copy(address);
    const Object* object = source_.reach(address);
    const std::string label = object != nullptr ? object->label() : "a type without a name";
    for (const std::string& name : names) {
      const std::string place = fmt::format("{}: attribute {}", label, name);
      if (!salvage.attempt(place, [&] { copy_values(from, to, name); }))
        H5Adelete(to, name.c_str());
    }
  }
}

void Translation::rewrite_references(hid_t type, std::byte* values, size_t count,
                                     size_t pitch_bytes) {
  if (!contents_of(type).references) return;
  const H5T_class_t type_class = H5Tget_class(type);
  if (type_class == H5T_COMPOUND) {
    for (unsigned i = 0; i < member_count(type); ++i) {
      rewrite_references(Handle(H5Tget_member_type(type, i), kType),
                         values + H5Tget_member_offset(type, i), count, pitch_bytes);
    }
    return;
  }
  if (type_class == H5T_REFERENCE) {
    const bool whole = H5Tequal(type, H5T_STD_REF_OBJ) > 0;
    if (!whole && H5Tequal(type, H5T_STD_REF_DSETREG) <= 0) {
      throw Failure("it holds references of the kind that HDF5 1.12 added, which cannot be copied");
    }
    for (size_t i = 0; i < count; ++i, values += pitch_bytes) {
      whole ? rewrite_object_reference(values) : rewrite_region_reference(values);
    }
    return;
  }
  const Handle inner(H5Tget_super(type), kType);
  const size_t inner_size = H5Tget_size(inner);
  for (size_t i = 0; i < count; ++i, values += pitch_bytes) {
    hvl_t items{H5Tget_size(type) / inner_size, values};
    if (type_class == H5T_VLEN) std::memcpy(&items, values, sizeof items);
    if (items.len > source_.seal().body_bytes / inner_size)
      throw Failure("a sequence in it is longer than the file");
    rewrite_references(inner, static_cast<std::byte*>(items.p), items.len, inner_size);
  }
}

bool Translation::leads_to_copy(haddr_t address) {
  if (has_copy(address)) return true;
  if (const Object* object = source_.reach(address)) copy_unnamed_(*object);
  dangling_count_ += has_copy(address) ? 0 : 1;
  return has_copy(address);
}

// An object reference is the object's address.
void Translation::rewrite_object_reference(std::byte* reference) {
  hobj_ref_t address = 0;
  std::memcpy(&address, reference, sizeof address);
  if (address == 0 || address == HADDR_UNDEF) return;
  address = leads_to_copy(address) ? copies_.at(address) : 0;
  std::memcpy(reference, &address, sizeof address);
}

void Translation::rewrite_region_reference(std::byte* reference) {
  const std::span bytes(reference, sizeof(hdset_reg_ref_t));
  if (std::ranges::count(bytes, std::byte{}) == std::ssize(bytes)) return;
  const Watch watch;
  const hid_t found = H5Rdereference2(source_.id(), H5P_DEFAULT, H5R_DATASET_REGION, reference);
  const haddr_t address = found < 0 ? HADDR_UNDEF : address_of(Handle(found, kCopy));
  if (!leads_to_copy(address)) {
    std::ranges::fill(bytes, std::byte{});
    return;
  }
  const Handle region(H5Rget_region(source_.id(), H5R_DATASET_REGION, reference), kCopy);
  check(H5Rcreate(reference, open_copy(address), ".", H5R_DATASET_REGION, region), kCopy);
}

}  // namespace cubelet::h5
