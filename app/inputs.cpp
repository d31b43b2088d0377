#include "app/inputs.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "app/shard.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {
namespace {

namespace fs = std::filesystem;
using formats::Format;

constexpr std::string_view kMark = ".cbl";

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// Raw and .npy arrays become HDF5 files. An HDF5 file keeps its extension, whatever it is.
std::string with_hdf5_extension(const std::string& input, fs::path output) {
  const bool is_array = contents_of(input).value_or(Format::kHdf5) != Format::kHdf5;
  if (is_array && output.extension() != ".h5") {
    formats::format_of_name(input) == Format::kHdf5 ? output += ".h5"
                                                    : output.replace_extension(".h5");
  }
  return output;
}

fs::path full_path(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

class Lister {
 public:
  Lister(const Arguments& arguments, Direction direction)
      : arguments_(arguments), direction_(direction), output_(arguments.one("output")) {
    const std::vector<std::string>& names = arguments.files();
    if (names.empty()) throw UsageError("no input file is given");
    const bool any_folder = arguments.has("recursive") && std::ranges::any_of(names, is_folder);
    list_.is_batch = names.size() > 1 || any_folder || arguments.has("shard");
    mirrors_ = output_ && (output_->ends_with('/') || is_folder(*output_) || any_folder);
    if (output_ && !mirrors_ && names.size() > 1) {
      throw UsageError("-o names one file for several inputs; name a folder, as in -o DIR/");
    }
  }

  JobList run() {
    for (const std::string& name : arguments_.files()) {
      const bool descend = arguments_.has("recursive") && is_folder(name);
      widen_root(descend ? full_path(name) / "" : full_path(name));
      descend ? add_folder(name) : add_file(name);
    }
    if (direction_ != Direction::kReadOnly) name_outputs();
    keep_own_share();
    return std::move(list_);
  }

 private:
  // The mirrored tree starts at the deepest folder that holds every input.
  void widen_root(const fs::path& path) {
    const fs::path folder = path.parent_path();
    if (root_.empty()) root_ = folder;
    while (*folder.lexically_relative(root_).begin() == "..") root_ = root_.parent_path();
  }

  void add_file(const std::string& path) {
    if (seen_.insert(full_path(path)).second) list_.jobs.emplace_back().input = path;
  }

  // Links to folders are not followed, so cycles end.
  void add_folder(const fs::path& folder) {
    std::error_code error;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      entries.push_back(*entry);
    }
    if (error)
      list_.jobs.push_back({folder, "", false, false, "cannot be listed: " + error.message()});
    std::sort(entries.begin(), entries.end());
    for (const fs::directory_entry& entry : entries) {
      const std::string path = entry.path();
      if (entry.is_directory(error) && !entry.is_symlink(error)) {
        if (!mirrors_ || !formats::same_file(path, *output_)) add_folder(path);
      } else if (is_own_output(path)) {
        continue;
      } else if (entry.is_regular_file(error) && is_wanted(path)) {
        add_file(path);
      } else {
        ++list_.passed_over;
      }
    }
  }

  // Outputs are never taken for inputs, so that every shard and every rerun sees the same list.
  [[nodiscard]] bool is_own_output(const std::string& path) const {
    if (path.ends_with(formats::PendingFile::kSuffix)) return true;
    if (output_ || direction_ == Direction::kReadOnly) return false;
    return decompressed_name(path).empty() == (direction_ == Direction::kDecompress);
  }

  [[nodiscard]] bool is_wanted(const std::string& path) const {
    const Format format = contents_of(path).value_or(Format::kHdf5);
    // A file that is named like HDF5 and is not one is damaged, and must be reported.
    const std::string extension = fs::path(path).extension();
    for (const char* known : {".h5", ".hdf5", ".he5", ".nc", ".nc4", ".nxs"}) {
      if (extension == known) return true;
    }
    if (format == Format::kHdf5) return true;
    if (direction_ != Direction::kCompress) return !decompressed_name(path).empty();
    const Format named = formats::format_of_name(path);
    return named == Format::kNpy || (named == Format::kRaw && arguments_.has("shape"));
  }

  void name_output(Job& job) const {
    const bool compressing = direction_ == Direction::kCompress;
    job.makes_folder = mirrors_;
    job.renamed = !output_;
    if (output_ && !mirrors_) {
      job.output = *output_;
      return;
    }
    job.output =
        mirrors_ ? (*output_ / full_path(job.input).lexically_relative(root_)).string() : job.input;
    if (compressing) job.output = with_hdf5_extension(job.input, job.output);
    if (mirrors_) return;
    job.output = compressing ? compressed_name(job.output) : decompressed_name(job.output);
    if (job.output.empty()) {
      job.problem = "its name has no '.cbl' to drop; name the output with -o";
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
    for (const Job& job : list_.jobs) inputs.emplace(identity(job.input), job.input);
    inputs.erase(std::nullopt);
    std::map<fs::path, std::string> outputs;
    for (Job& job : list_.jobs) {
      if (job.problem.empty()) name_output(job);
      if (!job.problem.empty()) continue;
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

  void keep_own_share() {
    std::vector<uint64_t> sizes;
    for (const Job& job : list_.jobs) {
      std::error_code error;
      const uint64_t size = fs::file_size(job.input, error);
      sizes.push_back(error ? 0 : size);
    }
    const std::vector<bool> mine = shard_of(arguments_).share_of(sizes);
    std::vector<Job> jobs;
    for (size_t i = 0; i < mine.size(); ++i) {
      if (!mine[i]) continue;
      jobs.push_back(std::move(list_.jobs[i]));
      list_.total_bytes += sizes[i];
    }
    list_.jobs = std::move(jobs);
  }

  const Arguments& arguments_;
  Direction direction_;
  std::optional<std::string> output_;
  bool mirrors_ = false;
  fs::path root_;
  std::set<fs::path> seen_;
  JobList list_;
};

}  // namespace

formats::Json name_job(const Job& job) {
  formats::Json json;
  json.set("input", job.input);
  if (!job.output.empty()) json.set("output", job.output);
  return json.set("status", "ok");
}

std::optional<Format> contents_of(const std::string& path) {
  try {
    return formats::format_of_contents(formats::File(path));
  } catch (const Error&) {
    return std::nullopt;
  }
}

JobList list_jobs(const Arguments& arguments, Direction direction) {
  return Lister(arguments, direction).run();
}

std::string compressed_name(const std::string& path) {
  const size_t length = fs::path(path).extension().native().size();
  return std::string(path).insert(path.size() - length, kMark);
}

std::string decompressed_name(const std::string& path) {
  const fs::path name(path);
  const bool before_extension = name.stem().extension() == kMark;
  if (!before_extension && name.extension() != kMark) return {};
  const size_t tail = before_extension ? name.extension().native().size() : 0;
  return std::string(path).erase(path.size() - tail - kMark.size(), kMark.size());
}

}  // namespace cubelet::app
