// Encodes the block on a Team's shared state: tries the modes that could win, and keeps the
// cheapest.
//
// A Team's pack(shape, codes, step, rows) packs the cells by the classes of the shared state's
// code. It sets `rows`, and returns true, where a code is too large for its cell. `step` is 0,
// unless a Team that is not kSolo has the codes in tile(). It then leaves them there as numbers,
// times `step`, and puts only the large ones in `codes`.
#pragma once

#include "codec/blocks/block_loader.hpp"

namespace cubelet {

inline constexpr uint32_t kTransformModes = mode_bit(Mode::kWavelet) | mode_bit(Mode::kBasis);
inline constexpr uint32_t kLossyModes =
    kTransformModes | mode_bit(Mode::kInterpolate) | mode_bit(Mode::kPredict);

// Other modes seldom beat bases that need under half a bit a value.
CUBELET_HOST_DEVICE bool ends_mode_decision(Mode mode, Cost cost, int value_count) {
  return mode == Mode::kBasis && cost < value_count * (kBitCost / 2);
}

// Of the lists of nudges and of corrections.
CUBELET_HOST_DEVICE Cost mending_cost(int nudges, int corrections, int value_count) {
  return sparse_list_cost(nudges, value_count, 1) + sparse_list_cost(corrections, value_count, 2);
}

CUBELET_HOST_DEVICE Cost error_cost(double squares) {
  return static_cast<Cost>(min(squares * (kBitsForSquaredUnit * kBitCost), 0x1p38));
}

// Under ErrorMode::kAverage, a mode that rounds each value must win even with errors this small.
CUBELET_HOST_DEVICE Cost least_rounding_cost(int value_count) {
  return error_cost(value_count / 4.0);
}

template <class Team>
CUBELET_STAGE void list_large_codes(Team& team, const CodeFor<typename Team::Real>* codes,
                                    const uint32_t* rows) {
  SharedState& shared_state = team.shared_state();
  const auto number = [=](int position) -> uint64_t { return zigzag(codes[position]); };
  uint64_t used = 0;
  team.marked(rows, [&](int position) { used |= number(position); });
  write_list(team, shared_state.pool, shared_state.site.values.shape, rows, kCodeList,
             bit_length(team.any_bits(used)), number, shared_state.code);
}

template <class Team>
class BlockEncoder {
 public:
  using Real = typename Team::Real;

  CUBELET_HOST_DEVICE explicit BlockEncoder(Team& team) : team_(team) {}

  // The shared state's mode decision has just been set. Leaves the result in the shared state's
  // code.
  CUBELET_HOST_DEVICE void run() {
    recall_history(team_);
    load_masks(team_);
    write_masks();
    const bool lossy = shared_state().map.lossy && !shared_state().plan.must_be_exact;
    // One loop, so that a kernel holds one copy of each stage.
    CUBELET_NO_UNROLL
    for (int trial = lossy ? kTransform : kCopy; trial < kTrials && !mode_decision().is_settled;
         ++trial) {
      if (is_worth(trial)) try_mode(trial);
    }
    if (!packs_at_once(mode_decision().mode)) pack(mode_decision().spare, 0);
    if (mode_decision().tail_bits > 0) {
      with_numbering<Team>(shared_state(), shared_state().plan.numbering, [&]<class Known>(Known) {
        apart<write_tails<Known, Team>>(team_, mode_decision().tail_bits);
      });
    }
  }

 private:
  enum Trial : uint8_t {
    kTransform,
    kPredict,
    kInterpolate,
    kLastResort,
    kCopy,
    kExact,
    kLorenzo,
    kTrials
  };

  [[nodiscard]] CUBELET_HOST_DEVICE SharedState& shared_state() const {
    return team_.shared_state();
  }
  [[nodiscard]] CUBELET_HOST_DEVICE ModeDecision& mode_decision() const {
    return shared_state().mode_decision;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Real* stash() const { return team_.spare(kStashSpare); }
  [[nodiscard]] CUBELET_HOST_DEVICE Shape shape() const { return shared_state().site.values.shape; }
  [[nodiscard]] CUBELET_HOST_DEVICE int count() const { return shape().z * shape().y * shape().x; }
  [[nodiscard]] CUBELET_HOST_DEVICE bool average() const {
    return shared_state().map.error_mode == ErrorMode::kAverage;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE bool may(Mode mode) const {
    return (mode_decision().modes & mode_bit(mode)) != 0;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE bool has_choice() const {
    return (mode_decision().modes & (mode_decision().modes - 1)) != 0;
  }
  // Codes that will all but surely be kept need not pass through a GPU's slow memory.
  [[nodiscard]] CUBELET_HOST_DEVICE bool packs_at_once(Mode mode) const {
    return !Team::kSolo && is_transform(mode) && (mode_decision().modes & ~kTransformModes) == 0;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Cost bits_each(float bits) const {
    return static_cast<Cost>(bits * kBitCost * static_cast<float>(count()));
  }

  [[nodiscard]] CUBELET_HOST_DEVICE bool is_worth(int trial) const {
    const BlockPlan& plan = shared_state().plan;
    if (trial == kTransform) return (mode_decision().modes & kTransformModes) != 0;
    if (trial == kLastResort) return mode_decision().cost == kUnaffordable;
    const bool sparse = ends_mode_decision(mode_decision().mode, mode_decision().cost, count());
    if (trial == kPredict) return may(Mode::kPredict) && !sparse;
    if (trial == kInterpolate) return may(Mode::kInterpolate) && !sparse;
    if (!plan.can_be_exact) return false;
    if (trial == kCopy) return plan.patchy;
    const bool wanted = plan.try_exact || mode_decision().value_count > count() / 64 ||
                        mode_decision().cost == kUnaffordable;
    // At few bits a value, rounding a fitted guess can cost more than the fit gains.
    if (trial == kLorenzo)
      return wanted && has_taps() && is_exact(mode_decision().mode) &&
             mode_decision().cost < bits_each(3);
    return wanted;
  }

  [[nodiscard]] CUBELET_HOST_DEVICE bool has_taps() const {
    return mode_decision().taps_fit &&
           shared_state().models[model_of(shared_state().trial)].taps != nullptr;
  }

  CUBELET_HOST_DEVICE void start(Mode mode, int step, bool learned) {
    team_.wait();
    team_.once([&] {
      shared_state().trial.mode = mode;
      shared_state().trial.step = static_cast<uint8_t>(step);
      shared_state().trial.learned = learned;
      mode_decision().has_begun = true;
    });
  }

  // The predictor's taps add up to 1, and doubles have bits to spare. For them a level would save a
  // few bytes, and cost two passes over a tile in a GPU's slow memory.
  [[nodiscard]] CUBELET_HOST_DEVICE bool needs_level() const {
    return sizeof(Real) == 4 || mode_decision().modes != mode_bit(Mode::kPredict) ||
           shared_state().plan.masked;
  }

  // Puts the work values in tile().
  CUBELET_HOST_DEVICE void load() {
    if (mode_decision().has_begun && has_choice()) return restore_tile(team_, shape(), stash());
    apart<load_work<Team>>(team_);
    if (shared_state().site.frame > 0) apart<subtract_frames<Team>>(team_, false);
    if (needs_level()) {
      subtract_level(team_);
    } else {
      team_.once([&] { shared_state().trial.snaps = shared_state().plan.snaps; });
    }
    if (has_choice()) {
      save_tile(team_, shape(), stash());
    } else if ((mode_decision().modes & kTransformModes) == 0) {
      stash_samples(team_, shape());
    }
  }

  [[nodiscard]] CUBELET_HOST_DEVICE CodeFor<Real>* codes() const {
    return code_spare(team_, 1 - mode_decision().spare);
  }

  CUBELET_HOST_DEVICE void try_mode(int trial) {
    int tail_bits = 0;
    if (trial < kCopy) load();
    if (trial == kTransform || trial == kLastResort) {
      // The wavelet's trial cannot be dropped.
      transform(trial == kLastResort || may(Mode::kWavelet),
                trial == kTransform && may(Mode::kBasis));
      quantise(team_, shape(), shared_state().trial.step,
               packs_at_once(shared_state().trial.mode) ? nullptr : codes());
    } else {
      if (trial >= kCopy) {
        tail_bits = load_exact(team_, codes(), stray_rows(team_), shared_state().site.frame > 0);
      } else {
        clear_around(team_, shape(), codes());
      }
      predict(trial);
      if (sum_columns(team_, shape(), codes()) >= kLargestCode<Real> && trial < kCopy) return;
    }
    weigh(classify(team_, shape()) + Cost{tail_bits} * kBitCost, tail_bits);
  }

  CUBELET_HOST_DEVICE void predict(int trial) {
    CodeFor<Real>* const codes = this->codes();
    const BlockHeader& header = shared_state().trial;
    if (trial == kInterpolate) {
      start(Mode::kInterpolate, 0, false);
      apart<interpolate_forward<Team>>(team_, shape(), codes);
    } else if (trial == kPredict) {
      start(Mode::kPredict, 0, has_taps());
      apart<predict_forward<Team>>(team_, shape(), taps_for(team_, header), reach_of<Real>(header),
                                   codes);
    } else if (trial == kCopy) {
      start(Mode::kCopy, 0, false);
      apart<copy_one_way<false, Team>>(team_, shape(), codes);
    } else {
      start(Mode::kExact, 0, trial == kExact && has_taps());
      const Taps* taps = taps_for(team_, header);
      if (!header.masked) return apart<predict_at_once<Team>>(team_, shape(), taps, codes);
      apart<predict_exactly<Team>>(team_, shape(), taps, reach_of<Real>(header), false, codes);
    }
  }

  // Leaves the coefficients of the better transform in tile().
  CUBELET_HOST_DEVICE void transform(bool by_wavelet, bool by_basis) {
    Mode mode = Mode::kWavelet;
    Spectrum best{kUnaffordable, 0};
    if (by_wavelet) {
      team_.template wavelet<false>(shape());
      best = measure_spectrum(team_, shape());
    }
    if (by_basis) {
      if (by_wavelet) restore_tile(team_, shape(), stash());
      team_.template tensor<false>(
          shape(), shape(),
          shared_state().models[model_of(shared_state().trial)].template bases_for<Real>(shape()));
      // On equal spectra, the wavelet's codes cost more: this margin gains 0.3%.
      const Spectrum other = measure_spectrum(team_, shape());
      const float ratio =
          static_cast<float>(best.cost + 1) * 1.13F / static_cast<float>(other.cost + 1);
      if (by_wavelet) team_.once([&] { mode_decision().other_transform = max(ratio, 1 / ratio); });
      if (ratio > 1 || !by_wavelet) {
        best = other;
        mode = Mode::kBasis;
      } else {
        restore_tile(team_, shape(), stash());
        team_.template wavelet<false>(shape());
      }
    }
    start(mode, average() ? kStepOfTwoUnits : step_for_density(best.significant, count()), false);
  }

  // Exact values must take fewer bytes, or a ratio would jump where they begin to win. They are
  // worth a quarter more where they may be labels.
  [[nodiscard]] CUBELET_HOST_DEVICE Cost to_beat() const {
    const BlockHeader& header = shared_state().trial;
    const ModeDecision& best = mode_decision();
    if (!is_exact(header.mode) || is_exact(best.mode)) return best.cost;
    const bool few = shared_state().map.palette.count > 0 && shared_state().map.palette.count <= 64;
    if (!best.labels && !(few && header.numbering.kind == Numbering::kPalette)) return best.size;
    return best.size + best.size / 4 + (best.labels ? bits_each(0.125F) : 0);
  }

  // Finishes decoding tile(), and keeps the trial if it beats the best so far with its outliers.
  CUBELET_HOST_DEVICE void weigh(Cost cost, int tail_bits) {
    const BlockHeader& header = shared_state().trial;
    const Mode mode = header.mode;
    const bool rounds = !is_exact(mode) && !is_transform(mode);
    if (rounds && is_biased(team_, shape(), cost)) return;
    const Cost least = cost + (rounds && average() ? least_rounding_cost(count()) : 0);
    if (mode_decision().cost < kUnaffordable && least >= to_beat()) return note_cost(mode, least);
    if (packs_at_once(mode)) {
      keep_classes();
      pack(1 - mode_decision().spare, step_size<Real>(header.step));
    }
    if (is_transform(header.mode)) invert_transform(team_, shape(), header);
    restore_offsets(team_, shape(), header);
    clear_outliers(team_);
    BlockNotes& notes = team_.notes();
    if (is_exact(header.mode)) {
      team_.items(kBlockRows, [&, from = stray_rows(team_)](int row) {
        outlier_rows(notes, kValueList)[row] = from[row];
      });
    } else {
      apart<check_bound<Team>>(team_);
    }
    if (shared_state().plan.mixed_missing) check_missing(team_);
    const Errors errors =
        !is_exact(header.mode) && average() ? apart<measure_errors<Team>>(team_) : Errors{};
    int entries[kValueList + 1] = {};
    team_.items(kBlockRows, [&](int row) {
      CUBELET_UNROLL
      for (int list = 0; list <= kValueList; ++list)
        entries[list] += count_ones(outlier_rows(notes, list)[row]);
    });
    const uint32_t both =
        team_.sum(entries[kNudgeList] + (static_cast<uint32_t>(entries[kCorrectionList]) << 16));
    const int nudges = static_cast<int>(both & 0xffff);
    const int corrections = static_cast<int>(both >> 16);
    const int values = team_.sum(entries[kValueList]);
    // A trial that has no candidate needs no more weighing.
    const bool has_candidate = has_choice() || shared_state().plan.patchy ||
                               shared_state().plan.try_exact || values > 0 ||
                               mode_decision().cost < kUnaffordable;
    Cost size = cost;
    if (has_candidate) {
      size += mending_cost(nudges, corrections, count()) +
              sparse_list_cost(values, count(),
                               8.0F * static_cast<float>(size_of(shared_state().map.type)));
      cost = size + error_cost(errors.relative_squares);
      const bool wins = cost < to_beat();
      note_cost(header.mode, cost);
      if (!wins) return;
    }
    team_.wait();

    team_.once([&] {
      ModeDecision& best = mode_decision();
      best.cost = cost;
      best.size = size;
      best.mode = header.mode;
      best.spare = 1 - best.spare;
      best.value_count = values;
      best.is_settled = !has_candidate;
      best.tail_bits = tail_bits;
      BlockCode& code = shared_state().code;
      code.relative_squared_error = errors.relative_squares;
      code.worst_error = errors.worst;
      for (int list = 0; list <= kValueList; ++list)
        code.pieces[kGapPiece + list] = code.pieces[kFieldPiece + list] = {};
      code.pieces[kTailPiece] = {};
    });
    copy_record(team_, header, shared_state().code.header);
    team_.look_ahead();
    if (nudges > 0) write_nudges(team_);
    CUBELET_NO_UNROLL
    for (int list = kCorrectionList; list <= kValueList; ++list) {
      if ((list == kValueList ? values : corrections) > 0) write_outliers(team_, list);
    }
    if (!shared_state().site.is_last) keep_history(team_);
    if (!packs_at_once(header.mode)) keep_classes();
  }

  CUBELET_HOST_DEVICE void keep_classes() {
    team_.items(kBlockCells,
                [&](int cell) { shared_state().code.classes[cell] = team_.notes().classes[cell]; });
  }

  CUBELET_HOST_DEVICE void note_cost(Mode mode, Cost cost) {
    team_.once([&] {
      Cost* costs = mode_decision().costs->of;
      costs[static_cast<int>(mode)] = cost;
      if (!is_transform(mode) || mode_decision().other_transform == 0) return;
      costs[static_cast<int>(mode == Mode::kBasis ? Mode::kWavelet : Mode::kBasis)] =
          static_cast<Cost>(static_cast<float>(cost) * min(mode_decision().other_transform, 4.0F));
    });
  }

  CUBELET_HOST_DEVICE void write_masks() {
    BlockCode& code = shared_state().code;
    team_.items(kPieceCount, [&](int piece) {
      code.pieces[piece] = {};
      if (piece < kListCount) code.lists[piece] = {};
      if (piece < kBlockModes) mode_decision().costs->of[piece] = kUnaffordable;
    });
    if (!shared_state().plan.masked && !shared_state().plan.signs) return;
    bool used[2];
    CUBELET_NO_UNROLL
    for (int i = 0; i < 2; ++i)
      used[i] = write_mask(team_, shared_state().pool, shape(), kMaskList + i, code);
    team_.once([&] {
      shared_state().trial.masked = used[0];
      shared_state().trial.has_second = used[1];
    });
  }

  CUBELET_HOST_DEVICE void pack(int spare, Real step) {
    uint32_t* large = team_.notes().words;
    if (team_.pack(shape(), code_spare(team_, spare), step, large)) {
      list_large_codes(team_, code_spare(team_, spare), large);
    } else if (step == 0) {  // an earlier trial may have been packed
      team_.once([&] {
        shared_state().code.pieces[kGapPiece + int{kCodeList}] = {};
        shared_state().code.pieces[kFieldPiece + int{kCodeList}] = {};
      });
    }
  }

  Team& team_;
};

}  // namespace cubelet
