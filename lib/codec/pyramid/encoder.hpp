// Encodes one brick as a pyramid, with one Team, and gives up once that cannot be small enough.
#pragma once

#include "codec/blocks/body/checksum.hpp"
#include "codec/pyramid/choices.hpp"

namespace cubelet::pyramid {

struct EncoderScratch {
  ValueMap map;
  union {
    FitScratch fit;
    struct {
      uint32_t tallies[kOddsSlots];
      OddsTables tables;
      uint16_t* lanes[kMostLanes];  // the end of each one's room, and then its first word
      uint32_t offsets[kMostLanes];
    } coding;
  };
};

template <class Team>
class PyramidEncoder {
 public:
  CUBELET_HOST_DEVICE PyramidEncoder(Team& team, const Batch& batch, int brick,
                                     EncoderScratch& scratch)
      : team_(team),
        pool_(batch.pool),
        job_(batch.jobs[brick]),
        brick_(batch.bricks[brick]),
        outcome_(batch.outcomes[brick]),
        scratch_(scratch),
        map_(scratch.map),
        count_(static_cast<int>(job_.value_count())) {}

  CUBELET_HOST_DEVICE void run() {
    if (!begin()) return;
    float bits = 0;
    CUBELET_NO_UNROLL
    for (int i = 0; i < pyramid_->band_count; ++i) {
      const Band& band = pyramid_->bands[i];
      const float own = code_band(i);
      bits += own;
      // The finest bands that are left seldom take under this share of the last one's rate.
      constexpr float kLeastShare = 0.25F;
      const int count = band.box.count();
      const auto left =
          static_cast<float>(band.level == 0 ? max(count_ - band.first - count, 0) : 0);
      const float least = 0.9F * (bits + kLeastShare * own * left / static_cast<float>(count));
      if (least > 8 * static_cast<float>(job_.size_bytes)) return;
    }
    if (write_lanes(bits)) finish();
  }

 private:
  template <class T>
  [[nodiscard]] CUBELET_HOST_DEVICE T* take(int64_t count) const {
    return pool_.take_for<T>(team_, count);
  }

  // Leaves the values as they were in every level.
  CUBELET_HOST_DEVICE bool begin() {
    const ValueMap& planned = brick_.map;
    const bool of_counts = (!planned.lossy || planned.scale.bound < 1) &&
                           apart<are_sparse_counts<Team>>(team_, job_, planned);
    if (!of_counts &&
        (!planned.lossy || planned.wide || planned.error_mode == ErrorMode::kPointwise)) {
      return false;
    }
    pyramid_ = take<Pyramid>(1);
    work_ = take<float>(code_room(count_));
    if (pyramid_ == nullptr || work_ == nullptr) return false;
    Pyramid& pyramid = *pyramid_;
    clear_pyramid(team_, pyramid);
    team_.once([&] {
      map_ = planned;
      if (of_counts) map_counts(outcome_.highest_key, map_);
      pyramid.of_counts = of_counts;
      pyramid.steps = choose_steps(map_, of_counts);
    });
    GapPatterns gaps{};
    CUBELET_NO_UNROLL
    for (int turn = 0; turn == 0 || (turn == 1 && gaps.lowest < gaps.highest); ++turn)
      gaps = apart<load_values<Team>>(team_, job_, map_, of_counts, gaps.highest, work_);
    if (gaps.is_second_commoner) {
      sweep_line(
          team_, count_, [work = work_](int i) { return work[i]; },
          [work = work_](int i, float own) {
            work[i] = own < kFirstGap ? own : kFirstGap + kSecondGap - own;
          });
    }
    choose_levels(team_, work_, job_.unfolded, pyramid);
    team_.once([&] {
      pyramid.has_gaps = gaps.lowest <= gaps.highest;
      pyramid.patterns[gaps.is_second_commoner ? 1 : 0] = gaps.lowest;
      pyramid.patterns[gaps.is_second_commoner ? 0 : 1] = gaps.highest;
      pyramid.root_gap = gap_of(work_[0]);
      const float root = pyramid.root_gap > 0 ? 0 : work_[0];
      pyramid.root_eighths = static_cast<int>(nearest(clamp(root, -0x1.fp16F, 0x1.fp16F) * 8));
      pyramid.lay_out();
    });
    const int room = code_room(count_);
    const int kinds = pyramid.has_gaps ? 2 : 1;
    priors_ = take<uint16_t>(int64_t{kinds} * room);
    flags_ = take<uint16_t>(int64_t{kinds} * divide_up(room, kRunLength));
    flips_ = take<uint8_t>(pyramid.has_gaps ? room : 1);
    rows_ = take<RingRow>(kMostFitSamples);
    if (!arrays_.take(team_, pool_, pyramid) || rows_ == nullptr || flips_ == nullptr ||
        flags_ == nullptr || priors_ == nullptr) {
      return false;
    }
    spread_work();
    apart<begin_passes<Team>>(team_, pyramid, arrays_);
    return true;
  }

  CUBELET_HOST_DEVICE void spread_work() {
    float* values = arrays_.values;
    const PyramidLevel finest = pyramid_->levels[0];
    sweep(
        team_, finest.shape, [work = work_](Spot spot) { return work[spot.rank]; },
        [=](Spot spot, float own) { values[finest.at(spot)] = own; });
    CUBELET_NO_UNROLL
    for (int i = 1; i < pyramid_->level_count; ++i) {
      const PyramidLevel level = pyramid_->levels[i];
      const BandBox even(pyramid_->levels[i - 1], 0);
      sweep(
          team_, level.shape, [=](Spot spot) { return values[even.at(spot)]; },
          [=](Spot spot, float own) { values[level.at(spot)] = own; });
    }
  }

  // The codes take the place of the work values.
  [[nodiscard]] CUBELET_HOST_DEVICE BandSymbols<false> codes_of(const Band& band) const {
    return {work_ + band.first, priors_ + band.first, flags_ + band.first / kRunLength,
            band.box.count(),   band.level,           !pyramid_->of_counts};
  }
  [[nodiscard]] CUBELET_HOST_DEVICE BandSymbols<true> flips_of(const Band& band) const {
    const int room = code_room(count_);
    return {flips_ + band.first,
            priors_ + room + band.first,
            flags_ + divide_up(room, kRunLength) + band.first / kRunLength,
            band.box.count(),
            band.level,
            false};
  }

  // Returns about how many bits it will take.
  CUBELET_HOST_DEVICE float code_band(int index) {
    Band& band = pyramid_->bands[index];
    const BandSymbols<false> symbols = codes_of(band);
    come_to_band(team_, *pyramid_, index, arrays_);
    const int flips = pyramid_->has_gaps ? find_flips(band) : 0;
    apart<find_unrest<Team>>(team_, band, arrays_.weights, symbols.priors);
    if (band.is_fitted() && !pyramid_->of_counts)
      apart<fit_taps<Team>>(team_, band, arrays_, symbols.priors, rows_, scratch_.fit);
    apart<find_guesses<Team>>(team_, band, pyramid_->of_counts, arrays_.values, symbols.codes);
    quantise_band(band, symbols.codes, symbols.priors);
    if (band.is_fitted()) fit_gain(band, symbols.codes, symbols.priors);
    apart<find_priors<Team>>(team_, band, arrays_.gaps, symbols.priors);
    return estimate_bits(symbols) + 3 * static_cast<float>(flips);
  }

  CUBELET_HOST_DEVICE int find_flips(const Band& band) {
    const BandSymbols<true> symbols = flips_of(band);
    apart<find_gap_priors<Team>>(team_, band, arrays_.gaps, symbols.priors);
    int count = 0;
    const BandBox box = band.box;
    const LevelArrays arrays = arrays_;
    sweep(
        team_, box.shape,
        [=](Spot spot) {
          return Fetched<float, int>{arrays.values[box.at(spot)], symbols.priors[spot.rank]};
        },
        [=, &count](Spot spot, auto own) {
          const int gap = gap_of(own.first);
          const int flip = min(gap, 1) ^ own.second / kGapBit;
          arrays.gaps[box.at(spot)] = static_cast<uint8_t>(gap);
          symbols.codes[spot.rank] = static_cast<uint8_t>(flip);
          count += flip;
        });
    return team_.sum(count);
  }

  // `codes` has the guesses.
  CUBELET_HOST_DEVICE void quantise_band(Band& band, float* codes, const uint16_t* unrest) {
    const BandQuantiser quantiser = quantiser_for(map_, pyramid_->of_counts, band.step);
    const bool may_lean =
        band.is_fitted() && !pyramid_->of_counts && band.box.count() >= count_ / 256;
    const int shift = may_lean ? apart<choose_shift<Team>>(team_, band.box, quantiser,
                                                           arrays_.values, codes, unrest)
                               : 0;
    team_.once([&] { band.shift = shift; });
    const BandBox box = band.box;
    const LevelArrays arrays = arrays_;
    sweep(
        team_, box.shape,
        [=](Spot spot) {
          return Fetched<float, float>{arrays.values[box.at(spot)], codes[spot.rank],
                                       unrest[spot.rank]};
        },
        [=](Spot spot, auto own) {
          const float work = own.first;
          const float guess = shifted(own.second, shift);
          const float code = quantiser.code(work, guess, own.third);
          settle(arrays, box.at(spot), guess, work >= kFirstGap ? 0 : code, quantiser.step);
          codes[spot.rank] = work >= kFirstGap ? (work >= kSecondGap ? 1 : 0) : code;
        });
  }

  // So that priors are as large as the codes are, where busy places count for less.
  CUBELET_HOST_DEVICE void fit_gain(Band& band, const float* codes, const uint16_t* unrest) {
    int seen = 0;
    int expected = 0;
    sweep_line(
        team_, band.box.count(),
        [=](int i) {
          return Fetched<float, int>{codes[i], unrest[i]};
        },
        [&](int, auto own) {
          const float weight = 64 / static_cast<float>(64 + own.second);
          seen += static_cast<int>(min(64 * absolute(own.first) * weight, 511.0F));
          expected += static_cast<int>(static_cast<float>(own.second) * weight);
        });
    const float ratio =
        static_cast<float>(team_.sum(seen) + 32) / static_cast<float>(team_.sum(expected) + 32);
    const int gain =
        kUsualGain + (coarse_log2(ratio) + kLogOne / 8 + 16 * kLogOne) / (kLogOne / 4) - 64;
    team_.once([&] { band.gain = clamp(gain, 0, kGainCount - 1); });
  }

  // As if each magnitude were geometric about its prior, with a cap for the tail.
  CUBELET_HOST_DEVICE float estimate_bits(const BandSymbols<false>& symbols) {
    constexpr int kPiece = 256;  // of a large band, every fourth piece stands for all
    const bool samples = symbols.count >= 1 << 15;
    const Shape box{1, samples ? symbols.count / (4 * kPiece) : 1,
                    samples ? kPiece : symbols.count};
    const float sign_bits = pyramid_->of_counts ? 0 : 1;
    int64_t sum = 0;
    sweep(
        team_, box,
        [=](Spot spot) {
          const int i = spot.y * 4 * kPiece + spot.x;
          return Fetched<float, int>{symbols.codes[i], symbols.priors[i]};
        },
        [&](Spot, auto own) {
          const float mean = static_cast<float>(own.second % kGapBit) / 64;
          const float size = own.second < kGapBit ? absolute(own.first) : 0;
          const float tail =
              min(size * rough_log2(1 + 1 / (mean + 0.01F)), 8 + rough_log2(1 + size));
          sum += static_cast<int>((rough_log2(1 + mean) + tail + min(size, sign_bits)) * 64);
        });
    return static_cast<float>(team_.sum(sum)) / 64 *
           (static_cast<float>(symbols.count) / static_cast<float>(box.count()));
  }

  // Calls body(symbols, stretch) for what a lane holds of a band, last first.
  template <class Body>
  CUBELET_HOST_DEVICE void for_stretches(int lane, const Band& band, Body body) const {
    const LaneStretch stretch(band.box.count(), lane, pyramid_->lane_count);
    body(codes_of(band), stretch);
    if (pyramid_->has_gaps) body(flips_of(band), stretch);
  }

  CUBELET_HOST_DEVICE bool write_lanes(float bits) {
    constexpr float kBitsForEachLane = 3072;  // one costs about 36, and a GPU waits for it
    Pyramid& pyramid = *pyramid_;
    auto& coding = scratch_.coding;
    const int lanes =
        clamp(static_cast<int>(bits / kBitsForEachLane), 1 + (count_ >> 17), kMostLanes);
    team_.once([&] { pyramid.lane_count = lanes; });
    team_.items(kOddsSlots, [&](int slot) { coding.tallies[slot] = 0; });
    uint32_t* const most_words = coding.offsets;
    team_.items(lanes, [=](int lane) { most_words[lane] = 4; });
    scattered_tasks(team_, lanes * pyramid.band_count, [&](int task) {
      const int lane = task % lanes;
      for_stretches(lane, pyramid.bands[task / lanes],
                    [&](const auto& symbols, LaneStretch stretch) {
                      atomic_add<uint32_t>(most_words + lane,
                                           tally_symbols(symbols, stretch, coding.tallies));
                    });
    });
    int missed = 0;
    team_.tasks(lanes, [&](int lane) {
      const uint32_t words = most_words[lane] + most_words[lane] / 16;
      uint16_t* room = pool_.take<uint16_t>(words);
      missed += room == nullptr ? 1 : 0;
      coding.lanes[lane] = room == nullptr ? nullptr : room + words;
    });
    if (team_.sum(missed) > 0) return false;
    team_.tasks(pyramid.table_count(), [&](int table) {
      pyramid.rarities.learn(table, coding.tallies);
      coding.tables.make(table, pyramid.rarities);
    });
    scattered_tasks(team_, lanes, [&](int lane) {
      RansWriter writer(coding.lanes[lane]);
      CUBELET_NO_UNROLL
      for (int i = pyramid.band_count - 1; i >= 0; --i) {
        for_stretches(lane, pyramid.bands[i], [&](const auto& symbols, LaneStretch stretch) {
          writer.write(symbols, stretch, coding.tables);
        });
      }
      uint16_t* first = writer.finish();
      pyramid.lane_words[lane] = static_cast<uint32_t>(coding.lanes[lane] - first);
      coding.lanes[lane] = first;
    });
    return true;
  }

  CUBELET_HOST_DEVICE void finish() {
    Pyramid& pyramid = *pyramid_;
    auto& coding = scratch_.coding;
    const int lane_bytes = team_.scan(
        pyramid.lane_count,
        [&](int lane) { return static_cast<int>(2 * pyramid.lane_words[lane]); },
        [&](int lane, int before, int) { coding.offsets[lane] = before; });
    if (static_cast<uint64_t>(lane_bytes) > job_.size_bytes) return;
    apart<gather_work<Team>>(team_, pyramid.levels[0], arrays_, work_);
    const Verdict verdict = apart<check_values<Team>>(team_, job_, map_, pyramid, work_);
    const int exact_bytes = verdict.failed_count * (kPlaceBytes + size_of(map_.type));
    if (absolute(verdict.mean_error) > kBiasLimit ||
        static_cast<uint64_t>(lane_bytes) + exact_bytes > job_.size_bytes) {
      return;
    }
    const uint64_t head_room = uint64_t{kMostScaleBytes} * scale_count(job_, map_) + sizeof pyramid;
    auto* bytes = take<uint8_t>(job_.envelope_bytes + head_room + lane_bytes + exact_bytes);
    if (bytes == nullptr) return;
    const uint32_t head_end = team_.share([&] {
      for (int i = 0; i < job_.envelope_bytes; ++i) bytes[i] = job_.envelope[i];
      pyramid.exact_count = verdict.failed_count;
      BitWriter out(bytes + job_.envelope_bytes);
      code_head(out, pool_, job_, map_, pyramid);
      return job_.envelope_bytes + out.finish().size;
    });
    team_.rows(pyramid.lane_count, [&](int lane) {
      uint8_t* to = bytes + head_end + coding.offsets[lane];
      team_.spread(static_cast<int>(pyramid.lane_words[lane]),
                   [&](int i) { memcpy(to + ptrdiff_t{2} * i, coding.lanes[lane] + i, 2); });
    });
    if (exact_bytes > 0) write_exact_values(bytes + head_end + lane_bytes);
    const Errors errors = map_.error_mode == ErrorMode::kAverage
                              ? apart<measure_values<Team>>(team_, job_, map_, work_)
                              : Errors{};
    team_.once([&] {
      const uint64_t end = uint64_t{head_end} + lane_bytes + exact_bytes;
      brick_.stripe_sums = Checksum::take_sums(pool_, end);
      outcome_.bytes = bytes;
      outcome_.size_bytes = end + kChecksumBytes;
      outcome_.relative_squared_error = errors.relative_squares;
      outcome_.worst_error = errors.worst;
      outcome_.is_exact = pyramid.of_counts;
    });
  }

  CUBELET_HOST_DEVICE void write_exact_values(uint8_t* bytes) {
    constexpr int kPiece = 64;
    const int width = size_of(map_.type);
    team_.scan(
        divide_up(count_, kPiece),
        [&](int piece) {
          int found = 0;
          for (int i = piece * kPiece; i < min(piece * kPiece + kPiece, count_); ++i)
            found += work_[i] == kFailed ? 1 : 0;
          return found;
        },
        [&](int piece, int before, int found) {
          BitWriter out(bytes + ptrdiff_t{before} * (kPlaceBytes + width));
          for (int i = piece * kPiece; found > 0; ++i) {
            if (work_[i] != kFailed) continue;
            out.bits(i, 8 * kPlaceBytes);
            out.bits(read_bits(value_at(job_, i), 0, 0, 0), 8 * width);
            --found;
          }
          out.finish();
        });
  }

  Team& team_;
  const Pool& pool_;
  const BrickJob& job_;
  Brick& brick_;
  Outcome& outcome_;
  EncoderScratch& scratch_;
  ValueMap& map_;
  int count_;
  Pyramid* pyramid_ = nullptr;
  LevelArrays arrays_{};
  float* work_ = nullptr;
  uint16_t* priors_ = nullptr;
  uint16_t* flags_ = nullptr;
  uint8_t* flips_ = nullptr;
  RingRow* rows_ = nullptr;
};

// It follows PlanBrickStep. The job's size is the most that is of use, and the outcome has no
// bytes if the brick would pass it. The checksum is left to the steps that seal.
struct EncodePyramidStep {
  static constexpr int kThreads = kMostLanes;
  using Scratch = EncoderScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int brick, Scratch& scratch) {
    PyramidEncoder<Team>(team, batch, brick, scratch).run();
  }
};

}  // namespace cubelet::pyramid
