#include "pipeline/path.hpp"

#include <future>

#include "guards/far_values.hpp"
#include "guards/inspection.hpp"
#include "guards/small_levels.hpp"
#include "pipeline/bricks/lossless_choice.hpp"
#include "pipeline/drift_trial.hpp"
#include "pipeline/order_trial.hpp"
#include "pipeline/volume_encoder.hpp"

namespace cubelet::pipeline {
namespace {

class Path {
 public:
  Path(Source& source, const SampleSource& samples, const Request& request, BrickSink& sink)
      : source_(source),
        samples_(samples),
        request_(request),
        sink_(sink),
        element_(source.array().fold.element()),
        shape_(source.array().fold.shape()),
        decision_(decide(request, element_, shape_)),
        terms_(profile_terms(request, decision_, shape_)) {}

  std::optional<EncodeReport> run() {
    if (needs_no_profile()) return finish(encode(source_, decision_, sink_));
    if (!encode_before_scan() && !encode_while_scanning()) {
      profile_ = take_profile(element_.type, shape_, terms_, look());
      settle();
      if (!sink_.can_begin_again() && may_begin_again()) {
        DiscardingSink rehearsal;
        report_ = encode(source_, decision_, rehearsal);
        improve(rehearsal, /*restores=*/false);
        if (!encode(source_, is_exact_better_ ? exact() : decision_, sink_)) report_.reset();
        return finish(report_);
      }
      report_ = encode(source_, decision_, sink_);
    }
    if (sink_.can_begin_again()) improve(sink_, /*restores=*/true);
    return finish(report_);
  }

 private:
  [[nodiscard]] bool needs_no_profile() const {
    return decision_.bound.kind == BoundKind::kLossless ||
           (request_.bound_only && stands_without_profile(request_, decision_));
  }

  [[nodiscard]] bool may_encode_first() const {
    return stands_without_profile(request_, decision_) && sink_.can_begin_again();
  }

  Look look() {
    return [this](Profiler& profiler) {
      source_.job().progress().begin_pass(decision_.bound.is_searched() ? 0.1 : 0.2);
      source_.scan(profiler);
    };
  }

  // From the profile to the decision.
  void settle() {
    decision_ = decide(request_, element_, shape_, profile_);
    if (decision_.bound.kind == BoundKind::kPsnr) harden(decision_.bound.value);
    make_trials();
  }

  void make_trials() {
    if (request_.speed == Speed::kDefault)
      choose_how_to_keep_order(samples_, source_.array().fold, decision_);
    hold_the_mean(source_, samples_, decision_);
  }

  // Puts a hard bound in the place of a search that would do harm at this PSNR.
  bool harden(double psnr) {
    std::optional<Decision> hard = decide_for_search(request_, element_, shape_, profile_, psnr);
    if (!hard) return false;
    decision_ = std::move(*hard);
    least_psnr_ = psnr;
    return true;
  }

  // After an encoding that came ahead of the profile.
  void settle_and_mend() {
    const Decision first = decision_;
    settle();
    if (!decision_.codes_like(first)) report_ = encode(source_, decision_, sink_);
  }

  // On a GPU a scan takes a third as long as the turbo coder does. So a plain probe decides, and
  // the bricks' own ranges mostly show that a scan would add nothing. Judging the probe takes time
  // too, so the host does that while the GPU encodes. False if nothing was encoded.
  bool encode_before_scan() {
    Job& job = source_.job();
    if (!job.values_on_gpu() || !may_encode_first() || product(shape_) == 0) return false;
    Probe probe;
    Profile guess;
    std::optional<Cohesion> cohesion;
    std::packaged_task<std::optional<Decision>()> judge([&, asked = decision_.bound.value] {
      std::ranges::fill(probe.seen, 1);
      guess = profile_of_probe(std::move(probe), terms_.missing);
      Decision early = decide(request_, element_, shape_, guess);
      const bool is_plain = guess.range && guess.codes.empty() && early.rare_sign == 0 &&
                            !early.may_drift && early.bound.value == asked &&
                            doubtful_axes(guess.numbers, terms_.level_axes, asked).empty();
      if (is_plain) cohesion.emplace(guess.numbers);
      return is_plain ? std::optional(std::move(early)) : std::nullopt;
    });
    const std::shared_future verdict = judge.get_future().share();
    const auto judge_now = [&] {
      job.side_task = nullptr;
      std::exchange(judge, {})();
      // The quicker speeds are all but done by now, and the scan may yet agree with them.
      return request_.speed != Speed::kDefault ||
             (verdict.get() && verdict.get()->codes_like(decision_));
    };
    const SideTask task{[&] {
                          return source_.runs_of(probe = {element_.type, shape_});
                        },
                        judge_now};
    job.side_task = &task;
    try {
      report_ = encode(source_, decision_, sink_);
      job.side_task = nullptr;
      if (!report_) return true;
    } catch (const CallWithdrawn&) {
      report_.reset();
    }
    if (judge.valid() && !source_.gather(probe = {element_.type, shape_})) return false;
    if (judge.valid()) judge_now();
    const std::optional<Decision>& early = verdict.get();
    if (!early && !report_) return false;
    if (early && !(report_ && early->codes_like(decision_)))
      report_ = encode(source_, decision_ = *early, sink_);
    if (!report_) return true;
    profile_ = cohesion && take_brick_ranges(guess, *cohesion)
                   ? std::move(guess)
                   : take_profile(element_.type, shape_, terms_, look());
    settle_and_mend();
    return true;
  }

  // False unless they show that the profile lacks nothing but the range, which they then give it.
  bool take_brick_ranges(Profile& profile, const Cohesion& cohesion) const {
    // To a coder, marks and the zeros under a pointwise bound are missing too.
    const bool hides = !decision_.marks.empty() || decision_.bound.kind == BoundKind::kPointwise;
    if (hides && std::ranges::any_of(source_.brick_ranges(), &BrickRange::has_gaps)) return false;
    const Type type = element_.type;
    const auto bits_of = [&](const KeyInterval& keys) {
      return ValueRange{bits_of_key(type, keys.lowest), bits_of_key(type, keys.highest)};
    };
    KeyInterval all{key_of(type, profile.range->lowest), key_of(type, profile.range->highest)};
    std::vector<Interval> parts;
    parts.reserve(source_.brick_ranges().size());
    for (const auto& [keys, has_gaps] : source_.brick_ranges()) {
      all.add(keys);
      if (!keys.empty()) parts.push_back(Interval::of(type, bits_of(keys)));
    }
    profile.range = bits_of(all);
    return cohesion.holds_with(std::move(parts));
  }

  // One pass serves a large file, unless its values turn out to need more than the bound. Values
  // that are few, or in memory anyway, cost little to read twice. False if it has not encoded them.
  bool encode_while_scanning() {
    const Layout& layout = source_.layout();
    if (!may_encode_first() || source_.is_in_memory() ||
        layout.bytes(layout.whole.size()) <= source_.job().context().memory_bytes() / 64) {
      return false;
    }
    Profiler profiler(element_.type, shape_, terms_);
    std::atomic<bool> has_judged = false;
    source_.watch(&profiler, [&] {
      constexpr double kTellingShare = 1.0 / 8;
      return profiler.sees_sentinels() ||
             (profiler.probed_share() >= kTellingShare && !has_judged.exchange(true) &&
              !decide(request_, element_, shape_,
                      profile_of_probe(profiler.probe(), terms_.missing))
                   .codes_like(decision_));
    });
    report_ = encode(source_, decision_, sink_);
    const bool gave_up = !report_ && !source_.has_met_doubt();
    source_.watch(nullptr);
    if (!report_) return gave_up;
    profile_ = complete_profile(profiler, look());
    settle_and_mend();
    return true;
  }

  [[nodiscard]] Decision exact() const {
    Decision exact = decision_;
    exact.bound = {};
    return exact;
  }

  [[nodiscard]] bool lossless_may_win(const CodecReport& lossy) const {
    return lossless_may_be_smaller(BrickSamples(samples_, element_, shape_, decision_),
                                   source_.array().fold.chunk(), profile_, lossy);
  }

  [[nodiscard]] bool may_begin_again() const {
    const Bound bound = decision_.bound;
    return (bound.kind == BoundKind::kRatio && !request_.bound_only) ||
           lossless_may_win({{}, {}, 0, bound.is_searched() ? HUGE_VAL : bound.value});
  }

  // What only an encoding can show: that a ratio costs too much, or that no loss costs no more.
  // With `restores`, the sink is left with the bricks that count.
  void improve(BrickSink& sink, bool restores) {
    if (!report_ || (report_->unchanged && decision_.undeclared.empty())) return;
    if (decision_.bound.kind == BoundKind::kRatio && !report_->unchanged && harden(report_->psnr)) {
      make_trials();
      report_ = encode(source_, decision_, sink);
      source_.job().note_result(fmt::format(
          "a ratio of {} would harm these values, so they are more exact", request_.bound.value));
      return;
    }
    // The coder weighs this for each block by estimates. Here the true sizes decide.
    if (!lossless_may_win(*report_)) return;
    const std::optional<CodecReport> lossless = encode(source_, exact(), sink);
    is_exact_better_ = lossless && lossless->encoded_bytes <= report_->encoded_bytes;
    if (is_exact_better_) {
      report_ = {{}, {}, lossless->encoded_bytes, report_->error_limit, HUGE_VAL, true};
      return source_.job().note_result("");
    }
    source_.watch(nullptr);
    if (restores) report_ = encode(source_, decision_, sink);
  }

  std::optional<EncodeReport> finish(std::optional<CodecReport> report) {
    if (!report) return std::nullopt;
    if (least_psnr_) report->psnr = report->unchanged ? HUGE_VAL : *least_psnr_;
    const Guarantee guarantee = settled_guarantee(decision_, element_, *report);
    return EncodeReport{source_.job().finish(*report), std::move(profile_), std::move(decision_),
                        guarantee};
  }

  Source& source_;
  const SampleSource& samples_;
  const Request& request_;
  BrickSink& sink_;
  Element element_;
  const Dims& shape_;
  Decision decision_;
  ProfileTerms terms_;
  Profile profile_;
  std::optional<CodecReport> report_;
  std::optional<double> least_psnr_;  // where a hard bound stands in for a search
  bool is_exact_better_ = false;
};

}  // namespace

std::optional<EncodeReport> run_path(Source& source, const SampleSource& samples,
                                     const Request& request, BrickSink& sink) {
  return Path(source, samples, request, sink).run();
}

}  // namespace cubelet::pipeline
