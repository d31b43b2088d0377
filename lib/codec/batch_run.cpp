#include "codec/batch_run.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "codec/envelope.hpp"

namespace cubelet {
namespace {

size_t plane_count(const BrickJob& job) {
  return job.planes == nullptr ? 0 : static_cast<size_t>(job.frame_count) * job.values.shape.z;
}

}  // namespace

BrickJob brick_job(const View& values, int frame_count, int64_t frame_pitch) {
  BrickJob job;
  job.values = values;
  job.frame_count = frame_count;
  job.frame_pitch = frame_pitch;
  return job;
}

BrickJob encoder_job(const EncodeJob& brick, const EncodeSettings& settings, Body body,
                     std::vector<Scale>& scales) {
  const Bytes envelope = begin_brick(header_of(brick, settings), body);
  BrickJob job = brick_job(brick.values, brick.frame_count, brick.frame_pitch);
  std::memcpy(job.envelope, envelope.data(), envelope.size());
  job.envelope_bytes = static_cast<int>(envelope.size());
  for (const PlaneBound& plane : brick.planes)
    scales.push_back({0, plane.lowest, plane.highest, plane.bound});
  if (!scales.empty()) job.planes = scales.data();
  return job;
}

Batch batch_of(const EncodeSettings& settings) {
  Batch batch;
  batch.error_mode = error_mode_of(settings);
  batch.bound = batch.error_mode == ErrorMode::kLossless ? 0 : settings.bound;
  batch.fast = settings.speed != Speed::kDefault;
  batch.lean = batch.fast ? settings.lean : 0;
  batch.keep_zeros = settings.keep_zeros;
  batch.keep_extremes = settings.keep_extremes;
  batch.missing = {settings.fills, batch.error_mode == ErrorMode::kPointwise};
  return batch;
}

uint64_t total_bytes(std::span<const PlacedBrick> bricks) {
  return std::transform_reduce(bricks.begin(), bricks.end(), uint64_t{0}, std::plus(),
                               [](const PlacedBrick& brick) { return brick.size_bytes; });
}

std::byte* claim(std::span<std::byte>& room, std::span<const PlacedBrick> bricks,
                 std::vector<PlacedBrick>& placed) {
  const uint64_t size_bytes = total_bytes(bricks);
  check_argument(size_bytes <= room.size(), "the bricks do not fit in the buffer");
  placed.insert(placed.end(), bricks.begin(), bricks.end());
  return std::exchange(room, room.subspan(size_bytes)).data();
}

BatchRun::BatchRun(Engine& engine, const Batch& settings, std::vector<BrickJob> jobs,
                   uint64_t pool_bytes)
    : engine_(engine), batch_(settings), pool_bytes_(pool_bytes) {
  size_t planes = 0;
  batch_.brick_count = static_cast<int>(jobs.size());
  for (BrickJob& job : jobs) {
    job.first_block = batch_.block_count;
    batch_.block_count += job.block_count();
    job.first_whole_column = batch_.whole_column_count;
    batch_.whole_column_count += static_cast<int>(job.whole_grid().count());
    batch_.most_frames = std::max(batch_.most_frames, job.frame_count);
    batch_.column_count += job.column_count();
    planes += plane_count(job);
  }
  const size_t coded_blocks = pool_bytes > 0 ? batch_.block_count : 0;
  Scale* scales = nullptr;
  // The first pass only measures.
  for (const bool places : {false, true}) {
    size_t size = 0;
    const auto add = [&]<class T>(T*& array, size_t length) {
      if (places) array = reinterpret_cast<T*>(device_ + size);
      size += divide_up<size_t>(length * sizeof(T), 64) * 64;
    };
    add(batch_.counters, 1);
    add(batch_.outcomes, count());
    read_bytes_ = size;
    add(batch_.jobs, count());
    add(batch_.secret, kSecretBytes + Pool::kSlack);
    add(scales, planes);
    shared_bytes_ = size;
    add(batch_.bricks, count());
    add(batch_.surveys, batch_.block_count);
    add(batch_.blocks, coded_blocks);
    add(batch_.work_items, kQueues * coded_blocks);
    device_ = engine.reserve(Engine::kRecords, size);
  }
  host_ = engine.reserve(Engine::kHostRecords, shared_bytes_);
  write_checksum_secret(on_host(batch_.secret));
  for (BrickJob& job : jobs) {
    if (job.planes == nullptr) continue;
    std::copy_n(job.planes, plane_count(job), on_host(scales));
    job.planes = scales;
    scales += plane_count(job);
  }
  std::ranges::copy(jobs, this->jobs().begin());
}

uint64_t BatchRun::run(std::span<const Step> steps) {
  while (true) {
    auto* memory =
        reinterpret_cast<uint8_t*>(engine_.reserve(Engine::kPool, pool_bytes_ + Pool::kSlack));
    batch_.pool = {memory, pool_bytes_, &batch_.counters->pool_used};
    std::fill_n(host_, read_bytes_, std::byte{0});
    engine_.transfer(host_, device_, shared_bytes_);
    engine_.run(steps, batch_);
    engine_.transfer(device_, host_, read_bytes_);
    engine_.finish();
    const uint64_t used = on_host(batch_.counters)->pool_used;
    if (used <= pool_bytes_) return used;
    pool_bytes_ = used + used / 2;
  }
}

void BatchRun::queue(std::span<const Step> steps) {
  engine_.transfer(jobs().data(), device_ + read_bytes_, jobs().size_bytes());
  engine_.run(steps, batch_);
}

}  // namespace cubelet
