#include "app/commands/settler.hpp"

#include <utility>

namespace cubelet::app {

void Settler::apply(const Settlement::Verdict& verdict, Finished& finished) const {
  FileResult& result = finished.result;
  if (result.proof && !result.skipped && result.errors.empty() && verdict.flaw.empty()) {
    result.report.json.set("verified", true);
    result.report.lines.front() += ", verified";
  }
  result.removed = verdict.removed;
  if (removes_) result.report.json.set("removed", verdict.removed);
  if (verdict.removed) result.report.lines.push_back("  removed " + finished.input);
  if (!result.errors.empty() || verdict.removed) return;
  if (removes_) {
    result.errors.push_back("it is kept, since " + verdict.why_kept);
  } else if (!verdict.flaw.empty()) {
    result.errors.push_back("it is not verified, since " + verdict.flaw);
  }
}

void Settler::finish(Finished finished) {
  const size_t index = finished_count_++;
  const bool has_output = finished.result.errors.empty();
  const auto proof = has_output ? finished.result.proof : std::nullopt;
  waiting_.emplace(index, Waiting{std::move(finished)});
  for (const auto& verdict : settlement_.finish(index, proof, has_output)) {
    Waiting& waiting = waiting_.at(verdict.member);
    waiting.decided = true;
    apply(verdict, waiting.finished);
  }
  while (!waiting_.empty() && waiting_.begin()->second.decided) {
    batch_.report(waiting_.extract(waiting_.begin()).mapped().finished);
  }
}

void Settler::report_the_rest() {
  for (auto& [index, waiting] : std::exchange(waiting_, {})) {
    FileResult& result = waiting.finished.result;
    if (removes_) result.report.json.set("removed", result.removed);
    batch_.report(waiting.finished);
  }
}

}  // namespace cubelet::app
