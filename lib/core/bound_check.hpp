// Holds the bound: finds the values that need a correction, and those that must be stored exactly.
#pragma once

#include "core/converters.hpp"
#include "core/team.hpp"

namespace cubelet {

// While a block is checked, notes().words holds two masks.
CUBELET_HOST_DEVICE uint32_t* correction_rows(BlockNotes& notes) { return notes.words; }
CUBELET_HOST_DEVICE uint32_t* exact_rows(BlockNotes& notes) { return notes.words + kBlockRows; }

template <class Real>
CUBELET_HOST_DEVICE Real correction_steps(Real wanted, Real decoded) {
  return clamp(nearest((wanted - decoded) * Real{0.5}), Real{-32767}, Real{32767});
}

template <class Real>
CUBELET_HOST_DEVICE Real corrected(Real decoded, Real steps) {
  return fma(Real{2}, steps, decoded);
}

template <class Team>
CUBELET_HOST_DEVICE void clear_outliers(Team& team) {
  team.items(2 * kBlockRows, [rows = team.notes().words](int row) { rows[row] = 0; });
}

// Runs the decoder's last steps on its work values in tile(), and tests each result in the stored
// type. Where one needs a correction, that takes its place in tile(). It follows clear_outliers.
template <class Team>
CUBELET_HOST_DEVICE void check_bound(Team& team, const View& values, const BlockHeader& header,
                                     const ValueMap& map) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  Real* tile = team.tile();
  BlockNotes* notes = &team.notes();
  const auto level = static_cast<Real>(header.level);
  const bool corrects = map.error_mode != ErrorMode::kAverage;
  with_converter<Real, true>(map, [&]<class Converter>(const Converter converter) {
    using Word = typename Converter::Word;
    const auto is_good = [=](int z, int y, int x, Real work, Word original) {
      const Word bits = converter.from_work(work + level, is_set(notes->negative, z, y, x));
      return (bits == original) | converter.holds(bits, original);
    };
    team.mark(
        values, [=](int z, int y, int x) { return converter.read(values, z, y, x); },
        [=](int z, int y, int x, Word original) {
          return is_good(z, y, x, tile[Layout::at(z, y, x)], original) ? 0U : 1U;
        },
        correction_rows(*notes), exact_rows(*notes));
    if (header.masked) {
      team.items(kBlockRows, [=](int row) { correction_rows(*notes)[row] &= ~notes->mask[row]; });
    }
    // The few that fail get a correction, and are tested again.
    team.marked(correction_rows(*notes), [=](int position) {
      const auto [z, y, x] = place_of(position);
      Real& slot = tile[Layout::at(z, y, x)];
      const Word original = converter.read(values, z, y, x);
      const Real steps = corrects ? correction_steps(converter.to_work(original) - level, slot) : 0;
      if (!is_good(z, y, x, corrected(slot, steps), original)) {
        correction_rows(*notes)[z * kEdge + y] &= ~(1U << x);
        exact_rows(*notes)[z * kEdge + y] |= 1U << x;
      }
      slot = steps;
    });
  });
}

// Missing values other than the block's pattern are stored exactly.
template <class Team>
CUBELET_HOST_DEVICE void check_missing(Team& team, const BlockJob& job) {
  BlockNotes& notes = team.notes();
  team.marked(notes.mask, [&](int position) {
    const auto [z, y, x] = place_of(position);
    const uint64_t bits = AnyConverter<float>::read(job.values, z, y, x);
    exact_rows(notes)[z * kEdge + y] |= (bits != job.start.pattern ? 1U : 0U) << x;
  });
}

struct Errors {
  double relative_squares = 0;  // in bounds
  double worst = 0;
};

// After check_bound, under ErrorMode::kAverage.
template <class Team>
CUBELET_HOST_DEVICE Errors measure_errors(Team& team, const View& values, const BlockHeader& header,
                                          const ValueMap& map) {
  using Real = typename Team::Real;
  const Real* tile = team.tile();
  BlockNotes* notes = &team.notes();
  const auto level = static_cast<Real>(header.level);
  const double per_bound = 1 / map.bound;
  double squares = 0;
  double worst = 0;
  with_converter<Real>(map, [&](const auto converter) {
    team.each(values, [&](int z, int y, int x) {
      if (is_set(notes->mask, z, y, x) || is_set(exact_rows(*notes), z, y, x)) return;
      const auto bits = converter.from_work(tile[Team::Layout::at(z, y, x)] + level, false);
      const double error = converter.distance(bits, converter.read(values, z, y, x));
      squares += (error * per_bound) * (error * per_bound);
      worst = max(worst, error);
    });
  });
  return {team.sum(squares), team.most(worst)};
}

template <class Team>
CUBELET_HOST_DEVICE int count_marks(Team& team, const uint32_t* rows) {
  int count = 0;
  team.items(kBlockRows, [&](int row) { count += count_ones(rows[row]); });
  return team.sum(count);
}

// Lists entry(position) for each marked position, in the arena.
template <class Team, class MakeEntry>
CUBELET_HOST_DEVICE Extent list_marks(Team& team, const uint32_t* rows, int count,
                                      MakeEntry entry) {
  using Entry = decltype(entry(0));
  if (count == 0) return {};
  const Extent extent = team.allocate(count * sizeof(Entry));
  if (auto* list = reinterpret_cast<Entry*>(team.address(extent))) {
    team.numbered(rows, [=](int i, int position) { list[i] = entry(position); });
  }
  return extent;
}

}  // namespace cubelet
