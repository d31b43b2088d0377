#include "app/cli/inputs.hpp"

#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "app/archive/stamp.hpp"
#include "app/cli/other_formats.hpp"
#include "app/cli/output_names.hpp"
#include "app/cli/shard.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/paths.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// A file that is named like HDF5 and is not one is damaged, and must be reported.
bool is_or_should_be_hdf5(const std::string& path) {
  constexpr std::string_view kNames[] = {"h5", "hdf5", "he5", "nc", "nc4", "nxs"};
  const Format contents = contents_of(path).value_or(Format::kHdf5);
  return contents == Format::kHdf5 ||
         (contents != Format::kForeign && std::ranges::count(kNames, extension_of(path)) > 0);
}

bool is_named_as_array(const std::string& path, bool takes_raw) {
  const Format named = format_of_name(path);
  return named == Format::kNpy || (named == Format::kRaw && takes_raw);
}

bool is_of_other_kind(const std::string& path) {
  try {
    return is_beyond_cubelet(File(path));
  } catch (const Error&) {
    return false;
  }
}

bool is_zarr_store(const fs::path& folder) {
  constexpr std::string_view kMarks[] = {"zarr.json", ".zarray", ".zgroup"};
  return std::ranges::any_of(
      kMarks, [&](std::string_view mark) { return state_of(folder / mark).has_value(); });
}

fs::path full_path(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

class Lister {
 public:
  Lister(const Arguments& arguments, Direction direction)
      : arguments_(arguments),
        direction_(direction),
        output_(writes() ? arguments.one("output") : std::nullopt),
        copies_all_(arguments.has("mirror")),
        other_formats_(arguments) {
    const std::vector<std::string>& names = arguments.files();
    if (names.empty()) throw UsageError("no input file is given");
    const bool any_folder = arguments.has("recursive") && std::ranges::any_of(names, is_folder);
    list_.is_batch = names.size() > 1 || any_folder || arguments.has("shard");
    mirrors_ = output_ && (output_->ends_with('/') || is_folder(*output_) || any_folder);
    if (output_ && !mirrors_ && names.size() > 1) {
      throw UsageError("-o names one file for several inputs; name a folder, as in -o DIR/");
    }
    if (mirrors_ && is_named_as_store(*output_) && !std::ranges::all_of(names, is_zarr_store)) {
      throw UsageError("-o: cubelet writes no such store as '{}' promises", *output_);
    }
    if (copies_all_ && !mirrors_) throw UsageError("--mirror needs a folder to write to: -o DIR/");
  }

  FileJobs run() {
    for (const std::string& name : arguments_.files()) {
      const bool descend = arguments_.has("recursive") && is_folder(name);
      widen_root(descend ? full_path(name) / "" : full_path(name));
      if (descend) named_folders_.insert(full_path(name) / "");
      descend ? add_folder(name) : add_named(name);
    }
    if (mirrors_) list_.output_folders = {*output_};
    if (!output_) list_.output_folders.assign(named_folders_.begin(), named_folders_.end());
    if (takes_any_array()) list_.remarks = other_formats_.remarks(copies_all_);
    if (list_.jobs.empty()) require_reason_for_no_job();
    if (writes()) name_outputs();
    name_folders();
    keep_own_share();
    return std::move(list_);
  }

 private:
  [[nodiscard]] bool writes() const {
    return direction_ == Direction::kCompress || direction_ == Direction::kDecompress;
  }

  [[nodiscard]] bool takes_any_array() const {
    return direction_ == Direction::kCompress || direction_ == Direction::kAdvise;
  }

  // Only a batch that has removed its inputs may find none.
  void require_reason_for_no_job() const {
    const std::vector<std::string>& names = arguments_.files();
    const auto store = std::ranges::find_if(names, is_zarr_store);
    if (store != names.end()) {
      throw Failure("{}: is a Zarr store, which only the Python package reads and writes", *store);
    }
    const bool resumes =
        arguments_.has("update") || arguments_.has("skip-existing") || arguments_.has("shard");
    const bool has_outputs = mirrors_ ? !names_in(*output_).empty() : met_own_output_;
    if (arguments_.has("remove") && resumes && has_outputs) return;
    throw Failure("{}: nothing was done: no file there is of a kind that the command takes{}{}",
                  fmt::join(names, ", "), list_.remarks.empty() ? "" : "; ",
                  fmt::join(list_.remarks, "; "));
  }

  // The mirrored tree starts at the deepest folder that holds every input.
  void widen_root(const fs::path& path) {
    const fs::path folder = path.parent_path();
    if (root_.empty()) root_ = folder;
    while (*folder.lexically_relative(root_).begin() == "..") root_ = root_.parent_path();
  }

  void add_file(const std::string& path, FileJob::Kind kind = FileJob::Kind::kArrays) {
    if (seen_.insert(full_path(path)).second) list_.jobs.push_back({path, kind});
  }

  void add_named(const std::string& path) {
    const std::optional<Format> contents = copies_all_ ? contents_of(path) : std::nullopt;
    const bool is_taken = !contents || (contents == Format::kForeign && takes_any_array()) ||
                          is_wanted(path) || arguments_.has("shape");
    add_file(path, is_taken ? FileJob::Kind::kArrays : FileJob::Kind::kBytes);
  }

  void add_folder(const std::string& folder) {
    if (const auto state = state_of(folder); state && copies_all_) {
      list_.folders.push_back({folder, *state});
    }
    note_store(folder);
    const auto visit = [&](const std::string& path, const FileState& state) {
      if (!state.is_folder()) {
        meet(path, state);
        return false;
      }
      if (mirrors_ && same_file(path, *output_)) return false;
      if (copies_all_) list_.folders.push_back({path, state});
      note_store(path);
      return true;
    };
    const auto fail = [&](const std::string& path, const std::string& problem) {
      list_.jobs.push_back({.input = path, .problem = problem});
    };
    walk_folder(folder, {visit, fail});
  }

  void note_store(const std::string& folder) {
    const fs::path above = (full_path(folder) / "").parent_path().parent_path();
    if (takes_any_array() && is_zarr_store(folder) && !is_zarr_store(above))
      other_formats_.leave_zarr_store();
  }

  void meet(const std::string& path, const FileState& state) {
    if (is_own_output(path)) {
      met_own_output_ = true;
      return;
    }
    const bool leads_to_file = state_of(path).value_or(FileState{}).is_file();
    if (copies_all_ && state.is_link()) {
      add_file(path, FileJob::Kind::kLink);
    } else if (leads_to_file && is_wanted(path)) {
      add_file(path);
    } else {
      if (leads_to_file && takes_any_array()) other_formats_.leave_file(path);
      leads_to_file&& copies_all_ ? add_file(path, FileJob::Kind::kBytes)
                                  : void(++list_.passed_over);
    }
  }

  // Outputs are never taken for inputs, so that every shard and every rerun sees the same list.
  [[nodiscard]] bool is_own_output(const std::string& path) const {
    if (output_ || direction_ == Direction::kReadOnly) return false;
    return decompressed_name(path).empty() == (direction_ == Direction::kDecompress);
  }

  [[nodiscard]] bool is_wanted(const std::string& path) const {
    if (copies_all_ && is_of_other_kind(path)) return false;
    if (is_or_should_be_hdf5(path)) return true;
    if (!takes_any_array()) return !copies_all_ && !decompressed_name(path).empty();
    return is_named_as_array(path, arguments_.has("shape")) || other_formats_.takes(path);
  }

  [[nodiscard]] fs::path name_in_tree(const std::string& path) const {
    return full_path(path).lexically_relative(root_);
  }

  // The top counts if it was named as an input, and does not merely hold them.
  [[nodiscard]] size_t depth_of(const fs::path& folder_in_tree) const {
    const auto names = std::ranges::count_if(
        folder_in_tree, [](const fs::path& name) { return !name.empty() && name != "."; });
    return names + (named_folders_.contains(root_ / "") ? 1 : 0);
  }

  // An earlier mirror may have left a link where the inputs now have a folder. What went through it
  // would lie outside the archive.
  [[nodiscard]] std::string link_on_the_way(const fs::path& folder_in_tree) const {
    if (!mirrors_ || (!copies_all_ && !arguments_.has("remove"))) return {};
    fs::path folder = *output_;
    for (const fs::path& name : folder_in_tree) {
      if (name.empty() || name == "." || !link_text(folder /= name)) continue;
      return fmt::format("{} is a symbolic link, where a folder is needed; move it away",
                         folder.string());
    }
    return {};
  }

  // True if another input is restored under the name that this one would get by dropping its mark.
  [[nodiscard]] bool lies_beside_original(const std::string& input) const {
    const std::string unmarked = decompressed_name(input);
    return mirrors_ && !unmarked.empty() &&
           (seen_.contains(full_path(unmarked)) ||
            seen_.contains(full_path(unmarked).replace_extension()));
  }

  void name_output(FileJob& job) const {
    const bool compressing = direction_ == Direction::kCompress;
    if (mirrors_) job.folder_depth = depth_of(name_in_tree(job.input).parent_path());
    job.renamed = !output_;
    const bool restores_whole = !compressing && job.kind == FileJob::Kind::kArrays &&
                                !arguments_.has("dataset") && !arguments_.has("region") &&
                                !arguments_.has("coarse");
    // What is salvaged is HDF5 unless the user names another format, since the headers may be lost.
    const auto origin =
        restores_whole && !arguments_.has("salvage") && !lies_beside_original(job.input)
            ? foreign_origin_of(job.input)
            : std::nullopt;
    if (output_ && !mirrors_) {
      job.output = *output_;
      if (!compressing)
        job.format = restores_whole ? format_to_restore(job, origin) : format_of_name(job.output);
      job.problem = misnaming(job);
      if (!job.problem.empty() && !compressing && !restores_whole)
        job.problem += "; a part of a file can be .h5, .npy or .raw";
      return;
    }
    job.output = mirrors_ ? (*output_ / name_in_tree(job.input)).string() : job.input;
    if (job.kind != FileJob::Kind::kArrays) return;
    if (compressing) {
      job.output = with_hdf5_extension(job.input, job.output, arguments_.has("shape"));
    } else if (copies_all_ && was_npy_file(job.input)) {
      job.output = fs::path(job.output).replace_extension(".npy");
      job.format = Format::kNpy;
    }
    if (!mirrors_)
      job.output = compressing ? compressed_name(job.output) : decompressed_name(job.output);
    if (job.output.empty()) {
      job.problem = "its name has no '.cbl' to drop; name the output with -o";
    } else if (origin) {
      job.output = original_name(job.output, *origin);
      job.format = Format::kForeign;
    }
  }

  // No output may be an input under any name, nor the output of another job.
  void name_outputs() {
    using Identity = std::pair<dev_t, ino_t>;
    const auto identity = [](const std::string& path) -> std::optional<Identity> {
      struct stat status {};
      if (stat(path.c_str(), &status) != 0) return std::nullopt;
      return Identity(status.st_dev, status.st_ino);
    };
    std::map<std::optional<Identity>, std::string> inputs;
    for (const FileJob& job : list_.jobs) {
      if (job.kind != FileJob::Kind::kLink) inputs.emplace(identity(job.input), job.input);
    }
    inputs.erase(std::nullopt);
    std::map<fs::path, std::string> outputs;
    for (FileJob& job : list_.jobs) {
      if (job.problem.empty()) name_output(job);
      if (job.problem.empty()) job.problem = link_on_the_way(name_in_tree(job.input).parent_path());
      if (!job.problem.empty()) continue;
      if (job.kind == FileJob::Kind::kLink) {
        check_link_output(job, outputs);
        continue;
      }
      std::error_code ignored;
      const fs::path place = fs::weakly_canonical(fs::absolute(job.output), ignored);
      const auto [earlier, is_first] = outputs.emplace(place, job.input);
      // A folder on the way may not exist yet, as in "new/../input.h5".
      for (const std::string& name : {job.output, place.string()}) {
        if (const auto input = inputs.find(identity(name)); input != inputs.end()) {
          job.problem = fmt::format("the output {} is the input {}; choose another name with -o",
                                    job.output, input->second);
        }
      }
      if (job.problem.empty() && !is_first && !place.empty()) {
        job.problem = fmt::format("{} is also the output for {}", job.output, earlier->second);
      }
    }
  }

  // A link's output may well lead to an input. It is the name itself that must be free.
  void check_link_output(FileJob& job, std::map<fs::path, std::string>& outputs) {
    if (input_places_.empty()) {
      for (const FileJob& other : list_.jobs) input_places_.insert(place_of(other.input));
    }
    const std::string place = place_of(job.output);
    if (input_places_.contains(place)) {
      job.problem = fmt::format("the output {} is an input; choose another with -o", job.output);
    } else if (const auto [earlier, is_first] = outputs.emplace(place, job.input); !is_first) {
      job.problem = fmt::format("{} is also the output for {}", job.output, earlier->second);
    }
  }

  void name_folders() {
    for (Folder& folder : list_.folders) {
      const fs::path name = name_in_tree(folder.input);
      folder.depth = depth_of(name);
      folder.is_top = name == "." && is_folder(*output_);
      folder.output = name == "." ? fs::path(*output_) : *output_ / name;
      folder.problem = link_on_the_way(name);
    }
  }

  void keep_own_share() {
    std::vector<uint64_t> sizes;
    for (const FileJob& job : list_.jobs) {
      std::error_code error;
      const uint64_t size = job.kind == FileJob::Kind::kLink ? 0 : fs::file_size(job.input, error);
      sizes.push_back(error ? 0 : size);
    }
    const Shard shard = shard_of(arguments_);
    const std::vector<bool> mine = shard.share_of(sizes);
    // A shard that starts late finds fewer inputs, so each file's name alone must decide.
    const bool by_name = arguments_.has("remove");
    std::vector<FileJob> jobs = std::exchange(list_.jobs, {});
    for (size_t i = 0; i < jobs.size(); ++i) {
      const bool is_mine = by_name ? shard.owns(name_in_tree(jobs[i].input)) : mine[i];
      jobs[i].size_bytes = sizes[i];
      (is_mine ? list_.jobs : list_.of_other_shards).push_back(std::move(jobs[i]));
    }
  }

  const Arguments& arguments_;
  Direction direction_;
  std::optional<std::string> output_;
  bool copies_all_;
  OtherFormats other_formats_;
  bool mirrors_ = false;  // the outputs lie in a tree like that of the inputs
  fs::path root_;
  std::set<fs::path> named_folders_;
  bool met_own_output_ = false;
  std::set<fs::path> seen_;
  std::set<std::string> input_places_;
  FileJobs list_;
};

}  // namespace

Json name_job(const FileJob& job) {
  Json json;
  json.set("input", job.input);
  if (!job.output.empty()) json.set("output", job.output);
  return json.set("status", "ok");
}

std::optional<Format> contents_of(const std::string& path) {
  try {
    return format_of_contents(File(path));
  } catch (const Error&) {
    return std::nullopt;
  }
}

FileJobs list_jobs(const Arguments& arguments, Direction direction) {
  return Lister(arguments, direction).run();
}

bool can_compress(const std::string& path, bool takes_raw) {
  return !is_of_other_kind(path) &&
         (is_or_should_be_hdf5(path) || is_named_as_array(path, takes_raw));
}

}  // namespace cubelet::app
