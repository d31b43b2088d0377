#include "pipeline/goal.hpp"

#include <algorithm>
#include <cfloat>
#include <set>

#include "pipeline/root_search.hpp"

namespace cubelet::pipeline {
namespace {

constexpr int kMaxTrials = 24;
constexpr uint64_t kLeastBricksToSample = 24;
constexpr uint64_t kMaxProbes = 300;
constexpr uint64_t kProbedValues = uint64_t{64} << 20;

// In values. Learning makes a tiny brick about as dear as a whole block.
uint64_t work_of(const BrickSet& bricks) {
  return bricks.value_count() + bricks.brick_count() * kBlockValues;
}

// Steps of the golden ratio cover 0 to 1 evenly, however many are taken.
double next_phase(double phase) { return std::fmod(phase + 0.6180339887498949, 1); }

// Returns the trial's excess.
double try_bound(Trials& trials, const Goal& goal, const BrickSet& bricks, double bound_log2,
                 SearchResult& best) {
  Trial trial = trials.attempt(bricks, std::exp2(bound_log2));
  const double excess = goal.excess(trial);
  if (excess < 0) trial.kept.clear();
  std::optional<Trial>& side = excess >= 0 ? best.met : best.missed;
  if (!side || std::abs(excess) < std::abs(goal.excess(*side))) side = std::move(trial);
  return excess;
}

// It aims at the middle of the tolerance. On a sample, it leaves the last step to the whole.
SearchResult home_in(Trials& trials, const Goal& goal, const BrickSet& bricks, RootSearch& root,
                     double tolerance) {
  const bool is_sample = bricks.brick_count() < trials.bricks().brick_count();
  SearchResult best;
  for (int count = 1; count <= kMaxTrials && root.next(); ++count) {
    const double excess = try_bound(trials, goal, bricks, *root.next(), best);
    root.tell((excess - tolerance / 2) * (goal.slope > 0 ? 1 : -1));
    if (is_sample && std::abs(excess) <= goal.last_tolerance) break;
    const double enough = std::min(tolerance * std::max(1, count - 3), goal.last_tolerance);
    if (best.met && goal.excess(*best.met) <= enough) break;
  }
  return best;
}

// With few blocks, one block's change of mode can jump over the goal. Such jumps go both ways,
// so other bounds near by often land on it. Small volumes can afford to look.
void look_around(Trials& trials, const Goal& goal, SearchResult& best) {
  if (!best.met || !best.missed || best.met->worst_error == 0) return;
  const double centre = std::log2(best.missed->bound);
  const uint64_t count = std::min(kMaxProbes, kProbedValues / work_of(trials.bricks()));
  constexpr uint64_t kNearProbes = 32;  // a pyramid's errors are noisy, and the least change may do
  // Errors of whole numbers move in steps, and the goal may lie between two of them.
  constexpr uint64_t kMostRepeats = 40;
  std::set<double> seen;
  double phase = 0;
  for (uint64_t i = 0; i < count && i - seen.size() < kMostRepeats; ++i) {
    const bool is_near = i < std::min(kNearProbes, count / 4);
    const bool is_cheap = is_near && count == kMaxProbes;
    if (goal.excess(*best.met) <=
        std::min(goal.last_tolerance, is_cheap ? 4 * goal.tolerance : HUGE_VAL))
      break;
    phase = next_phase(phase);
    seen.insert(try_bound(trials, goal, trials.bricks(),
                          centre + (is_near ? 0.1 : 1) * (3 * phase - 1), best));
  }
}

// A brick that stops learning a basis can jump over the goal too. The wavelet alone has no such
// jumps, and is taken where it costs next to nothing.
void try_wavelet_alone(Trials& trials, const Goal& goal, RootSearch root, SearchResult& best) {
  constexpr uint64_t kNegligibleBytes = 4096;
  if (!best.met || best.met->speed != Speed::kDefault || best.met->worst_error == 0 ||
      goal.excess(*best.met) <= goal.last_tolerance ||
      work_of(trials.bricks()) > kProbedValues / kMaxTrials)
    return;
  trials.set_speed(Speed::kFast);
  SearchResult other = home_in(trials, goal, trials.bricks(), root, goal.tolerance);
  look_around(trials, goal, other);
  if (other.met && goal.excess(*other.met) <= goal.last_tolerance &&
      other.met->size_bytes <= best.met->size_bytes + kNegligibleBytes)
    best = std::move(other);
}

}  // namespace

std::optional<BrickSet> sample_of(const BrickSet& bricks) {
  const uint64_t count = bricks.brick_count();
  if (count < kLeastBricksToSample) return std::nullopt;
  const double share = std::max(1.0 / 16, 5.0 / static_cast<double>(count));
  double phase = 0;
  return bricks.where([&](const Box&) {
    phase = next_phase(phase);
    return phase < share;
  });
}

SearchResult search(Trials& trials, const Goal& goal) {
  if (trials.range() == 0) return {};
  trials.job().held_bytes +=
      trials.job().context().memory_bytes() / 8;  // the best trial, and the current one
  // Past these limits, nothing is left to lose or to keep.
  const double highest = std::min<double>(trials.range_log2() + 10, DBL_MAX_EXP - 4);
  const double lowest = std::min(highest, std::max(trials.range_log2() - 80, -1070.0));
  RootSearch root(goal.first_bound_log2, std::abs(goal.slope), lowest, highest);
  double tolerance = goal.tolerance;
  if (const std::optional<BrickSet> some = sample_of(trials.bricks())) {
    // A pass over a large volume costs more than the last 0.08 dB saves.
    tolerance = std::min(5 * tolerance, goal.last_tolerance);
    home_in(trials, goal, *some, root, tolerance);
    root = root.restarted();
  }
  SearchResult best = home_in(trials, goal, trials.bricks(), root, tolerance);
  look_around(trials, goal, best);
  try_wavelet_alone(trials, goal, root.restarted(), best);
  return best;
}

}  // namespace cubelet::pipeline
