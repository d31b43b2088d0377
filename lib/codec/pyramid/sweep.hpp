// Loops over a whole brick, for one Team. On a GPU it has too few threads to hide the wait for
// memory, so each loop is split into what it reads and what it then does.
//
// A Team for pyramids also has closely(f(team)), which lends a part of it for work with many
// barriers. One that is not kSolo has thread() and thread_count().
#pragma once

#include "codec/blocks/team.hpp"

namespace cubelet::pyramid {

// A place in a box.
struct Spot {
  int z, y, x;
  int rank;  // in raster order
};

template <class First, class Second, class Third = int>
struct Fetched {
  First first;
  Second second;
  Third third = {};
};

// Finds spots by multiplying, in a box of under 2^24 places.
class SpotFinder {
 public:
  CUBELET_HOST_DEVICE explicit SpotFinder(Shape box) : by_x_(box.x), by_y_(box.y) {}

  CUBELET_HOST_DEVICE Spot operator[](int rank) const {
    const int row = by_x_.into(rank);
    const int z = by_y_.into(row);
    return {z, row - z * by_y_.length, rank - row * by_x_.length, rank};
  }

 private:
  struct Divisor {
    int length;
    int shift;
    uint32_t factor;

    CUBELET_HOST_DEVICE explicit Divisor(int own)
        : length(max(own, 1)),
          shift(24 + bit_length(static_cast<uint32_t>(length - 1))),
          factor(static_cast<uint32_t>(divide_up<uint64_t>(uint64_t{1} << shift, length))) {}
    [[nodiscard]] CUBELET_HOST_DEVICE int into(uint32_t number) const {
      return static_cast<int>(uint64_t{number} * factor >> shift);
    }
  };

  Divisor by_x_, by_y_;
};

// Calls use(i, fetch(i)), with kAhead fetches in flight for each thread.
template <int kAhead = 8, class Team, class Fetch, class Use>
CUBELET_HOST_DEVICE void sweep_line(Team& team, int count, Fetch fetch, Use use) {
  if constexpr (Team::kSolo) {
    team.items(count, [&](int i) { use(i, fetch(i)); });
  } else {
    const int pitch = team.thread_count();
    CUBELET_NO_UNROLL
    for (int first = team.thread(); first < count; first += kAhead * pitch) {
      decltype(fetch(0)) fetched[kAhead] = {};
      CUBELET_UNROLL
      for (int k = 0; k < kAhead; ++k) {
        if (first + k * pitch < count) fetched[k] = fetch(first + k * pitch);
      }
      CUBELET_UNROLL
      for (int k = 0; k < kAhead; ++k) {
        if (first + k * pitch < count) use(first + k * pitch, fetched[k]);
      }
    }
    team.wait();
  }
}

// As tasks, for bodies that are long and go their own ways. Neighbours are in different warps.
template <class Team, class Body>
CUBELET_HOST_DEVICE void scattered_tasks(Team& team, int count, Body body) {
  if constexpr (Team::kSolo) {
    team.tasks(count, body);
  } else {
    constexpr int kLeastWarps = 16;
    const int warps = max(divide_up(count, 32), kLeastWarps);
    team.tasks(32 * warps, [&](int task) {
      if (const int i = task % 32 * warps + task / 32; i < count) body(i);
    });
  }
}

// As sweep_line, for the spots of a box.
template <int kAhead = 8, class Team, class Fetch, class Use>
CUBELET_HOST_DEVICE void sweep(Team& team, Shape box, Fetch fetch, Use use) {
  if constexpr (Team::kSolo) {
    team.each(box, [&](int z, int y, int x) {
      const Spot spot{z, y, x, (z * box.y + y) * box.x + x};
      use(spot, fetch(spot));
    });
  } else {
    const SpotFinder spots(box);
    sweep_line<kAhead>(
        team, static_cast<int>(box.count()), [&](int i) { return fetch(spots[i]); },
        [&](int i, auto fetched) { use(spots[i], fetched); });
  }
}

}  // namespace cubelet::pyramid
