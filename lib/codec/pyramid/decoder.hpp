// Decodes one pyramid, with one Team. It trusts nothing.
#pragma once

#include "codec/blocks/body/body_reader.hpp"
#include "codec/pyramid/values.hpp"

namespace cubelet::pyramid {

// Reads the envelope and the head. The lanes and the exact values stand as two parts of the brick.
struct OpenPyramidStep {
  static constexpr int kThreads = 128;
  static constexpr int kLanePart = 0;
  static constexpr int kExactPart = 1;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch&) {
    auto* pyramid = batch.pool.take_for<Pyramid>(team);
    if (pyramid == nullptr) return;
    clear_pyramid(team, *pyramid);
    team.once([&] {
      Brick& brick = batch.bricks[index];
      batch.outcomes[index] = {};
      brick.map = {};
      brick.pyramid = pyramid;
      batch.fail(index, open(batch.pool, batch.jobs[index], brick));
      brick.stripe_sums = Checksum::take_sums(batch.pool, batch.jobs[index].size_bytes);
    });
  }

 private:
  CUBELET_HOST_DEVICE static const char* open(const Pool& pool, const BrickJob& job, Brick& brick) {
    BitReader in = open_body(job, Body::kPyramid, brick.map);
    if (in.fault() != nullptr) return in.fault();
    Pyramid& pyramid = *brick.pyramid;
    code_head(in, pool, job, brick.map, pyramid);
    in.align();
    uint64_t words = 0;
    for (int lane = 0; lane < pyramid.lane_count; ++lane) words += pyramid.lane_words[lane];
    brick.sections[kLanePart].content = in.bytes(2 * words);
    brick.sections[kExactPart].content =
        in.bytes(uint64_t{pyramid.exact_count} * (kPlaceBytes + size_of(brick.map.type)));
    in.check_end();
    return in.fault();
  }
};

struct DecodePyramidStep {
  static constexpr int kThreads = kMostLanes;
  using Scratch = OddsTables;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index,
                                      OddsTables& tables) {
    if (batch.has_failed(team, index)) return;
    const BrickJob& job = batch.jobs[index];
    const Brick& brick = batch.bricks[index];
    Pyramid& pyramid = *brick.pyramid;
    // No band has more than half the values. The codes and the guesses share the work values' room.
    const int half = divide_up(static_cast<int>(job.value_count()), 2 * kRunLength) * kRunLength;
    auto* work = batch.pool.take_for<float>(team, 2 * uint64_t{1} * half);
    auto* priors = batch.pool.take_for<uint16_t>(team, half);
    auto* readers = batch.pool.take_for<RansReader>(team, pyramid.lane_count);
    LevelArrays arrays{};
    if (!arrays.take(team, batch.pool, pyramid) || readers == nullptr || priors == nullptr ||
        work == nullptr) {
      return;
    }
    team.tasks(pyramid.table_count(), [&](int table) { tables.make(table, pyramid.rarities); });
    const uint8_t* lanes = brick.sections[OpenPyramidStep::kLanePart].content.data;
    team.scan(
        pyramid.lane_count, [&](int lane) { return static_cast<int>(pyramid.lane_words[lane]); },
        [&](int lane, int before, int words) {
          readers[lane] = RansReader(lanes + ptrdiff_t{2} * before, words);
        });
    apart<begin_passes<Team>>(team, pyramid, arrays);
    CUBELET_NO_UNROLL
    for (int i = 0; i < pyramid.band_count; ++i) {
      const Band& band = pyramid.bands[i];
      const int count = band.box.count();
      come_to_band(team, pyramid, i, arrays);
      if (pyramid.has_gaps) {
        auto* flips = reinterpret_cast<uint8_t*>(work);
        apart<find_gap_priors<Team>>(team, band, arrays.gaps, priors);
        read_lanes<true>(team, pyramid, {flips, priors, nullptr, count, band.level, false}, tables,
                         readers);
        place_gaps(team, band.box, flips, priors, arrays.gaps);
      }
      apart<find_unrest<Team>>(team, band, arrays.weights, priors);
      apart<find_priors<Team>>(team, band, arrays.gaps, priors);
      read_lanes<false>(team, pyramid,
                        {work, priors, nullptr, count, band.level, !pyramid.of_counts}, tables,
                        readers);
      apart<find_guesses<Team>>(team, band, pyramid.of_counts, arrays.values, work + half);
      settle_band(team, band, work, work + half, arrays);
    }
    team.tasks(pyramid.lane_count, [&](int lane) {
      if (!readers[lane].has_ended()) batch.fail(index, "a lane does not match its bands");
    });
    if (batch.has_failed(team, index)) return;
    apart<gather_work<Team>>(team, pyramid.levels[0], arrays, work);
    apart<store_values<Team>>(team, job, brick.map, pyramid, work);
    store_exact_values(team, batch, index);
  }

 private:
  template <bool kGaps, class Team>
  CUBELET_STAGE static void read_lanes(Team& team, const Pyramid& pyramid,
                                       const BandSymbols<kGaps> symbols, const OddsTables& tables,
                                       RansReader* readers) {
    scattered_tasks(team, pyramid.lane_count, [&](int lane) {
      RansReader reader = readers[lane];
      reader.read(symbols, LaneStretch(symbols.count, lane, pyramid.lane_count), tables);
      readers[lane] = reader;
    });
  }

  template <class Team>
  CUBELET_HOST_DEVICE static void place_gaps(Team& team, BandBox box, const uint8_t* flips,
                                             const uint16_t* priors, uint8_t* gaps) {
    sweep(
        team, box.shape, [=](Spot spot) { return flips[spot.rank] ^ priors[spot.rank] / kGapBit; },
        [=](Spot spot, int gap) { gaps[box.at(spot)] = static_cast<uint8_t>(gap); });
  }

  template <class Team>
  CUBELET_STAGE static void settle_band(Team& team, const Band& band, float* codes,
                                        const float* guesses, const LevelArrays arrays) {
    const BandBox box = band.box;
    if (arrays.gaps != nullptr) {
      sweep(
          team, box.shape,
          [=](Spot spot) {
            return Fetched<int, float>{arrays.gaps[box.at(spot)], codes[spot.rank]};
          },
          [=](Spot spot, auto own) {
            arrays.gaps[box.at(spot)] = own.first == 0 ? 0 : (own.second == 0 ? 1 : 2);
            codes[spot.rank] = own.first == 0 ? own.second : 0;
          });
    }
    sweep(
        team, box.shape,
        [=](Spot spot) {
          return Fetched<float, float>{guesses[spot.rank], codes[spot.rank]};
        },
        [=, step = band.step, shift = band.shift](Spot spot, auto own) {
          settle(arrays, box.at(spot), shifted(own.first, shift), own.second, step);
        });
  }

  template <class Team>
  CUBELET_HOST_DEVICE static void store_exact_values(Team& team, const Batch& batch, int index) {
    const BrickJob& job = batch.jobs[index];
    const Brick& brick = batch.bricks[index];
    const uint8_t* bytes = brick.sections[OpenPyramidStep::kExactPart].content.data;
    const ptrdiff_t pitch = kPlaceBytes + size_of(brick.map.type);
    const auto place = [=](int i) {
      return i < 0 ? -1 : static_cast<int>(get_field(bytes + i * pitch, 0, 8 * kPlaceBytes));
    };
    team.tasks(static_cast<int>(brick.pyramid->exact_count), [&](int i) {
      if (place(i) <= place(i - 1) || place(i) >= job.value_count())
        return batch.fail(index, "an exact value is out of place");
      write_bits(value_at(job, place(i)), 0, 0, 0,
                 get_field(bytes + i * pitch + kPlaceBytes, 0, 8 * size_of(brick.map.type)));
    });
  }
};

}  // namespace cubelet::pyramid
