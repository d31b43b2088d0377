#include "base/sample.hpp"

#include <cmath>
#include <numbers>
#include <utility>

#include "base/buffer.hpp"

namespace cubelet {
namespace {

constexpr uint64_t kValuesPerRead = uint64_t{1} << 21;

struct Stretch {
  uint64_t first;
  uint64_t end;
};

// Runs that share a cell are read together, so that it is inflated once.
std::vector<Stretch> stretches_of(const Dims& starts, uint64_t run, uint64_t cell) {
  std::vector<Stretch> stretches;
  for (const uint64_t start : starts) {
    if (!stretches.empty() && (stretches.back().end - 1) / cell == start / cell) {
      stretches.back().end = start + run;
    } else {
      stretches.push_back({start, start + run});
    }
  }
  return stretches;
}

}  // namespace

Dims SamplePlaces::shape() const {
  Dims lengths = run;
  for (size_t i = 0; i < lengths.size(); ++i) lengths[i] *= starts[i].size();
  return lengths;
}

Dims reading_cell(const Array& array, const Dims& shape) {
  constexpr uint64_t kLeastReadValues = 2048;
  const Dims chunk = array.chunk();
  return product(chunk) > 1 ? chunk : tile_shape(shape, chunk, kLeastReadValues);
}

Dims spread_numbers(uint64_t count, uint64_t among) {
  Dims numbers;
  for (uint64_t i = 0; i < count; ++i) {
    const auto share = [&](uint64_t k) { return static_cast<uint64_t>(Real(k) * among / count); };
    const double place = std::fmod(0.5 + static_cast<double>(i) * std::numbers::phi, 1);
    numbers.push_back(share(i) + static_cast<uint64_t>(place * Real(share(i + 1) - share(i))));
  }
  return numbers;
}

SamplePlaces spread_places(const Dims& shape, const Dims& run, const Dims& cell,
                           SampleLimits limits) {
  const size_t rank = shape.size();
  const Dims grid = grid_of(shape, run);
  const Dims cells_of_run = grid_of(run, cell);
  const auto costs = [&](const Dims& counts) {
    Real values = 1;
    Real read = 1;
    for (size_t i = 0; i < rank; ++i) {
      values *= std::min(counts[i] * run[i], shape[i]);
      read *= std::min<Real>(Real(counts[i]) * cells_of_run[i] * cell[i], shape[i]);
    }
    return std::pair(values, read);
  };
  Dims counts(rank, 1);
  const Real most_read = std::max<Real>(limits.read_count, costs(counts).second);
  for (bool grew = true; std::exchange(grew, false);) {
    for (size_t i = 0; i < rank; ++i) {
      Dims more = counts;
      more[i] = std::min(grid[i], counts[i] + 1 + counts[i] / 16);
      const auto [values, read] = costs(more);
      if (more == counts || values > limits.value_count || read > most_read) continue;
      counts = more;
      grew = true;
    }
  }
  SamplePlaces places{run, {}};
  for (size_t i = 0; i < rank; ++i) {
    const bool whole = counts[i] == grid[i];
    if (whole) places.run[i] = shape[i];
    places.starts.push_back(whole ? Dims{0} : spread_numbers(counts[i], shape[i] / run[i]));
    for (uint64_t& start : places.starts.back()) start *= run[i];
  }
  return places;
}

Sample::Sample(ArrayReader& source, const Dims& source_shape, Element element, SamplePlaces places)
    : MemoryReader({}, element.size()),
      element_(element),
      places_(std::move(places)),
      shape_(places_.shape()),
      bytes_(product(shape_, element.size())) {
  values_ = Strided::dense(bytes_.data(), shape_, size_);
  const Dims cell = reading_cell(source, source_shape);
  const Dims ones = filled_like(shape_, 1);
  std::vector<std::vector<Stretch>> stretches;
  Dims counts;
  for (size_t i = 0; i < shape_.size(); ++i) {
    stretches.push_back(stretches_of(places_.starts[i], places_.run[i], cell[i]));
    counts.push_back(stretches.back().size());
  }
  Buffer buffer;
  const auto read_cells = [&](const Slab& cells) {
    const GridOf<Dims> parts(cells, tile_shape(cells.count, ones, kValuesPerRead), cells.start);
    for (uint64_t i = 0; i < parts.size(); ++i) {
      const Slab part = parts[i];
      const auto room = buffer.take(product(part.count, element.size()));
      const Strided values = Strided::dense(room.data(), part.count, element.size());
      source.read(part, values);
      take_from(part, values);
    }
  };
  for_each_cell(Slab::whole(counts), ones, [&](const Slab& which) {
    Slab hull = which;
    for (size_t i = 0; i < hull.rank(); ++i) {
      const Stretch stretch = stretches[i][which.start[i]];
      hull.start[i] = stretch.first;
      hull.count[i] = stretch.end - stretch.first;
    }
    for_each_cell(hull, tile_shape(source_shape, cell, kValuesPerRead),
                  [&](const Slab& tile) { read_cells(tile.meet(hull)); });
  });
}

void Sample::take_from(const Slab& part, const Strided& values) {
  Slab met = part;  // the numbers of the runs that it meets
  for (size_t i = 0; i < part.rank(); ++i) {
    const Dims& starts = places_.starts[i];
    const auto first = std::ranges::partition_point(
        starts, [&](uint64_t start) { return start + places_.run[i] <= part.start[i]; });
    met.start[i] = first - starts.begin();
    met.count[i] = std::ranges::lower_bound(starts, part.start[i] + part.count[i]) - first;
  }
  for_each_cell(met, filled_like(shape_, 1), [&](const Slab& which) {
    Slab crossing{which.start, places_.run};
    for (size_t i = 0; i < part.rank(); ++i) crossing.start[i] = places_.starts[i][which.start[i]];
    const Slab from = crossing.meet(part);
    Slab to = from.relative_to(crossing.start);
    for (size_t i = 0; i < part.rank(); ++i) to.start[i] += which.start[i] * places_.run[i];
    copy_values(values_.at(to, filled_like(shape_, 0)), values.at(from, part.start), from.count,
                element_.size(), /*swap_bytes=*/false);
  });
}

Sample::Sample(ArrayReader& source, Element element, const Slab& slab)
    : MemoryReader({}, element.size()),
      element_(element),
      shape_(slab.count),
      bytes_(product(shape_, size_)) {
  source.read(slab, values_ = Strided::dense(bytes_.data(), shape_, size_));
}

}  // namespace cubelet
