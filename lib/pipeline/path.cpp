#include "pipeline/path.hpp"

#include "pipeline/bricks/lossless_choice.hpp"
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
        terms_(profile_terms(decision_, shape_)) {}

  std::optional<EncodeReport> run() {
    std::optional<CodecReport> report;
    if (decision_.bound.kind == BoundKind::kLossless) {
      report = encode(source_, decision_, sink_);
    } else if (!tries_one_pass() || !encode_while_profiling(report)) {
      profile_ = take_profile(element_.type, shape_, terms_, [&](Profiler& profiler) {
        source_.job().progress().begin_pass(decision_.bound.is_searched() ? 0.1 : 0.2);
        source_.scan(profiler);
      });
      decision_ = decide(request_, element_, shape_, profile_);
      if (!sink_.can_begin_again() && allowance({{}, {}, 0, expected_limit()})) {
        DiscardingSink rehearsal;
        report = encode(source_, decision_, rehearsal);
        const bool is_exact = weigh_lossless(report, rehearsal, /*restores=*/false);
        if (!encode(source_, is_exact ? exact() : decision_, sink_)) report.reset();
        return finish(report);
      }
      report = encode(source_, decision_, sink_);
    }
    if (sink_.can_begin_again()) weigh_lossless(report, sink_, /*restores=*/true);
    return finish(report);
  }

 private:
  // Values that are few, or in memory anyway, cost little to read twice.
  [[nodiscard]] bool tries_one_pass() const {
    const Layout& layout = source_.layout();
    return stands_without_profile(request_, decision_) && sink_.can_begin_again() &&
           !source_.is_in_memory() &&
           layout.bytes(layout.whole.size()) > source_.job().context().memory_bytes() / 64;
  }

  // False if the values have sentinels, or seemed to, and need another decision.
  bool encode_while_profiling(std::optional<CodecReport>& report) {
    Profiler profiler(element_.type, shape_, terms_);
    source_.watch(&profiler, /*stops_at_sentinels=*/true);
    report = encode(source_, decision_, sink_);
    const bool gave_up = !report && !source_.has_met_sentinels();
    source_.watch(nullptr, /*stops_at_sentinels=*/false);
    if (!report) return gave_up;
    profile_ = profiler.profile();
    decision_ = decide(request_, element_, shape_, profile_);
    return true;
  }

  [[nodiscard]] double expected_limit() const {
    return decision_.bound.is_searched() ? HUGE_VAL : decision_.bound.value;
  }

  [[nodiscard]] Decision exact() const {
    Decision exact = decision_;
    exact.bound = {};
    return exact;
  }

  [[nodiscard]] std::optional<uint64_t> allowance(const CodecReport& lossy) const {
    return lossless_allowance(BrickSamples(samples_, element_, shape_, decision_),
                              source_.array().fold.chunk(), profile_, lossy);
  }

  // The coder weighs this for each block by estimates. Here the true sizes decide. Returns whether
  // the exact bricks are the better. If not, and with `restores`, the sink gets the others again.
  bool weigh_lossless(std::optional<CodecReport>& report, BrickSink& sink, bool restores) {
    if (!report || (report->unchanged && decision_.sentinels.empty())) return false;
    const std::optional<uint64_t> most_bytes = allowance(*report);
    if (!most_bytes) return false;
    const std::optional<CodecReport> lossless = encode(source_, exact(), sink);
    if (lossless && lossless->encoded_bytes <= *most_bytes) {
      report = {{}, {}, lossless->encoded_bytes, report->error_limit, HUGE_VAL, true};
      source_.job().note_result("");
      return true;
    }
    source_.watch(nullptr, /*stops_at_sentinels=*/false);
    if (restores) report = encode(source_, decision_, sink);
    return false;
  }

  std::optional<EncodeReport> finish(const std::optional<CodecReport>& report) {
    if (!report) return std::nullopt;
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
};

}  // namespace

std::optional<EncodeReport> run_path(Source& source, const SampleSource& samples,
                                     const Request& request, BrickSink& sink) {
  return Path(source, samples, request, sink).run();
}

}  // namespace cubelet::pipeline
