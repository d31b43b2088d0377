// Decodes the block on a Team's shared state. The encoder runs most of these stages too.
//
//   unpack(shape, code, step)   puts each code in tile(), times `step`, or as it is if that is 0.
//                               Returns the bytes of signs that it used, or -1 if pieces run out.
//   tensor<kInverse>(shape, used, bases)    tile() is zero outside the corner `used`
#pragma once

#include "codec/blocks/bound_check.hpp"
#include "codec/blocks/copy_mode.hpp"
#include "codec/blocks/frames.hpp"
#include "codec/blocks/interpolate.hpp"
#include "codec/blocks/masks.hpp"
#include "codec/blocks/number_io.hpp"
#include "codec/blocks/quantiser.hpp"

namespace cubelet {

template <class Team>
CUBELET_HOST_DEVICE void invert_transform(Team& team, Shape shape, const BlockHeader& header) {
  if (header.mode == Mode::kWavelet) {
    team.template wavelet<true>(shape);
  } else {
    const Model& model = team.shared_state().models[model_of(header)];
    team.template tensor<true>(shape, used_corner(team, team.notes().classes, shape),
                               model.bases_for<typename Team::Real>(shape));
  }
}

template <class Team>
CUBELET_HOST_DEVICE const Taps* taps_for(Team& team, const BlockHeader& header) {
  return header.learned ? team.shared_state().models[model_of(header)].taps : nullptr;
}

template <class Real>
CUBELET_HOST_DEVICE int reach_of(const BlockHeader& header) {
  return header.masked ? min<int>(header.reach, kMaxReach<Real>) : kMaxReach<Real>;
}

// Adds the level back to a work value, and applies the dead zone.
template <class Real>
class LevelRestorer {
 public:
  CUBELET_HOST_DEVICE LevelRestorer(Real level, bool snaps)
      : level_(level), dead_(snaps ? 1 : -1) {}

  CUBELET_HOST_DEVICE Real operator()(Real work) const {
    return absolute(work + level_) <= dead_ ? 0 : work + level_;
  }

 private:
  Real level_, dead_;
};

// Adds the frames' guess and the level back to tile().
template <class Team>
CUBELET_STAGE void restore_offsets(Team& team, Shape shape, const BlockHeader& header) {
  using Real = typename Team::Real;
  const bool has_level = !is_exact(header.mode) && (header.level != 0 || header.snaps);
  const LevelRestorer restored(static_cast<Real>(header.level), header.snaps);
  if (header.frame_taps.count > 0) {
    beside_spare(team, shape, team.spare(kGuessSpare), [=](Real& slot, Real guess) {
      slot = has_level ? restored(slot + guess) : slot + guess;
    });
  } else if (has_level) {
    change_tile(team, shape, restored);
  }
}

// Adds the frames' guess, rounded, to `words`, or takes it off.
template <class Team>
CUBELET_HOST_DEVICE void offset_words(Team& team, CodeFor<typename Team::Real>* words, bool add) {
  using Real = typename Team::Real;
  const Real* guess = team.spare(kGuessSpare);
  const auto limit = static_cast<Real>(power_of_two(kMaxReach<Real>));
  team.each(team.shared_state().site.values.shape, [=](int z, int y, int x) {
    const int i = PlainLayout::at(z, y, x);
    const WordFor<Real> whole = nearest_word(guess[i], limit);
    words[i] = static_cast<CodeFor<Real>>(words[i] + (add ? whole : 0 - whole));
  });
}

// Keeps tile() for later frames. The limit keeps their guesses finite.
template <class Team>
CUBELET_STAGE void keep_history(Team& team) {
  using Real = typename Team::Real;
  const BlockSite& site = team.shared_state().site;
  Real* history = history_of(team, site.frame);
  team.map(
      site.values.shape,
      [tile = team.tile()](int z, int y, int x) { return tile[Team::Layout::at(z, y, x)]; },
      [=](int z, int y, int x, Real work) {
        history[PlainLayout::at(z, y, x)] = clamp(work, Real{-0x1p63}, Real{0x1p63});
      });
}

// To later frames, a constant block is all zeros.
template <class Team>
CUBELET_HOST_DEVICE void clear_history(Team& team) {
  const BlockSite& site = team.shared_state().site;
  if (!site.is_last) clear_planes(team, history_of(team, site.frame), 0, site.values.shape.z);
}

// Puts them in tile(), as unpack does the others. False if their list is damaged.
template <class Team>
CUBELET_HOST_DEVICE bool read_large_codes(Team& team, Shape shape, typename Team::Real step) {
  using Real = typename Team::Real;
  Real* tile = team.tile();
  return read_list(team, shape, team.shared_state().code, kCodeList,
                   [=](int position, uint64_t number) {
                     const auto own = static_cast<CodeFor<Real>>(unzigzag(number));
                     tile[Team::Layout::at(position)] =
                         step == 0 ? bit_cast<Real>(own) : static_cast<Real>(own) * step;
                   });
}

// The directory has been checked, and each piece lies in the pool. False if the block is damaged.
template <class Team>
CUBELET_HOST_DEVICE bool decode_block(Team& team) {
  using Real = typename Team::Real;
  const SharedState& shared_state = team.shared_state();
  const BlockCode& code = shared_state.code;
  const BlockHeader& header = code.header;
  const Shape shape = shared_state.site.values.shape;
  if (header.mode == Mode::kConstant) {
    store_constant(team, shared_state.site.values, header.patterns[0]);
    clear_history(team);
    return true;
  }

  Real* tile = team.tile();
  const auto slot = [=](int position) -> Real& { return tile[Team::Layout::at(position)]; };
  if (header.frame_taps.count > 0) recall_history(team);
  clear_masks(team);
  bool whole = !header.masked || read_mask(team, shape, code, kMaskList);
  whole &= !header.has_second || read_mask(team, shape, code, kSecondList);
  team.items(kBlockCells, [&](int cell) { team.notes().classes[cell] = code.classes[cell]; });
  const bool exact = is_exact(header.mode);
  const Real step = exact ? 0 : (is_transform(header.mode) ? step_size<Real>(header.step) : 2);
  const int sign_bytes = team.unpack(shape, code, step);
  if (sign_bytes < 0) return false;
  whole &= read_large_codes(team, shape, step);
  const Span signs = code.pieces[kSignPiece];
  const Span tails{signs.data + sign_bytes, signs.size - sign_bytes};
  if (header.frame_taps.count > 0)
    guess_from_frames(team, shape, shared_state.site.frame, header.frame_taps);

  auto* words = code_spare(team, 0);
  if (exact) {
    save_tile(team, shape, team.spare(kCodeSpare));
    if (header.mode == Mode::kCopy) {
      apart<copy_one_way<true, Team>>(team, shape, words);
    } else {
      const Taps* taps = taps_for(team, header);
      bool is_done = false;
      if constexpr (!Team::kSolo && sizeof(Real) == 4) {
        is_done = !header.masked && size_of(shared_state.map.type) <= 2 &&
                  restore_small_integers(team, shape, taps, words);
      }
      if (!is_done) predict_exactly(team, shape, taps, reach_of<Real>(header), true, words);
    }
    if (header.frame_taps.count > 0) offset_words(team, words, true);
    restore_offsets(team, shape, header);
  } else {
    if (header.mode == Mode::kInterpolate) {
      apart<interpolate_inverse<Team>>(team, shape);
    } else if (header.mode == Mode::kPredict) {
      whole &=
          apart<predict_inverse<Team>>(team, shape, taps_for(team, header), reach_of<Real>(header));
    } else {
      invert_transform(team, shape, header);
    }
    restore_offsets(team, shape, header);
    whole &= read_nudges(team, shape, code.pieces[kGapPiece + int{kNudgeList}], tails,
                         [=](int position, bool downward) {
                           slot(position) = corrected(slot(position), downward ? -1 : 1);
                         });
    whole &= read_list(team, shape, code, kCorrectionList, [=](int position, uint64_t number) {
      slot(position) = corrected(slot(position), static_cast<int>(unzigzag(number)));
    });
  }
  if (!shared_state.site.is_last) keep_history(team);
  if (exact) {
    whole &= with_numbering<Team>(shared_state, header.numbering, [&]<class Known>(Known) {
      return apart<store_numbers<Known, Team>>(team, words, tails);
    });
  } else {
    apart<store_work<Team>>(team);
  }
  if (header.masked) store_missing(team);
  whole &= read_list(team, shape, code, kValueList, [&](int position, uint64_t bits) {
    write_bits(shared_state.site.values, position >> 10, position >> 5 & 31, position & 31, bits);
  });
  return whole;
}

}  // namespace cubelet
