#include "guards/probe.hpp"

#include <cmath>
#include <cstring>

namespace cubelet {
namespace {

constexpr uint64_t kRunLength = 8;
constexpr uint64_t kSpreadRuns = 1024;
constexpr uint64_t kMostCoveringRuns = 2 * kSpreadRuns;

// The last axis that holds a whole run, or else the longest.
size_t run_axis_of(const Dims& shape) {
  size_t axis = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] >= std::min(shape[axis], kRunLength)) axis = i;
  }
  return axis;
}

// In units of 2^-64. Multiples of the roots of primes cover each axis evenly, and are in step with
// neither each other nor any period of the data.
uint64_t phase_step(size_t axis) {
  constexpr std::array<double, kMaxRank + 1> kPrimes = {
      2,  3,  5,  7,  13, 19, 29, 31, 11,  17,  23,  37,  41,  43,  47,  53, 59,
      61, 67, 71, 73, 79, 83, 89, 97, 101, 103, 107, 109, 113, 127, 131, 137};
  const double root = std::sqrt(kPrimes.at(axis));
  return static_cast<uint64_t>(std::ldexp(root - std::floor(root), 64));
}

uint64_t index_at_phase(uint64_t phase, uint64_t length) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(phase) * length >> 64);
}

}  // namespace

ProbePlaces::ProbePlaces(Dims shape) : shape_(std::move(shape)) {
  if (shape_.empty() || product(shape_) == 0) return;
  run_axis_ = run_axis_of(shape_);
  run_length_ = std::min(shape_[run_axis_], kRunLength);
  Dims grid = shape_;
  grid[run_axis_] = (shape_[run_axis_] + run_length_ - 1) / run_length_;
  last_overlap_ = grid[run_axis_] * run_length_ - shape_[run_axis_];
  std::vector<uint32_t> other_axes;
  for (uint32_t axis = 0; axis < shape_.size(); ++axis) {
    if (axis != run_axis_ && shape_[axis] > 1) other_axes.push_back(axis);
  }
  corners_.reserve(std::min(product(grid), kMostCoveringRuns) * shape_.size());
  product(grid) <= kMostCoveringRuns ? cover(grid, other_axes) : spread(grid, other_axes);
}

void ProbePlaces::add_run(const Dims& cell) {
  corners_.insert(corners_.end(), cell.begin(), cell.end());
  corners_[run_count_++ * cell.size() + run_axis_] =
      std::min(cell[run_axis_] * run_length_, shape_[run_axis_] - run_length_);
}

void ProbePlaces::cover(const Dims& grid, const std::vector<uint32_t>& other_axes) {
  const Dims pitch = Strided::dense(nullptr, grid, 1).pitch_bytes;
  const auto count = static_cast<uint32_t>(product(grid));
  Dims cell(grid.size());
  for (uint32_t run = 0; run < count; ++run) {
    for (size_t axis = 0; axis < grid.size(); ++axis) cell[axis] = run / pitch[axis] % grid[axis];
    add_run(cell);
    for (const uint32_t axis : other_axes) {
      if (cell[axis] > 0)
        neighbours_.push_back({run - static_cast<uint32_t>(pitch[axis]), run, axis});
    }
  }
}

// Runs come in pairs, and the pairs take turns among the other axes.
void ProbePlaces::spread(const Dims& grid, const std::vector<uint32_t>& other_axes) {
  Dims steps;
  for (size_t axis = 0; axis < grid.size(); ++axis) steps.push_back(phase_step(axis));
  Dims cell(grid.size());
  neighbours_.reserve(kSpreadRuns / 2);
  for (uint64_t site = 1; run_count_ < kSpreadRuns; ++site) {
    for (size_t axis = 0; axis < grid.size(); ++axis) {
      cell[axis] = index_at_phase(site * steps[axis], grid[axis]);
    }
    if (other_axes.empty()) {
      add_run(cell);
      continue;
    }
    const uint32_t axis =
        other_axes[index_at_phase(site * phase_step(kMaxRank), other_axes.size())];
    const auto first = static_cast<uint32_t>(run_count_);
    neighbours_.push_back({first, first + 1, axis});
    cell[axis] = std::min(cell[axis], grid[axis] - 2);
    add_run(cell);
    ++cell[axis];
    add_run(cell);
  }
}

Probe::Probe(Type value_type, const Dims& shape)
    : type(value_type),
      places(shape),
      values(places.value_count() * size_of(type)),
      seen(places.value_count()) {}

void Probe::take(const Slab& slab, const Strided& from) {
  const size_t size = size_of(type);
  const size_t along = places.run_axis();
  for (size_t run = 0; run < places.run_count(); ++run) {
    const std::span<const uint64_t> corner = places.corner(run);
    uint64_t offset = 0;
    bool meets = true;
    for (size_t axis = 0; meets && axis < corner.size(); ++axis) {
      if (axis == along) continue;
      meets = corner[axis] - slab.start[axis] < slab.count[axis];
      offset += (corner[axis] - slab.start[axis]) * from.pitch_bytes[axis];
    }
    for (size_t i = 0; meets && i < places.run_length(); ++i) {
      const uint64_t step = corner[along] + i - slab.start[along];
      if (step >= slab.count[along]) continue;
      const size_t index = run * places.run_length() + i;
      const auto place = static_cast<int64_t>(offset + step * from.pitch_bytes[along]);
      std::memcpy(&values[index * size], from.data + place, size);
      seen[index] = 1;
    }
  }
}

}  // namespace cubelet
