// Codes the classes of a block's cells, each against the mean of its neighbours. The odds are
// fixed, so that every block is coded on its own.
#pragma once

#include "codec/blocks/body/class_odds.hpp"
#include "codec/blocks/body/range_coder.hpp"
#include "codec/blocks/cells.hpp"
#include "codec/blocks/team.hpp"

namespace cubelet {

CUBELET_HOST_DEVICE uint64_t& class_row(uint8_t* classes, int row) {
  return reinterpret_cast<uint64_t*>(classes)[row];
}

// On a GPU, a copy in shared memory.
template <class Team>
CUBELET_HOST_DEVICE const ClassOdds& near_odds(Team& team, ClassOdds& copy) {
  if constexpr (Team::kSolo) return class_odds();
  copy_record(team, class_odds(), copy);
  return copy;
}

template <class Coder>
class ClassCoder {
 public:
  CUBELET_HOST_DEVICE ClassCoder(Coder& coder, const ClassOdds& odds, Mode mode, bool wide)
      : coder_(coder),
        is_pyramid_(mode == Mode::kWavelet || mode == Mode::kInterpolate),
        odds_(odds.of + (is_pyramid_ ? 0 : (mode == Mode::kBasis ? 1 : 2)) * kClassContexts *
                            kClassDecisions),
        limit_(class_limit(wide ? 64 : 32)) {}

  // False if a class is out of range.
  CUBELET_HOST_DEVICE bool read(Shape shape, uint8_t* classes) {
    const Shape used = code_corner(shape, {});
    for (int row = 0; row < kCellRows; ++row) class_row(classes, row) = 0;
    for (int z = 0; z < used.z; ++z) {
      uint64_t ups = 0;
      for (int y = 0; y < used.y; ++y) {
        const int row = z * kCellsAcross + y;
        const uint64_t backs = z > 0 ? class_row(classes, row - kCellsAcross) : 0;
        class_row(classes, row) = ups = code_row({z, y, used.x}, backs, ups, 0);
      }
    }
    return whole_;
  }

  CUBELET_HOST_DEVICE void write_row(uint8_t* classes, int row, int length) {
    const Shape end{row / kCellsAcross, row % kCellsAcross, length};
    code_row(end, end.z > 0 ? class_row(classes, row - kCellsAcross) : 0,
             end.y > 0 ? class_row(classes, row - 1) : 0, class_row(classes, row));
  }

  // The corner of cells outside which all are of class 0.
  CUBELET_HOST_DEVICE Shape code_corner(Shape shape, Shape used) {
    const Shape all{divide_up(shape.z, kCellEdge), divide_up(shape.y, kCellEdge),
                    divide_up(shape.x, kCellEdge)};
    if (coder_.bit(kEven, used.count() == all.count())) return all;
    if (coder_.bit(kEven / 4, used.z == 0)) return {};
    const auto length = [&](int own, int most) {
      own = code_number(own - 1, bit_length(most - 1)) + 1;
      whole_ &= own <= most;
      return min(own, most);
    };
    return {length(used.z, all.z), length(used.y, all.y), length(used.x, all.x)};
  }

 private:
  static constexpr int kEven = 128;

  CUBELET_HOST_DEVICE int code_number(int value, int width) {
    int result = 0;
    CUBELET_NO_UNROLL
    while (width-- > 0)
      result = 2 * result + (coder_.bit(kEven, (value >> width & 1) != 0) ? 1 : 0);
    return result;
  }

  // In a pyramid, the first cell of a band says little of the next. It counts a quarter as much.
  [[nodiscard]] CUBELET_HOST_DEVICE int weight_at(int i) const {
    return i == 0 ? 0 : (is_pyramid_ && (i & (i - 1)) == 0 ? 1 : 4);
  }

  // Dividing by twice the weights is multiplying by this, for any sum that they can give.
  static constexpr int kInverseBits = 20;
  CUBELET_HOST_DEVICE static uint32_t inverse_of(int weights) {
    constexpr auto kOf = [](uint32_t own) {
      return divide_up(1U << kInverseBits, 2 * max(own, 1U));
    };
    static constexpr uint32_t kInverses[] = {kOf(0),  kOf(1),  kOf(2), kOf(3), kOf(4),
                                             kOf(5),  kOf(6),  kOf(7), kOf(8), kOf(9),
                                             kOf(10), kOf(11), kOf(12)};
    return kInverses[weights];
  }

  // `end` has the row's z and y, and its length. All that does not hang on the cell before is
  // worked out apart, since one thread of a GPU waits long for each result.
  CUBELET_HOST_DEVICE uint64_t code_row(Shape end, uint64_t backs, uint64_t ups, uint64_t owns) {
    const int back_weight = weight_at(end.z);
    const int up_weight = weight_at(end.y);
    const auto inverse = [=](int left_weight) {
      return inverse_of(back_weight + up_weight + left_weight);
    };
    const uint32_t of_first = inverse(0), of_light = inverse(1), of_heavy = inverse(4);
    uint64_t row = 0;
    int left = 0;
    CUBELET_UNROLL
    for (int x = 0; x < kCellsAcross; ++x) {
      if (x == end.x) break;
      const auto back = static_cast<int>(backs >> 8 * x & 0xff);
      const auto up = static_cast<int>(ups >> 8 * x & 0xff);
      const auto own = static_cast<int>(owns >> 8 * x & 0xff);
      const int weights = back_weight + up_weight + weight_at(x);
      if (x == 0 && weights == 0) {
        left = code_run(own, 3);
      } else {
        // The mean, in thirds of a class, plus a half.
        const uint32_t factor = x == 0 ? of_first : (weight_at(x) == 1 ? of_light : of_heavy);
        const uint32_t others = (6 * (back * back_weight + up * up_weight) + 3 * weights) * factor;
        const uint32_t thirds = (others + left * (6 * weight_at(x) * factor)) >> kInverseBits;
        const int most = max(max(back, up), left);
        const auto centre = static_cast<int>(thirds * 0xaaab >> 17);  // a third
        const int level = min(centre, 3) + (centre < kFirstDenseClass ? 0 : 1);
        const int kind = weights < 8 ? 2 : (most > centre ? 1 : 0);
        left = code_cell(odds_ + ((thirds + 3 * (level - centre)) * 3 + kind) * kClassDecisions,
                         centre, own);
      }
      const bool is_valid = static_cast<uint32_t>(left) < static_cast<uint32_t>(limit_);
      whole_ &= is_valid;
      left = is_valid ? left : 0;
      row |= static_cast<uint64_t>(left) << 8 * x;
    }
    return row;
  }

  CUBELET_HOST_DEVICE int code_cell(const uint8_t* odds, int centre, int value) {
    const int of_same = odds[0], of_above = odds[1], of_further[2] = {odds[2], odds[3]};
    if (coder_.bit(of_same, value == centre)) return centre;
    const bool above = centre == 0 || coder_.bit(of_above, value > centre);
    const int distance = above ? value - centre : centre - value;
    int steps = 1;
    if ((above || centre > 1) && coder_.bit(above ? of_further[1] : of_further[0], distance > 1)) {
      const bool is_far = (above || centre > 2) && coder_.bit(odds[above ? 5 : 4], distance > 2);
      steps = is_far ? 3 + code_run(distance - 3, 0) : 2;
    }
    return above ? centre + steps : centre - steps;
  }

  // Exp-Golomb.
  CUBELET_HOST_DEVICE int code_run(int value, int width) {
    int base = 0;
    CUBELET_NO_UNROLL
    for (; width < 8 && coder_.bit(kEven, value - base >= 1 << width); ++width) base += 1 << width;
    return base + code_number(value - base, width);
  }

  Coder& coder_;
  bool is_pyramid_;
  const uint8_t* odds_;
  int limit_;
  bool whole_ = true;
};

// Notes the decisions of a row of cells, for a RangeWriter to take later.
struct RowDecisions {
  static constexpr bool kReads = false;

  uint16_t count;
  uint16_t noted[20 * kCellsAcross + 13];  // for each cell, and for the corner

  CUBELET_HOST_DEVICE bool bit(int odds, bool value) {
    noted[count++] = static_cast<uint16_t>(2 * odds + (value ? 1 : 0));
    return value;
  }
};

// Returns how many there are.
template <class Team>
CUBELET_HOST_DEVICE int note_decisions(Team& team, Shape shape, bool wide, BlockCode& code,
                                       RowDecisions* rows) {
  const Shape corner = used_corner(team, code.classes, whole_block());
  const Shape used{corner.z / kCellEdge, corner.y / kCellEdge, corner.x / kCellEdge};
  int count = 0;
  team.tasks(kCellRows, [&](int row) {
    rows[row].count = 0;
    ClassCoder coder(rows[row], class_odds(), code.header.mode, wide);
    if (row == 0) coder.code_corner(shape, used);
    if (row / kCellsAcross < used.z && row % kCellsAcross < used.y)
      coder.write_row(code.classes, row, used.x);
    count += rows[row].count;
  });
  return team.sum(count);
}

// `decisions` came from a pool, and the writer's digits take their place.
CUBELET_HOST_DEVICE Span write_decisions(uint16_t* decisions, int count, uint8_t* bytes) {
  constexpr int kRun = 32;
  RangeWriter out(decisions);
  ShortRun<kRun> next(decisions, 0);
  for (int first = 0; first < count; first += kRun) {
    const ShortRun<kRun> now = next;
    if (first + kRun < count) next = {decisions, first + kRun};
    CUBELET_UNROLL
    for (int i = 0; i < kRun; ++i) {
      // To be false at odds of 0 changes nothing.
      const uint32_t decision = first + i < count ? now[i] : 0;
      out.bit(static_cast<int>(decision >> 1), (decision & 1) != 0);
    }
  }
  return out.finish(bytes);
}

}  // namespace cubelet
