#include "formats/archive/stamp.hpp"

#include <endian.h>
#include <fmt/format.h>
#include <sys/xattr.h>
#include <xxhash.h>

#include "formats/io/failure.hpp"
#include "formats/io/paths.hpp"
#include "formats/transcode/examine.hpp"

namespace cubelet::formats {
namespace {

// The lowest bit of the first word marks a .npy file. The next 19 stand for the input's time of
// change, which a copy or a chmod moves too, and the rest for the settings. The low 24 bits of the
// second word stand for the input's place, and the rest for its size and its time of modification.
constexpr uint64_t kArrayBit = 1;
constexpr uint64_t kChangeBits = 0xffffe;
constexpr uint64_t kSettingsBits = ~(kChangeBits | kArrayBit);
constexpr uint64_t kPlaceBits = 0xffffff;
constexpr const char* kAttribute = "user.cubelet.stamp";

using Attached = std::array<uint64_t, 3>;  // the stamp, and a hash of the output's size and time

uint64_t hash_of(const std::string& text) { return XXH3_64bits(text.data(), text.size()); }

uint64_t version_hash(const FileState& state) {
  return hash_of(fmt::format("{} {}.{}", state.size, state.modified[0], state.modified[1]));
}

Stamp stamp_from(const std::string& path, const FileState& input, const std::string& settings) {
  const uint64_t change = hash_of(fmt::format("{}.{}", input.changed[0], input.changed[1]));
  return {(hash_of(settings) & kSettingsBits) | (change & kChangeBits),
          (version_hash(input) & ~kPlaceBits) | (hash_of(place_of(path)) & kPlaceBits)};
}

// An input that has only moved is still the same one.
Freshness freshness_of(Stamp found, Stamp wanted) {
  const uint64_t first = found[0] ^ wanted[0];
  const uint64_t second = found[1] ^ wanted[1];
  if ((second & ~kPlaceBits) != 0) {
    return (second & kPlaceBits) != 0 ? Freshness::kOthers : Freshness::kStale;
  }
  if (first == 0) return Freshness::kCurrent;
  return (first & ~kChangeBits) == 0 ? Freshness::kUnsure : Freshness::kStale;
}

// Settings as text, one spelling for each meaning.
class SettingsText {
 public:
  explicit SettingsText(const Input& input) : input_(input) {}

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
    for (const auto& [first, end] : region.ranges) of(first, end);
  }
  // One that picks nothing here may come and go.
  void add(const Pattern& pattern) {
    if (pattern.optional && !pattern.matches_any(input_.entries())) return;
    const auto& [glob, bound, per_axis, keep_zeros, fills, access, optional] = pattern;
    of(glob, bound, per_axis, keep_zeros, fills, access, optional);
  }

  const Input& input_;
  std::string text_;
};

}  // namespace

// The fields are unpacked, so that a new one cannot be forgotten here.
Stamp stamp_of(const Input& input, const CompressOptions& options) {
  const auto& [bound, patterns, fills, brick, fast, per_axis, keep_zeros, access, by_rank] =
      options;
  std::string text =
      SettingsText(input).of(bound, patterns, fills, brick, fast, per_axis, keep_zeros, access);
  if (input.hdf5() != nullptr) return stamp_from(input.path(), input.state(), text);
  const Entry& array = input.entries().front();
  text += array.element->name() + shape_text(array.shape);
  if (by_rank && array.rank() < 3) text += "by rank";
  Stamp stamp = stamp_from(input.path(), input.state(), text);
  if (format_of_contents(input.file()) == Format::kNpy) stamp[0] |= kArrayBit;
  return stamp;
}

Stamp stamp_of(const Input& input, const DecompressOptions& options) {
  const auto& [patterns, region, format, restore_filters, record_loss] = options;
  return stamp_from(input.path(), input.state(),
                    SettingsText(input).of(patterns, region, format, restore_filters, record_loss));
}

Stamp stamp_of_copy(const std::string& path, const FileState& input) {
  return stamp_from(path, input, "copy");
}

void attach_stamp(const File& output, Stamp stamp) {
  const Attached words{htole64(stamp[0]), htole64(stamp[1]),
                       htole64(version_hash(state_of(output)))};
  fsetxattr(output.descriptor(), kAttribute, words.data(), sizeof words, 0);
}

void refuse_unless_own(const std::string& output, Freshness freshness) {
  if (freshness != Freshness::kForeign && freshness != Freshness::kOthers) return;
  throw Failure("the output {} exists, and {}; use -f to overwrite it", output,
                freshness == Freshness::kOthers ? "was made from a file of another path"
                                                : "is not known to be cubelet's");
}

Freshness freshness_of_compressed(const std::string& output, Stamp stamp) {
  try {
    const Seal seal = check_seal(File(output));
    const Freshness found = seal.stamp ? freshness_of(*seal.stamp, stamp) : Freshness::kStale;
    if (found == Freshness::kOthers) return found;
    if (seal.state != SealState::kAbsent && found == Freshness::kStale) return found;
    const Input written(output);
    if (seal.state == SealState::kAbsent) {
      const bool was_ours =
          std::ranges::any_of(written.entries(), &Entry::compressed) || trailing_bytes(written) > 0;
      return was_ours ? Freshness::kStale : Freshness::kForeign;
    }
    for (const Entry& entry : written.entries()) {
      if (entry.compressed && !survey(written, entry).damage.empty()) return Freshness::kStale;
    }
    return found;
  } catch (const Error&) {
    return Freshness::kStale;
  }
}

Freshness freshness_of_plain(const std::string& output, Stamp stamp) {
  Attached words{};
  const auto state = state_of(output);
  if (!state || getxattr(output.c_str(), kAttribute, words.data(), sizeof words) != sizeof words) {
    return Freshness::kUnsure;
  }
  const Freshness found = freshness_of({le64toh(words[0]), le64toh(words[1])}, stamp);
  const bool is_intact = le64toh(words[2]) == version_hash(*state);
  return is_intact || found == Freshness::kOthers ? found : Freshness::kStale;
}

bool is_foreign_plain(const std::string& output, Format format) {
  if (getxattr(output.c_str(), kAttribute, nullptr, 0) >= 0) return false;
  try {
    require_whole(output, format, /*compressed=*/false);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool lacks_stamp(const std::string& output) {
  return getxattr(output.c_str(), kAttribute, nullptr, 0) < 0 && errno == ENODATA;
}

bool has_settings_of(const std::string& output, Stamp stamp) {
  const std::optional<Stamp> found = claimed_stamp(File(output));
  return found && ((found->front() ^ stamp[0]) & kSettingsBits) == 0;
}

bool was_npy_file(const std::string& path) {
  try {
    return (claimed_stamp(File(path)).value_or(Stamp{})[0] & kArrayBit) != 0;
  } catch (const Error&) {
    return false;
  }
}

void require_whole(const std::string& output, Format format, bool compressed) {
  within("the output " + output, [&] {
    const File file(output);
    if (file.size() == 0) throw Failure("is empty");
    if (format == Format::kRaw) return;
    if (compressed && check_seal(file).state == SealState::kIntact) return;
    const Input written(output);
    if (compressed && trailing_bytes(written) > 0) throw Failure("its seal is cut or damaged");
  });
}

}  // namespace cubelet::formats
