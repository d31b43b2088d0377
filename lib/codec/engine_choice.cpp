// Gives each brick to the coder that its speed calls for, and brings the bytes to the caller.
#include <algorithm>

#include "codec/batch_run.hpp"
#include "codec/envelope.hpp"
#include "codec/turbo_plan.hpp"

namespace cubelet {
namespace {

using turbo::TurboPlan;

// From this many bits a value, the wavelet's own bricks are seldom smaller than turbo's.
constexpr double kLeastSureBits = 3;

bool tries_turbo(const EncodeSettings& settings) {
  // Under an average bound the two coders' errors differ, so sizes alone cannot decide.
  return settings.speed == Speed::kTurbo ||
         (settings.speed == Speed::kFast && !settings.blocks_only &&
          error_mode_of(settings) != ErrorMode::kAverage);
}

bool has_candidate(const EncodeJob& job, const EncodeSettings& settings,
                   const PlacedBrick& turbo_brick) {
  const auto count = static_cast<double>(job.values.shape.count() * job.frame_count);
  return settings.speed == Speed::kFast &&
         (turbo_brick.lists_many ||
          8 * static_cast<double>(turbo_brick.size_bytes) < kLeastSureBits * count);
}

}  // namespace

// Encodes the doubtful bricks again as blocks, and hands over the smaller of each, in order.
void Engine::take_the_smaller(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                              const std::byte* bytes, std::span<const PlacedBrick> turbo_bricks,
                              const Take& take) {
  std::vector<size_t> places;
  std::vector<EncodeJob> doubtful;
  for (size_t i = 0; i < bricks.size(); ++i) {
    if (!has_candidate(bricks[i], settings, turbo_bricks[i])) continue;
    places.push_back(i);
    doubtful.push_back(bricks[i]);
  }
  size_t done = 0;
  const auto take_turbo_before = [&](size_t end) {
    const auto run = turbo_bricks.subspan(done, end - done);
    if (!run.empty()) take(bytes, run);
    bytes += total_bytes(run);
    done = end;
  };
  auto place = places.begin();
  encode_by_steps(doubtful, settings,
                  [&](const std::byte* next, std::span<const PlacedBrick> made) {
                    std::vector<PlacedBrick> run;  // of winners that follow each other
                    const auto take_run = [&] {
                      if (!run.empty()) take(next - total_bytes(run), run);
                      run.clear();
                    };
                    for (const PlacedBrick& brick : made) {
                      const size_t index = *place++;
                      const bool wins = brick.size_bytes < turbo_bricks[index].size_bytes;
                      if (!wins || index != done) take_run();
                      if (wins) {
                        take_turbo_before(index);
                        run.push_back(brick);
                        bytes += turbo_bricks[done++].size_bytes;
                      }
                      next += brick.size_bytes;
                    }
                    take_run();
                  });
  take_turbo_before(bricks.size());
}

void Engine::encode_in_turn(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                            const Take& take) {
  if (!tries_turbo(settings)) return encode_by_steps(bricks, settings, take);
  const std::vector<TurboPlan> all = TurboPlan::for_all(bricks, settings);
  for (std::span plans = all; !plans.empty();) {
    size_t count = 0;
    uint64_t most_bytes = 0;
    do {
      most_bytes += plans[count++].max_bytes();
    } while (count < plans.size() && most_bytes < pool_budget() / 2);
    std::byte* room = reserve(kAsideBytes, most_bytes + Pool::kSlack);
    const auto made = encode_turbo(
        plans.first(count), turbo::rules_of(settings, bricks[0].values.type), {room, most_bytes});
    take_the_smaller(bricks.first(count), settings, room, made.value(), take);
    bricks = bricks.subspan(count);
    plans = plans.subspan(count);
  }
}

std::vector<EncodedBrick> Engine::encode(std::span<const EncodeJob> bricks,
                                         const EncodeSettings& settings) {
  const StandardArithmetic standard;
  std::vector<EncodedBrick> results;
  encode_in_turn(bricks, settings, [&](const std::byte* next, std::span<const PlacedBrick> made) {
    for (const PlacedBrick& brick : made) {
      results.push_back({Bytes(brick.size_bytes), brick.relative_squared_error, brick.worst_error,
                         brick.is_exact, brick.range});
      transfer(next, results.back().bytes.data(), brick.size_bytes);
      next += brick.size_bytes;
    }
    finish();
  });
  return results;
}

std::vector<PlacedBrick> Engine::encode_into(std::span<const EncodeJob> bricks,
                                             const EncodeSettings& settings,
                                             std::span<std::byte> room) {
  if (!tries_turbo(settings) || bricks.empty()) return encode_by_steps_into(bricks, settings, room);
  const StandardArithmetic standard;
  std::vector<PlacedBrick> results;
  const Take copy_to_room = [&](const std::byte* bytes, std::span<const PlacedBrick> made) {
    transfer(bytes, claim(room, made, results), total_bytes(made));
  };
  std::optional<std::vector<PlacedBrick>> made;
  if (reinterpret_cast<uintptr_t>(room.data()) % 4 == 0 && reaches(room.data())) {
    made = encode_turbo(TurboPlan::for_all(bricks, settings),
                        turbo::rules_of(settings, bricks[0].values.type), room);
  }
  if (made) {
    const auto is_settled = [&](const EncodeJob& job, const PlacedBrick& brick) {
      return !has_candidate(job, settings, brick);
    };
    if (std::ranges::equal(bricks, *made, is_settled)) return std::move(*made);
    std::byte* aside = reserve(kAsideBytes, total_bytes(*made));
    transfer(room.data(), aside, total_bytes(*made));
    take_the_smaller(bricks, settings, aside, *made, copy_to_room);
  } else {
    encode_in_turn(bricks, settings, copy_to_room);
  }
  finish();
  return results;
}

}  // namespace cubelet
