// Decodes one block from its record, by a Team as encoder.hpp describes it. Whatever the record
// holds, nothing outside it is read, and nothing outside the block is written.
#pragma once

#include "codec/turbo/lattices.hpp"
#include "codec/turbo/lifting.hpp"
#include "codec/turbo/masks.hpp"
#include "codec/turbo/run_unpacker.hpp"
#include "codec/turbo/short_planes.hpp"

namespace cubelet::turbo {

struct TurboRecord {
  const uint32_t* words;
  uint32_t size;  // at least 1
};

// Fills in the head, and the places of runs and masks. Returns where those end, or 0 for a fault.
CUBELET_HOST_DEVICE uint32_t place_parts(const TurboBlock& block, TurboRecord record,
                                         TurboOutline& state) {
  const Type type = block.values.type;
  const uint32_t value_words = block.value_words();
  const int depth = block.values.shape.z;
  const int value_bits = 8 * size_of(type);
  RecordHead head = RecordHead::of(record.words[0]);
  const bool is_counted = !is_linear(type, block.error_mode);
  const int finest = head.is_exact ? value_bits - 2 : (is_counted ? 0 : 15);
  if (head.first_word() != record.words[0] || head.kind > RecordKind::kStored ||
      head.fineness > finest || head.shift > 32 * block.value_words() - kUpperBits) {
    return 0;
  }
  if (head.kind == RecordKind::kCoded && block.error_mode == ErrorMode::kLossless && !head.is_exact)
    return 0;
  uint32_t place = 1 + (head.kind == RecordKind::kStored ? block.stored_words() : value_words);
  if (head.has_common()) place += value_words;
  if (place + (head.kind == RecordKind::kCoded ? 1 : 0) > record.size) return 0;
  if (head.kind == RecordKind::kCoded)
    head.base = read_words(record.words + 1, block.value_words());
  if (head.has_common() || head.kind == RecordKind::kConstant)
    head.common =
        low_bits(read_words(record.words + place - value_words, block.value_words()), value_bits);
  in_first_lane([&] { state.head = head; });
  if (head.kind != RecordKind::kCoded) return place == record.size ? place : 0;

  const uint32_t busy = record.words[place];
  const uint32_t* entries = record.words + place + 1;
  place += 1 + divide_up(ones_in(busy), 2U);
  if (place > record.size || (busy & ~planes_with_coefficients(depth, block.is_flat)) != 0)
    return 0;
  Lanes<uint32_t> runs, places;
  each_lane_in_turn([&](int z) {
    const uint32_t rank = ones_in(busy & first_bits(z));
    runs[z] = (busy >> z & 1) != 0 ? entries[rank / 2] >> 16 * (rank % 2) & 0xffff : 0;
  });
  place = running_sum(place, places, [&](int z) { return RunEntry{runs[z]}.words(); });
  each_lane([&](int z) {
    state.runs[z] = static_cast<uint16_t>(runs[z]);
    state.run_place[z] = static_cast<uint16_t>(places[z]);
  });
  CUBELET_UNROLL
  for (int mask = 0; mask < 2; ++mask) {
    if (!head.has_mask[mask]) continue;
    if (place > record.size ||
        !read_mask_head(record.words + place, record.size - place, mask, depth, state))
      return 0;
    place = place_mask(state, mask, depth, place);
  }
  return place <= record.size ? place : 0;
}

// On one warp. False for a fault.
CUBELET_HOST_DEVICE bool open_record(const TurboBlock& block, TurboRecord record,
                                     TurboOutline& outline) {
  const uint32_t place = place_parts(block, record, outline);
  in_first_lane([&] { outline.first_value_place = place; });
  return place != 0;
}

// Follows read_mask_plane. Returns the end of the record's last part.
CUBELET_HOST_DEVICE uint32_t place_values(const TurboBlock& block, uint32_t place,
                                          TurboState& state) {
  const Shape shape = block.values.shape;
  const RecordHead& head = state.head;
  for (int mask = 0; mask < 2; ++mask) {
    if (head.has_mask[mask]) join_mask_planes(state, mask, shape);
  }
  if (head.has_mask[kMarks]) {
    CUBELET_UNROLL_4
    for (int z = 0; z < shape.z; ++z) {
      Lanes<uint32_t> marks, second{};
      each_lane([&](int x) { marks[x] = state.masks[kMarks][z][x]; });
      if (head.has_mask[kSecondMask])
        each_lane([&](int x) { second[x] = state.masks[kSecondMask][z][x]; });
      count_marks(marks, second, shape, z, state);
    }
  } else {
    each_lane([&](int z) { state.rows[z] = first_bits(shape.y); });
  }
  sync_lanes();
  return place_low_bits_and_list(block, place, state);
}

// With `kIsPlain` the block has neither masks, nor low bits, nor a value to avoid.
template <bool kIsPlain, class Lattice>
CUBELET_HOST_DEVICE void write_plane(const Lattice& lattice, const TurboBlock& block,
                                     const uint32_t* record, TurboTile tile,
                                     const TurboState& state, int z) {
  using S = typename Lattice::S;
  using Word = typename S::Word;
  const RecordHead& head = state.head;
  const Shape shape = block.values.shape;
  const int shift = kIsPlain ? 0 : head.shift;
  const Word middle = static_cast<Word>(head.base) + (Word{kUpperBias} << shift);
  const auto common = static_cast<Word>(head.common);
  const Word stand_in = head.avoids_common ? beside<S>(common) : common;
  const uint32_t rows = state.rows[z];
  const uint32_t word_count = low_words(rows, shift);
  const uint32_t* lows = record + (word_count > 0 ? state.low_place[z] : 0);
  Lanes<uint32_t> masks[2] = {};
  CUBELET_UNROLL
  for (int mask = 0; mask < 2 && !kIsPlain; ++mask) {
    if (head.has_mask[mask]) each_lane([&](int x) { masks[mask][x] = state.masks[mask][z][x]; });
  }
  constexpr int kRows = kIsPlain ? kPlainRowsAtOnce<Word> : kRowsAtOnce;
  const auto values = block.rows<S>(z);
  CUBELET_NO_UNROLL
  for (int first = 0; first < rows_to_pass<kRows>(shape.y); first += kRows) {
    Lanes<Word> words[kRows] = {};
    // A row with no low bits takes some other's, and is all marked.
    CUBELET_UNROLL
    for (int skip = 0; skip < 8 * static_cast<int>(sizeof(Word)); skip += 32) {
      if (skip >= shift || word_count == 0) break;
      const uint32_t kept = first_bits(shift - skip);
      uint32_t at = ones_in(rows & first_bits(first)) * shift + skip;
      CUBELET_UNROLL
      for (int i = 0; i < kRows; ++i) {
        Lanes<uint32_t> low, high;
        load_row(lows + min(at / 32, word_count - 1) * shape.x, shape.x, low);
        load_row(lows + min(at / 32 + 1, word_count - 1) * shape.x, shape.x, high);
        each_lane(
            [&](int x) { words[i][x] |= Word{bits_from(low[x], high[x], at) & kept} << skip; });
        at += (rows >> (first + i) & 1) * shift;
      }
    }
    CUBELET_UNROLL
    for (int i = 0; i < kRows; ++i) {
      each_lane([&](int x) {
        const auto upper = static_cast<Word>(tile.at(z, first, i, x));
        Word bits = lattice.value(middle + (upper << shift) + words[i][x],
                                  masks[kSecondMask][x] >> first >> i & 1);
        if constexpr (!kIsPlain) {
          bits = bits == common ? stand_in : bits;
          bits = (masks[kMarks][x] >> first >> i & 1) != 0 ? common : bits;
        }
        words[i][x] = bits;
      });
    }
    values.store(first, words);
  }
  if constexpr (!kIsPlain) {
    for_each_listed(state, z, block.value_words(), [&](int y, int x, uint32_t place) {
      write_value<S>(block.values, z, y, x,
                     static_cast<Word>(read_words(record + place, block.value_words())));
    });
  }
}

template <class S, class Team>
CUBELET_HOST_DEVICE void write_planes(Team& team, const TurboBlock& block, const uint32_t* record) {
  const TurboState& state = team.state();
  const RecordHead& head = state.head;
  const Shape shape = block.values.shape;
  const int64_t pitch = block.values.row_pitch;
  if (head.kind == RecordKind::kStored) {
    team.planes(shape.z, [&](int z) { copy_stored_plane<S>(block, z, record); });
  } else if (head.kind == RecordKind::kConstant) {
    Lanes<typename S::Word> bits;
    each_lane([&](int x) { bits[x] = static_cast<typename S::Word>(head.common); });
    team.planes(shape.z, [&](int z) {
      for (int y = 0; y < shape.y; ++y) store_row(bits, shape.x, block.plane<S>(z) + y * pitch);
    });
  } else {
    const bool is_plain = head.shift == 0 && !head.has_common() && !head.has_mask[kSecondMask];
    on_each_plane<S>(team, block, head, [&](const auto& lattice, int z) {
      if (is_plain) return write_plane<true>(lattice, block, record, team.tile(), state, z);
      write_plane<false>(lattice, block, record, team.tile(), state, z);
    });
  }
}

// The state has the outline, and is not yet malformed. Leaves the masks and the upper parts of the
// numbers with the team. With a `level` above 0, that is the smooth part of that level in the
// tile's corner, and finer runs are not read. Returns false for a fault.
template <class Team>
CUBELET_HOST_DEVICE bool read_block(Team& team, const TurboBlock& block, TurboRecord record,
                                    int level = 0) {
  TurboState& state = team.state();
  const RecordHead& head = state.head;
  const Shape shape = block.values.shape;
  if (head.kind != RecordKind::kCoded) return true;
  const uint32_t used =
      planes_with_coefficients(shape.z, block.is_flat) & first_bits(kEdge >> level);
  team.planes(kEdge, [&](int z) {
    if ((used >> z & 1) != 0) {
      if (!team.unpack(z, RunEntry{state.runs[z]}, record.words + state.run_place[z]))
        in_first_lane([&] { state.is_malformed = true; });
      if (ShortPlane::has_holes(shape) && state.runs[z] != 0)
        open_out_plane(team.tile(), shape, block.is_flat, z);
    }
    for (int mask = 0; mask < 2 && z < shape.z; ++mask) {
      if (head.has_mask[mask]) read_mask_plane(record.words, mask, z, state);
    }
  });
  team.wait();
  team.lead([&] {
    if (place_values(block, state.first_value_place, state) != record.size)
      in_first_lane([&] { state.is_malformed = true; });
  });
  team.template transform<true>(shape, block.is_flat, head.is_curved, level);
  return !state.is_malformed;
}

// Follows read_block at level 0.
template <class Team>
CUBELET_HOST_DEVICE void write_block(Team& team, const TurboBlock& block, TurboRecord record) {
  team.with_type(block.values.type,
                 [&]<class S>(S) { write_planes<S>(team, block, record.words); });
}

}  // namespace cubelet::turbo
