// Between a block's stored values and a tile, converting the type on the way.
#pragma once

#include "codec/blocks/fill_gaps.hpp"
#include "codec/blocks/shared_state.hpp"

namespace cubelet {

// Calls body(z, converter) for each plane, with a warp to a plane.
template <class Team, class Body>
CUBELET_HOST_DEVICE void each_converted_plane(Team& team, bool careful, Body body) {
  const SharedState& shared_state = team.shared_state();
  with_converter<typename Team::Real>(shared_state.map, careful, [&]<class Identity>(Identity) {
    team.rows(shared_state.site.values.shape.z, [&](int z) {
      body(z, typename Identity::type(
                  shared_state.map, shared_state.map.scale_of(shared_state.site.first_plane + z)));
    });
  });
}

// See BlockPlan::sinks_zeros.
template <class Real>
CUBELET_HOST_DEVICE Real sunk(Real work) {
  return work == 0 ? -1 : work;
}

// Puts the work values in tile(). It follows find_masks.
template <class Team>
CUBELET_STAGE void load_work(Team& team) {
  const View values = team.shared_state().site.values;
  auto* tile = team.tile();
  if (values.shape.count() < kBlockValues) clear_tile(team);
  each_converted_plane(team, false, [&](int z, const auto converter) {
    team.plane(
        values, z, [=](int y, int x) { return converter.read(values, z, y, x); },
        [=](int y, int x, auto bits) {
          tile[Team::Layout::at(z, y, x)] = converter.to_work(bits);
        });
  });
  if (team.shared_state().plan.sinks_zeros)
    change_tile(team, values.shape, [](auto work) { return sunk(work); });
  if (team.shared_state().plan.masked) fill_gaps(team, values.shape);
}

// Writes the work values in tile().
template <class Team>
CUBELET_STAGE void store_work(Team& team) {
  const View values = team.shared_state().site.values;
  const auto* tile = team.tile();
  const uint32_t* second = team.notes().second;
  each_converted_plane(team, false, [&](int z, const auto converter) {
    team.plane(
        values, z, [=](int y, int x) { return tile[Team::Layout::at(z, y, x)]; },
        [=](int y, int x, auto work) {
          converter.write(values, z, y, x, converter.from_work(work, is_set(second, z, y, x)));
        });
  });
}

template <class Team>
CUBELET_STAGE void store_missing(Team& team) {
  const View values = team.shared_state().site.values;
  const uint64_t* patterns = team.shared_state().code.header.patterns;
  const uint32_t* second = team.notes().second;
  if constexpr (Team::kSolo) {
    with_storage(values.type, [&]<class S>(S) {
      using Word = typename S::Word;
      const auto first = static_cast<Word>(patterns[0]), other = static_cast<Word>(patterns[1]);
      team.rows(values.shape.z * kEdge, [&](int row) {
        const uint32_t missing = team.notes().mask[row], others = second[row];
        if (missing == 0) return;
        team.lanes(values.shape.x, [=](int x) {
          const Word kept = read_value<S>(values, row >> 5, row & 31, x);
          const Word pattern = has_bit(others, x) ? other : first;
          write_value<S>(values, row >> 5, row & 31, x, has_bit(missing, x) ? pattern : kept);
        });
      });
    });
  } else {
    for_missing(team, values.shape, [=](int z, int y, int x) {
      write_bits(values, z, y, x, patterns[is_set(second, z, y, x) ? 1 : 0]);
    });
  }
}

template <class Team>
CUBELET_HOST_DEVICE void store_constant(Team& team, const View& view, uint64_t bits) {
  const View values = view;
  with_storage(values.type, [&]<class S>(S) {
    team.each(values, [=](int z, int y, int x) {
      write_value<S>(values, z, y, x, static_cast<typename S::Word>(bits));
    });
  });
}

}  // namespace cubelet
