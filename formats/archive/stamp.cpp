#include "formats/archive/stamp.hpp"

#include <endian.h>
#include <fmt/format.h>
#include <sys/xattr.h>
#include <xxhash.h>

#include "formats/io/failure.hpp"
#include "formats/transcode/examine.hpp"

namespace cubelet::formats {
namespace {

// The lowest bit of a stamp marks a .npy file. The next 19 stand for the input's time of change,
// which a copy or a chmod moves too. The rest stand for its size, its time of modification and the
// settings.
constexpr uint64_t kArrayBit = 1;
constexpr uint64_t kChangeBits = 0xffffe;
constexpr const char* kAttribute = "user.cubelet.stamp";

using Attached = std::array<uint64_t, 2>;  // the stamp, and a hash of the output's size and time

uint64_t hash_of(const std::string& text) { return XXH3_64bits(text.data(), text.size()); }

std::string version_text(const FileState& state) {
  return fmt::format("{} {}.{};", state.size, state.modified[0], state.modified[1]);
}

uint64_t stamp_from(const FileState& input, const std::string& settings) {
  return (hash_of(version_text(input) + settings) & ~(kChangeBits | kArrayBit)) |
         (hash_of(fmt::format("{}.{}", input.changed[0], input.changed[1])) & kChangeBits);
}

Freshness freshness_of(uint64_t found, uint64_t wanted) {
  if (found == wanted) return Freshness::kCurrent;
  return ((found ^ wanted) & ~kChangeBits) == 0 ? Freshness::kUnsure : Freshness::kStale;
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
uint64_t stamp_of(const Input& input, const CompressOptions& options) {
  const auto& [bound, patterns, fills, brick, fast, per_axis, keep_zeros, access] = options;
  std::string text =
      SettingsText(input).of(bound, patterns, fills, brick, fast, per_axis, keep_zeros, access);
  if (input.hdf5() != nullptr) return stamp_from(input.state(), text);
  const Entry& array = input.entries().front();
  return stamp_from(input.state(), text + array.element->name() + shape_text(array.shape)) |
         (format_of_contents(input.file()) == Format::kNpy ? kArrayBit : 0);
}

uint64_t stamp_of(const Input& input, const DecompressOptions& options) {
  const auto& [patterns, region, format, restore_filters, record_loss] = options;
  return stamp_from(input.state(),
                    SettingsText(input).of(patterns, region, format, restore_filters, record_loss));
}

uint64_t stamp_of_copy(const FileState& input) { return stamp_from(input, "copy"); }

void attach_stamp(const File& output, uint64_t stamp) {
  const Attached words{htole64(stamp), htole64(hash_of(version_text(state_of(output))))};
  fsetxattr(output.descriptor(), kAttribute, words.data(), sizeof words, 0);
}

Freshness freshness_of_compressed(const std::string& output, uint64_t stamp) {
  try {
    const Seal seal = check_seal(File(output));
    const Freshness found = seal.stamp ? freshness_of(*seal.stamp, stamp) : Freshness::kStale;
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

Freshness freshness_of_plain(const std::string& output, uint64_t stamp) {
  Attached words{};
  const auto state = state_of(output);
  if (!state || getxattr(output.c_str(), kAttribute, words.data(), sizeof words) != sizeof words) {
    return Freshness::kUnsure;
  }
  if (le64toh(words[1]) != hash_of(version_text(*state))) return Freshness::kStale;
  return freshness_of(le64toh(words[0]), stamp);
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

bool was_npy_file(const std::string& path) {
  try {
    return (claimed_stamp(File(path)).value_or(0) & kArrayBit) != 0;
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
