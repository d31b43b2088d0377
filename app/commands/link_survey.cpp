#include "app/commands/link_survey.hpp"

#include <filesystem>
#include <set>

#include "app/cli/options.hpp"
#include "app/cli/output_names.hpp"
#include "app/supervisor/supervisor.hpp"
#include "formats/io/name_search.hpp"
#include "formats/io/paths.hpp"

namespace cubelet::app {
namespace {

namespace fs = std::filesystem;

class LinkSurvey {
 public:
  LinkSurvey(const Arguments& arguments, const FileJobs& list, const Conversion& conversion,
             bool removes)
      : arguments_(arguments),
        list_(list),
        conversion_(conversion),
        removes_(removes),
        jobs_(list.jobs),
        is_matched_(conversion.entries.size()) {
    jobs_.insert(jobs_.end(), list.of_other_shards.begin(), list.of_other_shards.end());
    for (FileJob& job : jobs_) {
      job.problem.clear();  // it fails in its turn, and stays
      if (!removes) continue;
      const fs::path place = place_of(job.input);
      names_.insert(place.filename());
      places_.emplace(place.filename(), place);
    }
  }

  Settlement run() {
    std::vector<BatchLinks::Member> members = open(removes_ ? jobs_ : list_.jobs);
    for (size_t i = members.size(); i < jobs_.size(); ++i) {
      members.push_back({jobs_[i].input, jobs_[i].output});
    }
    for (size_t i = list_.jobs.size(); i < members.size(); ++i) members[i].is_ours = false;
    std::vector<BatchLinks::Member> folders;
    for (const Folder& folder : list_.folders) folders.push_back({folder.input, folder.output});
    Settlement settlement({std::move(members), folders}, removes_);
    if (!removes_) return settlement;
    if (const std::optional<size_t> entry = idle_entry()) {
      settlement.keep_all(fmt::format("'{}' ({}) matches no dataset, and may be misspelt",
                                      conversion_.entries[*entry].glob,
                                      conversion_.places[*entry]));
    }
    for (const auto& bystander : open(bystanders())) settlement.keep_targets_of(bystander);
    return settlement;
  }

 private:
  std::vector<BatchLinks::Member> open(std::vector<FileJob> jobs) {
    std::vector<BatchLinks::Member> members;
    Listener listener;
    listener.finish = [&](const FileJob& job, FileResult& result, const std::vector<std::string>&) {
      members.push_back({job.input, job.output, std::move(result.links)});
      for (const uint64_t entry : result.matched_entries) is_matched_.at(entry) = true;
      any_opened_ = any_opened_ || result.opened;
    };
    if (jobs.empty()) return members;
    supervise({[this](Task& task) { look_into(task); }, resources_of(arguments_), {}},
              std::move(jobs), listener);
    return members;
  }

  void look_into(Task& task) const {
    const FileJob& job = task.job;
    FileResult& result = task.result;
    if (job.kind == FileJob::Kind::kLink) {
      result.links = {{FileLink::Kind::kSymbolic, link_text(job.input).value_or("")}};
    }
    if (job.kind != FileJob::Kind::kArrays) return;
    // Those have no links, and may take long to open.
    if (conversion_.entries.empty() && contents_of(job.input) == Format::kForeign) return;
    try {
      const auto input = open_input(job.input, conversion_.input);
      result.links = input->linked_files();
      note_matches(*input, conversion_, result);
    } catch (const Error&) {
      // It may be locked, or of a newer format, and still need the inputs that it names.
      if (!removes_ || contents_of(job.input) != Format::kHdf5) return;
      for (const std::string& name : names_within(File(job.input), names_)) {
        const auto [first, end] = places_.equal_range(name);
        for (auto place = first; place != end; ++place) {
          result.links.push_back({FileLink::Kind::kExternal, place->second});
        }
      }
      std::ranges::sort(result.links);
    }
  }

  // The inputs that an entry matched may have gone in an earlier run, so outputs count too.
  std::optional<size_t> idle_entry() {
    const auto first_idle = [&] {
      return std::ranges::find(is_matched_, false) - is_matched_.begin();
    };
    if (!any_opened_ || first_idle() == std::ssize(is_matched_)) return std::nullopt;
    std::vector<FileJob> outputs;
    const auto visit = [&](const std::string& path, const FileState& state) {
      const bool may_be_output = arguments_.has("output") || !decompressed_name(path).empty();
      if (state.is_file() && may_be_output && contents_of(path) == Format::kHdf5) {
        outputs.push_back({path});
      }
      return true;
    };
    for (const std::string& folder : list_.output_folders) {
      walk_folder(folder, {visit, [](auto&, auto&) {}});
    }
    open(std::move(outputs));
    return first_idle() < std::ssize(is_matched_) ? std::optional(first_idle()) : std::nullopt;
  }

  [[nodiscard]] std::vector<FileJob> bystanders() const {
    std::set<std::string> known;
    std::set<std::string> folders;
    for (const FileJob& job : jobs_) {
      const fs::path place = place_of(job.input);
      known.insert({place, place_of(job.output.empty() ? job.input : job.output)});
      folders.insert({place.parent_path(), place.parent_path().parent_path()});
      if (!job.output.empty()) folders.insert(fs::path(place_of(job.output)).parent_path());
    }
    // The outputs of earlier runs may link to inputs too.
    for (const Folder& folder : list_.folders) {
      if (!jobs_.empty()) folders.insert(place_of(folder.output + "/"));
    }
    std::vector<FileJob> jobs;
    const auto visit = [&](const std::string& path, const FileState& state) {
      if (known.contains(path) || state.is_folder()) return false;
      if (state.is_link()) jobs.push_back({path, FileJob::Kind::kLink});
      const bool leads_to_file = state_of(path).value_or(FileState{}).is_file();
      if (leads_to_file && contents_of(path) == Format::kHdf5) jobs.push_back({path});
      return false;
    };
    for (const std::string& folder : folders) {
      walk_folder(folder, {visit, [](auto&, auto&) {}});
    }
    return jobs;
  }

  const Arguments& arguments_;
  const FileJobs& list_;
  const Conversion& conversion_;
  bool removes_;
  std::vector<FileJob> jobs_;  // of every shard, ours first
  std::set<std::string, std::less<>> names_;
  std::multimap<std::string, std::string> places_;  // of the inputs, by name
  std::vector<bool> is_matched_;
  bool any_opened_ = false;
};

}  // namespace

Settlement plan_settlement(const Arguments& arguments, const FileJobs& list,
                           const Conversion& conversion, bool removes) {
  return LinkSurvey(arguments, list, conversion, removes).run();
}

}  // namespace cubelet::app
