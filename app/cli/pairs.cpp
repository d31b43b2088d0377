#include "app/cli/pairs.hpp"

#include <filesystem>
#include <set>

#include "app/cli/output_names.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/paths.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {
namespace {

namespace fs = std::filesystem;

class Pairing {
 public:
  Pairing(const Arguments& arguments, const std::string& original, const std::string& other)
      : strict_(arguments.has("strict")),
        takes_raw_(arguments.has("shape")),
        original_(original),
        other_(other) {}

  FileJobs run() {
    list_.is_batch = true;
    walk(original_, other_,
         [&](const std::string& path, const FileState& state) { pair_up(path, state); });
    if (strict_) {
      walk(other_, original_, [&](const std::string& path, const FileState&) {
        if (!paired_.contains(path)) add_problem(path, "it is not in " + original_.string());
      });
    }
    if (list_.jobs.empty())
      add_problem(original_, "nothing was compared: it has no file of arrays");
    return std::move(list_);
  }

 private:
  // One folder may lie inside the other.
  template <class Meet>
  void walk(const fs::path& folder, const fs::path& left_out, const Meet& meet) {
    const auto visit = [&](const std::string& path, const FileState& state) {
      if (state.is_folder() && same_file(path, left_out)) return false;
      meet(path, state);
      return true;
    };
    const auto fail = [&](const std::string& path, const std::string& why) {
      add_problem(path, why);
    };
    walk_folder(folder, {visit, fail});
  }

  void add_problem(const std::string& path, const std::string& problem) {
    list_.jobs.push_back({.input = path, .problem = problem});
  }

  // The same name, or else one that compress or decompress would have given.
  [[nodiscard]] std::string twin_of(const std::string& path, bool has_arrays) const {
    const fs::path name = fs::path(path).lexically_relative(original_);
    const std::string same = other_ / name;
    if (!has_arrays || own_state_of(same)) return same;
    if (const auto origin = foreign_origin_of(path)) {
      const std::string unmarked = decompressed_name(name);
      const std::string restored =
          other_ / original_name(unmarked.empty() ? name.string() : unmarked, *origin);
      if (state_of(restored)) return restored;
    }
    const std::string as_hdf5 = with_hdf5_extension(path, name, takes_raw_);
    for (const std::string& choice : {as_hdf5, compressed_name(as_hdf5), decompressed_name(name),
                                      fs::path(name).replace_extension(".npy").string()}) {
      if (!choice.empty() && state_of(other_ / choice) && !own_state_of(original_ / choice)) {
        return other_ / choice;
      }
    }
    return same;
  }

  void pair_up(const std::string& path, const FileState& state) {
    const bool leads_to_file = state_of(path).value_or(FileState{}).is_file();
    const bool is_foreign = leads_to_file && contents_of(path) == Format::kForeign;
    // One of another format may have been copied, compressed, or passed over.
    const bool has_arrays = is_foreign ? contents_of(twin_of(path, true)) == Format::kHdf5
                                       : leads_to_file && can_compress(path, takes_raw_);
    FileJob job{.input = twin_of(path, has_arrays), .original = path};
    paired_.insert(job.input);
    const bool is_special = !state.is_file() && !state.is_link() && !state.is_folder();
    if (is_special || (!strict_ && !has_arrays && !(is_foreign && state_of(job.input)))) {
      list_.passed_over += state.is_folder() ? 0 : 1;
      return;
    }
    const auto twin = own_state_of(job.input);
    if (!twin) {
      job.problem = fmt::format("it is absent, and {} has no counterpart", path);
    } else if (state.is_folder()) {
      if (twin->is_folder()) return;
      job.problem = fmt::format("it is not a folder, as {} is", path);
    } else if (state.is_link() && (!leads_to_file || (strict_ && twin->is_link()))) {
      job.kind = FileJob::Kind::kLink;
    } else if (place_of(path) == place_of(job.input) ||
               (twin->is_link() && !state.is_link() && same_file(path, job.input))) {
      job.problem = fmt::format("it only leads to {}, and is no copy of it", path);
    } else if (!has_arrays) {
      job.kind = FileJob::Kind::kBytes;
    }
    job.size_bytes = state.size;
    list_.jobs.push_back(std::move(job));
  }

  bool strict_;
  bool takes_raw_;
  fs::path original_;
  fs::path other_;
  std::set<std::string> paired_;
  FileJobs list_;
};

}  // namespace

FileJobs list_pairs(const Arguments& arguments, const std::string& original,
                    const std::string& other) {
  for (const std::string& name : {original, other}) {
    if (!state_of(name).value_or(FileState{}).is_folder()) {
      throw Failure("{}: is not a folder, and -r compares two", name);
    }
  }
  if (same_file(original, other)) throw UsageError("{} and {} are one folder", original, other);
  return Pairing(arguments, original, other).run();
}

}  // namespace cubelet::app
