// Encodes one block into its record. A Team is one thread on a CPU, and one thread block on a GPU:
//
//   tile(), state()           its memory
//   task(), block(), rules()  what it is to encode
//   call<kStage>(...)         kStage(team, ...), as a function of its own
//   planes(count, step)       step(z) for each plane, each on one warp, and no wait
//   lead(step)                on one warp, and no wait
//   wait()                    for all its warps
//   with_type(type, action)   as with_storage
//   transform<kInverse>(...)  the wavelet on the tile, and a wait
//   pack(z), unpack(z, ...)   between a plane of the tile and its run
//   copy_words(from, n, to)   on one warp
//   claim(word_count)         on the lead warp: where the record goes, or null if it does not fit
#pragma once

#include "codec/turbo/choices.hpp"
#include "codec/turbo/lifting.hpp"
#include "codec/turbo/run_packer.hpp"
#include "codec/turbo/short_planes.hpp"

namespace cubelet::turbo {

// What the blocks of a brick add up to. It starts as zeros.
struct TurboTally {
  uint64_t not_lowest;  // of the keys that are not missing
  uint64_t highest;
  uint64_t worst;
  uint64_t squares;
  uint64_t findings;
};

// On one warp, after encode_block.
CUBELET_HOST_DEVICE TurboTally tally_of(const TurboState& state, int depth) {
  const auto most = [&](const uint64_t* parts, uint64_t flip) {
    return most_of_lanes([&](int z) { return z < depth ? parts[z] ^ flip : 0; });
  };
  constexpr uint32_t kLongList = 1024;
  const bool has_long_list =
      !state.head.is_exact &&
      sum_of_lanes([&](int z) { return z < depth ? state.listed_count[z] : 0U; }) > kLongList;
  return {most(state.lowest, ~uint64_t{0}), most(state.highest, 0), most(state.worst, 0),
          sum_of_lanes([&](int z) { return z < depth ? uint64_t{state.squares[z]} : 0; }),
          or_of_lanes([&](int z) { return z < depth ? state.findings[z] : 0U; }) |
              (has_long_list ? kFoundLongList : 0U)};
}

// Fills in the range of a brick that has one scale.
CUBELET_HOST_DEVICE void write_range(const TurboBrick& brick, const TurboTally& tally,
                                     uint32_t* scale) {
  if ((brick.flags & kByPlaneFlag) != 0 || ~tally.not_lowest > tally.highest) return;
  write_words(bits_of_key(brick.values.type, ~tally.not_lowest), 2, scale + 2);
  write_words(bits_of_key(brick.values.type, tally.highest), 2, scale + 4);
}

// Gives each part its place, claims the record, and writes all that comes before the runs, and the
// masks' heads. A block that would grow is stored as it is.
template <class Team>
CUBELET_HOST_DEVICE void begin_record(Team& team) {
  const TurboBlock& block = team.block();
  TurboState& state = team.state();
  const int value_words = block.value_words();
  const int depth = block.values.shape.z;
  RecordHead head = state.head;
  uint32_t size = 1 + value_words;
  uint32_t directory = 0;
  uint32_t busy = 0;
  uint32_t masks[2] = {};
  if (head.kind == RecordKind::kCoded) {
    directory = size + (head.has_common() ? value_words : 0);
    busy = lanes_where([&](int z) { return state.runs[z] != 0; });
    Lanes<uint32_t> places;
    size = running_sum(directory + 1 + divide_up(ones_in(busy), 2U), places,
                       [&](int z) { return RunEntry{state.runs[z]}.words(); });
    each_lane([&](int z) { state.run_place[z] = static_cast<uint16_t>(places[z]); });
    CUBELET_UNROLL
    for (int mask = 0; mask < 2; ++mask) {
      if (head.has_mask[mask]) size = place_mask(state, mask, depth, masks[mask] = size);
    }
    size = place_low_bits_and_list(block, size, state);
    if (size > block.stored_words()) {
      head.kind = RecordKind::kStored;
      size = 1 + block.stored_words();
      forget_errors(state, 0);
    }
  }
  uint32_t* record = team.claim(size);
  sync_lanes();
  in_first_lane([&] {
    if (head.kind == RecordKind::kStored) state.head.kind = head.kind;
    state.record = record;
    if (record == nullptr) return;
    record[0] = head.first_word();
    if (head.kind == RecordKind::kStored) record[size - 1] = 0;
    if (head.kind == RecordKind::kConstant) write_words(head.common, value_words, record + 1);
    if (head.kind != RecordKind::kCoded) return;
    write_words(head.base, value_words, record + 1);
    if (head.has_common()) write_words(head.common, value_words, record + 1 + value_words);
    record[directory] = busy;
  });
  if (record == nullptr || head.kind != RecordKind::kCoded) return;
  each_lane_in_turn([&](int z) {
    const uint32_t rank = ones_in(busy & first_bits(z));
    if ((busy >> z & 1) == 0 || rank % 2 != 0) return;
    const uint32_t later = busy & ~first_bits(z + 1);
    const uint32_t next = later != 0 ? state.runs[trailing_zeros(later)] : 0;
    record[directory + 1 + rank / 2] = state.runs[z] | next << 16;
  });
  CUBELET_UNROLL
  for (int mask = 0; mask < 2; ++mask) {
    if (head.has_mask[mask]) write_mask_head(state, mask, depth, record + masks[mask]);
  }
}

// The tile had no room for the low bits, so the values are read and rounded again.
template <class Lattice>
CUBELET_HOST_DEVICE void write_low_bits(const Lattice& lattice, const TurboBlock& block,
                                        const TurboState& state, int z) {
  using S = typename Lattice::S;
  using Word = typename S::Word;
  const Shape shape = block.values.shape;
  const auto base = static_cast<Word>(state.head.base);
  const int shift = state.head.shift;
  const uint32_t rows = state.rows[z];
  uint32_t* words = state.record + state.low_place[z];
  Lanes<uint32_t> marks, pending{};
  each_lane([&](int x) { marks[x] = state.masks[kMarks][z][x]; });
  const auto values = block.rows<S>(z);
  int filled = 0;
  const auto put = [&](const Lanes<Word>& lows, int skip, int width) {
    each_lane([&](int x) { pending[x] |= static_cast<uint32_t>(lows[x] >> skip) << filled; });
    if (filled + width >= 32) {
      store_row(pending, shape.x, words);
      words += shape.x;
      each_lane([&](int x) {
        pending[x] = static_cast<uint32_t>(lows[x] >> skip) >> 1 >> (31 - filled);
      });
    }
    filled = (filled + width) % 32;
  };
  CUBELET_NO_UNROLL
  for (int first = 0; first < shape.y; first += kRowsAtOnce) {
    Lanes<Word> lows[kRowsAtOnce];
    values.load(first, lows);
    CUBELET_UNROLL
    for (int i = 0; i < kRowsAtOnce; ++i) {
      if ((rows >> (first + i) & 1) == 0) continue;
      each_lane([&](int x) {
        const Word low = (lattice.round(lows[i][x]).number - base) & ((Word{1} << shift) - 1);
        lows[i][x] = (marks[x] >> (first + i) & 1) != 0 ? 0 : low;
      });
      put(lows[i], 0, min(shift, 32));
      if constexpr (sizeof(Word) == 8) {
        if (shift > 32) put(lows[i], 32, shift - 32);
      }
    }
  }
  if (filled > 0) store_row(pending, shape.x, words);
}

template <class S, class Team>
CUBELET_HOST_DEVICE void write_values(Team& team) {
  const TurboBlock& block = team.block();
  const TurboState& state = team.state();
  const Shape shape = block.values.shape;
  if (state.head.kind == RecordKind::kStored) {
    return team.planes(shape.z, [&](int z) { copy_stored_plane<S>(block, z, state.record); });
  }
  if (state.head.shift > 0)
    on_each_plane<S>(team, block, state.head,
                     [&](const auto& lattice, int z) { write_low_bits(lattice, block, state, z); });
  team.planes(shape.z, [&](int z) {
    for_each_listed(state, z, block.value_words(), [&](int y, int x, uint32_t place) {
      write_words(read_value<S>(block.values, z, y, x), block.value_words(), state.record + place);
    });
  });
}

// Of the calling warp's planes, it rounds those with a bit in `planes`, and returns those that
// turn out to need marks.
template <class S, bool kWithMarks, class Team>
CUBELET_HOST_DEVICE uint32_t round_planes(Team& team, uint32_t planes) {
  const TurboBlock& block = team.block();
  TurboState& state = team.state();
  uint32_t left = 0;
  on_each_plane<S>(team, block, state.head, [&](const auto& lattice, int z) {
    const double* per_bound = team.task().per_bound;
    PlaneRounder rounder(lattice, block, team.rules(),
                         per_bound != nullptr ? per_bound[block.scale_index(z)] : 0, team.tile(),
                         state, z);
    if constexpr (kWithMarks) {
      if ((planes >> z & 1) != 0) rounder.round_and_mark();
    } else {
      if (!rounder.round_unmarked()) left |= 1U << z;
    }
  });
  return left;
}

template <class S, class Team>
CUBELET_HOST_DEVICE void review_block(Team& team) {
  BlockChooser<S>(team.task(), team.block(), team.rules()).review(team.state());
}

template <class S, class Team>
CUBELET_HOST_DEVICE void round_block(Team& team) {
  do {
    uint32_t planes = ~0U;
    if (!team.state().expects_marks)
      planes = team.template call<round_planes<S, false, Team>>(planes);
    if (planes != 0) team.template call<round_planes<S, true, Team>>(planes);
    team.wait();
    team.lead([&] { team.template call<review_block<S, Team>>(); });
    team.wait();
  } while (team.state().rounds_again);
}

// Calls step(mask, z) for each plane of the masks that the block has.
template <class Team, class Step>
CUBELET_HOST_DEVICE void on_mask_planes(Team& team, Step step) {
  CUBELET_NO_UNROLL
  for (int mask = 0; mask < 2; ++mask) {
    if (team.state().head.has_mask[mask])
      team.planes(team.block().values.shape.z, [&](int z) { step(mask, z); });
  }
}

template <class Team>
CUBELET_HOST_DEVICE void pack_planes(Team& team) {
  const TurboBlock& block = team.block();
  TurboState& state = team.state();
  const uint32_t used = planes_with_coefficients(block.values.shape.z, block.is_flat);
  if (ShortPlane::has_holes(block.values.shape)) {
    team.planes(kEdge, [&](int z) {
      if ((used >> z & 1) != 0) close_up_plane(team.tile(), block.values.shape, block.is_flat, z);
    });
  }
  team.planes(kEdge, [&](int z) {
    const RunEntry entry = (used >> z & 1) != 0 ? team.pack(z) : RunEntry{0};
    in_first_lane([&] { state.runs[z] = static_cast<uint16_t>(entry.bits); });
  });
  on_mask_planes(team, [&](int mask, int z) { choose_mask_guess(state, mask, z); });
}

template <class Team>
CUBELET_HOST_DEVICE void lift_block(Team& team) {
  const TurboBlock& block = team.block();
  team.template transform<false>(block.values.shape, block.is_flat, team.state().head.is_curved, 0);
}

// Returns whether write_values has anything to add.
template <class Team>
CUBELET_HOST_DEVICE bool write_record(Team& team) {
  TurboState& state = team.state();
  const RecordHead& head = state.head;
  if (head.kind == RecordKind::kCoded) {
    pack_planes(team);
    team.wait();
  }
  team.lead([&] { begin_record(team); });
  team.wait();
  uint32_t* const record = state.record;
  if (record == nullptr || head.kind == RecordKind::kConstant) return false;
  if (head.kind == RecordKind::kStored) return true;
  team.planes(kEdge, [&](int z) {
    team.copy_words(team.tile().run(z), RunEntry{state.runs[z]}.words(),
                    record + state.run_place[z]);
  });
  on_mask_planes(team, [&](int mask, int z) { write_mask_plane(state, mask, z, record); });
  return head.shift > 0 || head.has_mask[kMarks];
}

// The state has the block's TurboStart. Afterwards other warps may still be writing the record.
template <class Team>
CUBELET_HOST_DEVICE void encode_block(Team& team) {
  team.with_type(team.block().values.type, [&]<class S>(S) { round_block<S>(team); });
  if (team.state().head.kind == RecordKind::kCoded) team.template call<lift_block<Team>>();
  if (!team.template call<write_record<Team>>()) return;
  team.with_type(team.block().values.type,
                 [&]<class S>(S) { team.template call<write_values<S, Team>>(); });
}

}  // namespace cubelet::turbo
