#include "app/commands/convert.hpp"

#include <set>

#include "app/cli/options.hpp"
#include "app/commands/link_survey.hpp"
#include "app/commands/settler.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

Handling handling_of(const Arguments& arguments, Direction direction) {
  if (arguments.has("update") && arguments.has("skip-existing")) {
    throw UsageError("--update and --skip-existing are two ways to resume; give one");
  }
  Handling handling{.resources = resources_of(arguments)};
  OutputRules& output = handling.output;
  output.mirrors = arguments.has("mirror");
  output.restores = direction == Direction::kDecompress;
  output.force = arguments.has("force");
  if (output.force) output.if_present = IfPresent::kReplace;
  if (arguments.has("skip-existing")) output.if_present = IfPresent::kSkip;
  if (arguments.has("update")) output.if_present = IfPresent::kUpdate;
  output.dry_run = arguments.has("dry-run");
  output.removes = arguments.has("remove") && !output.dry_run;
  output.verify = output.removes || (arguments.has("verify") && !output.dry_run);
  return handling;
}

class Converter {
 public:
  Converter(const Arguments& arguments, const Conversion& conversion)
      : arguments_(arguments),
        conversion_(conversion),
        handling_(handling_of(arguments, conversion.direction)),
        list_(list_jobs(arguments, conversion.direction)),
        batch_(arguments, list_),
        entry_matched_(conversion.entries.size()) {}

  int run() {
    const OutputRules& rules = handling_.output;
    const bool writes = !rules.dry_run;
    if (rules.verify) {
      settler_.emplace(plan_settlement(arguments_, list_, conversion_, rules.removes),
                       rules.removes, batch_);
    }
    if (writes) {
      clear_dead_parts();
      for (const Folder& folder : list_.folders) {
        attend(folder, [&] {
          if (!folder.problem.empty()) throw Failure("{}", folder.problem);
          mirror_folders(folder.input, folder.output, folder.depth, rules);
          if (!folder.is_top) narrow_folder(folder.state, folder.output);
        });
      }
    }
    try {
      batch_.run([&](Task& task) { convert_file(task, conversion_, handling_); },
                 [&](Finished finished) { finish(std::move(finished)); });
    } catch (...) {
      if (settler_) settler_->report_the_rest();
      throw;
    }
    if (writes) date_folders();
    warn_of_idle_entries();
    return batch_.end();
  }

 private:
  void clear_dead_parts() const {
    std::set<std::string> folders;
    for (const FileJob& job : list_.jobs) {
      if (!job.output.empty()) folders.insert(folder_of(job.output));
    }
    for (const Folder& folder : list_.folders) folders.insert(folder.output + "/");
    for (const std::string& folder : folders) remove_dead_parts(folder);
  }

  void attend(const Folder& folder, const std::function<void()>& action) {
    if (failed_folders_.contains(&folder)) return;
    try {
      action();
    } catch (const Error& error) {
      failed_folders_.insert(&folder);
      const FileJob job{.input = folder.input, .output = folder.output};
      Finished failed{folder.input, {{{}, name_job(job)}, {error.what()}}};
      batch_.report(failed);
    }
  }

  // Each new name in a folder moves its time, so this comes last.
  void date_folders() {
    for (const Folder& folder : list_.folders) {
      attend(folder, [&] {
        if (!folder.is_top) copy_time(folder.state, folder.output);
      });
    }
  }

  void finish(Finished finished) {
    const FileResult& result = finished.result;
    for (const uint64_t entry : result.matched_entries) entry_matched_.at(entry) = true;
    any_opened_ = any_opened_ || result.opened;
    any_unseen_ = any_unseen_ || (result.skipped && result.has_arrays && !result.opened);
    settler_ ? settler_->finish(std::move(finished)) : batch_.report(finished);
  }

  void warn_of_idle_entries() {
    if (!any_opened_ || any_unseen_) return;
    for (size_t i = 0; i < entry_matched_.size(); ++i) {
      if (entry_matched_[i]) continue;
      batch_.warn(fmt::format("{}: '{}' matched no dataset in any file{}", conversion_.places[i],
                              conversion_.entries[i].glob,
                              list_.of_other_shards.empty() ? "" : " of this shard"));
    }
  }

  const Arguments& arguments_;
  const Conversion& conversion_;
  Handling handling_;
  FileJobs list_;
  FileBatch batch_;
  std::optional<Settler> settler_;
  std::set<const Folder*> failed_folders_;
  std::vector<bool> entry_matched_;
  bool any_opened_ = false;
  bool any_unseen_ = false;  // an input was skipped without a look at its datasets
};

}  // namespace

int convert_files(const Arguments& arguments, const Conversion& conversion) {
  return Converter(arguments, conversion).run();
}

OptionGroup batch_options() {
  return {"Batches",
          {{"mirror", nullptr, "with -o DIR/, also copy other files, links, folders and times"},
           {"update", nullptr, "redo outputs that are damaged or out of date, and skip the rest"},
           {"skip-existing", nullptr, "leave out inputs whose output exists"},
           shard_option()}};
}

}  // namespace cubelet::app
