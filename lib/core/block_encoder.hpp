// Encodes one block: tries the modes that could win, and keeps the cheapest. Beside what team.hpp
// and block_decoder.hpp list, the Team has:
//
//   - allocate(size_bytes): an Extent of the arena, aligned to 8;
//   - address(extent): where to write it, or null if the arena is full and the batch must be
//   redone;
//   - pack(shape): packs the codes in tile() by notes().classes;
//   - packed(piece): where the last pack put a piece;
//   - set_aside() and take_back(): keep tile() for later. The second is false if the Team did not.
#pragma once

#include "core/block_decoder.hpp"

namespace cubelet {

// A mode is tried if sampled plain differences cost under this percentage of the best so far.
// Trying every mode on every block gains under 0.1%.
struct Reach {
  static constexpr int kPlain = 104;
  static constexpr int kFitted = 120;
  static constexpr int kInterpolate = 125;
  static constexpr int kInterpolateAfterDifferences = 108;
};

template <class Team>
class BlockEncoder {
 public:
  using Real = typename Team::Real;

  CUBELET_HOST_DEVICE BlockEncoder(Team& team, const BlockJob& job, const ValueMap& map,
                                   const Basis<Real>* bases, BlockCode& code)
      : team_(team), job_(job), map_(map), bases_{bases, job.basis_index}, code_(code) {}

  CUBELET_HOST_DEVICE void run() {
    find_masks(team_, job_, map_);
    keep_rows(kMaskPiece, team_.notes().mask, job_.start.masked);
    keep_rows(kNegativePiece, team_.notes().negative, job_.start.signs);
    const bool lossy = map_.unit > 0;
    if (lossy) level_ = load_work(team_, job_, map_);
    if (lossy && !map_.fast) copy_tile(team_, team_.tile(), team_.stash());
    // One loop, so that a kernel holds one copy of each stage.
    CUBELET_NO_UNROLL
    for (int trial = lossy ? kTransform : kExactFitted; trial <= kExactPlain; ++trial) {
      if (!is_worth(trial)) continue;
      header_ = job_.start;
      header_.exact = trial >= kExactFitted;
      if (!header_.exact) {
        header_.level = level_;
        header_.shift = 0;
      }
      if (make_codes(trial)) weigh_codes();
    }
  }

 private:
  enum Trial : uint8_t { kTransform, kFitted, kPlain, kInterpolate, kExactFitted, kExactPlain };

  [[nodiscard]] CUBELET_HOST_DEVICE Shape shape() const { return job_.values.shape; }
  [[nodiscard]] CUBELET_HOST_DEVICE int count() const { return shape().z * shape().y * shape().x; }
  [[nodiscard]] CUBELET_HOST_DEVICE bool average() const {
    return map_.error_mode == ErrorMode::kAverage;
  }

  // Where no bound is kept, a squared unit of error weighs as much as this many bits: the slope of
  // a uniform quantiser whose step is two units.
  CUBELET_HOST_DEVICE static Cost error_cost(double squares) {
    return static_cast<Cost>(squares * (2.16 * kBitCost));
  }

  // What the modes that round each value cost beyond their codes.
  [[nodiscard]] CUBELET_HOST_DEVICE Cost rounding_cost() const {
    return average() ? error_cost(count() / 3.0) : 0;
  }

  // Whether plain differences look like costing under `percent` of the best so far.
  [[nodiscard]] CUBELET_HOST_DEVICE bool within_reach(int percent) const {
    return plain_.cost * 100 < best_ * percent;
  }

  [[nodiscard]] CUBELET_HOST_DEVICE bool is_worth(int trial) const {
    if (trial == kTransform) return true;
    if (trial >= kExactFitted) {
      const bool fits = size_of(map_.type) <= static_cast<int>(sizeof(Real));
      return fits && (job_.try_exact || exact_count_ > count() / 64) &&
             (trial == kExactFitted || within_reach(Reach::kPlain));
    }
    // Other modes seldom beat bases that need under half a bit a value.
    if (map_.fast || (best_mode_ == Mode::kBasis && best_ < Cost{kBitCost} * count() / 2))
      return false;
    if (trial == kInterpolate) {
      return within_reach(best_mode_ == Mode::kDifference ? Reach::kInterpolateAfterDifferences
                                                          : Reach::kInterpolate);
    }
    return trial == kFitted || within_reach(Reach::kPlain);
  }

  // Leaves the trial's codes in tile(), or returns false if it finds them not worth making.
  CUBELET_HOST_DEVICE bool make_codes(int trial) {
    if (trial == kTransform) {
      make_transform_codes();
      return true;
    }
    if (trial != kInterpolate) return make_differences(trial == kFitted || trial == kExactFitted);
    header_.mode = Mode::kInterpolate;
    copy_tile(team_, team_.stash(), team_.tile());
    interpolate_forward(team_, shape());
    return true;
  }

  // The fitted trial comes first, and samples the plain differences for the trials after it.
  CUBELET_HOST_DEVICE bool make_differences(bool fitted) {
    load_integers();
    if (fitted) {
      plain_ = choose_axes(team_, shape());
      plain_.cost += header_.exact ? 0 : rounding_cost();
      // On few bits, a prediction's rounding costs more than its fit gains.
      const bool dense = plain_.cost > Cost{2} * kBitCost * count();
      if (map_.fast || !dense || !within_reach(Reach::kFitted)) return false;
    }
    header_.mode = Mode::kDifference;
    take_differences(team_, shape(), fitted ? kFitTaps : plain_.axes, header_.taps);
    return true;
  }

  CUBELET_HOST_DEVICE void load_integers() {
    using Layout = typename Team::Layout;
    Real* tile = team_.tile();
    if (header_.exact) {
      load_exact(team_, job_);
    } else {
      team_.map(
          whole_block(),
          [stash = team_.stash()](int z, int y, int x) { return stash[Layout::at(z, y, x)]; },
          [=](int z, int y, int x, Real work) {
            tile[Layout::at(z, y, x)] =
                bit_cast<Real>(static_cast<CodeFor<Real>>(nearest(work * Real{0.5})));
          });
    }
    if (header_.masked) {
      for_missing(team_, shape(), [=](int z, int y, int x) { tile[Layout::at(z, y, x)] = 0; });
    }
  }

  CUBELET_HOST_DEVICE void make_transform_codes() {
    header_.mode = Mode::kWavelet;
    team_.template wavelet<false>(shape());
    Spectrum best = measure_spectrum(team_, shape());
    if (!map_.fast) {
      team_.set_aside();
      copy_tile(team_, team_.stash(), team_.tile());
      team_.template tensor<false>(shape(), shape(), bases_);
      // On equal spectra, the wavelet's codes cost more: this margin gains 0.3%.
      const Spectrum other = measure_spectrum(team_, shape());
      if (other.cost * 100 < best.cost * 108) {
        best = other;
        header_.mode = Mode::kBasis;
      } else if (!team_.take_back()) {
        copy_tile(team_, team_.stash(), team_.tile());
        team_.template wavelet<false>(shape());
      }
    }

    constexpr int kStepOfTwoUnits = 4;
    header_.step = static_cast<uint8_t>(average() ? kStepOfTwoUnits
                                                  : step_for_density(best.significant, count()));
    quantise(team_, shape(), header_.step);
  }

  // Decodes the codes in tile(), and keeps them if they beat the best so far with their outliers.
  CUBELET_HOST_DEVICE void weigh_codes() {
    Cost cost = classify(team_, shape());
    const bool rounds = header_.mode >= Mode::kInterpolate && !header_.exact;
    if (cost + (rounds ? rounding_cost() / 2 : 0) >= best_) return;
    team_.pack(shape());
    Errors errors;
    if (!header_.exact) reconstruct(team_, shape(), header_, bases_);
    clear_outliers(team_);
    if (!header_.exact) check_bound(team_, job_.values, header_, map_);
    if (job_.mixed_missing) check_missing(team_, job_);
    if (!header_.exact && average()) errors = measure_errors(team_, job_.values, header_, map_);
    const int corrections = count_marks(team_, correction_rows(team_.notes()));
    const int exact = count_marks(team_, exact_rows(team_.notes()));
    cost += error_cost(errors.relative_squares) + sparse_list_cost(corrections, count(), 1) +
            sparse_list_cost(exact, count(), 8.0F * static_cast<float>(size_of(map_.type)));
    if (cost >= best_) return;
    best_ = cost;
    best_mode_ = header_.mode;
    exact_count_ = exact;
    keep_codes(corrections, errors);
  }

  CUBELET_HOST_DEVICE void keep_codes(int correction_count, Errors errors) {
    BlockNotes& notes = team_.notes();
    const Extent corrections = list_marks(
        team_, correction_rows(notes), correction_count, [tile = team_.tile()](int position) {
          return Correction{static_cast<uint16_t>(position),
                            static_cast<int16_t>(tile[Team::Layout::at(position)])};
        });
    const Extent exact =
        list_marks(team_, exact_rows(notes), exact_count_, [&values = job_.values](int at) {
          const auto [z, y, x] = place_of(at);
          return ExactValue{static_cast<uint64_t>(at), AnyConverter<Real>::read(values, z, y, x)};
        });
    team_.items(kBlockCells, [&](int cell) { code_.classes[cell] = notes.classes[cell]; });
    team_.items(kCorrectionPiece, [&](int piece) { code_.pieces[piece] = team_.packed(piece); });
    team_.once([&] {
      code_.header = header_;
      code_.pieces[kCorrectionPiece] = corrections;
      code_.pieces[kExactPiece] = exact;
      code_.relative_squared_error = errors.relative_squares;
      code_.worst_error = errors.worst;
    });
  }

  CUBELET_HOST_DEVICE void keep_rows(Piece piece, const uint32_t* rows, bool wanted) {
    Extent extent;
    if (wanted) {
      const int rows_a_plane = shape().y;
      extent = team_.allocate(sizeof(uint32_t) * shape().z * rows_a_plane);
      if (auto* out = reinterpret_cast<uint32_t*>(team_.address(extent))) {
        team_.each(Shape{1, shape().z, rows_a_plane},
                   [=](int, int z, int y) { out[z * rows_a_plane + y] = rows[z * kEdge + y]; });
      }
    }
    team_.once([&] { code_.pieces[piece] = extent; });
  }

  Team& team_;
  const BlockJob& job_;
  const ValueMap& map_;
  BlockBases<Real> bases_;
  BlockCode& code_;

  BlockHeader header_;  // of the trial in hand
  int64_t level_ = 0;
  AxesChoice plain_{0, kUnaffordable};
  Mode best_mode_ = Mode::kConstant;
  Cost best_ = kUnaffordable;
  int exact_count_ = 0;  // of the best trial
};

}  // namespace cubelet
