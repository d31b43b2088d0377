// One pass over a volume's bricks, within the context's memory.
#pragma once

#include "pipeline/sweep.hpp"

namespace cubelet::pipeline {

// Bricks of one slab that go to a coder together.
struct SlabBatch {
  DenseBox slab;
  std::vector<Box> bricks;
  // Batches are started in the order of their slabs, and then of their places.
  using Position = std::pair<uint64_t, uint64_t>;
  Position position;
  Position next_position;
};

class Pass {
 public:
  using Transfer = std::function<void(Worker&, const DenseBox&, const Box& piece)>;
  using Code = std::function<void(Worker&, const SlabBatch&)>;

  // `volume` holds the whole volume if that is in memory, or is null. Where the job's device can
  // work on that as it is, the pass makes no transfers.
  Pass(Job& job, const Layout& layout, const DenseBox* volume);

  void read_then_code(const Transfer& read, const Code& code, Outbox& outbox);
  // `write` may be empty.
  void code_then_write(const Code& code, const Transfer& write);

 private:
  void prepare(const DenseBox* volume);
  void use_one_coder();
  void share_memory(uint64_t device_budget_bytes);
  [[nodiscard]] DenseBox slab(uint64_t index) const;
  [[nodiscard]] SweepStage transfer_stage(const Transfer& transfer) const;
  [[nodiscard]] SweepStage code_stage(const Code& code) const;
  void run(const SweepStage& first, const SweepStage& second, Outbox* outbox);

  Job& job_;
  const Layout& layout_;
  Backend* backend_ = nullptr;
  const DenseBox* in_place_ = nullptr;
  std::optional<Worker> lead_;
  std::optional<Grid> slabs_;
  DeviceMemory memory_;
  uint64_t slab_bytes_ = 0;
  MemoryPlan plan_;
  std::unique_ptr<cpu::ScratchStore::Claim> claim_;
};

}  // namespace cubelet::pipeline
