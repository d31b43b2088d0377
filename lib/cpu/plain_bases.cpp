#include "cpu/plain_bases.hpp"

#include "cpu/kernels.hpp"

namespace cubelet::cpu {

PlainBases::PlainBases(const View& values) : memory_(kBasisSlots + 1) {
  check_argument(values.type == Type::kF32 || values.type == Type::kF64,
                 "a stage takes float32 or float64");
  BrickJob job;
  job.values = values;
  Brick brick;
  brick.map.lossy = true;
  brick.map.wide = values.type == Type::kF64;
  brick.learning.sample_count = 1;
  Pool::Counter used = 0;
  Batch batch;
  batch.jobs = &job;
  batch.bricks = &brick;
  batch.brick_count = 1;
  batch.pool = {reinterpret_cast<uint8_t*>(memory_.data()), bytes().size(), &used};
  plan(Step::kDct, batch);
  model_ = brick.models[0];
}

Model PlainBases::model(const std::byte* copy) const {
  Model moved = model_;
  for (void*& basis : moved.bases) {
    if (basis != nullptr)
      basis = const_cast<std::byte*>(copy + (static_cast<std::byte*>(basis) - bytes().data()));
  }
  return moved;
}

}  // namespace cubelet::cpu
