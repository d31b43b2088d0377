// A block's two masks. Each column of a plane is guessed from the column on its left, or from the
// same column one plane before, and only those that differ from the guess take room.
#pragma once

#include "codec/turbo/layout.hpp"

namespace cubelet::turbo {

CUBELET_HOST_DEVICE uint32_t guessed_column(const TurboState& state, int mask, int z, int x,
                                            bool from_left) {
  if (from_left) return x > 0 ? state.masks[mask][z][x - 1] : 0;
  return z > 0 ? state.masks[mask][z - 1][x] : 0;
}

CUBELET_HOST_DEVICE void choose_mask_guess(TurboState& state, int mask, int z) {
  const auto changes = [&](bool from_left) {
    return lanes_where([&](int x) {
      return state.masks[mask][z][x] != guessed_column(state, mask, z, x, from_left);
    });
  };
  const uint32_t across = changes(true);
  const uint32_t down = changes(false);
  in_first_lane([&] {
    const bool from_left = ones_in(across) < ones_in(down);
    state.guesses_left[mask][z] = from_left;
    state.changes[mask][z] = from_left ? across : down;
  });
}

// A mask's head is at `place`. Gives each plane's columns their place, and returns the mask's end.
CUBELET_HOST_DEVICE uint32_t place_mask(TurboOutline& state, int mask, int depth, uint32_t place) {
  const auto changes = [&](int z) { return z < depth ? state.changes[mask][z] : 0; };
  const uint32_t busy = lanes_where([&](int z) { return changes(z) != 0; });
  Lanes<uint32_t> places;
  const uint32_t end =
      running_sum(place + 2 + ones_in(busy), places, [&](int z) { return ones_in(changes(z)); });
  each_lane([&](int z) { state.mask_place[mask][z] = static_cast<uint16_t>(places[z]); });
  return end;
}

CUBELET_HOST_DEVICE void write_mask_head(const TurboState& state, int mask, int depth,
                                         uint32_t* head) {
  const uint32_t busy =
      lanes_where([&](int z) { return z < depth && state.changes[mask][z] != 0; });
  const uint32_t from_left =
      lanes_where([&](int z) { return z < depth && state.guesses_left[mask][z] != 0; });
  in_first_lane([&] {
    head[0] = busy;
    head[1] = from_left;
  });
  each_lane_in_turn([&](int z) {
    if ((busy >> z & 1) != 0) head[2 + ones_in(busy & first_bits(z))] = state.changes[mask][z];
  });
}

// False if the head does not fit in `room` words, or speaks of planes that are not there.
CUBELET_HOST_DEVICE bool read_mask_head(const uint32_t* head, uint32_t room, int mask, int depth,
                                        TurboOutline& state) {
  if (room < 2) return false;
  const uint32_t busy = head[0];
  if ((busy & ~first_bits(depth)) != 0 || room < 2 + ones_in(busy)) return false;
  each_lane_in_turn([&](int z) {
    state.changes[mask][z] = (busy >> z & 1) != 0 ? head[2 + ones_in(busy & first_bits(z))] : 0;
    state.guesses_left[mask][z] = head[1] >> z & 1;
  });
  return lanes_where([&](int z) { return state.changes[mask][z] != 0; }) == busy;
}

CUBELET_HOST_DEVICE void write_mask_plane(const TurboState& state, int mask, int z,
                                          uint32_t* record) {
  const uint32_t changes = state.changes[mask][z];
  if (changes == 0) return;
  uint32_t* columns = record + state.mask_place[mask][z];
  each_lane_in_turn([&](int x) {
    if ((changes >> x & 1) == 0) return;
    columns[ones_in(changes & first_bits(x))] =
        state.masks[mask][z][x] ^
        guessed_column(state, mask, z, x, state.guesses_left[mask][z] != 0);
  });
}

// A plane that is guessed from the one before is left as its difference from that.
CUBELET_HOST_DEVICE void read_mask_plane(const uint32_t* record, int mask, int z,
                                         TurboState& state) {
  const uint32_t changes = state.changes[mask][z];
  const uint32_t* columns = record + state.mask_place[mask][z];
  Lanes<uint32_t> words{};
  if (changes != 0) {
    each_lane_in_turn([&](int x) {
      if ((changes >> x & 1) != 0) words[x] = columns[ones_in(changes & first_bits(x))];
    });
  }
  for (int span = 1; span < kLanes && changes != 0 && state.guesses_left[mask][z] != 0; span *= 2) {
    const Lanes<uint32_t> before = words;
    each_lane([&](int x) {
      const uint32_t other = before.of(x - span);
      words[x] ^= x >= span ? other : 0;
    });
  }
  each_lane([&](int x) { state.masks[mask][z][x] = words[x]; });
}

// Follows read_mask_plane for all planes. Bits outside the block are cleared.
CUBELET_HOST_DEVICE void join_mask_planes(TurboState& state, int mask, Shape shape) {
  Lanes<uint32_t> words{};
  CUBELET_UNROLL_4
  for (int z = 0; z < shape.z; ++z) {
    const uint32_t kept = state.guesses_left[mask][z] != 0 ? 0 : ~0U;
    each_lane([&](int x) {
      words[x] = (words[x] & kept) ^ state.masks[mask][z][x];
      state.masks[mask][z][x] = x < shape.x ? words[x] & first_bits(shape.y) : 0;
    });
  }
}

// Notes which rows of a plane have low bits, and how many values it lists.
CUBELET_HOST_DEVICE void count_marks(const Lanes<uint32_t>& marks, const Lanes<uint32_t>& second,
                                     Shape shape, int z, TurboState& state) {
  const uint32_t rows = or_of_lanes([&](int x) { return x < shape.x ? ~marks[x] : 0; });
  const uint32_t listed = sum_of_lanes([&](int x) { return ones_in(marks[x] & second[x]); });
  in_first_lane([&] {
    state.rows[z] = rows & first_bits(shape.y);
    state.listed_count[z] = static_cast<uint16_t>(listed);
  });
}

// The low bits start at `place`, and the listed values follow them. Returns the record's end.
CUBELET_HOST_DEVICE uint32_t place_low_bits_and_list(const TurboBlock& block, uint32_t place,
                                                     TurboState& state) {
  const Shape shape = block.values.shape;
  Lanes<uint32_t> places;
  if (state.head.shift > 0) {
    place = running_sum(place, places, [&](int z) {
      return z < shape.z ? low_words(state.rows[z], state.head.shift) * shape.x : 0;
    });
    each_lane([&](int z) { state.low_place[z] = places[z]; });
  }
  if (state.head.has_mask[kMarks]) {
    place = running_sum(place, places, [&](int z) {
      return z < shape.z ? state.listed_count[z] * block.value_words() : 0;
    });
    each_lane([&](int z) { state.listed_place[z] = places[z]; });
  }
  return place;
}

// Calls visit(y, x, place) for each listed value of a plane, with its place in the record.
template <class Visit>
CUBELET_HOST_DEVICE void for_each_listed(const TurboState& state, int z, int value_words,
                                         Visit visit) {
  if (!state.head.has_mask[kMarks] || state.listed_count[z] == 0) return;
  const auto listed = [&](int x) {
    return state.masks[kMarks][z][x] & state.masks[kSecondMask][z][x];
  };
  Lanes<uint32_t> places;
  running_sum(state.listed_place[z], places,
              [&](int x) { return ones_in(listed(x)) * value_words; });
  each_lane_in_turn([&](int x) {
    uint32_t place = places[x];
    for (uint32_t rest = listed(x); rest != 0; rest &= rest - 1, place += value_words)
      visit(trailing_zeros(rest), x, place);
  });
}

}  // namespace cubelet::turbo
