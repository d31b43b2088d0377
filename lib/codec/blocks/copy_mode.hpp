// The copy mode, for labels and other data that is constant in patches. Code 0 repeats the
// likeliest of three neighbours, and 1 and -1 repeat the others. Larger codes are differences.
//
// A Team that is kSolo walks the wavefronts in its own way: walk_copies<State>(shape, words, step).
#pragma once

#include "codec/blocks/predictor.hpp"

namespace cubelet {

template <class Word>
class Candidates {
 public:
  // The three neighbours, and those to the left of the last two.
  CUBELET_HOST_DEVICE Candidates(Word left, Word up, Word back, Word up_left, Word back_left) {
    // An edge that the row or the plane before has here is likely to be in this row too.
    const bool follows_up =
        CUBELET_BOTH(up != up_left, CUBELET_EITHER(left == up_left, up == back));
    const bool follows_back =
        CUBELET_BOTH(back != back_left, CUBELET_EITHER(left == back_left, up == back));
    first_ = follows_up ? up : (follows_back ? back : left);
    second_ = left != first_ ? left : (up != first_ ? up : (back != first_ ? back : first_ + 1));
    const Word other = CUBELET_BOTH(up != first_, up != second_) ? up : back;
    const Word spare = second_ == first_ - 1 ? first_ + 1 : first_ - 1;
    third_ = CUBELET_BOTH(other != first_, other != second_) ? other : spare;
  }

  // Both swap the same differences, in opposite orders, so each undoes the other.
  [[nodiscard]] CUBELET_HOST_DEVICE Word code(Word number) const {
    return swap_third(swap_second(number - first_));
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Word number(Word code) const {
    return swap_second(swap_third(code)) + first_;
  }

 private:
  CUBELET_HOST_DEVICE static Word swapped(Word x, Word a, Word b) {
    return x == a ? b : (x == b ? a : x);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Word swap_second(Word x) const {
    return swapped(x, second_ - first_, 1);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Word swap_third(Word x) const {
    return swapped(x, swap_second(third_ - first_), ~Word{0});
  }

  Word first_, second_, third_;
};

// How far before a row in tile() two of its neighbours lie. On a block's first row or plane, the
// other stands in for the absent one.
template <class Layout>
struct CopySteps {
  CUBELET_HOST_DEVICE CopySteps(int z, int y)
      : back(z > 0 ? Layout::kPlanePitch : (y > 0 ? Layout::kRowPitch : 0)),
        up(y > 0 ? Layout::kRowPitch : back) {}

  int back, up;
};

// As predict_exactly.
template <class Team>
CUBELET_STAGE void copy_exactly(Team& team, Shape shape, bool inverse,
                                CodeFor<typename Team::Real>* words) {
  using Real = typename Team::Real;
  using Word = WordFor<Real>;
  using Layout = typename Team::Layout;
  Real* tile = team.tile();
  const uint32_t* mask = team.notes().mask;
  auto* wavefront = &team.wavefront();
  auto* backs = team.wavefront_extra();
  struct Recent {
    Word left, up, back;
  };
  const auto step = [=](int row, int x, Recent& recent) {
    const auto up = bit_cast<Word>(wavefront->far[x][row]);
    const auto back = bit_cast<Word>(backs[x * kWavefrontRows + row]);
    const auto own = bit_cast<Word>(wavefront->own[x][row]);
    const Candidates<Word> candidates(recent.left, up, back, recent.up, recent.back);
    const Word given = inverse ? own : candidates.code(own);
    const Word code = has_bit(wavefront->missing[row], x) ? 0 : given;
    const Word number = candidates.number(code);
    wavefront->far[x][row] = bit_cast<Real>(number);
    wavefront->own[x][row] = bit_cast<Real>(inverse ? number : code);
    recent = {number, up, back};
  };
  clear_tile(team);
  if constexpr (Team::kSolo) {
    team.template walk_copies<Recent>(shape, words, step);
  } else {
    walk_wavefronts<Recent>(
        team, shape,
        [&](int row, int z, int y) {
          const CopySteps<Layout> steps(z, y);
          team.lanes(shape.x, [&](int x) {
            wavefront->far[x][row] = tile[Layout::at(z, y, x) - steps.up];
            backs[x * kWavefrontRows + row] = tile[Layout::at(z, y, x) - steps.back];
            wavefront->own[x][row] = bit_cast<Real>(words[PlainLayout::at(z, y, x)]);
            if (x == 0) wavefront->missing[row] = mask[z * kEdge + y];
          });
        },
        step,
        [&](int row, int z, int y) {
          team.lanes(shape.x, [&](int x) {
            tile[Layout::at(z, y, x)] = wavefront->far[x][row];
            words[PlainLayout::at(z, y, x)] = as_code(wavefront->own[x][row]);
          });
        });
  }
  team.each(shape, [=](int z, int y, int x) {
    Real& slot = tile[Layout::at(z, y, x)];
    slot = static_cast<Real>(as_code(slot));
  });
}

// To be called apart. GCC makes SIMD code of the walk only there, and only if it knows the way.
template <bool kInverse, class Team>
CUBELET_HOST_DEVICE void copy_one_way(Team& team, Shape shape,
                                      CodeFor<typename Team::Real>* words) {
  copy_exactly(team, shape, kInverse, words);
}

}  // namespace cubelet
