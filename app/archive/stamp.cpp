#include "app/archive/stamp.hpp"

#include <endian.h>
#include <fmt/format.h>
#include <xxhash.h>

#include <cstring>

#include "formats/io/extended_attributes.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

// Hashes, but for the bits that are named here.
enum Word { kSource, kSettings, kVersion };

constexpr uint64_t kCertainBit = 1;          // of kSource: no later file can have the same
constexpr uint64_t kKnownBit = 2;            // of kSource: it is never 0
constexpr uint64_t kTakenInBits = 0x3ffffc;  // of kSource: the other files whose values it holds
constexpr uint64_t kArrayBit = 1;            // of kSettings: the input is a .npy file
constexpr uint64_t kChangeBits =
    0xffffe;                           // of kSettings: its time of change, which chmod moves too
constexpr uint64_t kUnsettledBit = 1;  // of kVersion
constexpr uint64_t kBareNameBit = 2;   // of kVersion: a foreign input's name has no extension
constexpr uint64_t kForeignUnit = 4;   // of kVersion, 6 bits: its place among the formats, from 1
constexpr uint64_t kVersionBits = ~uint64_t{0xffffff};

constexpr const char* kAttribute = "user.cubelet.stamp";
constexpr const char* kOnlyCopy = "user.cubelet.only_copy";

// Little-endian: the stamp, a hash of the output's size and time, and one of its bytes or 0.
using Attached = std::array<uint64_t, 5>;

uint64_t hash_of(const std::string& text) { return XXH3_64bits(text.data(), text.size()); }

std::string version_text(const FileState& state) {
  return fmt::format("{} {}.{}", state.size, state.modified[0], state.modified[1]);
}

// The files that an output is made from.
class Sources {
 public:
  Sources(const File& file, const FileState& state) { add(file, state); }

  void add(const File& file, const FileState& state) {
    const std::optional<std::string> identity = identity_of(file);
    is_certain_ = is_certain_ && identity;
    (versions_.empty() ? identity_ : taken_in_) += identity.value_or(std::to_string(state.inode));
    versions_ += version_text(state);
    changes_ += fmt::format("{}.{}", state.changed[0], state.changed[1]);
  }

  [[nodiscard]] Stamp stamp(const std::string& settings) const {
    const uint64_t others = taken_in_.empty() ? 0 : hash_of(taken_in_) & kTakenInBits;
    return {(hash_of(identity_) & ~(kTakenInBits | kCertainBit)) | others | kKnownBit |
                (is_certain_ ? kCertainBit : 0),
            (hash_of(settings) & ~(kChangeBits | kArrayBit)) | (hash_of(changes_) & kChangeBits),
            hash_of(versions_) & kVersionBits};
  }

 private:
  bool is_certain_ = true;
  std::string identity_;
  std::string taken_in_;
  std::string versions_;
  std::string changes_;
};

Sources sources_of(const Container& input, const std::vector<std::string>& taken_in) {
  Sources sources(input.file(), input.state());
  for (const std::string& path : taken_in) {
    try {
      const File file(path);
      sources.add(file, state_of(file));
    } catch (const Error&) {
      continue;  // no values can come from it
    }
  }
  return sources;
}

// An archive is a new file each time that it is updated, and still stands for the same source.
Stamp inheriting(Stamp stamp, const std::optional<Stamp>& archives) {
  if (archives && ((*archives)[kSource] & kCertainBit) != 0) stamp[kSource] = (*archives)[kSource];
  return stamp;
}

// A file that is compressed again still stands for its first original.
Stamp with_origin(Stamp stamp, const Container& input) {
  const ForeignOrigin origin =
      foreign_origin_of(input.path())
          .value_or(ForeignOrigin{input.foreign_format(), !extension_of(input.path()).empty()});
  const auto formats = foreign_formats();
  const auto found = std::ranges::find(formats, origin.format);
  if (found == formats.end()) return stamp;
  stamp[kVersion] |= (found - formats.begin() + 1) * kForeignUnit;
  if (!origin.had_extension) stamp[kVersion] |= kBareNameBit;
  return stamp;
}

// Settings as text, one spelling for each meaning. One that earlier releases lacked adds nothing
// unless it is given, so that their outputs stay up to date.
class SettingsText {
 public:
  explicit SettingsText(const Container& input) : input_(input) {}

  template <class... Values>
  std::string of(const Values&... values) {
    (add(values), ...);
    return text_;
  }

 private:
  template <class Value>
  void add(const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      add(static_cast<int>(value));
    } else if constexpr (std::ranges::range<Value>) {
      for (const auto& item : value) add(item);
      text_ += ';';
    } else {
      text_ += fmt::format("{},", value);
    }
  }
  template <class Value>
  void add(const std::optional<Value>& value) {
    if (value) add(*value);
    text_ += '?';
  }
  void add(const Bound& bound) { of(bound.kind, bound.value); }
  void add(const Region& region) {
    const auto& [ranges, coarseness] = region;
    for (const auto& [first, end, step] : ranges) {
      of(first, end);
      if (step > 1) text_ += fmt::format("step {},", step);
    }
    if (coarseness > 1) text_ += fmt::format("coarse {},", coarseness);
  }
  // One that picks nothing here may come and go.
  void add(const Pattern& pattern) {
    if (pattern.optional && !pattern.matches_any(input_.entries())) return;
    const auto& [glob, bound, per_axis, keep_zeros, fills, access, speed, bound_only, optional] =
        pattern;
    of(glob, bound, per_axis, keep_zeros, fills, access, optional);
    if (speed || bound_only) of(speed, bound_only);
  }

  const Container& input_;
  std::string text_;
};

}  // namespace

// The fields are unpacked, so that a new one cannot be forgotten here.
Stamp stamp_of(const Container& input, const CompressOptions& options,
               const std::vector<std::string>& taken_in) {
  const auto& [bound, patterns, fills, brick, speed, per_axis, keep_zeros, access, by_rank,
               bound_only, portable] = options;
  std::string text =
      SettingsText(input).of(bound, patterns, fills, brick, speed, per_axis, keep_zeros, access);
  if (bound_only) text += "bound only";
  if (portable) text += "portable";
  if (!input.is_bare()) return with_origin(sources_of(input, taken_in).stamp(text), input);
  const Entry& array = input.entries().front();
  text += array.element->name() + shape_text(array.shape);
  if (by_rank && array.rank() < 3) text += "by rank";
  Stamp stamp = sources_of(input, taken_in).stamp(text);
  if (format_of_contents(input.file()) == Format::kNpy) stamp[kSettings] |= kArrayBit;
  return stamp;
}

Stamp stamp_of(const Container& input, const DecompressOptions& options,
               const std::vector<std::string>& taken_in) {
  const auto& [patterns, region, format, restore_filters, record_loss, fills] = options;
  std::string text = SettingsText(input).of(patterns, region, format, restore_filters, record_loss);
  if (!fills.empty()) text += SettingsText(input).of(fills);
  return inheriting(sources_of(input, taken_in).stamp(text), claimed_stamp(input.file()));
}

Stamp stamp_of_copy(const std::string& path, const File& input, bool restores) {
  const Stamp own = Sources(input, state_of(input)).stamp("copy");
  const auto archives = restores ? attached_stamp(path) : std::nullopt;
  return archives ? inheriting(own, archives->stamp) : own;
}

Stamp unsettled(Stamp stamp) {
  stamp[kVersion] |= kUnsettledBit;
  return stamp;
}

Likeness::Likeness(Stamp found, Stamp wanted)
    : source((found[kSource] & kCertainBit) != 0 &&
             (found[kSource] == wanted[kSource] ||
              found[kSource] == (wanted[kSource] & ~kTakenInBits))),
      settings(((found[kSettings] ^ wanted[kSettings]) & ~kChangeBits) == 0),
      version(((found[kVersion] ^ wanted[kVersion]) & kVersionBits) == 0),
      all(found == wanted && (found[kVersion] & kUnsettledBit) == 0) {}

void attach_stamp(const File& output, Stamp stamp, bool hashes_content) {
  Attached words{stamp[0], stamp[1], stamp[2], hash_of(version_text(state_of(output))),
                 hashes_content ? content_hash(output) : 0};
  for (uint64_t& word : words) word = htole64(word);
  set_extended_attribute(output, kAttribute,
                         {reinterpret_cast<const char*>(words.data()), sizeof words});
}

std::optional<AttachedStamp> attached_stamp(const std::string& output) {
  Attached words{};
  const auto bytes = extended_attribute(output, kAttribute);
  const auto state = state_of(output);
  if (!bytes || !state || bytes->size() != sizeof words) return std::nullopt;
  std::memcpy(words.data(), bytes->data(), sizeof words);
  for (uint64_t& word : words) word = le64toh(word);
  return AttachedStamp{{words[0], words[1], words[2]},
                       words[3] == hash_of(version_text(*state)),
                       words[4] != 0 ? std::optional(words[4]) : std::nullopt};
}

void mark_as_only_copy(const std::string& output) {
  if (set_extended_attribute(File(output), kOnlyCopy, "1")) return;
  throw Failure("its file has other names, and {} cannot be marked as the only copy of this state",
                output);
}

bool is_marked_as_only_copy(const std::string& output) {
  return extended_attribute(output, kOnlyCopy).has_value();
}

std::optional<ForeignOrigin> foreign_origin_of(const std::string& path) {
  try {
    const Stamp stamp = claimed_stamp(File(path)).value_or(Stamp{});
    const uint64_t number = stamp[kVersion] / kForeignUnit % 64;
    if (stamp[kSource] == 0 || number == 0 || number > foreign_formats().size())
      return std::nullopt;
    return ForeignOrigin{foreign_formats()[number - 1], (stamp[kVersion] & kBareNameBit) == 0};
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool was_npy_file(const std::string& path) {
  try {
    return (claimed_stamp(File(path)).value_or(Stamp{})[kSettings] & kArrayBit) != 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace cubelet::app
