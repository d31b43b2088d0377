#include "pipeline/worker.hpp"

namespace cubelet::pipeline {

// False if the caller has to try again: with half the bricks, or, given one, on the CPU.
template <class Action>
bool Worker::fits(size_t brick_count, const Action& action) {
  if (fits_device(brick_count > 1 || job_.may_use_cpu(), action)) return true;
  job_.note(Job::Setback::kSlowed, "the GPU ran short of memory, so it took smaller batches");
  return false;
}

std::pair<Coder&, View> Worker::stand_in(const View& like) {
  job_.note(Job::Setback::kMovedToCpu, "the GPU ran out of memory, so the CPU took over bricks");
  Backend& cpu = job_.context().cpu();
  job_.credit(cpu.device());
  if (!cpu_coder_) cpu_coder_ = cpu.borrow_coder();
  stand_in_values_.resize(like.shape.count() * size_of(like.type));
  return {*cpu_coder_, dense_view(stand_in_values_.data(), like.type, like.shape)};
}

std::vector<EncodedBrick> Worker::encode(std::span<const EncodeJob> bricks,
                                         const EncodeSettings& settings) {
  std::vector<EncodedBrick> encoded;
  if (bricks.empty()) return encoded;
  if (fits(bricks.size(), [&] { encoded = coder_->encode(bricks, settings); })) {
    job_.credit(device_);
  } else if (const size_t half = bricks.size() / 2; half > 0) {
    encoded = encode(bricks.first(half), settings);
    for (EncodedBrick& brick : encode(bricks.subspan(half), settings)) {
      encoded.push_back(std::move(brick));
    }
  } else {
    const auto [cpu, values] = stand_in(bricks[0].values);
    coder_->copy(bricks[0].values, values);
    EncodeJob on_cpu = bricks[0];
    on_cpu.values = values;
    encoded = cpu.encode({&on_cpu, 1}, settings);
  }
  return encoded;
}

void Worker::decode(std::span<DecodeJob> jobs) {
  if (jobs.empty()) return;
  if (fits(jobs.size(), [&] { coder_->decode(jobs); })) {
    job_.credit(device_);
  } else if (const size_t half = jobs.size() / 2; half > 0) {
    decode(jobs.first(half));
    decode(jobs.subspan(half));
  } else {
    const auto [cpu, values] = stand_in(jobs[0].target);
    DecodeJob on_cpu{jobs[0].brick, values, nullptr};
    cpu.decode({&on_cpu, 1});
    jobs[0].fault = on_cpu.fault;
    if (!on_cpu.fault) coder_->copy(values, jobs[0].target);
  }
}

Extremes Worker::scan(const View& values, const Fills& fills) {
  Extremes found;
  if (fits(1, [&] { found = coder_->scan(values, fills); })) return found;
  const auto [cpu, on_host] = stand_in(values);
  coder_->copy(values, on_host);
  return cpu.scan(on_host, fills);
}

void Worker::with_buffer(Type type, const Box& box, const HostAction& action) {
  const uint64_t size_bytes = box.size() * size_of(type);
  std::byte* data = nullptr;
  if (size_bytes <= kPieceBytes) {
    fits_device(true, [&] { data = coder_->staging(kPieceBytes).data(); });
  }
  DeviceMemory unpinned;
  if (data == nullptr) {
    unpinned = job_.context().cpu().device().allocate(size_bytes);
    data = unpinned.get();
  }
  action({data, type, box});
}

void Worker::copy(const DenseBox& from, const DenseBox& to, const Box& part) {
  const Grid volumes = volumes_of(part);
  for (uint64_t i = 0; i < volumes.size(); ++i) {
    coder_->copy(from.view(volumes[i]), to.view(volumes[i]));
  }
}

void Worker::fill(const DenseBox& slab, const Box& part, const HostAction& action) {
  if (!device_.is_gpu() && slab.is_run(part)) return action(slab.run(part));
  with_buffer(slab.type, part, [&](const DenseBox& buffer) {
    action(buffer);
    copy(buffer, slab, part);
  });
}

void Worker::drain(const DenseBox& slab, const Box& part, const HostAction& action) {
  if (!device_.is_gpu() && slab.is_run(part)) return action(slab.run(part));
  with_buffer(slab.type, part, [&](const DenseBox& buffer) {
    copy(slab, buffer, part);
    action(buffer);
  });
}

}  // namespace cubelet::pipeline
