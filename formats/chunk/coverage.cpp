#include "formats/chunk/coverage.hpp"

#include <numeric>

#include "base/number.hpp"

namespace cubelet {
namespace {

// Whole chunks often end in a few blank planes, such as a boundary's.
constexpr uint64_t kBorderShare = 8;
// A part up to this share of the chunk is thin.
constexpr uint64_t kSliceShare = 16;

// For each index along each axis, how many values there are not blank.
using Counts = std::array<Dims, kRank>;

template <class Word>
Counts count_written(std::span<const Word> values, const Index& lengths, Word blank) {
  Counts counts;
  for (int axis = 0; axis < kRank; ++axis) counts[axis].resize(lengths[axis]);
  uint64_t* along_row = counts[3].data();
  const uint64_t length = lengths[3];
  for (uint64_t row = 0; row < values.size() / length; ++row) {
    const Word* first = values.data() + row * length;
    uint64_t in_row = 0;
    for (uint64_t x = 0; x < length; ++x) {
      along_row[x] += first[x] != blank;
      in_row += first[x] != blank;
    }
    counts[2][row % lengths[2]] += in_row;
    counts[1][row / lengths[2] % lengths[1]] += in_row;
    counts[0][row / lengths[2] / lengths[1]] += in_row;
  }
  return counts;
}

void judge_axis(const Dims& counts, bool expects_edge, int axis, Coverage& coverage) {
  const auto written = [](uint64_t count) { return count > 0; };
  const uint64_t first = std::ranges::find_if(counts, written) - counts.begin();
  const uint64_t end = counts.rend() - std::find_if(counts.rbegin(), counts.rend(), written);
  if (end == 0) return;
  // Features fade out, where a write stops short.
  const uint64_t mean = std::accumulate(counts.begin(), counts.end(), uint64_t{0}) / (end - first);
  const auto is_cut = [&](uint64_t index) { return 2 * counts[index] >= mean; };

  uint64_t& extent = coverage.extent[axis];
  if (expects_edge || end > std::max<uint64_t>(1, extent / kSliceShare)) extent = end;
  coverage.has_blank_planes |= first > 0 || end < extent;
  coverage.partial |= (kBorderShare * (extent - end) > extent && is_cut(end - 1)) ||
                      (2 * first > extent && is_cut(first));
}

}  // namespace

Coverage coverage_of(const ChunkFormat& format, ByteSpan values, const std::vector<uint64_t>& fills,
                     bool expects_edge) {
  const auto is_blank = [&](uint64_t bits) {
    return bits == 0 || !is_finite(format.type, bits) || std::ranges::count(fills, bits) > 0;
  };
  Coverage coverage{format.lengths};
  with_storage(format.type, [&]<class S>(S) {
    const auto words = words_of<S>(values);
    const auto blank = is_blank(words.back()) ? words.back() : words.front();
    if (!is_blank(blank)) return;
    coverage.blank_bits = blank;
    const Counts counts = count_written(words, format.lengths, blank);
    for (int axis = 0; axis < kRank; ++axis) {
      judge_axis(counts[axis], expects_edge, axis, coverage);
    }
  });
  return coverage;
}

}  // namespace cubelet
