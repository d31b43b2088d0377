#include "api/encoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "api/bound.hpp"
#include "api/failure.hpp"
#include "api/search.hpp"

namespace cubelet::api {
namespace {

constexpr int kMaxTrials = 24;
// Covers the rounding in the coders' sums of squares.
constexpr double kPsnrMargin = 0.001;
constexpr double kPsnrPromise = 0.3;
constexpr double kLeastRatioShare = 0.98;
constexpr double kMostRatioShare = 1.05;
constexpr uint64_t kLeastBricksToSample = 24;
constexpr uint64_t kMaxProbes = 300;
constexpr uint64_t kProbedValues = uint64_t{64} << 20;

// Steps of the golden ratio cover 0 to 1 evenly, however many are taken.
double next_phase(double phase) { return std::fmod(phase + 0.6180339887498949, 1); }

// One encoding of some bricks.
struct Trial {
  double bound = 0;
  uint64_t size_bytes = 0;
  double worst_error = 0;
  double psnr = HUGE_VAL;
  double ratio = 0;
  // Empty unless it holds them all.
  std::vector<std::pair<Box, Bytes>> kept;
};

// A PSNR or a ratio to reach.
struct Goal {
  // How far a trial is past the goal: negative if it falls short.
  std::function<double(const Trial&)> excess;
  double slope;  // a guess at the change in excess for each doubling of the bound
  double first_bound_log2;
  double tolerance;  // the excess that the first trials settle for; later ones take more
  double last_tolerance;
};

class Encoder {
 public:
  Encoder(Job& job, Source& source, const cubelet_settings& settings, uint64_t overhead_bytes,
          const PutBrick& put)
      : job_(job), source_(source), overhead_bytes_(overhead_bytes), put_(put) {
    settings_.fast = settings.fast != 0;
    settings_.frame = source.layout().frame;
    settings_.fills.count = settings.fill_count;
    std::copy_n(settings.fill_bits, settings.fill_count, settings_.fills.bits);
  }

  cubelet_report to_bound(Promise promise, double bound) {
    job_.progress().begin_pass(1);
    Trial trial = encode(source_.bricks(), promise, bound, put_);
    trial.worst_error = bound;
    trial.psnr = 0;
    return report(trial);
  }

  cubelet_report to_fraction_of_range(double fraction) {
    if (fraction == 0) return to_bound(Promise::kLossless, 0);
    scan(0.25);
    refuse_sentinel(type(), extremes_);
    return to_bound(Promise::kAbsolute, relative_bound(type(), extremes_, fraction));
  }

  cubelet_report to_psnr(double psnr) {
    scan(0.1);
    refuse_sentinel(type(), extremes_);
    const Goal goal{[&](const Trial& trial) { return trial.psnr - psnr - kPsnrMargin; }, -5,
                    range_log2() - psnr / (20 * std::log10(2)) + 1.2, 0.02, 0.25};
    Trial best = search(goal).met.value_or(Trial{});
    if (best.worst_error == 0) {
      best = {};
      if (range_ > 0) job_.note_result(fmt::format("stored losslessly to reach {} dB", psnr));
    } else if (best.psnr > psnr + kPsnrPromise) {
      job_.note_result(fmt::format("{:.2f} dB is the nearest to {} dB that these values allow",
                                   best.psnr, psnr));
    }
    return deliver(std::move(best), goal);
  }

  cubelet_report to_ratio(double ratio) {
    scan(0.1);
    const Goal goal{[&](const Trial& trial) { return std::log2(trial.ratio / ratio); }, 0.5,
                    range_log2() - 6 - 8 * size_of(type()) / ratio, std::log2(1.02),
                    std::log2(1.045)};
    const std::optional<BrickSet> some = sample();
    if (range_ == 0 || !some || attempt(*some, 0).ratio > ratio / 2) {
      Trial exact = attempt(source_.bricks(), 0);
      if (exact.ratio >= kLeastRatioShare * ratio || source_.bricks().brick_count() == 0) {
        job_.note_result(fmt::format("stored losslessly, at a ratio of {:.4g}", exact.ratio));
        return deliver(std::move(exact), goal);
      }
      if (range_ == 0) throw out_of_reach(ratio, exact);
    }
    auto [met, missed] = search(goal);
    if (met && met->ratio <= kMostRatioShare * ratio) return deliver(std::move(*met), goal);
    if (missed && missed->ratio >= kLeastRatioShare * ratio) return deliver(*missed, goal);
    if (!met) throw out_of_reach(ratio, *missed);
    job_.note_result(fmt::format("a ratio of {:.4g} is the nearest to {} that these values allow",
                                 met->ratio, ratio));
    return deliver(std::move(*met), goal);
  }

 private:
  // The closest trials on either side of a goal.
  struct Outcome {
    std::optional<Trial> met;
    std::optional<Trial> missed;
  };

  [[nodiscard]] Type type() const { return source_.layout().type; }
  [[nodiscard]] double range_log2() const { return static_cast<double>(std::log2(range_)); }

  static Failure out_of_reach(double ratio, const Trial& best) {
    return {CUBELET_OUT_OF_REACH,
            fmt::format("a ratio of {} is out of reach: the most that these values allow is {:.4g}",
                        ratio, best.ratio)};
  }

  void scan(double share_of_time) {
    job_.progress().begin_pass(share_of_time);
    extremes_ = source_.scan(settings_.fills);
    range_ = range_of(type(), extremes_);
  }

  Trial encode(const BrickSet& bricks, Promise promise, double bound, const PutBrick& put) {
    settings_.promise = bound > 0 ? promise : Promise::kLossless;
    settings_.bound = bound;
    Trial trial;
    trial.bound = bound;
    trial.size_bytes = overhead_bytes_;
    long double squares = 0;
    source_.encode(bricks, settings_, [&](const Box& box, EncodedBrick&& brick) {
      trial.size_bytes += brick.bytes.size();
      trial.worst_error = std::max(trial.worst_error, brick.worst_error);
      squares += brick.relative_squared_error;
      put(box, std::move(brick.bytes));
    });
    // The coders round each difference to the nearest double, and a limit must not fall short.
    if (trial.worst_error > (is_float(type()) ? 0 : 0x1p52)) {
      trial.worst_error = std::nextafter(trial.worst_error, HUGE_VAL);
    }
    const long double value_count = bricks.value_count();
    if (value_count > 0) {
      trial.ratio = static_cast<double>(value_count * size_of(type()) / trial.size_bytes);
    }
    if (squares > 0) {
      const long double present =
          value_count / source_.bricks().value_count() * extremes_.present_count;
      trial.psnr =
          static_cast<double>(20 * std::log10(range_ / bound) - 10 * std::log10(squares / present));
    }
    return trial;
  }

  // Encodes without delivering, and keeps the bricks if they fit.
  Trial attempt(const BrickSet& bricks, double bound) {
    const bool whole = bricks.brick_count() == source_.bricks().brick_count();
    const uint64_t room = whole ? job_.context().memory_bytes() / 16 : 0;
    std::vector<std::pair<Box, Bytes>> kept;
    uint64_t size_bytes = 0;
    job_.progress().begin_pass(whole ? 0.35 : 0.02);
    Trial trial = encode(bricks, Promise::kAverage, bound, [&](const Box& box, Bytes&& bytes) {
      size_bytes += bytes.capacity();
      kept.emplace_back(box, std::move(bytes));
      if (size_bytes > room) kept.clear();
    });
    trial.kept = std::move(kept);
    return trial;
  }

  // Of a large volume, a few bricks that are spread evenly and in step with no axis.
  [[nodiscard]] std::optional<BrickSet> sample() const {
    const uint64_t count = source_.bricks().brick_count();
    if (count < kLeastBricksToSample) return std::nullopt;
    const double share = std::max(1.0 / 16, 5.0 / static_cast<double>(count));
    double phase = 0;
    return source_.bricks().where([&](const Box&) {
      phase = next_phase(phase);
      return phase < share;
    });
  }

  // Returns the trial's excess.
  double try_bound(const Goal& goal, const BrickSet& bricks, double bound_log2, Outcome& best) {
    Trial trial = attempt(bricks, std::exp2(bound_log2));
    const double excess = goal.excess(trial);
    if (excess < 0) trial.kept.clear();
    std::optional<Trial>& side = excess >= 0 ? best.met : best.missed;
    if (!side || std::abs(excess) < std::abs(goal.excess(*side))) side = std::move(trial);
    return excess;
  }

  Outcome home_in(const Goal& goal, const BrickSet& bricks, RootSearch& root, double tolerance) {
    Outcome best;
    for (int count = 1; count <= kMaxTrials && root.next(); ++count) {
      const double excess = try_bound(goal, bricks, *root.next(), best);
      root.tell((excess - tolerance / 2) * (goal.slope > 0 ? 1 : -1));
      const double enough = std::min(tolerance * std::max(1, count - 3), goal.last_tolerance);
      if (best.met && goal.excess(*best.met) <= enough) break;
    }
    return best;
  }

  // With few blocks, one block's change of mode can jump over the goal. Such jumps go both ways,
  // so other bounds near by often land on it. Small volumes can afford to look.
  void look_around(const Goal& goal, Outcome& best) {
    if (!best.met || !best.missed || best.met->worst_error == 0) return;
    const double centre = std::log2(best.missed->bound);
    const uint64_t count = std::min(kMaxProbes, kProbedValues / source_.bricks().value_count());
    double phase = 0;
    for (uint64_t i = 0; i < count && goal.excess(*best.met) > goal.last_tolerance; ++i) {
      phase = next_phase(phase);
      try_bound(goal, source_.bricks(), centre + 3 * phase - 1, best);
    }
  }

  Outcome search(const Goal& goal) {
    if (range_ == 0) return {};
    job_.held_bytes += job_.context().memory_bytes() / 8;  // the best trial, and the current one
    // Past these limits, nothing is left to lose or to keep.
    const double highest = std::min<double>(range_log2() + 10, DBL_MAX_EXP - 4);
    const double lowest = std::min(highest, std::max(range_log2() - 80, -1070.0));
    RootSearch root(goal.first_bound_log2, std::abs(goal.slope), lowest, highest);
    double tolerance = goal.tolerance;
    if (const std::optional<BrickSet> some = sample()) {
      home_in(goal, *some, root, goal.last_tolerance);
      root = root.restarted();
      tolerance *= 2;  // a pass over a large volume costs more than the last 0.02 dB saves
    }
    Outcome best = home_in(goal, source_.bricks(), root, tolerance);
    look_around(goal, best);
    return best;
  }

  // Puts the bricks of a trial, encoding them again if they were not kept.
  cubelet_report deliver(Trial trial, const Goal& goal) {
    for (auto& [box, bytes] : trial.kept) put_(box, std::move(bytes));
    if (!trial.kept.empty()) return report(trial);
    job_.progress().begin_pass(1);
    const Trial again = encode(source_.bricks(), Promise::kAverage, trial.bound, put_);
    if (trial.bound > 0 && goal.excess(again) < std::min(0.0, goal.excess(trial))) {
      throw Failure(CUBELET_FAILED, "the values or the device changed between passes; try again");
    }
    return report(again);
  }

  static cubelet_report report(const Trial& trial) {
    cubelet_report result{};
    result.encoded_bytes = trial.size_bytes;
    result.error_limit = trial.worst_error;
    result.psnr = trial.psnr;
    return result;
  }

  Job& job_;
  Source& source_;
  uint64_t overhead_bytes_;
  const PutBrick& put_;
  EncodeSettings settings_;
  Extremes extremes_;
  long double range_ = 0;
};

}  // namespace

void check_settings(const cubelet_settings& settings, Type type) {
  check_argument(static_cast<unsigned>(settings.kind) <= CUBELET_RATIO,
                 "the kind of bound is unknown");
  if (settings.kind != CUBELET_LOSSLESS) {
    check_argument(std::isfinite(settings.value) && settings.value >= 0,
                   "the bound must be finite and not negative");
  }
  check_argument(settings.kind != CUBELET_PSNR || settings.value > 0,
                 "the PSNR must be more than 0 dB");
  check_argument(settings.kind != CUBELET_RATIO || settings.value >= 1,
                 "the ratio must be at least 1");
  check_argument(settings.fill_count >= 0 && settings.fill_count <= CUBELET_MAX_FILLS,
                 "there may be 8 fill values at most");
  for (int i = 0; i < settings.fill_count; ++i) {
    check_argument(std::bit_width(settings.fill_bits[i]) <= 8U * size_of(type),
                   "a fill value has more bits than the value type");
  }
}

uint64_t encoding_work(const Layout& layout, const cubelet_settings& settings) {
  const bool searched = settings.kind == CUBELET_PSNR || settings.kind == CUBELET_RATIO;
  return layout.whole.size() * (searched ? 3 : 1) / (settings.fast != 0 ? 2 : 1);
}

cubelet_report encode_volume(Job& job, Source& source, const cubelet_settings& settings,
                             uint64_t overhead_bytes, const PutBrick& put) {
  Encoder encoder(job, source, settings, overhead_bytes, put);
  switch (settings.kind) {
    case CUBELET_ABS:
      return encoder.to_bound(Promise::kAbsolute, settings.value);
    case CUBELET_REL:
      return encoder.to_fraction_of_range(settings.value);
    case CUBELET_POINTWISE:
      return encoder.to_bound(Promise::kPointwise, settings.value);
    case CUBELET_PSNR:
      return encoder.to_psnr(settings.value);
    case CUBELET_RATIO:
      return encoder.to_ratio(settings.value);
    case CUBELET_LOSSLESS:
      break;
  }
  return encoder.to_bound(Promise::kLossless, 0);
}

}  // namespace cubelet::api
