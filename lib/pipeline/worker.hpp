// One thread's coder for one pass. When the GPU runs out of memory, it carries on with smaller
// batches, and then on the CPU if the job allows that.
#pragma once

#include "pipeline/job.hpp"
#include "pipeline/memory_plan.hpp"

namespace cubelet::pipeline {

class Worker {
 public:
  Worker(Job& job, Backend& backend)
      : job_(job),
        backend_(backend),
        device_(backend.device()),
        coder_(job.borrow_coder(backend)) {}

  // Folds thin bricks. Those that go to the job's placement come back without their bytes.
  std::vector<EncodedBrick> encode(std::span<const EncodeJob> bricks,
                                   const EncodeSettings& settings);
  // It folds them too, and does not carry on when memory is short.
  std::vector<uint64_t> estimate_sizes(std::vector<EncodeJob> bricks,
                                       const EncodeSettings& settings);
  void decode(std::span<DecodeJob> jobs);

  // Lets `action` fill, or use, a part of a slab as dense host memory.
  using HostAction = std::function<void(const DenseBox& dense)>;
  void fill(const DenseBox& slab, const Box& part, const HostAction& action);
  void drain(const DenseBox& slab, const Box& part, const HostAction& action);
  // Lends `action` host memory for a box.
  void with_buffer(Type type, const Box& box, const HostAction& action);

  // Either slab may be in host memory.
  void copy(const DenseBox& from, const DenseBox& to, const Box& part);

 private:
  template <class Action>
  bool fits(size_t brick_count, const Action& action);
  void encode_alike(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                    std::vector<EncodedBrick>& results);
  // The CPU's coder, to stand in for the GPU's, and host memory for frames shaped like `like`.
  std::pair<Coder&, View> stand_in(const View& like, int frame_count);
  void copy_frames(View from, int64_t from_pitch, View to, int64_t to_pitch, int frame_count);

  Job& job_;
  Backend& backend_;
  Device& device_;
  std::shared_ptr<Coder> coder_;
  std::shared_ptr<Coder> cpu_coder_;
  Bytes stand_in_values_;
};

}  // namespace cubelet::pipeline
