#include "pipeline/volume_encoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "pipeline/goal.hpp"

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
  Encoder(Trials& trials, const Trials::PutBrick& put) : trials_(trials), put_(put) {}

  CodecReport to_bound(ErrorMode error_mode, double bound) {
    Trial trial = trials_.deliver(error_mode, bound, put_);
    trial.worst_error = bound;
    trial.psnr = 0;
    return report(trial);
  }

  // The turbo coder's errors are spread evenly over its step unless the values are few or flat, so
  // the step follows from the PSNR. With `delivers`, even a guess that misses has been put.
  std::optional<CodecReport> to_psnr_at_once(double psnr, bool delivers) {
    constexpr double kAim = 0.02;
    const double bound =
        std::exp2(trials_.range_log2() - (psnr + kAim) / (20 * std::log10(2))) * std::sqrt(3);
    if (trials_.levels() != nullptr || !std::isnormal(bound)) return std::nullopt;
    Trial trial = delivers ? trials_.deliver(ErrorMode::kAverage, bound, put_)
                           : trials_.attempt(trials_.bricks(), bound);
    if (!(trial.psnr >= psnr + kPsnrMargin && trial.psnr <= psnr + kPsnrWindow / 3))
      return std::nullopt;
    return delivers ? report(trial)
                    : deliver(std::move(trial),
                              {[&](const Trial& again) { return again.psnr - psnr; }, 0, 0, 0, 0});
  }

  CodecReport to_psnr(double psnr) {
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

  CodecReport to_ratio(double ratio) {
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
    if (!trial.kept.empty() || trials_.is_placed(trial)) return report(trial);
    trials_.set_speed(trial.speed);
    const Trial again = trials_.deliver(ErrorMode::kAverage, trial.bound, put_);
    if (trial.bound > 0 && !trials_.is_stopped() &&
        goal.excess(again) < std::min(0.0, goal.excess(trial))) {
      throw Error(Fault::kBadInput, "the values or the device changed between passes; try again");
    }
    return report(again);
  }

  static CodecReport report(const Trial& trial) {
    CodecReport result{};
    result.encoded_bytes = trial.size_bytes;
    result.error_limit = trial.worst_error;
    result.psnr = trial.psnr;
    result.unchanged = trial.is_exact;
    return result;
  }

  Trials& trials_;
  const Trials::PutBrick& put_;
};

}  // namespace

uint64_t encoding_work(const Layout& layout, Bound bound, Speed speed) {
  return layout.whole.size() * (bound.is_searched() ? 3 : 1) /
         (speed == Speed::kDefault ? 1 : (speed == Speed::kFast ? 2 : 4));
}

std::optional<CodecReport> encode(Source& source, const Decision& decision, BrickSink& sink) {
  sink.begin(decision);
  Trials trials(source, decision, sink.overhead_bytes());
  const Trials::PutBrick put = [&](const Box& brick, Bytes&& bytes) {
    if (source.is_stopped() || bytes.empty()) return;  // it has none if the coder has placed it
    if (!sink.put(source.array().fold.chunk_corner(brick.start), std::move(bytes))) source.stop();
  };
  Encoder encoder(trials, put);
  const auto report = [&, kind = decision.bound.kind, value = decision.bound.value] {
    if (kind == BoundKind::kPsnr && decision.speed == Speed::kTurbo) {
      if (const auto met = encoder.to_psnr_at_once(value, sink.can_begin_again())) return *met;
      if (sink.can_begin_again()) sink.begin(decision);
    }
    if (kind == BoundKind::kPsnr) return encoder.to_psnr(value);
    if (kind == BoundKind::kRatio) return encoder.to_ratio(value);
    return encoder.to_bound(hard_error_mode(kind), value);
  }();
  return source.is_stopped() ? std::nullopt : std::optional(report);
}

}  // namespace cubelet::pipeline
