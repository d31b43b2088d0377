#include "app/remover.hpp"

#include <utility>

#include "app/options.hpp"
#include "app/supervisor.hpp"

namespace cubelet::app {
namespace {

using formats::Removal;

void find_links(Task& task) {
  const Job& job = task.job;
  if (job.kind == Job::Kind::kLink) {
    task.result.links = {
        {formats::FileLink::Kind::kSymbolic, formats::link_text(job.input).value_or("")}};
  } else if (job.kind == Job::Kind::kArrays && contents_of(job.input) == formats::Format::kHdf5) {
    task.result.links = formats::Input(job.input).linked_files();
  }
}

// A file that cannot be opened has no links here. It fails again in its turn, and stays.
Removal plan_removal(const Arguments& arguments, const JobList& list) {
  std::vector<Job> jobs = list.jobs;
  jobs.insert(jobs.end(), list.of_other_shards.begin(), list.of_other_shards.end());
  for (Job& job : jobs) job.problem.clear();
  std::vector<Removal::Member> members;
  Listener listener;
  listener.finish = [&](const Job& job, FileResult& result, const std::vector<std::string>&) {
    const bool is_ours = members.size() < list.jobs.size();
    members.push_back({job.input, job.output, std::move(result.links), is_ours});
  };
  supervise({find_links, resources_of(arguments), {}}, std::move(jobs), listener);
  std::vector<Removal::Member> folders;
  for (const Folder& folder : list.folders) folders.push_back({folder.input, folder.output, {}});
  return {std::move(members), folders};
}

}  // namespace

Remover::Remover(const Arguments& arguments, const JobList& list, Batch& batch)
    : batch_(batch), removal_(plan_removal(arguments, list)) {}

void Remover::finish(Finished finished) {
  const size_t index = finished_count_++;
  const auto proof = finished.result.errors.empty() ? finished.result.proof : std::nullopt;
  waiting_.emplace(index, Waiting{std::move(finished)});
  for (const Removal::Verdict& verdict : removal_.finish(index, proof)) {
    Waiting& waiting = waiting_.at(verdict.member);
    waiting.decided = true;
    FileResult& result = waiting.finished.result;
    result.removed = verdict.removed;
    result.report.json.set("removed", verdict.removed);
    if (verdict.removed) {
      result.report.lines.push_back("  removed " + waiting.finished.input);
    } else if (result.errors.empty()) {
      result.errors.push_back("it is kept, since " + verdict.why_kept);
    }
  }
  while (!waiting_.empty() && waiting_.begin()->second.decided) {
    batch_.report(waiting_.extract(waiting_.begin()).mapped().finished);
  }
}

void Remover::report_the_rest() {
  for (auto& [index, waiting] : std::exchange(waiting_, {})) {
    waiting.finished.result.report.json.set("removed", waiting.finished.result.removed);
    batch_.report(waiting.finished);
  }
}

}  // namespace cubelet::app
