// A block's two masks. Each is stored as a list of the places where it differs from a prediction:
// the mask is XORed with itself, one place on, along z (bit 0), y (bit 1) and x (bit 2).
#pragma once

#include "base/missing.hpp"
#include "codec/blocks/lists.hpp"

namespace cubelet {

inline constexpr int kMaskPredictors = 8;

CUBELET_HOST_DEVICE uint32_t* mask_rows(BlockNotes& notes, int list) {
  return list == kMaskList ? notes.mask : notes.second;
}

template <class Team>
CUBELET_HOST_DEVICE void clear_masks(Team& team) {
  BlockNotes* notes = &team.notes();
  team.items(kBlockRows, [=](int row) { notes->mask[row] = notes->second[row] = 0; });
}

// Fills both masks from the values. With `signs`, the second also marks negative values.
template <class Team>
CUBELET_STAGE void find_masks(Team& team, const View& view, const MissingRule& rule, bool zeros,
                              const BlockHeader& header, bool signs) {
  const View values = view;
  BlockNotes* notes = &team.notes();
  clear_masks(team);
  if (!header.masked && !signs) return;
  with_storage(values.type, [&]<class S>(S) {
    using Word = typename S::Word;
    const MissingTest<S> missing({rule.fills, rule.zeros || zeros}, values.type);
    const Word sign = signs ? (S::kFloat ? S::kSign : S::sign_flip(values.type)) : 0;
    const auto second = static_cast<Word>(header.patterns[1]);
    const bool two = header.patterns[0] != header.patterns[1];
    team.rows(values.shape.z, [&](int z) {
      const auto fetch = [=](int y, int x) { return read_value<S>(values, z, y, x); };
      const auto mark = [&](auto test) {
        team.mark(values, z, fetch, test, notes->mask + z * kEdge);
      };
      if (missing.tests_only_keys()) {
        mark([=, flip = S::sign_flip(values.type)](int, int, Word bits) {
          return missing.is_outside(S::key(bits, flip));
        });
      } else {
        mark([=](int, int, Word bits) { return missing(bits); });
      }
      if (!two && !signs) return;
      team.mark(
          values, z, fetch,
          [=](int, int, Word bits) {
            return missing(bits) ? two & (bits == second) : (bits & sign) != 0;
          },
          notes->second + z * kEdge);
    });
  });
}

CUBELET_HOST_DEVICE uint32_t mask_changes(const uint32_t* rows, Shape shape, int row,
                                          int predictor) {
  if (row >> 5 >= shape.z || (row & 31) >= shape.y) return 0;
  const bool back = (predictor & 1) != 0 && row >= kEdge;
  const bool up = (predictor & 2) != 0 && (row & 31) > 0;
  const uint32_t bits = rows[row] ^ (back ? rows[row - kEdge] : 0) ^ (up ? rows[row - 1] : 0) ^
                        (back && up ? rows[row - kEdge - 1] : 0);
  return (bits ^ ((predictor & 4) != 0 ? bits << 1 : 0)) & ~0U >> (kEdge - shape.x);
}

// Returns whether the mask has any bit set.
template <class Team>
CUBELET_STAGE bool write_mask(Team& team, const Pool& pool, Shape shape, int list,
                              BlockCode& code) {
  const uint32_t* rows = mask_rows(team.notes(), list);
  int best = 0;
  int fewest = 0;
  for (int predictor = 0; predictor < kMaskPredictors; ++predictor) {
    int count = 0;
    team.items(kBlockRows,
               [&](int row) { count += count_ones(mask_changes(rows, shape, row, predictor)); });
    count = team.sum(count);
    if (count == 0) return false;
    if (predictor > 0 && count >= fewest) continue;
    best = predictor;
    fewest = count;
  }
  uint32_t* changes = team.notes().words;
  team.items(kBlockRows, [=](int row) { changes[row] = mask_changes(rows, shape, row, best); });
  write_list(
      team, pool, shape, changes, list, 0, [](int) { return 0U; }, code);
  team.once([&] { code.lists[list].shift = static_cast<uint8_t>(best); });
  return true;
}

// Into rows that are clear. False if the list is damaged.
template <class Team>
CUBELET_STAGE bool read_mask(Team& team, Shape shape, const BlockCode& code, int list) {
  uint32_t* rows = mask_rows(team.notes(), list);
  const bool whole = read_list(team, shape, code, list, [=](int position, uint64_t) {
    atomic_or(rows + (position >> 5), 1U << (position & 31));
  });
  const int predictor = code.lists[list].shift;
  if ((predictor & 4) != 0) {
    team.items(kBlockRows, [=](int row) {
      uint32_t bits = rows[row];
      CUBELET_UNROLL
      for (int level = 0; level < 5; ++level) bits ^= bits << (1 << level);
      rows[row] = bits & ~0U >> (kEdge - shape.x);
    });
  }
  if ((predictor & 2) != 0) {
    team.items(shape.z, [=](int z) {
      for (int y = 1; y < shape.y; ++y) rows[z * kEdge + y] ^= rows[z * kEdge + y - 1];
    });
  }
  if ((predictor & 1) != 0) {
    team.items(shape.y, [=](int y) {
      for (int z = 1; z < shape.z; ++z) rows[z * kEdge + y] ^= rows[(z - 1) * kEdge + y];
    });
  }
  return whole;
}

}  // namespace cubelet
