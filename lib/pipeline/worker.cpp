#include "pipeline/worker.hpp"

#include <utility>

#include "pipeline/bricks/reshape.hpp"

namespace cubelet::pipeline {

namespace {

// A coder goes back to its pool, and must not keep a job's work.
class SideTaskLoan {
 public:
  SideTaskLoan(Coder& coder, const SideTask* task) : coder_(coder) { coder.do_beside(task); }
  SideTaskLoan(const SideTaskLoan&) = delete;
  SideTaskLoan& operator=(const SideTaskLoan&) = delete;
  ~SideTaskLoan() { coder_.do_beside(nullptr); }

 private:
  Coder& coder_;
};

}  // namespace

// False if the caller has to try again: with half the bricks, or, given one, on the CPU.
template <class Action>
bool Worker::fits(size_t brick_count, const Action& action) {
  if (fits_device(brick_count > 1 || job_.may_use_cpu(), action)) return true;
  backend_.note_shortage();
  job_.note(Job::Setback::kSlowed, "the GPU ran short of memory, so it took smaller batches");
  return false;
}

std::pair<Coder&, View> Worker::stand_in(const View& like, int frame_count) {
  job_.note(Job::Setback::kMovedToCpu, "the GPU ran out of memory, so the CPU took over bricks");
  Backend& cpu = job_.context().cpu();
  job_.credit(cpu.device());
  if (!cpu_coder_) cpu_coder_ = cpu.borrow_coder();
  stand_in_values_.resize(frame_count * like.shape.count() * size_of(like.type));
  return {*cpu_coder_, dense_view(stand_in_values_.data(), like.type, like.shape)};
}

void Worker::copy_frames(View from, int64_t from_pitch, View to, int64_t to_pitch,
                         int frame_count) {
  const auto frame = [](View first, int64_t offset) {
    first.data += offset * size_of(first.type);
    return first;
  };
  for (int i = 0; i < frame_count; ++i) {
    coder_->copy(frame(from, i * from_pitch), frame(to, i * to_pitch));
  }
}

std::vector<EncodedBrick> Worker::encode(std::span<const EncodeJob> bricks,
                                         const EncodeSettings& settings) {
  std::vector<EncodedBrick> results;
  // Bricks go to the coder together while their chunks fold alike.
  EncodeSettings folded = settings;
  std::vector<EncodeJob> alike;
  alike.reserve(bricks.size());
  results.reserve(bricks.size());
  std::vector<std::vector<PlaneBound>> planes;
  for (EncodeJob brick : bricks) {
    const Shape chunk = settings.chunk.shape;
    const Reshaped shapes = reshape(chunk, brick.values.shape);
    if (shapes.chunk != folded.chunk.shape) {
      encode_alike(alike, folded, results);
      alike.clear();
      folded.chunk.shape = shapes.chunk;
    }
    if (!brick.planes.empty() && shapes.brick != brick.values.shape) {
      std::vector<PlaneBound>& repeated = planes.emplace_back();
      for (const PlaneBound& plane : brick.planes) {
        repeated.insert(repeated.end(), shapes.brick.z, plane);
      }
      brick.planes = repeated;
    }
    if (shapes.brick != brick.values.shape) brick.own_width = brick.values.shape.x;
    brick.values = folded_view(brick.values, chunk, shapes);
    alike.push_back(brick);
  }
  encode_alike(alike, folded, results);
  return results;
}

void Worker::encode_alike(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                          std::vector<EncodedBrick>& results) {
  if (bricks.empty()) return;
  Placement* placement = job_.placement();
  std::vector<EncodedBrick> encoded;
  const auto on_device = [&] {
    const SideTaskLoan loan(*coder_, job_.side_task);
    encoded = placement != nullptr ? placement->encode(*coder_, bricks, settings)
                                   : coder_->encode(bricks, settings);
  };
  if (fits(bricks.size(), on_device)) {
    job_.credit(device_);
  } else if (const size_t half = bricks.size() / 2; half > 0) {
    encode_alike(bricks.first(half), settings, results);
    encode_alike(bricks.subspan(half), settings, results);
  } else {
    const EncodeJob& brick = bricks[0];
    const auto [cpu, values] = stand_in(brick.values, brick.frame_count);
    const EncodeJob on_cpu{values, brick.frame_count, values.shape.count(), brick.planes,
                           brick.own_width};
    copy_frames(brick.values, brick.frame_pitch, values, on_cpu.frame_pitch, brick.frame_count);
    encoded = cpu.encode({&on_cpu, 1}, settings);
    if (placement != nullptr) placement->append(*coder_, std::exchange(encoded[0].bytes, {}));
  }
  std::ranges::move(encoded, std::back_inserter(results));
}

std::vector<uint64_t> Worker::estimate_sizes(std::vector<EncodeJob> bricks,
                                             const EncodeSettings& settings) {
  for (EncodeJob& brick : bricks) {
    const Shape shape = brick.values.shape;
    brick.values = folded_view(brick.values, shape, reshape(shape, shape));
  }
  return coder_->estimate_sizes(bricks, settings);
}

void Worker::decode(std::span<DecodeJob> jobs) {
  if (jobs.empty()) return;
  if (fits(jobs.size(), [&] { coder_->decode(jobs); })) {
    for (const DecodeJob& job : jobs) {
      job_.credit(job.on_cpu ? job_.context().cpu().device() : device_);
    }
    if (std::ranges::any_of(jobs, &DecodeJob::on_cpu)) {
      job_.note(Job::Setback::kMovedToCpu,
                "bricks that are verbatim or of format version 1 are decoded by the CPU");
    }
  } else if (const size_t half = jobs.size() / 2; half > 0) {
    decode(jobs.first(half));
    decode(jobs.subspan(half));
  } else {
    DecodeJob& job = jobs[0];
    Bytes brick(job.brick.size());
    coder_->copy_bytes(job.brick.data(), brick.data(), brick.size());
    const auto [cpu, values] = stand_in(job.target, job.frame_count);
    DecodeJob on_cpu{brick, values, nullptr, job.frame_count, values.shape.count()};
    cpu.decode({&on_cpu, 1});
    job.fault = on_cpu.fault;
    if (job.fault) return;
    copy_frames(values, on_cpu.frame_pitch, job.target, job.frame_pitch, job.frame_count);
  }
}

void Worker::with_buffer(Type type, const Box& box, const HostAction& action) {
  const uint64_t size_bytes = box.size() * size_of(type);
  std::byte* data = nullptr;
  if (size_bytes <= kPieceBytes) {
    fits_device(true, [&] { data = coder_->staging(kPieceBytes).data(); });
  }
  DeviceMemory unpinned;
  if (data == nullptr) {
    unpinned = job_.context().cpu().borrow_memory(size_bytes);
    data = unpinned.get();
  }
  action({data, type, box});
}

void Worker::copy(const DenseBox& from, const DenseBox& to, const Box& part) {
  if (from.is_run(part) && to.is_run(part))
    return coder_->copy_bytes(from.view(part).data, to.view(part).data,
                              part.size() * size_of(to.type));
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
