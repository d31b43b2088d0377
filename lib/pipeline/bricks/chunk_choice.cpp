#include "pipeline/bricks/chunk_choice.hpp"

#include <cmath>
#include <numeric>

namespace cubelet::pipeline {
namespace {

// An axis this short may well count components or cases, and not samples of a field.
constexpr uint64_t kShortAxis = 8;
constexpr uint64_t kMostGivenFrames = 64;
constexpr size_t kMostTried = 4;
// A smaller array is not worth the trials.
constexpr uint64_t kLeastTriedValues = uint64_t{1} << 18;
// Blocks with fewer values than this are slow, so a chunk that makes far fewer blocks is better.
constexpr uint64_t kThinBlockValues = 4096;
constexpr uint64_t kFarFewer = 3;
// What a chunk must save, in doublings of size, for each doubling of its blocks; and to be taken
// over one that the shape alone suggests.
constexpr double kBlockCost = 0.015;
constexpr double kPlaceCost = 0.005;

AxisList without(AxisList axes, size_t axis) {
  std::erase(axes, axis);
  return axes;
}

double log_of(uint64_t count) { return std::log2(static_cast<double>(count)); }

class Chooser {
 public:
  Chooser(const SampleSource& source, Element element, const Dims& shape, const Request& request,
          const Decision& decision, std::optional<size_t> lone_axis, bool may_join)
      : shape_(shape),
        rank_(element.parts_axis(shape).value_or(shape.size())),
        request_(request),
        level_axis_(decision.level_axis),
        lone_axis_(lone_axis),
        may_join_(may_join),
        samples_pay_(request.speed == Speed::kDefault && product(shape) >= kLeastTriedValues),
        shapes_(source.context.memory_bytes(), element, shape, source.values.chunk(), lone_axis),
        samples_(source, element, shape, decision) {}

  // None if every chunk would mix levels in a plane.
  std::vector<BrickChunk> shortlist() {
    std::vector<BrickChunk> chunks = candidates();
    std::erase_if(chunks, [&](const BrickChunk& chunk) {
      const auto long_axes = std::ranges::count_if(chunk.lengths, [](uint64_t n) { return n > 1; });
      return mixes_levels(chunk) || (!may_join_ && !chunk.frame_axis && long_axes == kRank);
    });
    if (!chunks.empty()) drop_slow(chunks);
    return chunks;
  }

  std::optional<BrickChunk> choose() {
    const std::vector<BrickChunk> chunks = shortlist();
    return chunks.empty() ? std::nullopt : std::optional(best_of(chunks));
  }

 private:
  [[nodiscard]] bool is_short(size_t axis) const { return shape_[axis] <= kShortAxis; }

  // The last ones that are not short, made up with the longest of the others.
  [[nodiscard]] AxisList last_long(const AxisList& among, size_t count) const {
    AxisList axes(among.rbegin(), among.rend());
    std::ranges::stable_sort(axes, std::greater(),
                             [&](size_t axis) { return std::min(shape_[axis], kShortAxis + 1); });
    axes.resize(std::min(axes.size(), count));
    std::ranges::sort(axes);
    return axes;
  }

  // Four at most: the last two long axes, and those along which the values change least.
  [[nodiscard]] AxisList axes_in_play() const {
    const AxisList all = shapes_.axes();
    if (all.size() <= kRank || !samples_pay_) return last_long(all, kRank);
    AxisList axes = last_long(all, 2);
    AxisList rest = without(without({all.rbegin(), all.rend()}, axes[0]), axes[1]);
    const std::vector<double> bits = samples_.roughness(all);
    // The first index along an axis gains nothing from it.
    std::ranges::stable_sort(rest, {}, [&](size_t axis) {
      return std::pair(bits[axis] + 4 / static_cast<double>(shape_[axis]), is_short(axis));
    });
    axes.insert(axes.end(), rest.begin(), rest.begin() + 2);
    std::ranges::sort(axes);
    return axes;
  }

  // The likeliest first.
  std::vector<BrickChunk> candidates() {
    if (!request_.brick_lengths.empty()) return given_candidates();
    if (request_.access == Access::kMaps) return {shapes_.maps()};
    if (request_.access == Access::kSeries) return {shapes_.series()};
    axes_ = axes_in_play();
    std::vector<BrickChunk> chunks;
    const auto add = [&](const AxisList& volume, std::optional<size_t> frame_axis) {
      const BrickChunk chunk = shapes_.boxes(volume, frame_axis);
      if (std::ranges::count(chunks, chunk) == 0) chunks.push_back(chunk);
    };
    const bool four = axes_.size() == kRank;
    if (four) add(without(axes_, axes_[0]), axes_[0]);
    add(axes_, {});
    AxisList long_axes = axes_;
    std::erase_if(long_axes, [&](size_t axis) { return is_short(axis); });
    if (long_axes.empty()) return chunks;
    // Time or components come first or last far more often than between the axes of space.
    for (const size_t place : {1, 3, 2, 0}) {
      if (place >= axes_.size()) continue;
      const size_t axis = axes_[place];
      if (four || is_short(axis)) add(without(axes_, axis), axis);
      if (is_short(axis)) add(long_axes, axis);
    }
    return chunks;
  }

  // The lengths are settled, and only the frames' axis is open.
  std::vector<BrickChunk> given_candidates() {
    const Dims& lengths = request_.brick_lengths;
    if (lengths.size() < std::min<size_t>(rank_, 3)) {
      throw Error(Fault::kBadInput,
                  fmt::format("--brick {} has fewer lengths than it has axes; give {}",
                              shape_text(lengths), rank_));
    }
    AxisList axes(rank_);
    std::iota(axes.begin(), axes.end(), 0);
    if (lengths.size() == 3 && rank_ > 3) axes = last_long(shapes_.axes(), 3);
    const BrickChunk plain = shapes_.given(lengths, axes);
    std::ranges::copy_if(axes, std::back_inserter(axes_),
                         [&](size_t axis) { return plain.lengths[axis] > 1; });

    std::vector<BrickChunk> chunks;
    const auto add = [&](const BrickChunk& chunk) {
      const Fold fold = shapes_.fold(chunk);
      if (fold.is_tight() && fold.is_legal()) chunks.push_back(chunk);
    };
    const bool open = rank_ == shape_.size() && axes_.size() > 3;
    for (const size_t axis : axes_) {
      if (open && plain.lengths[axis] <= kMostGivenFrames) add({plain.lengths, axis});
      if (axis == axes_.front()) add(plain);
    }
    if (!chunks.empty()) return chunks;
    return {shapes_.tightened(plain)};
  }

  [[nodiscard]] bool mixes_levels(const BrickChunk& chunk) const {
    if (!level_axis_ || lone_axis_) return false;
    const Fold fold = shapes_.fold(chunk);
    const Index brick = fold.layout(chunk.lengths).brick;
    return fold.hull({{}, {1, 1, brick[2], brick[3]}}).count[*level_axis_] > 1;
  }

  void drop_slow(std::vector<BrickChunk>& chunks) const {
    const auto blocks = [&](const BrickChunk& chunk) { return shapes_.block_count(chunk); };
    const uint64_t fewest = blocks(std::ranges::min(chunks, {}, blocks));
    const uint64_t most = std::max(kFarFewer * fewest, product(shape_) / kThinBlockValues);
    std::erase_if(chunks, [&](const BrickChunk& chunk) { return blocks(chunk) > most; });
    if (chunks.size() > kMostTried) chunks.resize(kMostTried);
  }

  [[nodiscard]] BrickChunk best_of(const std::vector<BrickChunk>& chunks) const {
    std::vector<uint64_t> sizes;
    if (chunks.size() > 1 && samples_pay_) {
      sizes = samples_.encoded_bytes(chunks, axes_, last_long(axes_, 2));
    }
    // Samples that are next to constant tell nothing, so their bytes count for little.
    constexpr uint64_t kIdleBytes = 512;
    std::vector<double> costs;
    for (size_t i = 0; i < chunks.size(); ++i) {
      costs.push_back(kPlaceCost * static_cast<double>(i) +
                      kBlockCost * log_of(shapes_.block_count(chunks[i])) +
                      (sizes.empty() ? 0 : log_of(sizes[i] + kIdleBytes)));
    }
    return chunks[std::ranges::min_element(costs) - costs.begin()];
  }

  const Dims& shape_;
  size_t rank_;  // as the user counts it
  const Request& request_;
  std::optional<size_t> level_axis_;  // each plane of a brick has one index along it
  std::optional<size_t> lone_axis_;   // and each brick has along this
  bool may_join_;
  bool samples_pay_;
  ChunkShapes shapes_;
  BrickSamples samples_;
  AxisList axes_;  // along which the candidates differ
};

}  // namespace

BrickChunk choose_chunk(const SampleSource& source, Element element, const Dims& shape,
                        const Request& request, bool may_join) {
  const Decision decision = decide(request, element, shape);
  const auto choose = [&](std::optional<size_t> lone_axis) {
    return Chooser(source, element, shape, request, decision, lone_axis, may_join).choose();
  };
  // Errors are measured by brick, so a PSNR by level needs bricks that lie in one level.
  if (!decision.level_axis || !decision.bound.is_searched()) {
    if (std::optional<BrickChunk> chosen = choose({})) return std::move(*chosen);
  }
  return choose(decision.level_axis).value();
}

std::vector<BrickChunk> possible_chunks(const SampleSource& source, Element element,
                                        const Dims& shape) {
  return Chooser(source, element, shape, {}, {}, {}, /*may_join=*/false).shortlist();
}

}  // namespace cubelet::pipeline
