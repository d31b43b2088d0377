// Chooses the blocks that a brick learns from and tries modes on, and then its modes.
#pragma once

#include "codec/blocks/body/batch.hpp"

namespace cubelet {

// A prediction's taps suit the blocks that have the same places as those they were learned from.
CUBELET_HOST_DEVICE bool has_same_places(Shape block, Shape brick) {
  return min(block.y, kPlacesY) == min(brick.y, kPlacesY) &&
         min(block.x, kPlacesX) == min(brick.x, kPlacesX);
}

// Visits 0 to count - 1 in no step with the rows and planes of a grid.
class GoldenOrder {
 public:
  CUBELET_HOST_DEVICE explicit GoldenOrder(int count)
      : count_(count), stride_(static_cast<int>(count * 0.381966)) {
    const auto is_coprime = [](int a, int b) {
      while (b != 0) {
        const int rest = a % b;
        a = b;
        b = rest;
      }
      return a == 1;
    };
    while (!is_coprime(count, stride_)) ++stride_;
  }
  CUBELET_HOST_DEVICE int operator[](int i) const {
    return static_cast<int>((int64_t{i} * stride_ + count_ / 3) % count_);
  }

 private:
  int count_, stride_;
};

struct ChooseSamplesStep {
  static constexpr int kThreads = 64;
  static constexpr int kLooks = 512;
  struct Candidate {
    int block;
    int value_count;
    uint32_t slots;  // a bit for each basis that it would use
  };
  struct Scratch {
    Candidate candidates[kLooks];
    Learning learning;
    float ranges[kMaxSamples];  // in bits
    int rising[kMaxSamples];
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int brick, Scratch& scratch) {
    const BrickJob& job = batch.jobs[brick];
    Block* blocks = batch.blocks_of(brick);
    const int count = job.block_count();
    const int columns = job.column_count();
    int varied = 0;
    int labelled = 0;
    team.tasks(count, [&](int i) {
      varied += blocks[i].plan.uniform ? 0 : 1;
      labelled += blocks[i].plan.labels ? 1 : 0;
    });
    const bool labels = team.sum(labelled) * 16 >= team.sum(varied) * 15;
    int values[2] = {};  // to be coded, in the first frame and in the rest
    team.tasks(count, [&](int i) {
      BlockPlan& plan = blocks[i].plan;
      if (labels && plan.can_be_exact) plan.flat = plan.uniform;
      if (plan.flat) return make_constant(blocks[i]);
      values[i < columns ? 0 : 1] += static_cast<int>(job.shape_of(i).count());
    });
    for (int& sum : values) sum = team.sum(sum);

    const GoldenOrder order(count);
    const auto is_candidate = [&](int i) { return !blocks[i].plan.flat && !blocks[i].plan.absent; };
    const int found = team.scan(
        batch.fast ? 0 : count, [&](int i) { return is_candidate(order[i]) ? 1 : 0; },
        [&](int i, int before, int size) {
          if (size > 0 && before < kLooks) scratch.candidates[before] = candidate(job, order[i]);
        });
    Learning& learning = scratch.learning;
    team.once([&] {
      learning = {};
      learning.labels = labels;
      learning.modes = mode_bit(Mode::kWavelet);
      choose(job, scratch.candidates, min(found, kLooks), values, learning);
      take_memory(batch, brick, learning);
    });
    if (batch.bricks[brick].map.lossy) choose_trials(team, batch, brick, scratch);
    team.once([&] { batch.bricks[brick].learning = learning; });
    team.tasks(learning.sample_count, [&](int i) { batch.push(Phase::kSample, brick, i); });
    team.tasks(learning.trial_count,
               [&](int i) { batch.push(Phase::kTrial, brick, learning.trials[i]); });
    const int run = batch.size_only ? kSizingFrames * columns : count;
    team.tasks(divide_up(count, run) * columns, [&](int n) {
      const int first = n / columns * run + n % columns;
      bool flat = true;
      for (int i = first; i < min(first + run, count); i += columns) flat &= blocks[i].plan.flat;
      // Without frames, a trial's result is kept.
      if (!flat && (job.frame_count > 1 || !learning.has_trial(first)))
        batch.push(Phase::kEncode, brick, first);
    });
  }

 private:
  CUBELET_HOST_DEVICE static void make_constant(Block& block) {
    BlockCode& code = block.code;
    code.header = {};
    code.header.patterns[0] = block.plan.constant;
    for (Span& piece : code.pieces) piece = {};
    code.relative_squared_error = code.worst_error = 0;
  }

  CUBELET_HOST_DEVICE static Candidate candidate(const BrickJob& job, int block) {
    const Shape shape = job.shape_of(block);
    return {block, static_cast<int>(shape.count()),
            1U << basis_slot(0, shape) | 1U << basis_slot(1, shape) | 1U << basis_slot(2, shape)};
  }

  // The first few candidates, and a few more for each basis, and for the first frame, if those
  // would miss it.
  CUBELET_HOST_DEVICE static void choose(const BrickJob& job, const Candidate* candidates,
                                         int count, const int* values, Learning& learning) {
    constexpr int kLeastOfKind = 3;
    // A quarter of a usual brick, and a fifth of a larger one. Twice as much gains 0.5%.
    const int wanted_values = max(16, job.block_count() / 5) * kBlockValues;
    const int columns = job.column_count();
    uint32_t slots_seen[kLeastOfKind] = {};  // once, twice and so on
    int of_first_frame = 0;
    float sampled[2] = {};
    for (int i = 0; i < count && learning.sample_count < kMaxSamples; ++i) {
      const auto [block, value_count, slots] = candidates[i];
      const bool wanted = (sampled[0] + sampled[1] < static_cast<float>(wanted_values) &&
                           learning.sample_count < kMaxSamples - 4) ||
                          (block < columns && of_first_frame < kLeastOfKind) ||
                          (slots & ~slots_seen[kLeastOfKind - 1]) != 0;
      if (!wanted) continue;
      for (int k = kLeastOfKind - 1; k >= 0; --k)
        slots_seen[k] |= slots & (k > 0 ? slots_seen[k - 1] : ~0U);
      of_first_frame += block < columns ? 1 : 0;
      sampled[block < columns ? 0 : 1] += static_cast<float>(value_count);
      learning.samples[learning.sample_count++] = {block, 0, static_cast<float>(value_count)};
    }
    const float of_first = static_cast<float>(values[0]) / max(sampled[0], 1.0F);
    const float of_later = static_cast<float>(values[1]) / max(sampled[1], 1.0F);
    for (int i = 0; i < learning.sample_count; ++i)
      learning.samples[i].stands_for *= learning.samples[i].block < columns ? of_first : of_later;
  }

  // Among the samples, from quiet to busy, so that each stands for about as many bytes.
  template <class Team>
  CUBELET_HOST_DEVICE static void choose_trials(Team& team, const Batch& batch, int brick,
                                                Scratch& scratch) {
    const BrickJob& job = batch.jobs[brick];
    const ValueMap& map = batch.bricks[brick].map;
    Learning& learning = scratch.learning;
    const int count = learning.sample_count;
    team.tasks(count, [&](int i) {
      const BlockSurvey& survey = batch.surveys[job.first_block + learning.samples[i].block];
      const auto value = [&](uint64_t key) {
        return to_double(map.type, bits_of_key(map.type, key));
      };
      const double range = (value(survey.highest_key) - value(survey.lowest_key)) / map.scale.bound;
      scratch.ranges[i] = rough_log2(static_cast<float>(clamp(range, 2.0, 1e30)));
    });
    team.tasks(count, [&](int i) {
      const float* ranges = scratch.ranges;
      int rank = 0;
      for (int j = 0; j < count; ++j)
        rank += ranges[j] < ranges[i] || (ranges[j] == ranges[i] && j < i) ? 1 : 0;
      scratch.rising[rank] = i;
    });
    team.once([&] {
      // A sixteenth of a usual brick. More are tried where blocks are short. With half as many, a
      // brick too often keeps a slow mode for nothing, or misses the best one.
      const int wanted = clamp(4 * count / 15, 2, int{kMaxTrials});
      const auto bytes = [&](int i) { return learning.samples[i].stands_for * scratch.ranges[i]; };
      float total = 0;
      for (int i = 0; i < count; ++i) total += bytes(i);
      const float share = total / static_cast<float>(max(wanted, min(count, 4)));
      float due = share / 2;
      for (int rank = 0; rank < count && learning.trial_count < kMaxTrials; ++rank) {
        const int i = scratch.rising[rank];
        due -= bytes(i);
        if (!(due < 0)) continue;
        learning.trials[learning.trial_count++] = learning.samples[i].block;
        due += share;
      }
    });
  }

  CUBELET_HOST_DEVICE static void take_memory(const Batch& batch, int brick, Learning& learning) {
    const int count = learning.sample_count;
    if (count == 0) return;
    learning.rows = batch.pool.take<RowBundle>(count * uint64_t{kSampleBundles});
    learning.weights = batch.pool.take<float>(kModels * uint64_t{kSampleRows} * count);
    learning.products = batch.pool.take<Square>(kModels);
    if (!batch.bricks[brick].map.lossy) return;
    Gram* grams = batch.pool.take<Gram>(3 * static_cast<uint64_t>(count));
    for (int i = 0; i < count && grams != nullptr; ++i, grams += 3)
      learning.samples[i].grams = grams;
  }
};

// Takes modes, best first, while each saves enough on the trials to be worth its time.
struct ChooseModesStep {
  static constexpr int kThreads = 32;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int brick, Scratch&) {
    Learning& learning = batch.bricks[brick].learning;
    if (learning.trial_count == 0) return;
    const auto total = [&](uint32_t modes) {
      Cost sum = 0;
      team.tasks(learning.trial_count, [&](int i) {
        const Block& block = batch.blocks_of(brick)[learning.trials[i]];
        Cost best = kUnaffordable;
        Cost allowed = kUnaffordable;
        for (int mode = 0; mode < kBlockModes; ++mode) {
          best = min(best, block.costs.of[mode]);
          if ((modes >> mode & 1) != 0) allowed = min(allowed, block.costs.of[mode]);
        }
        sum += best < kUnaffordable ? min(allowed, 2 * best) : 0;
      });
      return team.sum(sum);
    };
    constexpr int kLeastSaving = 200;  // one part in this many
    uint32_t modes = 0;
    for (Cost now = kUnaffordable;;) {
      uint32_t next = modes;
      Cost least = now - now / kLeastSaving;
      for (uint32_t left = kLossyModes & ~modes; left != 0; left &= left - 1) {
        const uint32_t more = modes | 1U << trailing_zeros(left);
        if (const Cost cost = total(more); cost < least) {
          least = cost;
          next = more;
        }
      }
      if (next == modes) break;
      modes = next;
      now = least;
    }
    const auto plain =
        static_cast<float>(total(mode_bit(Mode::kWavelet) | mode_bit(Mode::kInterpolate)));
    const auto best = static_cast<float>(total(modes));
    team.once([&] {
      learning.modes = modes;
      int from_frames = 0;
      for (int i = 0; i < learning.sample_count; ++i) from_frames += learning.samples[i].model;
      batch.outcomes[brick].share_from_frames =
          static_cast<float>(from_frames) / static_cast<float>(learning.sample_count);
      batch.outcomes[brick].learning_gain = plain / max(best, 1.0F);
    });
  }
};

}  // namespace cubelet
