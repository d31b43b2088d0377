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

// A brick's share of the room in which records wait to be put in order.
uint64_t record_bytes(const turbo::TurboPlan& plan) {
  return divide_up<uint64_t>(plan.max_bytes(), 64) * 64;
}
uint64_t sum_bytes(const turbo::TurboPlan& plan) { return plan.max_bytes() / 1024 * 64; }

void add_brick(TurboPart& part, int block_count) {
  check_argument(part.first_block + part.block_count <= INT32_MAX / 2 - block_count,
                 "a call has more than 2^30 blocks");
  part.brick_count += 1;
  part.block_count += block_count;
  part.most_blocks = std::max(part.most_blocks, block_count);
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
  // The parts take turns with that room.
  std::vector<TurboPart> parts(1);
  std::vector<uint64_t> record_offsets;
  record_offsets.reserve(plans.size());
  uint64_t head_count = 0, bound_count = 0, part_bytes = 0, most_bytes = 0;
  for (const turbo::TurboPlan& plan : plans) {
    if (const TurboPart last = parts.back(); part_bytes >= pool_budget()) {
      parts.push_back(
          {last.first_brick + last.brick_count, 0, last.first_block + last.block_count, 0, 0});
      part_bytes = 0;
    }
    add_brick(parts.back(), plan.block_count());
    head_count += plan.head().size();
    bound_count += plan.per_bound().size();
    record_offsets.push_back(part_bytes);
    most_bytes = std::max(most_bytes, part_bytes += sum_bytes(plan) + record_bytes(plan));
  }
  Parcel parcel;
  const auto jobs = parcel.add<TurboEncodeJob>(plans.size());
  const auto tallies = parcel.add<TurboBrickTally>(plans.size());
  const auto secret = parcel.add<uint8_t>(kSecretBytes + Pool::kSlack);
  const auto heads = parcel.add<uint32_t>(head_count);
  const auto per_bounds = parcel.add<double>(bound_count);
  parcel.reserve(*this);
  const size_t item_bytes =
      (parts.back().first_block + parts.back().block_count) * sizeof(TurboEncodeItem);
  std::byte* pool = reserve(kPool, most_bytes + item_bytes);
  auto* outcomes = reinterpret_cast<TurboEncodeOutcome*>(
      reserve(kHostBytes, plans.size() * sizeof(TurboEncodeOutcome)));

  write_checksum_secret(parcel.on_host(secret));
  int first_block = 0;
  size_t head = 0, bound = 0;
  for (size_t i = 0; i < plans.size(); ++i) {
    const turbo::TurboPlan& plan = plans[i];
    const uint32_t* own_head = parcel.on_device(heads) + head;
    std::byte* own_room = pool + record_offsets[i];
    parcel.on_host(jobs)[i] = {plan.task(own_head, parcel.on_device(per_bounds) + bound),
                               own_head,
                               static_cast<int>(plan.head().size()),
                               plan.first_scale_word(),
                               first_block,
                               plan.block_count(),
                               reinterpret_cast<uint32_t*>(own_room),
                               reinterpret_cast<uint64_t*>(own_room + record_bytes(plan))};
    std::ranges::copy(plan.head(), parcel.on_host(heads) + head);
    std::ranges::copy(plan.per_bound(), parcel.on_host(per_bounds) + bound);
    first_block += plan.block_count();
    head += plan.head().size();
    bound += plan.per_bound().size();
  }
  const TurboGrid grid = turbo_grid();
  parcel.send(*this);
  for (const TurboPart& part : parts) {
    const TurboEncoding batch{parcel.on_device(jobs),
                              rules,
                              reinterpret_cast<uint32_t*>(room.data()),
                              room.size() / 4,
                              parcel.on_device(secret),
                              reinterpret_cast<TurboEncodeItem*>(pool + most_bytes),
                              parcel.on_device(tallies),
                              outcomes,
                              part};
    check(launch_turbo_encoder(grid, batch));
    check(launch_turbo_placer(grid, batch));
    check(cudaEventRecord(has_freed_host_.get(), stream_));
    check(launch_turbo_sealer(grid, batch));
  }
  leave_running();

  std::vector<PlacedBrick> bricks;
  bricks.reserve(plans.size());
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
  TurboPart all{};
  uint64_t size_bytes = 0;
  for (const DecodeJob* brick : bricks) {
    check_argument(is_valid_brick_shape(brick->target.shape, brick->frame_count),
                   "a brick is empty, or larger than the limit");
    add_brick(all, static_cast<int>(BlockGrid(brick->target.shape).count()) * brick->frame_count);
    size_bytes += divide_up<size_t>(brick->brick.size(), 4) * 4;
  }
  Parcel parcel;
  const auto jobs = parcel.add<TurboDecodeJob>(bricks.size());
  const auto secret = parcel.add<uint8_t>(kSecretBytes + Pool::kSlack);
  parcel.reserve(*this);
  auto* items =
      reinterpret_cast<TurboDecodeItem*>(reserve(kPool, all.block_count * sizeof(TurboDecodeItem)));
  auto* verdicts =
      reinterpret_cast<TurboVerdict*>(reserve(kHostBytes, bricks.size() * sizeof(TurboVerdict)));
  std::byte* copy = copies ? reserve(kAsideBytes, size_bytes + Pool::kSlack) : nullptr;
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
    parcel.on_host(jobs)[i] = {target, reinterpret_cast<const uint8_t*>(bytes), brick.brick.size(),
                               first_block, false};
    verdicts[i] = TurboVerdict::kSound;
    first_block += target.block_count();
  }
  copy_waiting();
  parcel.send(*this);
  check(launch_turbo_decoder(
      grid, {parcel.on_device(jobs), parcel.on_device(secret), items, verdicts, all}));
  finish();
  return {verdicts, verdicts + bricks.size()};
}

std::vector<DecodeJob*> CudaEngine::decode_turbo(std::span<DecodeJob* const> jobs) {
  std::vector<DecodeJob*> in_place, to_copy, others;
  bool is_here = false;
  const std::byte* last_end = nullptr;
  for (DecodeJob* job : jobs) {
    if (job->brick.data() != last_end) is_here = reaches(job->brick.data());
    last_end = job->brick.data() + job->brick.size();
    (is_here ? in_place : (claims_to_be_turbo(job->brick) ? to_copy : others)).push_back(job);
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
