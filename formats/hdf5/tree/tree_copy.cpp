#include "formats/hdf5/tree/tree_copy.hpp"

#include <cstring>

#include "base/buffer.hpp"
#include "formats/hdf5/record.hpp"
#include "formats/hdf5/values/chunks.hpp"
#include "formats/hdf5/values/value_tiles.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kLink = "make the link";
constexpr const char* kCopyObject = "copy it";

class TreeCopy {
 public:
  TreeCopy(const SourceFile& source, TargetFile& target, const Replacer& replace)
      : source_(source),
        target_(target),
        replace_(replace),
        translation_(source, target, [this](const Object& object) { copy_unnamed(object); }) {}

  // Returns the number of references that led nowhere.
  uint64_t run() {
    const auto& objects = source_.tree().objects();
    translation_.note_copy(objects.front().address, target_.id());
    Salvage& salvage = source_.salvage();
    salvage.attempt(objects.front().label(), [&] {
      const Lock lock;
      translation_.copy_attributes(source_.open(objects.front()),
                                   translation_.open_copy(objects.front().address));
    });
    copy_members(objects.front());
    are_named_copied_ = true;
    // Following a reference may bring in more objects, which have references of their own.
    translation_.fill_in_attributes();
    for (size_t i = 0; i < referring_datasets_.size(); ++i) {
      const Object& object = *referring_datasets_[i];
      if (!translation_.has_copy(object.address)) continue;
      salvage.attempt(object.label() + ": its references", [&] {
        Dataset copy(translation_.open_copy(object.address));
        copy_values(Dataset(source_.open(object)), copy);
        copy.id.close();
      });
      translation_.fill_in_attributes();
    }
    return translation_.dangling_count();
  }

 private:
  // Breadth first, as the tree was walked.
  void copy_members(const Object& top) {
    Salvage& salvage = source_.salvage();
    const auto& objects = source_.tree().objects();
    for (std::deque<const Object*> groups{&top}; !groups.empty(); groups.pop_front()) {
      const Object& group = *groups.front();
      if (group.links.empty() || !translation_.has_copy(group.address)) continue;
      const Handle parent = translation_.open_copy(group.address);
      for (const Link& link : group.links) {
        const Object* member = link.type == H5L_TYPE_HARD ? &objects[link.object] : nullptr;
        if (member != nullptr && !translation_.has_copy(member->address)) groups.push_back(member);
        const std::string place =
            member != nullptr ? member->label() : group.label() + ": link " + link.name;
        const bool taken =
            salvage.enabled() && H5Lexists(parent, link.name.c_str(), H5P_DEFAULT) > 0;
        // A dataset whose values are lost must not stay behind as zeros.
        if (!salvage.attempt(place, [&] { copy_link(link, parent); }) && !taken) {
          H5Ldelete(parent, link.name.c_str(), H5P_DEFAULT);
        }
      }
    }
  }

  // What is left of a deleted object may open and yet be beyond copying. The reference then becomes
  // null, which no proof passes.
  void copy_unnamed(const Object& object) {
    if (!are_named_copied_ || source_.salvage().enabled()) return;
    try {
      Handle copy = make_copy(object);
      if (!copy.is_open()) copy = make_twin(object, Dataset(source_.open(object)));
      check(H5Oincr_refcount(copy), kCopyObject);
      translation_.note_copy(object.address, copy);
      copy.close();
      copy_members(object);
    } catch (const Error& error) {
      if (error.fault() == Fault::kCannotWrite) throw;
    }
  }

  void copy_link(const Link& link, hid_t parent) {
    const char* name = link.name.c_str();
    const Handle creation = new_list(H5P_LINK_CREATE);
    check(H5Pset_char_encoding(creation, link.encoding), kLink);
    if (link.type == H5L_TYPE_SOFT) {
      check(H5Lcreate_soft(link.value.c_str(), parent, name, creation, H5P_DEFAULT), kLink);
    } else if (link.type != H5L_TYPE_HARD) {
      check(H5Lcreate_ud(parent, name, link.type, link.value.data(), link.value.size(), creation,
                         H5P_DEFAULT),
            kLink);
    } else {
      const Object& object = source_.tree().objects()[link.object];
      if (try_replacing(object, parent, name, creation)) return;
      Handle copy = make_copy(object);
      if (copy.is_open()) {
        check(H5Olink(copy, parent, name, creation, H5P_DEFAULT), kLink);
      } else {
        copy = copy_stored_bytes(object, parent, name, creation);
      }
      translation_.note_copy(object.address, copy);
      copy.close();
    }
  }

  bool try_replacing(const Object& object, hid_t parent, const char* name, hid_t creation) {
    if (object.type != H5O_TYPE_DATASET || translation_.has_copy(object.address)) return false;
    Handle adopted;
    const bool replaced = replace_(object, translation_, [&](const Dataset& replacement) {
      adopted = replacement.id.share();
      check(H5Olink(adopted, parent, name, creation, H5P_DEFAULT), kLink);
      translation_.copy_attributes(source_.open(object), adopted, is_record_name);
    });
    const Lock lock;
    if (replaced) translation_.note_copy(object.address, adopted);
    if (!replaced && adopted.is_open()) check(H5Ldelete(parent, name, H5P_DEFAULT), kLink);
    adopted.close();
    return replaced;
  }

  // Returns no handle for a dataset that can be copied without a look at its values.
  Handle make_copy(const Object& object) {
    if (translation_.has_copy(object.address)) return translation_.open_copy(object.address);
    if (object.type == H5O_TYPE_NAMED_DATATYPE) return translation_.type_for(source_.open(object));
    if (object.type == H5O_TYPE_GROUP) {
      const Handle original = source_.open(object);
      Handle copy = target_.create_group(original);
      translation_.copy_attributes(original, copy);
      return copy;
    }

    // H5Ocopy would give the dataset a committed type of its own, leave stale addresses in
    // references and in a fill value on the heap, not tell where it put the bricks, and carry
    // damage over. Contiguous values are copied here too, in larger steps than it takes.
    const Dataset original(source_.open(object));
    const Contents contents = contents_of(original.type);
    if (!original.compressed()) source_.salvage().admit_extra(contents.heap_data);
    const bool contiguous = original.storage.layout == H5D_CONTIGUOUS && !original.indirect();
    if (!contents.references && !contents.heap_data && !original.compressed() && !contiguous &&
        H5Tcommitted(original.type) == 0 && !source_.salvage().enabled()) {
      return {};
    }
    return make_twin(object, original);
  }

  Handle make_twin(const Object& object, const Dataset& original) {
    const Contents contents = contents_of(original.type);
    const bool fill_refers = contents.references && !contents.heap_data &&
                             original.fill_state() == H5D_FILL_VALUE_USER_DEFINED;
    const auto fill = fill_refers ? translated_fill(original) : std::vector<std::byte>();
    Pipeline filters = original.storage.filters;
    for (Filter& filter : filters) {
      if (contents.heap_data) filter.flags |= H5Z_FLAG_OPTIONAL;  // libhdf5 refuses any other
    }
    Dataset copy = target_.create_twin(translation_.type_for(original.type), original, filters,
                                       fill_refers ? fill.data() : nullptr);
    translation_.copy_attributes(original.id, copy.id);
    if (contents.references) {
      referring_datasets_.push_back(&object);
    } else if (!contents.heap_data && original.storage.layout == H5D_CHUNKED) {
      copy_chunks(original, copy);
    } else {
      copy_values(original, copy);
    }
    return std::move(copy.id);
  }

  // A fill value is fixed when its dataset is made. So a small dataset that it refers to, as in
  // MATLAB's cell arrays, is copied ahead of its turn.
  std::vector<std::byte> translated_fill(const Dataset& dataset) {
    std::vector<std::byte> fill(H5Tget_size(dataset.type));
    check(H5Pget_fill_value(dataset.creation, dataset.type, fill.data()), kCopyObject);
    hobj_ref_t address = 0;
    if (H5Tequal(dataset.type, H5T_STD_REF_OBJ) > 0) {
      std::memcpy(&address, fill.data(), sizeof address);
    }
    const Object* found = translation_.has_copy(address) ? nullptr : source_.reach(address);
    if (found != nullptr && found->type == H5O_TYPE_DATASET) {
      const Dataset named(source_.open(*found));
      if (named.element && named.shape.size() < 3 && !named.compressed()) {
        translation_.note_copy(address, unlinked_.emplace_back(make_twin(*found, named)));
        if (!found->path.starts_with('/')) check(H5Oincr_refcount(unlinked_.back()), kCopyObject);
      }
    }
    translation_.rewrite_references(dataset.type, fill.data(), 1, fill.size());
    return fill;
  }

  Handle copy_stored_bytes(const Object& object, hid_t parent, const char* name, hid_t creation) {
    const Dataset dataset(source_.open(object));
    const hid_t original = dataset.id;
    if (dataset.storage.layout == H5D_CHUNKED) {
      // H5Ocopy crashes if the disk fills up under it.
      constexpr uint64_t kHeaderBytes = 16 << 10;
      const uint64_t entry_bytes =
          2 * sizeof(hsize_t) * (dataset.shape.size() + 3);  // half-full nodes
      target_.file().require_room(target_.end_of_space(), kHeaderBytes + dataset.stored_bytes() +
                                                              entry_bytes * count_written(dataset));
    }
    const Handle options = new_list(H5P_OBJECT_COPY);
    check(H5Pset_copy_object(options, H5O_COPY_WITHOUT_ATTR_FLAG), kCopyObject);
    target_.match_header_version(original);
    check(H5Ocopy(original, ".", parent, name, options, creation), kCopyObject);
    Handle copy(H5Oopen(parent, name, H5P_DEFAULT), kCopyObject);
    translation_.copy_attributes(original, copy);
    return copy;
  }

  void copy_chunks(const Dataset& from, const Dataset& to) {
    const Chunks chunks(source_, from);
    Buffer buffer;
    chunks.for_each_written([&](const Slab& cell) {
      const auto bytes = buffer.take(chunks.stored_size(cell.start));
      target_.put_chunk(to, cell.start, bytes, chunks.read(cell.start, bytes));
    });
  }

  void copy_values(const Dataset& from, const Dataset& to) {
    if (from.indirect() || from.stored_bytes() == 0) return;
    const size_t size = H5Tget_size(from.type);
    const auto copy_part = [&](const Slab& part, std::byte* values) {
      translation_.rewrite_references(from.type, values, part.size(), size);
      to.write(part, values);
      target_.file().note_written(product(part.count, size));
    };
    const Slab all = Slab::whole(from.shape);
    if (from.storage.layout != H5D_CHUNKED) return read_in_parts(source_, from, all, copy_part);
    Chunks(source_, from).for_each_written([&](const Slab& cell) {
      read_in_parts(source_, from, cell.meet(all), copy_part);
    });
  }

  const SourceFile& source_;
  TargetFile& target_;
  const Replacer& replace_;
  Translation translation_;
  bool are_named_copied_ = false;
  std::vector<const Object*> referring_datasets_;
  std::vector<Handle> unlinked_;  // copies that would vanish if they were closed
};

}  // namespace

void copy_tree(const SourceFile& source, TargetFile& target, const Replacer& replace,
               const Observer& observer) {
  if (const uint64_t dangling = TreeCopy(source, target, replace).run()) {
    observer.warn(fmt::format("references that lead to no object became null: {}", dangling));
  }
}

}  // namespace cubelet::h5
