#include "pipeline/volume_encoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "pipeline/goal.hpp"
#include "pipeline/range_bound.hpp"

namespace cubelet::pipeline {
namespace {

// Covers the rounding in the coders' sums of squares.
constexpr double kPsnrMargin = 0.001;
constexpr double kPsnrWindow = 0.3;
// Passes that bring the levels' PSNRs together, before one search moves them all.
constexpr int kLevelRounds = 2;
constexpr double kLeastRatioShare = 0.98;
constexpr double kMostRatioShare = 1.05;

class Encoder {
 public:
  Encoder(Trials& trials, const PutBrick& put) : trials_(trials), put_(put) {}

  CodecReport to_bound(ErrorMode error_mode, double bound) {
    Trial trial = trials_.deliver(error_mode, bound, put_);
    trials_.review();
    trial.worst_error = bound;
    trial.psnr = 0;
    return report(trial);
  }

  CodecReport to_fraction_of_range(double fraction) {
    if (fraction == 0) return to_bound(ErrorMode::kLossless, 0);
    refuse_sentinel(trials_.type(), trials_.scan(0.25));
    return to_bound(ErrorMode::kAbsolute, trials_.bound_for_fraction(fraction));
  }

  CodecReport to_psnr(double psnr) {
    refuse_sentinel(trials_.type(), trials_.scan(0.1));
    const Goal goal{[&](const Trial& trial) { return trial.psnr - psnr - kPsnrMargin; }, -5,
                    trials_.range_log2() - psnr / (20 * std::log10(2)) + 1.2, 0.02, 0.25};
    for (int round = 0; round < kLevelRounds && trials_.levels() != nullptr; ++round) {
      trials_.attempt(trials_.bricks(), std::exp2(std::min(goal.first_bound_log2, 1020.0)));
      trials_.levels()->aim_at(psnr);
    }
    Trial best = search(trials_, goal).met.value_or(Trial{});
    if (best.worst_error == 0) {
      best = {};
      if (trials_.range() > 0)
        trials_.job().note_result(fmt::format("stored losslessly to reach {} dB", psnr));
    } else if (best.psnr > psnr + kPsnrWindow) {
      trials_.job().note_result(fmt::format(
          "{:.2f} dB is the nearest to {} dB that these values allow", best.psnr, psnr));
    }
    return deliver(std::move(best), goal);
  }

  CodecReport to_ratio(double ratio, bool refuses_sentinels) {
    const Extremes& extremes = trials_.scan(0.1);
    if (refuses_sentinels) refuse_sentinel(trials_.type(), extremes);
    const Goal goal{[&](const Trial& trial) { return std::log2(trial.ratio / ratio); }, 0.5,
                    trials_.range_log2() - 6 - 8 * size_of(trials_.type()) / ratio, std::log2(1.02),
                    std::log2(1.045)};
    const std::optional<BrickSet> some = sample_of(trials_.bricks());
    if (trials_.range() == 0 || !some || trials_.attempt(*some, 0).ratio > ratio / 2) {
      Trial exact = trials_.attempt(trials_.bricks(), 0);
      if (exact.ratio >= kLeastRatioShare * ratio || trials_.bricks().brick_count() == 0) {
        trials_.job().note_result(
            fmt::format("stored losslessly, at a ratio of {:.4g}", exact.ratio));
        return deliver(std::move(exact), goal);
      }
      if (trials_.range() == 0) throw out_of_reach(ratio, exact);
    }
    auto [met, missed] = search(trials_, goal);
    if (met && met->ratio <= kMostRatioShare * ratio) return deliver(std::move(*met), goal);
    if (missed && missed->ratio >= kLeastRatioShare * ratio) return deliver(*missed, goal);
    if (!met) throw out_of_reach(ratio, *missed);
    trials_.job().note_result(fmt::format(
        "a ratio of {:.4g} is the nearest to {} that these values allow", met->ratio, ratio));
    return deliver(std::move(*met), goal);
  }

 private:
  static Error out_of_reach(double ratio, const Trial& best) {
    return {Fault::kOutOfReach,
            fmt::format("a ratio of {} is out of reach: the most that these values allow is {:.4g}",
                        ratio, best.ratio)};
  }

  // Puts the bricks of a trial, encoding them again if they were not kept.
  CodecReport deliver(Trial trial, const Goal& goal) {
    for (auto& [box, bytes] : trial.kept) put_(box, std::move(bytes));
    if (!trial.kept.empty()) return report(trial);
    trials_.set_fast(trial.fast);
    const Trial again = trials_.deliver(ErrorMode::kAverage, trial.bound, put_);
    if (trial.bound > 0 && goal.excess(again) < std::min(0.0, goal.excess(trial))) {
      throw Error(Fault::kBadInput, "the values or the device changed between passes; try again");
    }
    return report(again);
  }

  static CodecReport report(const Trial& trial) {
    CodecReport result{};
    result.encoded_bytes = trial.size_bytes;
    result.error_limit = trial.worst_error;
    result.psnr = trial.psnr;
    return result;
  }

  Trials& trials_;
  const PutBrick& put_;
};

}  // namespace

void check_settings(const Settings& settings, Type type) {
  check_argument(static_cast<size_t>(settings.bound.kind) < kBoundNames.size(),
                 "the kind of bound is unknown");
  if (settings.bound.kind != BoundKind::kLossless) {
    check_argument(std::isfinite(settings.bound.value) && settings.bound.value >= 0,
                   "the bound must be finite and not negative");
  }
  check_argument(settings.bound.kind != BoundKind::kPsnr || settings.bound.value > 0,
                 "the PSNR must be more than 0 dB");
  check_argument(settings.bound.kind != BoundKind::kRatio || settings.bound.value >= 1,
                 "the ratio must be at least 1");
  check_argument(settings.fills.size() <= kMaxFills, "there may be 8 fill values at most");
  for (const uint64_t bits : settings.fills) {
    check_argument(std::cmp_less_equal(std::bit_width(bits), 8 * size_of(type)),
                   "a fill value has more bits than the value type");
  }
}

uint64_t encoding_work(const Layout& layout, const Settings& settings) {
  const bool searched =
      settings.bound.kind == BoundKind::kPsnr || settings.bound.kind == BoundKind::kRatio;
  return layout.whole.size() * (searched ? 3 : 1) / (settings.fast ? 2 : 1);
}

CodecReport encode_volume(Job& job, Source& source, const Settings& settings,
                          uint64_t overhead_bytes, const PutBrick& put) {
  Trials trials(job, source, settings, overhead_bytes);
  Encoder encoder(trials, put);
  switch (settings.bound.kind) {
    case BoundKind::kAbs:
      trials.preview();
      return encoder.to_bound(ErrorMode::kAbsolute,
                              less_slack(settings.bound.value, trials.slack()));
    case BoundKind::kRel:
      return encoder.to_fraction_of_range(settings.bound.value);
    case BoundKind::kPointwise:
      trials.preview();
      return encoder.to_bound(ErrorMode::kPointwise, settings.bound.value);
    case BoundKind::kPsnr:
      return encoder.to_psnr(settings.bound.value);
    case BoundKind::kRatio:
      // The C calls, which review nothing, take any values under a ratio.
      return encoder.to_ratio(settings.bound.value, static_cast<bool>(settings.review));
    case BoundKind::kLossless:
      break;
  }
  return encoder.to_bound(ErrorMode::kLossless, 0);
}

}  // namespace cubelet::pipeline
