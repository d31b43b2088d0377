#include "pipeline/bricks/work_shapes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/number.hpp"
#include "pipeline/bricks/reshape.hpp"

namespace cubelet::pipeline {
namespace {

constexpr uint64_t kBrickValues = uint64_t{1} << 21;
constexpr uint64_t kLeastBrickValues = kBlockEdge * kBlockEdge * kBlockEdge;
constexpr uint64_t kLeastDepth = 4;  // one cell
// A brick's first frame has none to be predicted from, but to read one frame is to decode them all.
constexpr uint64_t kMostFrames = 20;
// What a system call costs, as bytes copied in the same time.
constexpr double kCallBytes = 4096;

double real(uint64_t n) { return static_cast<double>(n); }

// A multiple of the block's edge near `ideal`, or the whole axis, that leaves no thin last brick.
uint64_t choose_edge(uint64_t length, double ideal) {
  const auto cost = [&](uint64_t edge) {
    const uint64_t count = divide_up(length, edge);
    const double octaves = std::log2(real(edge) / ideal);
    const double unused = real(count * edge - length) / real(edge);
    // Small bricks compress worse, so too short counts for more than too long.
    return std::max(octaves, -1.5 * octaves) + 1.5 * unused / std::sqrt(real(count));
  };
  uint64_t best = std::min(length, kBlockEdge);
  for (uint64_t step = 2 * kBlockEdge; real(step) <= 2 * ideal; step += kBlockEdge) {
    const uint64_t edge = std::min(step, length);
    if (cost(edge) < cost(best)) best = edge;
    if (edge == length) break;
  }
  return best;
}

// Shares `value_count` among the axes, the shortest first, so that the others make up for it.
Index spread(Index lengths, uint64_t value_count, uint64_t max_depth) {
  const bool shallow = max_depth < lengths[1];
  lengths[1] = std::min(lengths[1], max_depth);
  std::array<int, 3> axes = {1, 2, 3};
  std::stable_sort(axes.begin() + (shallow ? 1 : 0), axes.end(),
                   [&](int a, int b) { return lengths[a] < lengths[b]; });
  Index brick = {1, 1, 1, 1};
  for (int i = 0; i < 3; ++i) {
    const double ideal = std::pow(real(value_count) / real(product(brick)), 1.0 / (3 - i));
    brick[axes[i]] = shallow && i == 0 ? max_depth : choose_edge(lengths[axes[i]], ideal);
  }
  return brick;
}

struct SlabLength {
  uint64_t length;
  double visits;  // to the average source chunk
};

// The lengths that a slab may have along one axis.
std::vector<SlabLength> extents(const Layout& layout, int axis) {
  const uint64_t length = layout.cover().count[axis];
  const uint64_t brick = layout.brick[axis];
  const uint64_t chunk = layout.source_chunk[axis];
  const uint64_t bricks = divide_up(length, brick);
  std::vector<uint64_t> counts = {bricks, std::min(bricks, chunk / std::gcd(brick, chunk))};
  for (uint64_t n = 1; n < bricks; n += divide_up<uint64_t>(n, 2)) counts.push_back(n);

  std::vector<SlabLength> result;
  const bool in_step = layout.region.start[axis] % std::gcd(brick, chunk) == 0;
  for (const uint64_t count : counts) {
    // Of the cuts between slabs, every `period`th falls between source chunks too.
    const uint64_t cuts = divide_up(bricks, count) - 1;
    const uint64_t period = chunk / std::gcd(count * brick, chunk);
    const uint64_t splits = cuts - (in_step ? cuts / period : 0);
    result.push_back(
        {std::min(length, count * brick), 1 + real(splits) / real(divide_up(length, chunk))});
  }
  return result;
}

// One frame of a brick that has this many, for a volume of these lengths.
Index choose_frame(const Layout& layout, const Index& lengths, uint64_t memory_bytes,
                   uint64_t frame_count) {
  uint64_t value_count =
      divide_up(std::clamp(memory_bytes / std::max<uint64_t>(layout.bytes(16), 64),
                           kLeastBrickValues, kBrickValues),
                frame_count);
  value_count = std::max(value_count, kLeastBrickValues);
  const auto is_legal = [&](const Index& frame) {
    return block_count(frame) * frame_count <= kMaxBrickBlocks;
  };
  if (product(lengths) <= 2 * value_count && is_legal(lengths)) return lengths;

  Index brick = spread(lengths, value_count, UINT64_MAX);
  while (!is_legal(brick) && value_count > 1) brick = spread(lengths, value_count /= 2, UINT64_MAX);

  // A slab is at least one brick deep, and should be at least one source chunk wide.
  const uint64_t plane_bytes =
      layout.bytes(frame_count * std::max(layout.source_chunk[2], brick[2]) *
                   std::max(layout.source_chunk[3], brick[3]));
  const uint64_t planes = host_slab_budget(memory_bytes) / plane_bytes;
  const uint64_t depth = planes >= kBlockEdge ? planes / kBlockEdge * kBlockEdge
                                              : std::max(std::bit_floor(planes), kLeastDepth);
  if (depth >= brick[1] || depth < layout.source_chunk[1]) return brick;
  const Index shallow = spread(lengths, value_count, depth);
  return is_legal(shallow) ? shallow : brick;
}

// Shortens a line or a plane to a length that folds into whole blocks. What is left over at the
// volume's end may not fold, so that is kept short.
void make_foldable(Index& brick, const Index& lengths) {
  const Index plain = brick;
  const uint64_t unit = plain[2] > 1 ? kBlockEdge : kBlockEdge * kBlockEdge;
  for (const int axis : {2, 3}) {
    const uint64_t length = lengths[axis];
    Index other = plain;
    other[axis] = length / divide_up(length, plain[axis]) / unit * unit;
    if (other[axis] == 0) continue;
    if (2 * folded_block_count(lengths, other) < folded_block_count(lengths, brick)) brick = other;
  }
}

}  // namespace

uint64_t folded_block_count(const Index& volume, const Index& brick) {
  // Along each axis a brick is whole or is the last.
  uint64_t blocks = 0;
  for (int last = 0; last < 8; ++last) {
    Index part = brick;
    uint64_t count = volume[0];
    for (int axis = 1; axis < kRank; ++axis) {
      if ((last >> (axis - 1) & 1) != 0) {
        part[axis] = volume[axis] % brick[axis];
      } else {
        count *= volume[axis] / brick[axis];
      }
    }
    if (count == 0 || product(part) == 0) continue;
    blocks += count * block_count(reshape(shape_of(brick), shape_of(part)).brick);
  }
  return blocks;
}

uint64_t choose_frame_count(uint64_t length) {
  if (length == 0) return 1;
  return divide_up(length, divide_up(length, kMostFrames));
}

Index choose_brick(const Layout& layout, uint64_t memory_bytes, uint64_t frame_count) {
  Index lengths = {1, 1, 1, 1};
  for (int axis = 1; axis < kRank; ++axis) {
    lengths[axis] = std::max<uint64_t>(1, layout.whole.count[axis]);
  }
  Index brick = choose_frame(layout, lengths, memory_bytes, frame_count);
  if (brick[1] == 1) make_foldable(brick, lengths);
  brick[0] = frame_count;
  return brick;
}

Index choose_slab(const Layout& layout, uint64_t budget_bytes,
                  std::optional<uint64_t> batch_values) {
  const Index whole = layout.cover().count;
  const bool contiguous = product(layout.source_chunk) == 1;
  const double enough_values = real(std::max(batch_values.value_or(0), kBrickValues / 2));
  // Relative to the time of reading each source chunk once, in one run.
  const auto cost = [&](const Index& slab) {
    uint64_t run = slab[3];
    for (int axis = 3; axis > 0 && slab[axis] == whole[axis]; --axis) run *= slab[axis - 1];
    const double values = real(product(slab));
    const double calls = contiguous ? kCallBytes / real(layout.bytes(run)) : 0;
    const double small_batches = 0.25 * std::max(0.0, 1 - values / enough_values);
    const double page_faults = 0.2 * real(layout.bytes(product(slab))) / real(budget_bytes + 1);
    // A CPU gets a slab's pages about as quickly as it reads into them, which tells on small files.
    const double first_use = contiguous && !batch_values ? values / real(product(whole)) : 0;
    return 1 + calls + small_batches + page_faults + first_use;
  };

  const std::array options = {extents(layout, 0), extents(layout, 1), extents(layout, 2),
                              extents(layout, 3)};
  const Grid choices(
      {{}, {options[0].size(), options[1].size(), options[2].size(), options[3].size()}},
      {1, 1, 1, 1});
  Index best = Box::whole(layout.brick).meet(Box::whole(whole)).count;
  double least_cost = HUGE_VAL;
  for (uint64_t i = 0; i < choices.size(); ++i) {
    const Index choice = choices[i].start;
    Index slab;
    double visits = 1;
    for (int axis = 0; axis < kRank; ++axis) {
      slab[axis] = options[axis][choice[axis]].length;
      visits *= options[axis][choice[axis]].visits;
    }
    if (layout.bytes(product(slab)) > budget_bytes || visits * cost(slab) >= least_cost) continue;
    least_cost = visits * cost(slab);
    best = slab;
  }
  return best;
}

Grid cut_pieces(const Layout& layout, const Box& area, uint64_t piece_bytes) {
  Index piece;
  Index origin;
  Index held;  // of a piece, within the area
  for (int axis = 0; axis < kRank; ++axis) {
    const uint64_t chunk = layout.source_chunk[axis];
    origin[axis] = area.start[axis] - (area.start[axis] - layout.region.start[axis]) % chunk;
    piece[axis] = chunk;
    held[axis] = std::max<uint64_t>(1, std::min(chunk, area.count[axis]));
  }
  for (int axis = kRank - 1; axis >= 0; --axis) {
    const uint64_t room = piece_bytes / layout.bytes(product(held) / held[axis]);
    if (room < area.count[axis]) {
      piece[axis] *= std::max<uint64_t>(1, room / piece[axis]);
      break;
    }
    held[axis] = std::max<uint64_t>(1, area.count[axis]);
    piece[axis] = area.start[axis] - origin[axis] + held[axis];
  }
  return {area, piece, origin};
}

}  // namespace cubelet::pipeline
