#include "formats/hdf5/tree/tree_difference.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include "formats/hdf5/library/attributes.hpp"
#include "formats/hdf5/record.hpp"
#include "formats/hdf5/tree/value_matcher.hpp"
#include "formats/hdf5/values/chunks.hpp"
#include "formats/hdf5/values/value_tiles.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kCompare = "compare it";

bool is_own_attribute(const std::string& name) { return is_record_name(name) || name == kLossName; }

bool same_extent(hid_t one, hid_t two) {
  const auto extent = [](hid_t space) {
    std::vector<hsize_t> lengths(check(H5Sget_simple_extent_ndims(space), kCompare));
    check(H5Sget_simple_extent_dims(space, lengths.data(), nullptr), kCompare);
    return std::pair(H5Sget_simple_extent_type(space), lengths);
  };
  return extent(one) == extent(two);
}

// H5Tequal overlooks how strings of variable length are encoded.
bool same_type(hid_t one, hid_t two) {
  return check(H5Tequal(one, two), kCompare) > 0 &&
         (H5Tget_class(one) != H5T_STRING || H5Tget_cset(one) == H5Tget_cset(two));
}

// Where an indirect dataset finds its values.
std::vector<std::string> mappings_of(const Dataset& dataset) {
  const hid_t list = dataset.creation;
  std::vector<std::string> words;
  std::array<char, PATH_MAX + 1> name{};
  for (int i = 0; i < H5Pget_external_count(list); ++i) {
    off_t offset = 0;
    hsize_t size = 0;
    check(H5Pget_external(list, i, PATH_MAX, name.data(), &offset, &size), kCompare);
    words.push_back(fmt::format("{} {} {}", offset, size, name.data()));
  }
  size_t count = 0;
  if (dataset.storage.layout == H5D_VIRTUAL) check(H5Pget_virtual_count(list, &count), kCompare);
  for (size_t i = 0; i < count; ++i) {
    for (const auto get_name : {H5Pget_virtual_filename, H5Pget_virtual_dsetname}) {
      check(get_name(list, i, name.data(), PATH_MAX), kCompare);
      words.emplace_back(name.data());
    }
    words.push_back(encoded_space(Handle(H5Pget_virtual_vspace(list, i), kCompare)));
    // libhdf5 cannot give a selection whose source's extent it does not know.
    if (const hid_t space = H5Pget_virtual_srcspace(list, i); space >= 0) {
      words.push_back(encoded_space(Handle(space, kCompare)));
    }
  }
  return words;
}

class TreeComparison {
 public:
  using Filter = std::function<bool(const Object&)>;

  TreeComparison(const SourceFile& original, const SourceFile& other, const Filter& is_wanted,
                 const Filter& is_measured)
      : files_{original, other, std::bind_front(&TreeComparison::pair_objects, this)},
        is_wanted_(is_wanted),
        is_measured_(is_measured) {}

  StructureDifference run() {
    const auto& objects = files_.original.tree().objects();
    if (is_wanted_(objects.front())) compare_user_blocks();
    pair_objects(objects.front(), files_.other.tree().objects().front());
    // Links pair the named objects. A reference may then pair two that have no name.
    for (size_t linked = 0, compared = 0; compared < pairs_.size(); ++compared) {
      for (; linked < pairs_.size(); ++linked) {
        compare_links(*pairs_[linked].first, *pairs_[linked].second);
      }
      const auto [object, twin] = pairs_[compared];
      if (!is_wanted_(*object)) continue;
      try {
        compare_objects(*object, *twin);
      } catch (const Error& error) {
        note(*object, error.what());
      }
    }
    return std::move(result_);
  }

 private:
  void note(const Object& object, const std::string& what) {
    if (is_wanted_(object)) result_.differences.push_back(object.label() + ": " + what);
  }

  void compare_user_blocks() {
    const uint64_t size = files_.original.user_block_bytes();
    if (size != files_.other.user_block_bytes() ||
        !same_bytes(files_.original.file(), files_.other.file(), size)) {
      result_.differences.emplace_back("its user block differs");
    }
  }

  // False if either already stands for another, as when a second name has become a copy.
  bool pair_objects(const Object& object, const Object& twin) {
    const auto known = twins_.find(&object);
    if (known != twins_.end()) return known->second == &twin;
    if (object.type != twin.type || !taken_.insert(twin.address).second) return false;
    twins_[&object] = &twin;
    pairs_.emplace_back(&object, &twin);
    return true;
  }

  void compare_links(const Object& group, const Object& twin) {
    std::map<std::string_view, const Link*> unmet;
    for (const Link& link : twin.links) unmet[link.name] = &link;
    for (const Link& link : group.links) {
      ++result_.compared_count;
      const auto found = unmet.extract(link.name);
      if (found.empty()) {
        note(group, fmt::format("it has no member {}", link.name));
      } else if (const Link& other = *found.mapped();
                 link.type != other.type || link.value != other.value ||
                 (link.type == H5L_TYPE_HARD &&
                  !pair_objects(files_.original.tree().objects()[link.object],
                                files_.other.tree().objects()[other.object]))) {
        note(group, fmt::format("its member {} leads elsewhere than the original's", link.name));
      }
    }
    for (const auto& extra : unmet) {
      note(group, fmt::format("its member {} is not in the original", extra.first));
    }
  }

  void compare_objects(const Object& object, const Object& twin) {
    const Handle one = files_.original.open(object);
    const Handle two = files_.other.open(twin);
    if (comment_of(one) != comment_of(two)) note(object, "its comment differs");
    compare_attributes(object, one, two);
    if (object.type == H5O_TYPE_NAMED_DATATYPE && !same_type(one, two)) note(object, "it differs");
    if (object.type == H5O_TYPE_DATASET) {
      compare_datasets(object, Dataset(one.share()), Dataset(two.share()));
    }
  }

  void compare_attributes(const Object& object, hid_t one, hid_t two) {
    const auto names_of = [](hid_t owner) {
      std::vector<std::string> names = attribute_names(owner);
      std::erase_if(names, is_own_attribute);
      return std::set(names.begin(), names.end());
    };
    std::set<std::string> unmet = names_of(two);
    for (const std::string& name : names_of(one)) {
      ++result_.compared_count;
      if (unmet.erase(name) == 0) {
        note(object, fmt::format("it has no attribute {}", name));
      } else if (!within("attribute " + name, [&] { return same_attribute(one, two, name); })) {
        note(object, fmt::format("its attribute {} differs", name));
      }
    }
    for (const std::string& name : unmet) {
      note(object, fmt::format("its attribute {} is not in the original", name));
    }
  }

  [[nodiscard]] bool same_attribute(hid_t owner, hid_t twin, const std::string& name) const {
    const Attribute one(owner, name);
    const Attribute two(twin, name);
    if (!same_type(one.type, two.type) || !same_extent(one.space, two.space)) return false;
    if (one.count == 0) return true;
    const ValueMatcher matcher(one.type, files_);
    ValueBuffer original(one.type, one.count);
    ValueBuffer other(two.type, two.count);
    one.read(one.type, original.data());
    two.read(two.type, other.data());
    return matcher.same(original.data(), other.data(), one.count);
  }

  void compare_datasets(const Object& object, const Dataset& one, const Dataset& two) {
    if (!same_type(one.type, two.type) || !same_extent(one.space, two.space)) {
      return note(object, "its shape or type is not the original's");
    }
    if (one.max_shape != two.max_shape) note(object, "the limits of its shape differ");
    const ValueMatcher matcher(one.type, files_);
    if (!same_fill(one, two, matcher)) note(object, "its fill value differs");
    if (is_measured_(object)) return;
    if (one.indirect() || two.indirect()) {
      if (mappings_of(one) != mappings_of(two)) note(object, "its values lie elsewhere");
    } else if (!same_values(one, two, matcher)) {
      note(object, "its values differ");
    }
  }

  static bool same_fill(const Dataset& one, const Dataset& two, const ValueMatcher& matcher) {
    if (one.fill_state() != two.fill_state()) return false;
    if (one.fill_state() != H5D_FILL_VALUE_USER_DEFINED) return true;
    ValueBuffer original(one.type, 1);
    ValueBuffer other(two.type, 1);
    check(H5Pget_fill_value(one.creation, one.type, original.data()), kCompare);
    check(H5Pget_fill_value(two.creation, two.type, other.data()), kCompare);
    return matcher.same(original.data(), other.data(), 1);
  }

  [[nodiscard]] bool same_values(const Dataset& one, const Dataset& two,
                                 const ValueMatcher& matcher) const {
    if (one.stored_bytes() == 0 && two.stored_bytes() == 0) return true;
    const Slab all = Slab::whole(one.shape);
    if (one.storage.chunk.empty() || one.storage.chunk != two.storage.chunk) {
      return same_slab(one, two, all, matcher);
    }
    // Chunks that were copied as they are stored need no filter, which may not be installed.
    const bool stored_alike =
        matcher.is_flat() && std::ranges::equal(one.storage.filters, two.storage.filters, {},
                                                &h5::Filter::id, &h5::Filter::id);
    const Chunks original(files_.original, one);
    const Chunks other(files_.other, two);
    const auto stored = [](const Chunks& chunks, const Dims& corner) {
      std::vector<std::byte> bytes(chunks.stored_size(corner));
      const uint32_t skipped = chunks.read(corner, bytes);
      return std::pair(skipped, std::move(bytes));
    };
    bool same = true;
    original.for_each_written([&](const Slab& cell) {
      const bool copied = same && stored_alike && other.written(cell.start) &&
                          stored(original, cell.start) == stored(other, cell.start);
      same = same && (copied || same_slab(one, two, cell.meet(all), matcher));
    });
    other.for_each_written([&](const Slab& cell) {
      same = same && (original.written(cell.start) || same_slab(one, two, cell.meet(all), matcher));
    });
    return same;
  }

  [[nodiscard]] bool same_slab(const Dataset& one, const Dataset& two, const Slab& slab,
                               const ValueMatcher& matcher) const {
    bool same = true;
    // Parts come in C order, so each piece follows the one before it.
    read_in_parts(files_.original, one, slab, [&](const Slab& part, const std::byte* original) {
      if (!same) return;
      read_in_parts(files_.other, two, part, [&](const Slab& piece, const std::byte* other) {
        same = same && matcher.same(original, other, piece.size());
        original += piece.size() * matcher.size();
      });
    });
    return same;
  }

  Counterparts files_;
  const Filter& is_wanted_;
  const Filter& is_measured_;
  std::vector<std::pair<const Object*, const Object*>> pairs_;
  std::map<const Object*, const Object*> twins_;
  std::set<haddr_t> taken_;  // objects of the other file that have a counterpart
  StructureDifference result_;
};

}  // namespace

StructureDifference compare_trees(const SourceFile& original, const SourceFile& other,
                                  const std::function<bool(const Object&)>& is_wanted,
                                  const std::function<bool(const Object&)>& is_measured) {
  return TreeComparison(original, other, is_wanted, is_measured).run();
}

}  // namespace cubelet::h5
