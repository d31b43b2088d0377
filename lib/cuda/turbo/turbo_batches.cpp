// The host's part in the turbo coder on a GPU. A call is one copy of its records, the launches,
// and one wait. The kernels write what the host needs straight into its memory.
#include <algorithm>

#include "codec/blocks/body/batch.hpp"
#include "codec/envelope.hpp"
#include "codec/turbo_plan.hpp"
#include "cuda/cuda_engine.hpp"
#include "cuda/turbo/turbo_launch.hpp"

namespace cubelet::cuda {
namespace {

// Arrays that the host fills, and that are then copied to the device together.
class Parcel {
 public:
  template <class T>
  struct Part {
    size_t offset;
  };

  template <class T>
  Part<T> add(size_t count) {
    return {
        std::exchange(size_bytes_, size_bytes_ + divide_up<size_t>(count * sizeof(T), 16) * 16)};
  }

  // They start as zeros.
  void reserve(Engine& engine) {
    device_ = engine.reserve(Engine::kRecords, size_bytes_);
    host_ = engine.reserve(Engine::kHostRecords, size_bytes_);
    std::fill_n(host_, size_bytes_, std::byte{0});
  }
  void send(Engine& engine) const { engine.transfer(host_, device_, size_bytes_); }

  template <class T>
  [[nodiscard]] T* on_host(Part<T> part) const {
    return reinterpret_cast<T*>(host_ + part.offset);
  }
  template <class T>
  [[nodiscard]] T* on_device(Part<T> part) const {
    return reinterpret_cast<T*>(device_ + part.offset);
  }

 private:
  size_t size_bytes_ = 0;
  std::byte* host_ = nullptr;
  std::byte* device_ = nullptr;
};

uint64_t sum_count(uint64_t size_bytes) { return 8 * divide_up<uint64_t>(size_bytes, 1024); }

int checked_block_count(uint64_t count) {
  check_argument(count <= INT32_MAX / 2, "a call has more than 2^30 blocks");
  return static_cast<int>(count);
}

}  // namespace

TurboGrid CudaEngine::turbo_grid() {
  std::byte* notes =
      card_.holds_turbo_notes
          ? nullptr
          : fast_path_room_.reserve(card_.multiprocessors * sizeof(TurboNotes), stream_);
  return {stream_, card_.multiprocessors, reinterpret_cast<TurboNotes*>(notes)};
}

std::optional<std::vector<PlacedBrick>> CudaEngine::encode_turbo(
    std::span<const turbo::TurboPlan> plans, const turbo::TurboRules& rules,
    std::span<std::byte> room) {
  uint64_t block_count = 0, head_count = 0, bound_count = 0, sums_needed = 0;
  for (const turbo::TurboPlan& plan : plans) {
    block_count += plan.block_count();
    head_count += plan.head().size();
    bound_count += plan.per_bound().size();
    sums_needed += sum_count(plan.max_bytes());
  }
  Parcel parcel;
  const auto jobs = parcel.add<TurboEncodeJob>(plans.size());
  const auto tallies = parcel.add<turbo::TurboTally>(plans.size());
  const auto progress = parcel.add<uint64_t>(checked_block_count(block_count));
  const auto next_ticket = parcel.add<int>(1);
  const auto secret = parcel.add<uint8_t>(kSecretBytes + Pool::kSlack);
  const auto heads = parcel.add<uint32_t>(head_count);
  const auto per_bounds = parcel.add<double>(bound_count);
  parcel.reserve(*this);
  auto* sums = reinterpret_cast<uint64_t*>(reserve(kPool, sums_needed * sizeof(uint64_t)));
  auto* outcomes = reinterpret_cast<TurboEncodeOutcome*>(
      reserve(kHostBytes, plans.size() * sizeof(TurboEncodeOutcome)));

  write_checksum_secret(parcel.on_host(secret));
  int first_block = 0;
  size_t head = 0, bound = 0;
  for (size_t i = 0; i < plans.size(); ++i) {
    const turbo::TurboPlan& plan = plans[i];
    const uint32_t* own_head = parcel.on_device(heads) + head;
    parcel.on_host(jobs)[i] = {plan.task(own_head, parcel.on_device(per_bounds) + bound),
                               own_head,
                               static_cast<int>(plan.head().size()),
                               plan.first_scale_word(),
                               first_block,
                               plan.block_count(),
                               sums};
    std::ranges::copy(plan.head(), parcel.on_host(heads) + head);
    std::ranges::copy(plan.per_bound(), parcel.on_host(per_bounds) + bound);
    std::fill_n(parcel.on_host(progress) + first_block, plan.block_count(), i);
    first_block += plan.block_count();
    head += plan.head().size();
    bound += plan.per_bound().size();
    sums += sum_count(plan.max_bytes());
  }
  const TurboGrid grid = turbo_grid();
  parcel.send(*this);
  check(launch_turbo_encoder(
      grid, {parcel.on_device(jobs), static_cast<int>(plans.size()), first_block, rules,
             reinterpret_cast<uint32_t*>(room.data()), room.size() / 4, parcel.on_device(secret),
             parcel.on_device(progress), parcel.on_device(next_ticket), parcel.on_device(tallies),
             outcomes}));
  finish();

  std::vector<PlacedBrick> bricks;
  for (size_t i = 0; i < plans.size(); ++i) {
    if (outcomes[i].size_bytes == 0) return std::nullopt;
    bricks.push_back(plans[i].outcome(outcomes[i].size_bytes, outcomes[i].tally));
  }
  return bricks;
}

// With `copies`, the bricks are first brought to aligned places in the device's memory.
std::vector<TurboVerdict> CudaEngine::run_turbo_decoder(std::span<DecodeJob* const> bricks,
                                                        bool copies) {
  if (bricks.empty()) return {};
  uint64_t block_count = 0, sums_needed = 0, size_bytes = 0;
  for (const DecodeJob* brick : bricks) {
    check_argument(is_valid_brick_shape(brick->target.shape, brick->frame_count),
                   "a brick is empty, or larger than the limit");
    block_count += BlockGrid(brick->target.shape).count() * brick->frame_count;
    sums_needed += sum_count(brick->brick.size());
    size_bytes += divide_up<size_t>(brick->brick.size(), 4) * 4;
  }
  Parcel parcel;
  const auto jobs = parcel.add<TurboDecodeJob>(bricks.size());
  const auto brick_of_block = parcel.add<int>(checked_block_count(block_count));
  const auto secret = parcel.add<uint8_t>(kSecretBytes + Pool::kSlack);
  parcel.reserve(*this);
  auto* sums = reinterpret_cast<uint64_t*>(reserve(kPool, sums_needed * sizeof(uint64_t)));
  auto* verdicts =
      reinterpret_cast<TurboVerdict*>(reserve(kHostBytes, bricks.size() * sizeof(TurboVerdict)));
  std::byte* copy = copies ? reserve(kTurboBytes, size_bytes + Pool::kSlack) : nullptr;
  const TurboGrid grid = turbo_grid();

  write_checksum_secret(parcel.on_host(secret));
  int first_block = 0;
  ByteSpan waiting;  // bricks that follow each other are copied together
  const auto copy_waiting = [&] {
    if (!waiting.empty()) transfer(waiting.data(), copy, waiting.size());
    copy += divide_up<size_t>(std::exchange(waiting, {}).size(), 4) * 4;
  };
  for (size_t i = 0; i < bricks.size(); ++i) {
    const DecodeJob& brick = *bricks[i];
    const std::byte* bytes = brick.brick.data();
    if (copies) {
      if (bytes != waiting.data() + waiting.size() || waiting.size() % 4 != 0) copy_waiting();
      bytes = copy + waiting.size();
      waiting = {waiting.empty() ? brick.brick.data() : waiting.data(),
                 waiting.size() + brick.brick.size()};
    }
    const turbo::TurboBrick target{brick.target, brick.frame_pitch, brick.frame_count};
    parcel.on_host(jobs)[i] = {{target},
                               reinterpret_cast<const uint8_t*>(bytes),
                               brick.brick.size(),
                               first_block,
                               sums,
                               TurboVerdict::kSound,
                               TurboVerdict::kSound};
    std::fill_n(parcel.on_host(brick_of_block) + first_block, target.block_count(),
                static_cast<int>(i));
    first_block += target.block_count();
    sums += sum_count(brick.brick.size());
  }
  copy_waiting();
  parcel.send(*this);
  check(launch_turbo_decoder(
      grid, {parcel.on_device(jobs), static_cast<int>(bricks.size()), first_block,
             parcel.on_device(brick_of_block), parcel.on_device(secret), verdicts}));
  finish();
  return {verdicts, verdicts + bricks.size()};
}

std::vector<DecodeJob*> CudaEngine::decode_turbo(std::span<DecodeJob> jobs) {
  std::vector<DecodeJob*> in_place, to_copy, others;
  bool is_here = false;
  const std::byte* last_end = nullptr;
  for (DecodeJob& job : jobs) {
    if (job.brick.data() != last_end) is_here = reaches(job.brick.data());
    last_end = job.brick.data() + job.brick.size();
    if (is_here) {
      in_place.push_back(&job);
    } else {
      (claims_to_be_turbo(job.brick) ? to_copy : others).push_back(&job);
    }
  }
  for (const bool copies : {false, true}) {
    const std::vector<DecodeJob*> tried = copies ? to_copy : in_place;
    const std::vector<TurboVerdict> verdicts = run_turbo_decoder(tried, copies);
    for (size_t i = 0; i < tried.size(); ++i) {
      if (verdicts[i] == TurboVerdict::kNotAligned) to_copy.push_back(tried[i]);
      if (verdicts[i] == TurboVerdict::kNotTurbo) others.push_back(tried[i]);
      if (verdicts[i] == TurboVerdict::kFaulty) decode_on_cpu(*tried[i]);
    }
  }
  return others;
}

}  // namespace cubelet::cuda
