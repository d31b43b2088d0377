#include "cuda/cuda_engine.hpp"

#include <bit>
#include <utility>

#include "codec/batch_run.hpp"
#include "cpu/cpu_engine.hpp"
#include "cpu/plain_bases.hpp"

namespace cubelet::cuda {

TeamScratch SharedScratch::get(bool with_frames) {
  const std::lock_guard lock(mutex_);
  const auto count = static_cast<size_t>(slot_count_);
  if (spares_.data() == nullptr || (with_frames && frame_spares_.data() == nullptr)) {
    const OwnedStream own = make_stream(cudaStreamNonBlocking);
    if (spares_.data() == nullptr) {
      const size_t size_bytes = count * sizeof(int);
      check(cudaMemsetAsync(locks_.reserve(size_bytes, own.get()), 0, size_bytes, own.get()));
    }
    spares_.reserve(count * kSpareSlotBytes, own.get());
    if (with_frames) frame_spares_.reserve(count * kFrameSlotBytes, own.get());
    check(cudaStreamSynchronize(own.get()));
  }
  return {reinterpret_cast<int*>(locks_.data()), slot_count_, spares_.data(), frame_spares_.data()};
}

CudaEngine::CudaEngine(const Card& card, SharedScratch& scratch) : card_(card), scratch_(scratch) {
  const OnDevice on(card_.index);
  own_stream_ = make_stream();
  stream_ = own_stream_.get();
  for (OwnedStream& track : side_tracks_) track = make_stream(cudaStreamNonBlocking);
  meeting_ = make_event(cudaEventDisableTiming);
  for (Event* event : {&has_values_, &has_freed_host_, &has_ended_})
    *event = make_event(cudaEventDisableTiming);
}

void CudaEngine::use_stream(std::optional<void*> stream) {
  stream_ = stream ? static_cast<cudaStream_t>(*stream) : own_stream_.get();
  if (!may_be_busy_) return;
  const OnDevice on(card_.index);
  check(cudaStreamWaitEvent(stream_, has_ended_.get()));
}

std::vector<EncodedBrick> CudaEngine::encode(std::span<const EncodeJob> bricks,
                                             const EncodeSettings& settings) {
  const OnDevice on(card_.index);
  return Engine::encode(bricks, settings);
}

std::vector<PlacedBrick> CudaEngine::encode_into(std::span<const EncodeJob> bricks,
                                                 const EncodeSettings& settings,
                                                 std::span<std::byte> room) {
  const OnDevice on(card_.index);
  return Engine::encode_into(bricks, settings, room);
}

std::vector<uint64_t> CudaEngine::estimate_sizes(std::span<const EncodeJob> bricks,
                                                 const EncodeSettings& settings) {
  const OnDevice on(card_.index);
  return Engine::estimate_sizes(bricks, settings);
}

ScannedKeys CudaEngine::scan(const KeyScan& scan) {
  const OnDevice on(card_.index);
  Index counts = std::to_array(scan.count);
  size_t size_bytes = sizeof(ScanRecord);
  for (int axis = 0; axis < kRank; ++axis) {
    if (!scan.by_index[axis]) counts[axis] = 0;
    size_bytes += counts[axis] * sizeof(KeyInterval);
  }
  ScanOutput output{reinterpret_cast<ScanRecord*>(reserve(kRecords, size_bytes)), {}};
  output.by_index[0] = reinterpret_cast<uint64_t*>(output.record + 1);
  for (int axis = 1; axis < kRank; ++axis) {
    output.by_index[axis] = output.by_index[axis - 1] + 2 * counts[axis - 1];
  }
  auto* record = reinterpret_cast<ScanRecord*>(reserve(kHostRecords, size_bytes));
  check(cudaMemsetAsync(output.record, 0, size_bytes, stream_));
  check(launch_scan(stream_, card_.multiprocessors, scan, output));
  transfer(output.record, record, size_bytes);
  finish();
  ScannedKeys found{record->present_count, {~record->range[0], record->range[1]}, {}, {}};
  const auto* ends = reinterpret_cast<const uint64_t*>(record + 1);
  for (int axis = 0; axis < kRank; ++axis) {
    for (uint64_t i = 0; i < counts[axis]; ++i, ends += 2) {
      found.by_index[axis].push_back({~ends[0], ends[1]});
    }
  }
  for (const SeenKey& slot : record->listed) {
    if (slot.count > 0) found.listed.push_back({~slot.key, slot.count});
  }
  return found;
}

// The host cannot see what kind a brick in device memory is, and a wrong guess costs a wait.
void CudaEngine::decode(std::span<DecodeJob> jobs) {
  const OnDevice on(card_.index);
  std::vector<DecodeJob*> left;
  for (DecodeJob& job : jobs) left.push_back(&job);
  size_t most_taken = 0;
  for (const Body body : std::array(likeliest_first_)) {
    const size_t count = left.size();
    if (count == 0) break;
    left = body == Body::kTurbo ? decode_turbo(left) : decode_bodies(left, body);
    if (count - left.size() <= most_taken) continue;
    most_taken = count - left.size();
    auto* const place = std::ranges::find(likeliest_first_, body);
    std::rotate(likeliest_first_.begin(), place, place + 1);
  }
  for (DecodeJob* job : left) decode_on_cpu(*job);
}

std::vector<DecodeJob*> CudaEngine::decode_bodies(std::span<DecodeJob* const> jobs, Body body) {
  std::vector<DecodeJob> copies;
  for (const DecodeJob* job : jobs) copies.push_back(*job);
  const std::vector<const char*> faults = decode_by_steps(copies, body, false);
  std::vector<DecodeJob*> others;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (faults[i] != nullptr) others.push_back(jobs[i]);
  }
  return others;
}

// The steps turn down older and verbatim bricks as they do damaged ones. The CPU tells them apart.
void CudaEngine::decode_on_cpu(DecodeJob& job) {
  Bytes brick(job.brick.size());
  if (!brick.empty()) copy_bytes(job.brick.data(), brick.data(), brick.size());
  if (!on_cpu_) on_cpu_ = std::make_unique<cpu::CpuEngine>();
  const Shape shape = job.target.shape;
  std::byte* values =
      on_cpu_->staging(shape.count() * job.frame_count * size_of(job.target.type)).data();
  DecodeJob own{
      brick, dense_view(values, job.target.type, shape), {}, job.frame_count, shape.count()};
  on_cpu_->decode({&own, 1});
  job.fault = own.fault;
  job.on_cpu = !job.fault;
  for (int frame = 0; job.on_cpu && frame < job.frame_count; ++frame) {
    copy(brick_job(own.target, own.frame_count, own.frame_pitch).frame(frame),
         brick_job(job.target, job.frame_count, job.frame_pitch).frame(frame));
  }
}

std::byte* CudaEngine::reserve(Area area, size_t size_bytes) {
  if (area == kVerbatim) return verbatim_.room(size_bytes);
  return area < kHostRecords ? device_areas_[area].reserve(size_bytes, stream_)
                             : host_areas_[area - kHostRecords].reserve(size_bytes);
}

bool CudaEngine::reaches(const std::byte* bytes) const {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, bytes));
  return attributes.type == cudaMemoryTypeManaged ||
         (attributes.type == cudaMemoryTypeDevice && attributes.device == card_.index);
}

void CudaEngine::transfer(const void* from, void* to, size_t size_bytes) {
  check(cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, stream_));
}

Launch CudaEngine::team_launch(bool wide, bool with_frames) {
  const TileStorage narrow =
      card_.holds_tile ? TileStorage::kSharedFloat : TileStorage::kScratchFloat;
  return {stream_, wide ? TileStorage::kScratchDouble : narrow, scratch_.get(with_frames)};
}

void CudaEngine::make_wait(cudaStream_t waiting, cudaStream_t other) {
  check(cudaEventRecord(meeting_.get(), other));
  check(cudaStreamWaitEvent(waiting, meeting_.get()));
}

void CudaEngine::run(std::span<const Step> steps, const Batch& batch) {
  check(cudaEventRecord(has_freed_host_.get(), stream_));
  running_ = batch.counters;
  bool is_open[kSideTracks] = {};
  for (const Step step : steps) {
    for (int side = 0; side < kSideTracks && joins_tracks(step); ++side) {
      if (std::exchange(is_open[side], false)) make_wait(stream_, side_tracks_[side].get());
    }
    const int side = track_of(step) - 1;
    cudaStream_t stream = side < 0 ? stream_ : side_tracks_[side].get();
    if (side >= 0 && !std::exchange(is_open[side], true)) make_wait(stream, stream_);
    try {
      run_step(step, batch, stream);
    } catch (const Error&) {
      // Short of memory, the caller tries again, and overwrites what earlier steps may be reading.
      cudaStreamSynchronize(stream_);
      cudaStreamSynchronize(predictor_track());
      throw;
    }
  }
}

void CudaEngine::run_step(Step step, const Batch& batch, cudaStream_t stream) {
  // Clusters cannot span a card's groups of multiprocessors, so some of those stay idle.
  const auto each = static_cast<unsigned>(card_.multiprocessors * 7 / 8 / batch.brick_count);
  const int cluster_blocks =
      std::clamp<int>(static_cast<int>(std::bit_floor(each)), 1, card_.most_cluster_blocks);
  if (launch_planning(stream, step, batch) || launch_stream_step(stream, step, batch) ||
      launch_pyramid_step(stream, step, batch, cluster_blocks))
    return check(cudaGetLastError());
  const Phase phase = phase_of(step);
  const auto launch = phase == Phase::kSample
                          ? launch_sample
                          : (phase == Phase::kDecode ? launch_decode : launch_encode);
  for (const bool wide : {false, true}) {
    Launch teams = team_launch(wide, batch.has_frames());
    if (wide && card_.holds_tile) teams.more_planes = kMoreWidePlanes;
    const bool in_shared = teams.storage == TileStorage::kSharedFloat;
    if (!wide && (phase == Phase::kEncode || phase == Phase::kDecode))
      teams.relay = start_relay(batch);
    if (in_shared && phase == Phase::kEncode) {
      encode_in_shared_memory(teams, batch);
    } else if (in_shared && phase == Phase::kTrial && predicts_beside_trials(batch)) {
      std::byte* room = fork_for_predictor(batch);
      check(launch(teams, batch, queue_of(phase, wide)));
      check(launch_fast_path_predictor(predictor_track(), batch, room));
    } else if (in_shared && phase == Phase::kDecode &&
               batch.block_count >= kLeastFastPathBlocksEach * card_.multiprocessors) {
      check(launch_fast_path_decoder(teams, batch));
      check(launch(teams, batch, kLeftOverQueue));
    } else {
      check(launch(teams, batch, queue_of(phase, wide)));
    }
  }
}

// Only a coder on a caller's stream has the card to itself. Others fill each other's gaps, and
// their relays together would take gigabytes.
Relay CudaEngine::start_relay(const Batch& batch) {
  if (stream_ == own_stream_.get() || !batch.has_frames() || batch.size_only ||
      batch.column_count <= card_.multiprocessors)
    return {};
  // With twice as many columns as thread blocks, a frame seldom waits for the one before it.
  const int count = std::min(batch.column_count, 2 * card_.multiprocessors);
  std::byte* spares = relay_room_.reserve(count * (kRelayColumnBytes + sizeof(Baton)), stream_);
  auto* batons = reinterpret_cast<Baton*>(spares + count * kRelayColumnBytes);
  check(cudaMemsetAsync(batons, 0, count * sizeof(Baton), stream_));
  return {count, batch.most_frames, batons, spares};
}

// Returns the fast path's room.
std::byte* CudaEngine::fork_for_predictor(const Batch& batch) {
  std::byte* room = fast_path_room_.reserve(fast_path_room_bytes(batch), stream_);
  make_wait(predictor_track(), stream_);
  return room;
}

// The predictor and the unusual blocks each take long over one block, and may have few to do. So
// they run side by side.
void CudaEngine::encode_in_shared_memory(const Launch& teams, const Batch& batch) {
  std::byte* room = fast_path_room_.reserve(fast_path_room_bytes(batch), stream_);
  if (has_fast_path_predictor(batch)) {
    if (!predicts_beside_trials(batch))
      check(launch_fast_path_predictor(predictor_track(), batch, fork_for_predictor(batch)));
    check(launch_unusual_sorter(stream_, batch));
    check(launch_encode(teams, batch, kUnusualQueue));
    make_wait(stream_, predictor_track());
  }
  check(launch_fast_path_blocks(teams, batch, room));
  check(launch_encode(teams, batch, kLeftOverQueue));
}

void CudaEngine::run_side_task() {
  Counters* const running = std::exchange(running_, nullptr);
  const SideTask* task = std::exchange(side_task_, nullptr);
  if (task == nullptr) return;
  try {
    check(cudaStreamWaitEvent(urgent_stream_.get(), has_values_.get()));
    gather_on(urgent_stream_.get(), task->runs());
    if (task->then()) return;
    // Steps do nothing once their pool is spent.
    constexpr Pool::Counter kSpent = Pool::Counter{1} << 62;
    if (running != nullptr)
      check(cudaMemcpyAsync(&running->pool_used, &kSpent, sizeof kSpent, cudaMemcpyDefault,
                            urgent_stream_.get()));
    check(cudaStreamSynchronize(urgent_stream_.get()));
    throw CallWithdrawn();
  } catch (const std::exception&) {
    cudaStreamSynchronize(stream_);  // the caller may reuse what the kernels are reading
    throw;
  }
}

void CudaEngine::finish() {
  run_side_task();
  check(cudaStreamSynchronize(stream_));
  may_be_busy_ = false;
}

// On a caller's stream, all that follows is in order behind the kernels that still run. Their
// scratch stays in use, so whichever stream the engine gets next must wait for them too.
void CudaEngine::leave_running() {
  if (stream_ == own_stream_.get()) return finish();
  check(cudaEventRecord(has_ended_.get(), stream_));
  may_be_busy_ = true;
  run_side_task();
  check(cudaEventSynchronize(has_freed_host_.get()));
}

void CudaEngine::wait() {
  const OnDevice on(card_.index);
  finish();
}

// The kernel reads and writes the host's memory, which spares two copies. The values come first.
void CudaEngine::gather_on(cudaStream_t stream, const ScatteredRuns& runs) {
  const size_t count = runs.offset_bytes.size() * runs.length;
  std::byte* values = gathered_.reserve((count + runs.offset_bytes.size()) * sizeof(uint64_t));
  uint64_t* offsets = reinterpret_cast<uint64_t*>(values) + count;
  std::ranges::copy(runs.offset_bytes, offsets);
  check(launch_gathering(stream,
                         {runs.values, offsets, runs.pitch_bytes, static_cast<int>(runs.length),
                          static_cast<int>(count), runs.value_size, values}));
  check(cudaStreamSynchronize(stream));
  std::copy_n(values, count * runs.value_size, runs.to);
}

void CudaEngine::gather(const ScatteredRuns& runs) {
  const OnDevice on(card_.index);
  gather_on(stream_, runs);
}

void CudaEngine::do_beside(const SideTask* task) {
  side_task_ = nullptr;
  if (task == nullptr) return;
  const OnDevice on(card_.index);
  if (!urgent_stream_) urgent_stream_ = make_urgent_stream();
  check(cudaEventRecord(has_values_.get(), stream_));
  side_task_ = task;
}

std::span<std::byte> CudaEngine::staging(size_t size_bytes) {
  const OnDevice on(card_.index);
  return {staging_.reserve(size_bytes), size_bytes};
}

void CudaEngine::copy_bytes(const std::byte* from, std::byte* to, size_t size_bytes) {
  const OnDevice on(card_.index);
  transfer(from, to, size_bytes);
  finish();
}

void CudaEngine::copy_strided(const StridedArray& from, const StridedArray& to,
                              const std::array<uint64_t, 4>& shape, int value_size) {
  const OnDevice on(card_.index);
  StridedCopy copy{from.data, to.data, {}, {}, {}, value_size};
  std::ranges::copy(from.stride_bytes, copy.from_strides);
  std::ranges::copy(to.stride_bytes, copy.to_strides);
  std::ranges::copy(shape, copy.shape);
  check(launch_strided_copy(stream_, copy));
  finish();
}

void CudaEngine::queue_copy(const View& from, const View& to) {
  const Shape shape = from.shape;
  const auto bytes = [&](int64_t count) { return static_cast<size_t>(count) * size_of(from.type); };
  const auto both = [&](auto test) { return test(from) && test(to); };
  constexpr size_t kMaxPitch = (size_t{1} << 31) - 1;
  const auto copy_rows = [&](int z, int64_t width, int64_t View::*pitch, int rows) {
    const std::byte* source = from.window({z, 0, 0}, {}).data;
    std::byte* target = to.window({z, 0, 0}, {}).data;
    if (rows > 1 && both([&](const View& v) { return bytes(v.*pitch) <= kMaxPitch; })) {
      check(cudaMemcpy2DAsync(target, bytes(to.*pitch), source, bytes(from.*pitch), bytes(width),
                              rows, cudaMemcpyDefault, stream_));
      return;
    }
    for (int row = 0; row < rows; ++row) {
      check(cudaMemcpyAsync(target + bytes(row * (to.*pitch)), source + bytes(row * (from.*pitch)),
                            bytes(width), cudaMemcpyDefault, stream_));
    }
  };
  const int64_t plane = int64_t{shape.y} * shape.x;
  if (shape.count() == 0) return;
  if (shape.y > 1 && !both([&](const View& v) { return v.row_pitch == shape.x; })) {
    for (int z = 0; z < shape.z; ++z) copy_rows(z, shape.x, &View::row_pitch, shape.y);
  } else if (both([&](const View& v) { return v.plane_pitch == plane; })) {
    copy_rows(0, shape.count(), &View::plane_pitch, 1);
  } else {
    copy_rows(0, plane, &View::plane_pitch, shape.z);
  }
}

void CudaEngine::copy(const View& from, const View& to) {
  const OnDevice on(card_.index);
  queue_copy(from, to);
  finish();
}

double CudaEngine::time_stage(Stage stage, const View& values, const View& output) {
  const OnDevice on(card_.index);
  const cpu::PlainBases bases(values);
  std::byte* memory = reserve(kPool, bases.bytes().size());
  transfer(bases.bytes().data(), memory, bases.bytes().size());
  const Launch launch = team_launch(values.type == Type::kF64, false);
  const Event start = make_event();
  const Event stop = make_event();
  check(cudaEventRecord(start.get(), stream_));
  if (stage == Stage::kCopy) {
    queue_copy(values, output);
  } else {
    check(launch_transform(launch, stage, values, bases.model(memory), output));
  }
  check(cudaEventRecord(stop.get(), stream_));
  finish();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
  return milliseconds / 1e3;
}

}  // namespace cubelet::cuda
