#include "app/archive/standing.hpp"

#include "app/jobs/examine.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

using Freshness = Standing::Freshness;

constexpr const char* kNotKnown = "is not known to be as cubelet wrote it";

// For an output that nobody has changed.
Standing standing_by(Stamp found, Stamp wanted, const std::string& output) {
  const Likeness same(found, wanted);
  Standing standing{.is_of_input = same.source || same.version};
  if (same.all) {
    standing.freshness = Freshness::kCurrent;
  } else if (same.settings && (same.version || !same.source)) {
    standing.freshness = Freshness::kUnsure;
  }
  if (!same.source || is_marked_as_only_copy(output)) {
    standing.objection = "may be the only copy of an earlier file";
  }
  return standing;
}

bool is_whole(const std::string& output, bool checks_bricks) {
  try {
    const auto written = open_input(output);
    if (!checks_bricks) return written->ending().trailing_bytes == 0;
    return std::ranges::all_of(written->entries(), [&](const Entry& entry) {
      return !entry.compressed || survey_of(*written, entry).damage.empty();
    });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Standing standing_of_compressed(const std::string& output, Stamp wanted) {
  const File file(output);
  if (file.size() == 0) return {};
  const Seal seal = check_seal(file);
  if (!seal.stamp) {
    const bool may_be_cut =
        seal.state == SealState::kAbsent && !is_whole(output, /*checks_bricks=*/false);
    return {Freshness::kStale, kNotKnown, may_be_cut};
  }
  Standing standing = standing_by(*seal.stamp, wanted, output);
  if (standing.freshness == Freshness::kCurrent && !is_whole(output, /*checks_bricks=*/true)) {
    standing.freshness = Freshness::kStale;
  }
  return standing;
}

Standing standing_of_plain(const std::string& output, Stamp wanted) {
  const File file(output);
  const auto attached = attached_stamp(output);
  if (!attached) return {Freshness::kUnsure, file.size() > 0 ? kNotKnown : ""};
  Standing standing = standing_by(attached->stamp, wanted, output);
  if (standing.freshness == Freshness::kCurrent && attached->same_version) return standing;
  const bool is_unchanged = attached->content_hash ? attached->content_hash == content_hash(file)
                                                   : attached->same_version;
  if (is_unchanged) return standing;
  const bool is_own = standing.objection.empty();
  return {Freshness::kUnsure, "has been changed since cubelet wrote it", is_own};
}

void require_whole(const std::string& output, Format format, bool compressed) {
  within("the output " + output, [&] {
    const File file(output);
    if (file.size() == 0) throw Failure("is empty");
    if (format == Format::kRaw) return;
    if (compressed && check_seal(file).state == SealState::kIntact) return;
    const auto written = open_input(output);
    if (compressed && written->ending().trailing_bytes > 0)
      throw Failure("its seal is cut or damaged");
  });
}

}  // namespace cubelet::app
