// Encodes the block on a Team's desk: tries the modes that could win, and keeps the cheapest.
//
//   pack(shape, codes, code, pool, rows)    packs the cells by code.classes. Sets `rows`, and
//                                           returns true, where a code is too large for its cell.
#pragma once

#include "core/block_loader.hpp"

namespace cubelet {

inline constexpr uint32_t kTransformModes = mode_bit(Mode::kWavelet) | mode_bit(Mode::kBasis);
inline constexpr uint32_t kLossyModes =
    kTransformModes | mode_bit(Mode::kInterpolate) | mode_bit(Mode::kPredict);

struct BlockTask {
  uint32_t modes = kLossyModes;  // that may be tried
  bool taps_fit = false;         // the brick's taps were learned from blocks as thick as this
  bool labels = false;           // the whole brick looks like labels
};

// What each lossy mode cost, or would have. It is kUnaffordable for those that were not tried.
struct ModeCosts {
  Cost of[kBlockModes];
};

template <class Team>
class BlockEncoder {
 public:
  using Real = typename Team::Real;

  CUBELET_HOST_DEVICE BlockEncoder(Team& team, BlockTask task, ModeCosts& costs)
      : team_(team), task_(task), costs_(costs) {}

  // Leaves the result in the desk's code.
  CUBELET_HOST_DEVICE void run() {
    load_masks(team_);
    write_masks();
    const bool lossy = desk().map.lossy && !desk().plan.must_be_exact;
    if (lossy) {
      load_work(team_);
      if (desk().site.frame > 0) subtract_frames(team_);
      subtract_level(team_);
      if ((task_.modes & ~mode_bit(Mode::kWavelet)) != 0 && task_.modes != mode_bit(Mode::kBasis)) {
        save_tile(team_, stash());
      }
    }
    // One loop, so that a kernel holds one copy of each stage.
    CUBELET_NO_UNROLL
    for (int trial = lossy ? kTransform : kCopy; trial < kTrials; ++trial) {
      if (is_worth(trial)) try_mode(trial);
    }
    pack_best();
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

  [[nodiscard]] CUBELET_HOST_DEVICE Desk& desk() const { return team_.desk(); }
  [[nodiscard]] CUBELET_HOST_DEVICE Real* stash() const { return team_.spare(kStashSpare); }
  [[nodiscard]] CUBELET_HOST_DEVICE Shape shape() const { return desk().site.values.shape; }
  [[nodiscard]] CUBELET_HOST_DEVICE int count() const { return shape().z * shape().y * shape().x; }
  [[nodiscard]] CUBELET_HOST_DEVICE bool average() const {
    return desk().map.error_mode == ErrorMode::kAverage;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE bool may(Mode mode) const {
    return (task_.modes & mode_bit(mode)) != 0;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Cost bits_each(float bits) const {
    return static_cast<Cost>(bits * kBitCost * static_cast<float>(count()));
  }

  // Where no bound is kept, a squared unit of error weighs as much as this many bits: the slope of
  // a uniform quantiser whose step is two units.
  CUBELET_HOST_DEVICE static Cost error_cost(double squares) {
    return static_cast<Cost>(min(squares * (2.16 * kBitCost), 0x1p38));
  }

  [[nodiscard]] CUBELET_HOST_DEVICE bool is_worth(int trial) const {
    const BlockPlan& plan = desk().plan;
    if (trial == kTransform) return (task_.modes & kTransformModes) != 0;
    if (trial == kLastResort) return best_ == kUnaffordable;
    // Other modes seldom beat bases that need under half a bit a value.
    const bool sparse = best_mode_ == Mode::kBasis && best_ < bits_each(0.5F);
    if (trial == kPredict) return may(Mode::kPredict) && !sparse;
    if (trial == kInterpolate) return may(Mode::kInterpolate) && !sparse;
    if (!plan.can_be_exact) return false;
    if (trial == kCopy) return plan.patchy;
    const bool wanted = plan.try_exact || value_count_ > count() / 64 || best_ == kUnaffordable;
    // At few bits a value, rounding a fitted guess can cost more than the fit gains.
    if (trial == kLorenzo)
      return wanted && has_taps() && is_exact(best_mode_) && best_ < bits_each(3);
    return wanted;
  }

  [[nodiscard]] CUBELET_HOST_DEVICE bool has_taps() const {
    return task_.taps_fit && desk().models[model_of(desk().trial)].taps != nullptr;
  }

  CUBELET_HOST_DEVICE void start(Mode mode, int step, bool learned) {
    team_.wait();
    team_.once([&] {
      desk().trial.mode = mode;
      desk().trial.step = static_cast<uint8_t>(step);
      desk().trial.learned = learned;
    });
  }

  CUBELET_HOST_DEVICE void try_mode(int trial) {
    auto* codes = code_spare(team_, 1 - best_spare_);
    int tail_bits = 0;
    if (trial < kCopy && touched_) restore_tile(team_, stash());
    touched_ = true;
    if (trial == kTransform || trial == kLastResort) {
      if (trial == kLastResort) task_.modes = mode_bit(Mode::kWavelet);  // which cannot be dropped
      transform();
      quantise(team_, shape(), desk().trial.step, codes);
    } else {
      if (trial >= kCopy) {
        tail_bits = load_exact(team_, codes, stray_rows(team_), desk().site.frame > 0);
      } else if (count() < kBlockValues) {
        clear_spare(team_, codes);
      }
      predict(trial, codes);
      if (sum_columns(team_, codes) >= kLargestCode<Real> && trial < kCopy) return;
    }
    weigh(classify(team_, shape()) + Cost{tail_bits} * kBitCost, tail_bits);
  }

  CUBELET_HOST_DEVICE void predict(int trial, CodeFor<Real>* codes) {
    const BlockHeader& header = desk().trial;
    if (trial == kInterpolate) {
      start(Mode::kInterpolate, 0, false);
      interpolate_forward(team_, shape(), codes);
    } else if (trial == kPredict) {
      start(Mode::kPredict, 0, has_taps());
      predict_forward(team_, shape(), taps_for(team_, header), reach_of<Real>(header), codes);
    } else if (trial == kCopy) {
      start(Mode::kCopy, 0, false);
      copy_exactly(team_, shape(), false, codes);
    } else {
      start(Mode::kExact, 0, trial == kExact && has_taps());
      predict_exactly(team_, shape(), taps_for(team_, header), reach_of<Real>(header), false,
                      codes);
    }
  }

  // Leaves the coefficients of the better transform in tile().
  CUBELET_HOST_DEVICE void transform() {
    const auto bases = desk().models[model_of(desk().trial)].template bases_for<Real>(shape());
    Mode mode = Mode::kWavelet;
    Spectrum best{kUnaffordable, 0};
    if (may(Mode::kWavelet)) {
      team_.template wavelet<false>(shape());
      best = measure_spectrum(team_, shape());
    }
    if (may(Mode::kBasis)) {
      if (may(Mode::kWavelet)) restore_tile(team_, stash());
      team_.template tensor<false>(shape(), shape(), bases);
      // On equal spectra, the wavelet's codes cost more: this margin gains 0.3%.
      const Spectrum other = measure_spectrum(team_, shape());
      const float ratio =
          static_cast<float>(best.cost + 1) * 1.08F / static_cast<float>(other.cost + 1);
      other_transform_ = may(Mode::kWavelet) ? max(ratio, 1 / ratio) : 0;
      if (ratio > 1) {
        best = other;
        mode = Mode::kBasis;
      } else {
        restore_tile(team_, stash());
        team_.template wavelet<false>(shape());
      }
    }
    constexpr int kStepOfTwoUnits = 4;
    start(mode, average() ? kStepOfTwoUnits : step_for_density(best.significant, count()), false);
  }

  // Exact values are worth a quarter more bytes where they may be labels.
  [[nodiscard]] CUBELET_HOST_DEVICE Cost to_beat() const {
    const BlockHeader& header = desk().trial;
    const bool few = desk().map.palette.count > 0 && desk().map.palette.count <= 64;
    const bool precious = task_.labels || (few && header.numbering.kind == Numbering::kPalette);
    if (!is_exact(header.mode) || is_exact(best_mode_) || !precious) return best_;
    return best_ + best_ / 4 + (task_.labels ? bits_each(0.125F) : 0);
  }

  // With few codes that are not 0, the modes that round each value can stay off to one side.
  CUBELET_HOST_DEVICE bool is_biased() {
    constexpr int kOne = 256;
    int sum = 0;
    const int samples =
        sample_rows(team_, shape(), [&, tile = team_.tile(), from = stash()](int at, int plain) {
          sum += static_cast<int>(clamp(tile[at] - from[plain], Real{-1}, Real{1}) * kOne);
        });
    return absolute(static_cast<float>(team_.sum(sum))) >
           kBiasLimit * kOne * static_cast<float>(samples + 64);
  }

  // Finishes decoding tile(), and keeps the trial if it beats the best so far with its outliers.
  CUBELET_HOST_DEVICE void weigh(Cost cost, int tail_bits) {
    const BlockHeader& header = desk().trial;
    const Mode mode = header.mode;
    const bool rounds = !is_exact(mode) && !is_transform(mode);
    if (rounds && cost < bits_each(1) && is_biased()) return;
    const Cost least = cost + (rounds && average() ? error_cost(count() / 4.0) : 0);
    if (least >= to_beat()) return note_cost(mode, least);
    if (is_transform(mode)) invert_transform(team_, shape(), header);
    restore_offsets(team_, shape(), header);
    clear_outliers(team_);
    BlockNotes& notes = team_.notes();
    if (is_exact(mode)) {
      team_.items(kBlockRows, [&, from = stray_rows(team_)](int row) {
        outlier_rows(notes, kValueList)[row] = from[row];
      });
    } else {
      check_bound(team_);
    }
    if (desk().plan.mixed_missing) check_missing(team_);
    const Errors errors = !is_exact(mode) && average() ? measure_errors(team_) : Errors{};
    uint64_t counts = 0;  // 16 bits for each list
    team_.items(kBlockRows, [&](int row) {
      CUBELET_UNROLL
      for (int list = 0; list <= kValueList; ++list) {
        counts += static_cast<uint64_t>(count_ones(outlier_rows(notes, list)[row])) << 16 * list;
      }
    });
    counts = team_.sum(counts);
    const auto entries = [=](int list) { return static_cast<int>(counts >> 16 * list & 0xffff); };
    cost += error_cost(errors.relative_squares) +
            sparse_list_cost(entries(kNudgeList), count(), 1) +
            sparse_list_cost(entries(kCorrectionList), count(), 2) +
            sparse_list_cost(entries(kValueList), count(),
                             8.0F * static_cast<float>(size_of(desk().map.type)));
    note_cost(mode, cost);
    if (cost >= to_beat()) return;

    best_ = cost;
    best_mode_ = mode;
    best_spare_ = 1 - best_spare_;
    value_count_ = entries(kValueList);
    tail_bits_ = tail_bits;
    CUBELET_NO_UNROLL
    for (int list = 0; list <= kValueList; ++list) write_outliers(team_, list, entries(list));
    keep_history(team_);
    BlockCode& code = desk().code;
    team_.items(kBlockCells, [&](int cell) { code.classes[cell] = notes.classes[cell]; });
    team_.once([&] {
      code.header = header;
      code.relative_squared_error = errors.relative_squares;
      code.worst_error = errors.worst;
    });
  }

  CUBELET_HOST_DEVICE void note_cost(Mode mode, Cost cost) {
    team_.once([&] {
      costs_.of[static_cast<int>(mode)] = cost;
      if (!is_transform(mode) || other_transform_ == 0) return;
      costs_.of[static_cast<int>(mode == Mode::kBasis ? Mode::kWavelet : Mode::kBasis)] =
          static_cast<Cost>(static_cast<float>(cost) * min(other_transform_, 4.0F));
    });
  }

  CUBELET_HOST_DEVICE void write_masks() {
    BlockCode& code = desk().code;
    team_.items(kPieceCount, [&](int piece) {
      code.pieces[piece] = {};
      if (piece < kListCount) code.lists[piece] = {};
      if (piece < kBlockModes) costs_.of[piece] = kUnaffordable;
    });
    if (!desk().plan.masked && !desk().plan.signs) return;
    bool used[2];
    CUBELET_NO_UNROLL
    for (int i = 0; i < 2; ++i)
      used[i] = write_mask(team_, desk().pool, shape(), kMaskList + i, code);
    team_.once([&] {
      desk().trial.masked = used[0];
      desk().trial.has_second = used[1];
    });
  }

  CUBELET_HOST_DEVICE void pack_best() {
    const auto* codes = code_spare(team_, best_spare_);
    uint32_t* large = team_.notes().words;
    if (team_.pack(shape(), codes, desk().code, desk().pool, large))
      list_large_codes(team_, codes, large);
    if (tail_bits_ > 0) write_tails(team_, tail_bits_);
  }

  CUBELET_STAGE static void list_large_codes(Team& team, const CodeFor<Real>* codes,
                                             const uint32_t* rows) {
    Desk& desk = team.desk();
    const auto number = [=](int position) -> uint64_t { return zigzag(codes[position]); };
    uint64_t used = 0;
    team.marked(rows, [&](int position) { used |= number(position); });
    write_list(team, desk.pool, desk.site.values.shape, rows, kCodeList,
               bit_length(team.any_bits(used)), number, desk.code);
  }

  Team& team_;
  BlockTask task_;
  ModeCosts& costs_;

  bool touched_ = false;       // tile() no longer holds the work values
  float other_transform_ = 0;  // its spectrum's cost, over that of the one that was taken
  Mode best_mode_ = Mode::kConstant;
  Cost best_ = kUnaffordable;
  int best_spare_ = 1;
  int value_count_ = 0;  // these two are of the best trial
  int tail_bits_ = 0;
};

}  // namespace cubelet
