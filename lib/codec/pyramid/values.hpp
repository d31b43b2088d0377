// Between a brick's stored values and its work values, which lie in raster order.
#pragma once

#include "codec/pyramid/passes.hpp"

namespace cubelet::pyramid {

inline constexpr float kLargestCount = 65535;

CUBELET_HOST_DEVICE View value_at(const BrickJob& job, int index) {
  const Shape shape = job.values.shape;
  const int row = index / shape.x;
  const int plane = row / shape.y;
  return job.frame(plane / shape.z).window({plane % shape.z, row % shape.y, index % shape.x}, {});
}

// Which of a value's two forms a loop reads.
enum Reads : uint8_t { kReadsStored = 1, kReadsWork = 2, kReadsBoth = 3 };

// Calls body(converter, bits, work value, index in raster order) for every value. Unless the stored
// values are read, it returns the bits to store.
template <class S, Reads kReads, class Team, class Body>
CUBELET_HOST_DEVICE void each_stored(Team& team, const BrickJob& job, const ValueMap& map,
                                     const float* work, Body body) {
  using Bits = typename S::Bits;
  using Converter = Linear<S, float>;
  const Shape shape = job.values.shape;
  const Converter usual(map, map.scale_of(0));
  const auto row_of = [values = job.values, frame_pitch = job.frame_pitch](Spot in_frames, int y) {
    return reinterpret_cast<Bits*>(values.data) + in_frames.y * frame_pitch +
           in_frames.x * values.plane_pitch + y * values.row_pitch;
  };
  const auto fetch = [=](const Bits* stored, int i) {
    return Fetched<typename S::Word, float>{(kReads & kReadsStored) != 0 ? *stored : Bits{0},
                                            (kReads & kReadsWork) != 0 ? work[i] : 0};
  };
  const auto use = [&](const Converter& converter, Bits* stored, int i, auto own) {
    if constexpr (kReads == kReadsWork) {
      *stored = static_cast<Bits>(body(converter, own.first, own.second, i));
    } else {
      body(converter, own.first, own.second, i);
    }
  };
  const SpotFinder planes({1, job.frame_count, shape.z});
  if constexpr (Team::kSolo) {
    for (int z = 0; z < job.frame_count * shape.z; ++z) {
      const Converter converter = map.by_plane ? Converter(map, map.planes[z]) : usual;
      team.rows(shape.y, [&](int y) {
        Bits* row = row_of(planes[z], y);
        const int first = (z * shape.y + y) * shape.x;
        team.lanes(shape.x,
                   [&](int x) { use(converter, row + x, first + x, fetch(row + x, first + x)); });
      });
    }
  } else {
    const auto stored = [&](Spot spot) { return row_of(planes[spot.z], spot.y) + spot.x; };
    sweep<4>(
        team, {job.frame_count * shape.z, shape.y, shape.x},
        [&](Spot spot) { return fetch(stored(spot), spot.rank); },
        [&, by_plane = map.by_plane](Spot spot, auto own) {
          use(by_plane ? Converter(map, map.planes[spot.z]) : usual, stored(spot), spot.rank, own);
        });
  }
}

// Where the lowest value is a zero that must stay one, any work value up to 0 will do for it.
// Other such zeros are gaps.
CUBELET_HOST_DEVICE bool sinks_zeros(const ValueMap& map) {
  return map.anchored && !map.by_plane && map.scale.lowest == 0;
}

struct GapPatterns {
  uint64_t lowest;
  uint64_t highest;  // below `lowest` if there is no gap
  bool is_second_commoner;
};

// Gaps whose bits are `second` are of the second pattern.
template <class Team>
CUBELET_STAGE GapPatterns load_values(Team& team, const BrickJob& job, const ValueMap& map,
                                      bool of_counts, uint64_t second, float* work) {
  return with_storage(map.type, [&]<class S>(S) {
    using Word = typename S::Word;
    const MissingTest<S> is_missing(map.missing, map.type);
    const bool masks_zeros = map.anchored && !sinks_zeros(map);
    Word lowest = ~Word{0};
    Word highest = 0;
    int lead = 0;  // of the second pattern
    each_stored<S, kReadsStored>(
        team, job, map, work, [&, work, of_counts](const auto& converter, Word bits, float, int i) {
          const float own = converter.to_work(bits);
          const bool is_odd =
              CUBELET_BOTH(of_counts, own != nearest(clamp(own, 0.0F, kLargestCount)));
          const bool is_zero = CUBELET_BOTH(masks_zeros, S::zero(bits));
          const bool is_kept = CUBELET_EITHER(is_missing(bits), is_odd);
          const Word pattern = is_kept ? bits : 0;
          const Word gap = CUBELET_EITHER(is_kept, is_zero) ? ~Word{0} : 0;
          lowest = min<Word>(lowest, pattern | ~gap);
          highest = max<Word>(highest, pattern);
          const bool is_second = CUBELET_BOTH(pattern == static_cast<Word>(second), pattern != 0);
          lead += gap == 0 ? 0 : (is_second ? 1 : -1);
          work[i] = gap == 0 ? own : (is_second ? kSecondGap : kFirstGap);
        });
    return GapPatterns{team.least(lowest), team.most(highest), team.sum(lead) > 0};
  });
}

template <class Converter>
CUBELET_HOST_DEVICE auto stored_form(const Converter& converter, float work, uint64_t first,
                                     uint64_t second) {
  using Word = typename Converter::Word;
  const Word pattern = work >= kSecondGap ? static_cast<Word>(second) : static_cast<Word>(first);
  const Word own = converter.from_work(work, false);
  return work >= kFirstGap ? pattern : own;
}

template <class Team>
CUBELET_STAGE void store_values(Team& team, const BrickJob& job, const ValueMap& map,
                                const Pyramid& pyramid, const float* work) {
  with_storage(map.type, [&]<class S>(S) {
    each_stored<S, kReadsWork>(team, job, map, work,
                               [first = pyramid.patterns[0], second = pyramid.patterns[1]](
                                   const auto& converter, auto, float own, int) {
                                 return stored_form(converter, own, first, second);
                               });
  });
}

// The mark that check_values leaves on a value that must be stored as it is.
inline constexpr float kFailed = 0x1p102F;

struct Verdict {
  int failed_count;
  float mean_error;  // in units
};

// Tests what a reader will get, in the stored type.
template <class Team>
CUBELET_STAGE Verdict check_values(Team& team, const BrickJob& job, const ValueMap& map,
                                   const Pyramid& pyramid, float* work) {
  constexpr float kOne = 64;
  int failed = 0;
  int present = 0;
  int errors = 0;
  with_storage(map.type, [&]<class S>(S) {
    using Word = typename S::Word;
    const MissingTest<S> is_missing(map.missing, map.type);
    const auto lowest = static_cast<Word>(map.pinned_lowest);
    const auto highest = static_cast<Word>(map.pinned_highest);
    each_stored<S, kReadsBoth>(
        team, job, map, work,
        [&, work, pins = map.pinned, of_counts = pyramid.of_counts, first = pyramid.patterns[0],
         second = pyramid.patterns[1]](const auto& converter, Word original, float own, int i) {
          const Word decoded = stored_form(converter, own, first, second);
          const bool is_pinned =
              CUBELET_BOTH(pins, CUBELET_EITHER(original == lowest, original == highest));
          const bool is_exact =
              CUBELET_EITHER(CUBELET_EITHER(is_pinned, of_counts),
                             CUBELET_EITHER(is_missing(original), is_missing(decoded)));
          const bool is_near = CUBELET_BOTH(!is_exact, converter.holds(decoded, original));
          const bool is_good = CUBELET_EITHER(decoded == original, is_near);
          const float error = converter.to_work(decoded) - converter.to_work(original);
          errors += static_cast<int>(nearest(clamp(is_near ? error : 0, -4.0F, 4.0F) * kOne));
          present += is_near ? 1 : 0;
          failed += is_good ? 0 : 1;
          work[i] = is_good ? own : kFailed;
        });
  });
  const auto count = static_cast<float>(max(team.sum(present), 1));
  return {team.sum(failed), static_cast<float>(team.sum(errors)) / (kOne * count)};
}

// After check_values, under ErrorMode::kAverage.
template <class Team>
CUBELET_STAGE Errors measure_values(Team& team, const BrickJob& job, const ValueMap& map,
                                    const float* work) {
  const int plane = job.values.shape.y * job.values.shape.x;
  const double per_usual = 1 / map.scale.bound;
  double squares = 0;
  double worst = 0;
  with_storage(map.type, [&]<class S>(S) {
    each_stored<S, kReadsBoth>(
        team, job, map, work,
        [&](const auto& converter, typename S::Word original, float own, int i) {
          if (own >= kFirstGap) return;
          const double error = converter.distance(converter.from_work(own, false), original);
          const double share =
              map.by_plane && error > 0 ? error / map.planes[i / plane].bound : error * per_usual;
          squares += share * share;
          worst = max(worst, error);
        });
  });
  return {team.sum(squares), team.most(worst)};
}

}  // namespace cubelet::pyramid
