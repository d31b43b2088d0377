#include "cuda/cuda_engine.hpp"

#include <utility>

#include "bitstream/arena.hpp"

namespace cubelet::cuda {
namespace {

constexpr size_t kAlignment = 256;

size_t aligned(size_t size_bytes) { return divide_up(size_bytes, kAlignment) * kAlignment; }

template <class T>
std::span<const T> all_of(const std::vector<T>& items) {
  return items;
}

}  // namespace

Engine::Engine(const Card& card) : card_(card) {
  const OnDevice on(card_.index);
  stream_ = make_stream();
}

template <class... T>
std::tuple<const T*...> Engine::upload(std::span<const T>... arrays) {
  const size_t total = (aligned(arrays.size_bytes()) + ...);
  std::byte* host = outgoing_.reserve(total);
  std::byte* device = inputs_.reserve(total + Arena::kSlack);
  size_t offset = 0;
  const auto place = [&]<class Item>(std::span<const Item> array) -> const Item* {
    if (array.empty()) return nullptr;
    std::memcpy(host + offset, array.data(), array.size_bytes());
    return reinterpret_cast<const Item*>(
        device + std::exchange(offset, offset + aligned(array.size_bytes())));
  };
  const std::tuple<const T*...> places{place(arrays)...};
  check(cudaMemcpyAsync(device, host, total, cudaMemcpyHostToDevice, stream_.get()));
  return places;
}

template <class... T>
std::tuple<Launch, const T*...> Engine::prepare(const Batch& batch, std::span<const T>... arrays) {
  Launch launch{};
  launch.stream = stream_.get();
  launch.storage =
      batch.wide ? TileStorage::kScratchDouble
                 : (card_.holds_tile ? TileStorage::kSharedFloat : TileStorage::kScratchFloat);
  launch.job_count = static_cast<int>(batch.jobs.size());
  launch.thread_blocks = std::min(launch.job_count, card_.multiprocessors);
  launch.scratch = scratch_.reserve(card_.multiprocessors * scratch_bytes(launch.storage));
  const ByteSpan bases = batch.with_real(
      [&]<class Real>(Real) { return std::as_bytes(all_of(batch.bases_of<Real>())); });
  return std::apply(
      [&](const BlockJob* jobs, const ValueMap* maps, const std::byte* table, const T*... rest) {
        launch.jobs = jobs;
        launch.maps = maps;
        launch.bases = table;
        return std::tuple{launch, rest...};
      },
      upload(all_of(batch.jobs), all_of(batch.maps), bases, arrays...));
}

template <class T>
std::span<T> Engine::results(size_t count) {
  return {reinterpret_cast<T*>(incoming_.reserve(count * sizeof(T))), count};
}

void Engine::finish() { check(cudaStreamSynchronize(stream_.get())); }

std::span<const BlockSurvey> Engine::survey(std::span<const View> blocks, const MissingRule& rule) {
  if (blocks.empty()) return {};
  const OnDevice on(card_.index);
  const auto surveys = results<BlockSurvey>(blocks.size());
  const auto [views] = upload(blocks);
  check(launch_survey(stream_.get(), views, static_cast<int>(blocks.size()), rule, surveys.data()));
  finish();
  return surveys;
}

std::span<const KeyRange> Engine::keys_between(std::span<const View> blocks,
                                               const MissingRule& rule, KeyRange outer) {
  if (blocks.empty()) return {};
  const OnDevice on(card_.index);
  const auto ranges = results<KeyRange>(blocks.size());
  const auto [views] = upload(blocks);
  check(launch_keys_between(stream_.get(), views, static_cast<int>(blocks.size()), rule, outer,
                            ranges.data()));
  finish();
  return ranges;
}

std::span<const Gram> Engine::sample(const Batch& batch, std::span<const int> targets,
                                     int gram_count) {
  const OnDevice on(card_.index);
  const auto grams = results<Gram>(gram_count);
  auto* parts = reinterpret_cast<GramParts*>(outputs_.reserve(targets.size() * sizeof(GramParts)));
  const auto [launch, device_targets] = prepare(batch, targets);
  check(launch_sample(launch, parts, device_targets, grams.data(), gram_count));
  finish();
  return grams;
}

// The output is the arena's counter, the codes, and the arena. As much of it as the last batch made
// is fetched without waiting to learn its size.
CodedBlocks Engine::encode(const Batch& batch) {
  const OnDevice on(card_.index);
  const size_t head_bytes = kAlignment + aligned(batch.jobs.size() * sizeof(BlockCode));
  const auto fetch = [&](size_t piece_bytes) {
    check(cudaMemcpyAsync(incoming_.reserve(head_bytes + piece_bytes), outputs_.data(),
                          head_bytes + piece_bytes, cudaMemcpyDeviceToHost, stream_.get()));
    finish();
    return static_cast<size_t>(*reinterpret_cast<unsigned long long*>(incoming_.data()));
  };
  size_t room_bytes = std::max(expected_piece_bytes_, batch.jobs.size() * kBlockValues);
  while (true) {
    std::byte* output = outputs_.reserve(head_bytes + room_bytes);
    incoming_.reserve(head_bytes + expected_piece_bytes_);
    const DeviceArena arena{output + head_bytes, outputs_.capacity() - head_bytes,
                            reinterpret_cast<unsigned long long*>(output)};
    const auto [launch] = prepare(batch);
    check(cudaMemsetAsync(arena.used, 0, sizeof *arena.used, stream_.get()));
    check(launch_encode(launch, reinterpret_cast<BlockCode*>(output + kAlignment), arena));
    room_bytes = fetch(expected_piece_bytes_);
    if (room_bytes <= arena.capacity) break;
  }
  if (room_bytes > expected_piece_bytes_) fetch(room_bytes);
  expected_piece_bytes_ = room_bytes + room_bytes / 4;
  return {{reinterpret_cast<const BlockCode*>(incoming_.data() + kAlignment), batch.jobs.size()},
          incoming_.data() + head_bytes};
}

void Engine::decode(const Batch& batch, std::span<const BlockCode> codes, ByteSpan pieces) {
  const OnDevice on(card_.index);
  const auto [launch, device_codes, device_pieces] = prepare(batch, codes, pieces);
  check(launch_decode(launch, device_codes, device_pieces));
  finish();
}

std::span<std::byte> Engine::staging(size_t size_bytes) {
  const OnDevice on(card_.index);
  return {staging_.reserve(size_bytes), size_bytes};
}

void Engine::queue_copy(const View& from, const View& to) {
  const Shape shape = from.shape;
  const auto bytes = [&](int64_t count) { return static_cast<size_t>(count) * size_of(from.type); };
  const auto both = [&](auto test) { return test(from) && test(to); };
  constexpr size_t kMaxPitch = (size_t{1} << 31) - 1;
  const auto copy_rows = [&](int z, int64_t width, int64_t View::*pitch, int rows) {
    const std::byte* source = from.window({z, 0, 0}, {}).data;
    std::byte* target = to.window({z, 0, 0}, {}).data;
    if (rows > 1 && both([&](const View& v) { return bytes(v.*pitch) <= kMaxPitch; })) {
      check(cudaMemcpy2DAsync(target, bytes(to.*pitch), source, bytes(from.*pitch), bytes(width),
                              rows, cudaMemcpyDefault, stream_.get()));
      return;
    }
    for (int row = 0; row < rows; ++row) {
      check(cudaMemcpyAsync(target + bytes(row * (to.*pitch)), source + bytes(row * (from.*pitch)),
                            bytes(width), cudaMemcpyDefault, stream_.get()));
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

void Engine::copy(const View& from, const View& to) {
  const OnDevice on(card_.index);
  queue_copy(from, to);
  finish();
}

double Engine::time_stage(Stage stage, const View& values, const View& output) {
  const OnDevice on(card_.index);
  const BlockGrid grid(values.shape);
  std::vector<View> outputs;
  for (int64_t i = 0; i < grid.count(); ++i) outputs.push_back(grid.block(output, i));
  const auto [launch, device_outputs] = prepare(stage_batch(values), all_of(outputs));
  const Event start = make_event();
  const Event stop = make_event();
  check(cudaEventRecord(start.get(), stream_.get()));
  if (stage == Stage::kCopy) {
    queue_copy(values, output);
  } else {
    check(launch_transform(launch, stage, device_outputs, /*all_whole=*/false));
  }
  check(cudaEventRecord(stop.get(), stream_.get()));
  finish();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
  return milliseconds / 1e3;
}

}  // namespace cubelet::cuda
