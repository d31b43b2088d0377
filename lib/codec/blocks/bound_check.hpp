// Holds the bound: finds the values that need a correction, and those that must be stored exactly.
//
// A Team that is kSolo has nudge(z, converter, failed, nudged). If that returns true, it has nudged
// the values of a plane that this mends, and has marked those and the others that fail.
#pragma once

#include "codec/blocks/nudges.hpp"
#include "codec/blocks/tile_io.hpp"

namespace cubelet {

inline constexpr int kMaxCorrectionWidth = 16;

// While a block is checked, the scratch of notes() holds a mask for each of the first three lists.
CUBELET_HOST_DEVICE uint32_t* outlier_rows(BlockNotes& notes, int list) {
  return list == kValueList ? reinterpret_cast<uint32_t*>(notes.reals)
                            : notes.words + list * kBlockRows;
}

// Beside them: which nudges are downward.
CUBELET_HOST_DEVICE uint32_t* falling_rows(BlockNotes& notes) {
  return outlier_rows(notes, kValueList) + kBlockRows;
}

// By position.
template <class Team>
CUBELET_HOST_DEVICE int16_t* correction_steps(Team& team) {
  return reinterpret_cast<int16_t*>(team.spare(kOddsSpare));
}

template <class Real>
CUBELET_HOST_DEVICE Real corrected(Real decoded, int steps) {
  return steps == 0 ? 0 : fma(Real{2}, static_cast<Real>(steps), decoded);
}

template <class Real>
CUBELET_HOST_DEVICE Real steps_between(Real decoded, Real wanted) {
  return nearest((wanted - decoded) * Real{0.5});
}

struct CorrectionRules {
  bool keeps_zeros;
  bool sinks_zeros;
  bool corrects = true;  // otherwise only zeros and pinned extremes are
};

struct Correction {
  int steps;
  bool mends;

  [[nodiscard]] CUBELET_HOST_DEVICE bool is_nudge() const {
    return mends && (steps == 1 || steps == -1);
  }
};

// For a work value that fails is_good(work).
template <class Real, class IsGood>
CUBELET_HOST_DEVICE Correction find_correction(Real work, Real wanted, CorrectionRules rules,
                                               int pull, IsGood is_good) {
  const bool zero = rules.keeps_zeros && wanted == 0;
  const Real miss = clamp(steps_between(work, wanted), Real{-32766}, Real{32766});
  const int to_zero = rules.sinks_zeros && work <= 2 ? -1 : 0;
  const int steps =
      zero ? to_zero : (rules.corrects || pull != 0 ? static_cast<int>(miss) + pull : 0);
  return {steps, (zero || steps != 0) && is_good(corrected(work, steps))};
}

template <class Team>
CUBELET_HOST_DEVICE void clear_outliers(Team& team) {
  BlockNotes* notes = &team.notes();
  team.items(kBlockRows, [=](int row) {
    CUBELET_UNROLL
    for (int list = 0; list <= kValueList; ++list) outlier_rows(*notes, list)[row] = 0;
    falling_rows(*notes)[row] = 0;
  });
}

// Runs the decoder's last steps on its work values in tile(), tests each result in the stored type,
// and corrects those that fail. It follows clear_outliers.
template <class Team>
CUBELET_STAGE void check_bound(Team& team) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  const SharedState& shared_state = team.shared_state();
  const View values = shared_state.site.values;
  Real* tile = team.tile();
  BlockNotes* notes = &team.notes();
  int16_t* all_steps = correction_steps(team);
  const CorrectionRules rules{shared_state.map.anchored, shared_state.plan.sinks_zeros,
                              shared_state.map.error_mode != ErrorMode::kAverage};
  const bool pinned = shared_state.plan.pinned;
  each_converted_plane(
      team, shared_state.map.fill_in_range || pinned, [&]<class C>(int z, const C converter) {
        using Word = typename C::Word;
        const auto is_good = [=](int y, int x, Real work, Word original) {
          return converter.holds(converter.from_work(work, is_set(notes->second, z, y, x)),
                                 original);
        };
        uint32_t* nudges = outlier_rows(*notes, kNudgeList) + z * kEdge;
        [[maybe_unused]] uint32_t nudged[kEdge];
        bool has_nudged = false;
        if constexpr (Team::kSolo) has_nudged = team.nudge(z, converter, nudges, nudged);
        if (!has_nudged) {
          team.mark(
              values, z, [=](int y, int x) { return converter.read(values, z, y, x); },
              [=](int y, int x, Word original) {
                return !is_good(y, x, tile[Layout::at(z, y, x)], original);
              },
              nudges);
        }
        // The few that fail get a correction, and are tested again.
        team.marked_in_plane(values.shape.y, nudges, notes->mask + z * kEdge, [&](int y, int x) {
          Real& slot = tile[Layout::at(z, y, x)];
          const Word original = converter.read(values, z, y, x);
          const Correction found =
              find_correction(slot, converter.to_work(original), rules,
                              pinned ? shared_state.map.pull(original) : 0,
                              [=](Real work) { return is_good(y, x, work, original); });
          const auto [steps, mends] = found;
          if (mends) slot = corrected(slot, steps);
          falling_rows(*notes)[z * kEdge + y] |= (steps < 0 ? 1U : 0U) << x;
          if (found.is_nudge()) return;
          all_steps[PlainLayout::at(z, y, x)] = static_cast<int16_t>(steps);
          nudges[y] &= ~(1U << x);
          outlier_rows(*notes, mends ? kCorrectionList : kValueList)[z * kEdge + y] |= 1U << x;
        });
        if constexpr (Team::kSolo) {
          if (has_nudged) team.lanes(values.shape.y, [&](int y) { nudges[y] |= nudged[y]; });
        }
      });
}

// Missing values other than the block's patterns are stored exactly.
template <class Team>
CUBELET_STAGE void check_missing(Team& team) {
  const SharedState& shared_state = team.shared_state();
  BlockNotes& notes = team.notes();
  team.marked(notes.mask, [&](int position) {
    const auto [z, y, x] = place_of(position);
    const uint64_t bits = read_bits(shared_state.site.values, z, y, x);
    if (bits == shared_state.plan.patterns[0] || bits == shared_state.plan.patterns[1]) return;
    outlier_rows(notes, kValueList)[position >> 5] |= 1U << x;
  });
}

struct Errors {
  double relative_squares = 0;  // in bounds
  double worst = 0;

  CUBELET_HOST_DEVICE void add(double error, double per_bound) {
    relative_squares += (error * per_bound) * (error * per_bound);
    worst = max(worst, error);
  }
};

// After check_bound, under ErrorMode::kAverage.
template <class Team>
CUBELET_STAGE Errors measure_errors(Team& team) {
  const SharedState& shared_state = team.shared_state();
  const View values = shared_state.site.values;
  const auto* tile = team.tile();
  BlockNotes* notes = &team.notes();
  Errors own;
  each_converted_plane(team, false, [&](int z, const auto converter) {
    const double bound = shared_state.map.scale_of(shared_state.site.first_plane + z).bound;
    const double per_bound = bound > 0 ? 1 / bound : 0;
    team.plane(
        values, z, [=](int y, int x) { return converter.read(values, z, y, x); },
        [&](int y, int x, auto original) {
          if (is_set(notes->mask, z, y, x) || is_set(outlier_rows(*notes, kValueList), z, y, x))
            return;
          const auto bits = converter.from_work(tile[Team::Layout::at(z, y, x)], false);
          own.add(converter.distance(bits, original), per_bound);
        });
  });
  return {team.sum(own.relative_squares), team.most(own.worst)};
}

template <class Team>
CUBELET_STAGE void write_nudges(Team& team) {
  SharedState& shared_state = team.shared_state();
  write_nudges(team, shared_state.pool, shared_state.site.values.shape,
               outlier_rows(team.notes(), kNudgeList), falling_rows(team.notes()),
               shared_state.code);
}

// Writes the list of corrections or of values to the shared state's code.
template <class Team>
CUBELET_STAGE void write_outliers(Team& team, int list) {
  SharedState& shared_state = team.shared_state();
  const View values = shared_state.site.values;
  const uint32_t* rows = outlier_rows(team.notes(), list);
  const int16_t* steps = correction_steps(team);
  const auto number = [=](int position) -> uint64_t {
    if (list == kCorrectionList) return zigzag<int32_t>(steps[position]);
    return read_bits(values, position >> 10, position >> 5 & 31, position & 31);
  };
  int width = 8 * size_of(values.type);
  if (list == kCorrectionList) {
    uint32_t used = 0;
    team.marked(rows, [&](int position) { used |= static_cast<uint32_t>(number(position)); });
    width = bit_length(team.any_bits(used));
  }
  write_list(team, shared_state.pool, values.shape, rows, list, width, number, shared_state.code);
}

}  // namespace cubelet
