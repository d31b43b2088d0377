#include "app/jobs/portable/portable_encoder.hpp"

#include <cmath>
#include <deque>
#include <future>

#include "app/jobs/portable/rounder.hpp"
#include "formats/array/deflated_chunk.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

class PortableEncoder {
 public:
  PortableEncoder(const Codec& codec, const ArraySource& array, const Dims& chunk,
                  const Request& request, int threads)
      : codec_(codec),
        array_(array),
        element_(array.fold.element()),
        grid_(Slab::whole(array.fold.shape()), chunk),
        request_(request),
        threads_(threads) {}

  std::optional<EncodeReport> run(BrickSink& sink) {
    const Bound asked = request_.bound;
    std::optional<EncodeReport> report = encode(hard_bound(), sink);
    if (report && asked.is_searched() && report->guarantee.bound.kind == BoundKind::kRel) {
      report->guarantee.bound = asked;
    }
    return report;
  }

 private:
  struct Chunk {
    Bytes bytes;
    RoundingTally tally;
  };

  // What stands in for a search.
  Bound hard_bound() {
    const Bound asked = request_.bound;
    if (asked.kind == BoundKind::kRatio) return bound_for_ratio();
    if (asked.kind != BoundKind::kPsnr) return asked;
    // Errors spread evenly over a step have a third of the largest square. Levels are not measured
    // one by one, and so get a bound that cannot miss.
    const double share =
        std::pow(10, -asked.value / 20) * (request_.per_axis ? 0.999 : std::sqrt(3));
    return {BoundKind::kRel, std::min(share, 0.5)};
  }

  // The finest that reaches it, among the powers of two.
  Bound bound_for_ratio() {
    const auto size = static_cast<double>(product(array_.fold.shape(), element_.size()));
    const auto bound_at = [](int halvings) {
      return Bound{BoundKind::kRel, std::ldexp(1.0, -halvings)};
    };
    int reached = 0;
    double best_ratio = 0;
    for (int missed = 8 * static_cast<int>(element_.size()) + 1; missed - reached > 1;) {
      const int middle = (reached + missed) / 2;
      DiscardingSink trial;
      const EncodeReport report = *encode(bound_at(middle), trial);
      if (!report.decision.why_exact.empty()) return bound_at(middle);
      const double ratio = size / static_cast<double>(report.encoded_bytes);
      best_ratio = std::max(best_ratio, ratio);
      (ratio >= request_.bound.value ? reached : missed) = middle;
    }
    if (reached > 0) return bound_at(reached);
    throw Failure("with --portable it reaches a ratio of {:.3g} at most; ask for less", best_ratio);
  }

  [[nodiscard]] EncodeReport decided(Bound bound) const {
    Request request = request_;
    request.bound = bound;
    request.speed = Speed::kTurbo;
    EncodeReport report;
    report.decision = decide(request, element_, array_.fold.shape());
    if (report.decision.bound.kind == BoundKind::kLossless) return report;
    ArraySource quiet = array_;
    quiet.progress = {};
    DiscardingSink nowhere;
    return *codec_.encode(quiet, request, nowhere);
  }

  std::optional<EncodeReport> encode(Bound bound, BrickSink& sink) const {
    EncodeReport report = decided(bound);
    const Decision& decision = report.decision;
    RoundingTally tally;
    for (double share = 1;; share /= 2) {
      sink.begin(decision);
      tally = {};
      report.encoded_bytes = 0;
      const bool is_whole =
          for_each_chunk(Rounder(report, element_, share), [&](const Dims& corner, Chunk&& chunk) {
            tally.add(chunk.tally);
            report.encoded_bytes += chunk.bytes.size();
            return sink.put(corner, std::move(chunk.bytes));
          });
      if (!is_whole) return std::nullopt;
      if (tally.worst_error == 0 || (!drifts(decision, tally) && !misses_psnr(decision, tally)))
        break;
    }
    report.device = "cpu";
    report.note.clear();
    report.unchanged = tally.worst_error == 0;
    report.error_limit = decision.bound.value;
    report.guarantee = settled_guarantee(decision, element_, report);
    if (request_.bound.is_searched() && !report.unchanged && !request_.per_axis) {
      report.guarantee.psnr = psnr_of(decision, tally);
    }
    return report;
  }

  // The guards try the mean on samples, and with another step. Here all values are known.
  [[nodiscard]] bool drifts(const Decision& decision, const RoundingTally& tally) const {
    constexpr double kBoundShare = 0.1;
    constexpr double kTotalShare = 0.01;
    if (request_.bound_only || decision.bound.kind != BoundKind::kAbs) return false;
    const Real drift = std::abs(tally.error_sum);
    return drift > kBoundShare * decision.bound.value * static_cast<Real>(tally.count) ||
           (decision.of_counts && drift > kTotalShare * std::abs(tally.total));
  }

  [[nodiscard]] double psnr_of(const Decision& decision, const RoundingTally& tally) const {
    const ValidValues range(element_, decision.range);
    const Real rmse = std::sqrt(tally.error_squares / static_cast<Real>(tally.count));
    return static_cast<double>(20 * std::log10((range.highest - range.lowest) / rmse));
  }

  [[nodiscard]] bool misses_psnr(const Decision& decision, const RoundingTally& tally) const {
    return request_.bound.kind == BoundKind::kPsnr &&
           psnr_of(decision, tally) < request_.bound.value;
  }

  [[nodiscard]] Chunk chunk_at(uint64_t ordinal, const Rounder& rounder) const {
    const Slab part = grid_[ordinal];
    Bytes values(product(part.count, element_.size()));
    const Strided dense = Strided::dense(values.data(), part.count, element_.size());
    array_.values.read(part, dense);
    const RoundingTally tally = rounder.round(part, values);
    return {deflated_chunk(dense, part.count, grid_.whole_cell(ordinal).count, element_,
                           array_.pad_bits),
            tally};
  }

  // In order, and but for those that were never written. False if `take` gives up.
  bool for_each_chunk(const Rounder& rounder,
                      const std::function<bool(const Dims&, Chunk&&)>& take) const {
    std::deque<std::pair<uint64_t, std::future<Chunk>>> in_work;
    for (uint64_t next = 0; next < grid_.size() || !in_work.empty();) {
      if (next < grid_.size() && std::ssize(in_work) < threads_) {
        const uint64_t ordinal = next++;
        if (!array_.values.holds_data(grid_[ordinal])) continue;
        const auto policy =
            threads_ > 1 ? std::launch::async | std::launch::deferred : std::launch::deferred;
        in_work.emplace_back(
            ordinal, std::async(policy, [&, ordinal] { return chunk_at(ordinal, rounder); }));
        continue;
      }
      auto& [ordinal, chunk] = in_work.front();
      if (!take(grid_[ordinal].start, chunk.get())) return false;
      if (array_.progress)
        array_.progress(static_cast<double>(ordinal + 1) / static_cast<double>(grid_.size()));
      in_work.pop_front();
    }
    return true;
  }

  const Codec& codec_;
  const ArraySource& array_;
  Element element_;
  GridOf<Dims> grid_;
  const Request& request_;
  int threads_;
};

}  // namespace

Dims portable_chunk(const ArrayReader& values, Element element, const Dims& shape) {
  constexpr uint64_t kChunkBytes = 1 << 20;  // HDF5's usual cache holds one
  constexpr uint64_t kLargestSourceChunkBytes = 16 << 20;
  // Whole chunks of the source are each inflated once.
  Dims unit = values.chunk();
  if (product(unit, element.size()) > kLargestSourceChunkBytes) unit = filled_like(shape, 1);
  if (element.complex) unit.back() = 2;
  Dims chunk = tile_shape(shape, unit, kChunkBytes / element.size());
  for (size_t i = 0; i < chunk.size(); ++i) chunk[i] = std::min(chunk[i], shape[i]);
  return chunk;
}

std::optional<EncodeReport> encode_portably(const Codec& codec, const ArraySource& array,
                                            const Dims& chunk, const Request& request,
                                            BrickSink& sink, int threads) {
  return PortableEncoder(codec, array, chunk, request, threads).run(sink);
}

}  // namespace cubelet::app
