// Between a block's stored values and a tile, converting the type on the way.
#pragma once

#include "core/converters.hpp"
#include "core/exact_number.hpp"
#include "core/fill_gaps.hpp"
#include "core/team.hpp"

namespace cubelet {

// Fills notes().mask and notes().negative from the values.
template <class Team>
CUBELET_HOST_DEVICE void find_masks(Team& team, const BlockJob& job, const ValueMap& map) {
  BlockNotes& notes = team.notes();
  team.items(kBlockRows, [&](int row) { notes.mask[row] = notes.negative[row] = 0; });
  if (!job.start.masked && !job.start.signs) return;
  const View values = job.values;
  with_storage(values.type, [&]<class S>(S) {
    const MissingTest<S> is_missing(map.missing);
    const auto flip = S::sign_flip(values.type);
    const bool signs = job.start.signs;
    team.mark(
        values, [=](int z, int y, int x) { return read_value<S>(values, z, y, x); },
        [=](int, int, int, typename S::Word bits) {
          return is_missing(bits) ? 1U : ((signs & S::negative(bits, flip)) ? 2U : 0U);
        },
        notes.mask, notes.negative);
  });
}

// Puts the work values, less their level, in tile(), and returns the level.
template <class Team>
CUBELET_HOST_DEVICE int64_t load_work(Team& team, const BlockJob& job, const ValueMap& map) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  const View values = job.values;
  const Shape shape = values.shape;
  Real* tile = team.tile();

  if (shape.count() < kBlockValues) clear_tile(team, tile);
  with_converter<Real>(map, [&](const auto converter) {
    team.map(
        values, [=](int z, int y, int x) { return converter.read(values, z, y, x); },
        [=](int z, int y, int x, auto bits) {
          tile[Layout::at(z, y, x)] = converter.to_work(bits);
        });
  });
  if (job.start.masked) fill_gaps(team, shape);

  // The mean of one row in sixteen.
  const Shape sample{divide_up(shape.z, 4), divide_up(shape.y, 4), shape.x};
  CodeFor<Real> sum = 0;
  team.each(sample, [&](int z, int y, int x) {
    const int at = Layout::at(min(4 * z + 1, shape.z - 1), min(4 * y + 2, shape.y - 1), x);
    sum += static_cast<CodeFor<Real>>(nearest(tile[at]));
  });
  const int64_t level = team.sum(sum) / sample.count();
  team.each(shape, [=, offset = static_cast<Real>(level)](int z, int y, int x) {
    tile[Layout::at(z, y, x)] -= offset;
  });
  return level;
}

// Puts the exact mode's integers, less their level, in tile().
template <class Team>
CUBELET_HOST_DEVICE void load_exact(Team& team, const BlockJob& job) {
  using Real = typename Team::Real;
  using Word = WordFor<Real>;
  const View values = job.values;
  Real* tile = team.tile();

  const auto level = static_cast<Word>(job.start.level);
  const int shift = job.start.shift;
  if (values.shape.count() < kBlockValues) clear_tile(team, tile);
  with_storage(values.type, [&]<class S>(S) {
    if constexpr (S::kBits <= 8 * sizeof(Real)) {
      const auto flip = S::sign_flip(values.type);
      team.map(
          values, [=](int z, int y, int x) { return read_value<S>(values, z, y, x); },
          [=](int z, int y, int x, typename S::Word bits) {
            const Word code =
                static_cast<Word>(ExactNumber<S>::from_bits(bits, flip, shift)) - level;
            tile[Team::Layout::at(z, y, x)] = bit_cast<Real>(code);
          });
    }
  });
}

// Writes the work values in tile().
template <class Team>
CUBELET_HOST_DEVICE void store_work(Team& team, const View& values, const BlockHeader& header,
                                    const ValueMap& map) {
  using Real = typename Team::Real;
  const Real* tile = team.tile();
  const BlockNotes* notes = &team.notes();
  const auto level = static_cast<Real>(header.level);
  with_converter<Real>(map, [&](const auto converter) {
    team.each(values, [=](int z, int y, int x) {
      const auto bits = converter.from_work(tile[Team::Layout::at(z, y, x)] + level,
                                            is_set(notes->negative, z, y, x));
      converter.write(values, z, y, x, bits);
    });
  });
}

// Writes the exact mode's integers in tile().
template <class Team>
CUBELET_HOST_DEVICE void store_exact(Team& team, const View& values, const BlockHeader& header) {
  using Real = typename Team::Real;
  const Real* tile = team.tile();

  const auto level = static_cast<WordFor<Real>>(header.level);
  const int shift = header.shift;
  with_storage(values.type, [&]<class S>(S) {
    if constexpr (S::kBits <= 8 * sizeof(Real)) {
      const auto flip = S::sign_flip(values.type);

      team.each(values, [=](int z, int y, int x) {
        const auto number = static_cast<typename ExactNumber<S>::Signed>(
            bit_cast<WordFor<Real>>(tile[Team::Layout::at(z, y, x)]) + level);
        const auto bits = ExactNumber<S>::to_bits(number, flip, shift);
        write_value<S>(values, z, y, x, bits);
      });
    }
  });
}

template <class Team>
CUBELET_HOST_DEVICE void store_missing(Team& team, const View& values, uint64_t bits) {
  with_storage(values.type, [&]<class S>(S) {
    for_missing(team, values.shape, [=](int z, int y, int x) {
      write_value<S>(values, z, y, x, static_cast<typename S::Word>(bits));
    });
  });
}

template <class Team>
CUBELET_HOST_DEVICE void store_constant(Team& team, const View& values, uint64_t bits) {
  with_storage(values.type, [&]<class S>(S) {
    team.each(values, [=](int z, int y, int x) {
      write_value<S>(values, z, y, x, static_cast<typename S::Word>(bits));
    });
  });
}

}  // namespace cubelet
