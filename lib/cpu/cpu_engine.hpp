// Runs the steps on the calling thread. It also decodes the bricks that are not for the steps.
#pragma once

#include "codec/engine.hpp"
#include "codec/sections.hpp"
#include "cpu/scratch_store.hpp"
#include "cpu/turbo/turbo_bricks.hpp"
#include "cpu/workspace.hpp"

namespace cubelet::cpu {

class CpuEngine final : public Engine {
 public:
  // With `like_gpu`, checksums and zstd frames are read by the code that a GPU runs, and only
  // bricks that it can decode are whole. That is for tests.
  explicit CpuEngine(bool like_gpu = false) : like_gpu_(like_gpu) {}
  explicit CpuEngine(std::shared_ptr<ScratchStore> store) : store_(std::move(store)) {}

  std::vector<EncodedBrick> encode(std::span<const EncodeJob> bricks,
                                   const EncodeSettings& settings) override;
  std::vector<PlacedBrick> encode_into(std::span<const EncodeJob> bricks,
                                       const EncodeSettings& settings,
                                       std::span<std::byte> room) override;
  std::vector<uint64_t> estimate_sizes(std::span<const EncodeJob> bricks,
                                       const EncodeSettings& settings) override;
  void decode(std::span<DecodeJob> jobs) override;
  std::span<std::byte> staging(size_t size_bytes) override;
  void copy(const View& from, const View& to) override;

  [[nodiscard]] bool is_gpu() const override { return false; }
  std::byte* reserve(Area area, size_t size_bytes) override;
  [[nodiscard]] bool reaches(const std::byte* /*bytes*/) const override { return true; }
  [[nodiscard]] uint64_t pool_budget() const override { return 0; }
  void transfer(const void* from, void* to, size_t size_bytes) override;
  void run(std::span<const Step> steps, const Batch& batch) override;
  void finish() override {}

 private:
  std::optional<std::vector<PlacedBrick>> encode_turbo(std::span<const turbo::TurboPlan> plans,
                                                       const turbo::TurboRules& rules,
                                                       std::span<std::byte> room) override;
  TurboBricks& turbo_bricks();
  void decode_one(const DecodeJob& job);

  bool like_gpu_ = false;
  std::shared_ptr<ScratchStore> store_ = std::make_shared<ScratchStore>();
  ScratchStore::Loan* loan_ = nullptr;  // of the call in progress
  Workspace workspace_;
  SectionReader sections_;
  Arena staging_;
  std::optional<TurboBricks> turbo_bricks_;
};

void copy_view(const View& from, const View& to);

}  // namespace cubelet::cpu
