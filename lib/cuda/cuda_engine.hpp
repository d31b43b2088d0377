// Runs the steps as kernels, on one CUDA stream and its side tracks.
#pragma once

#include <mutex>
#include <optional>

#include "codec/arena.hpp"
#include "codec/engine.hpp"
#include "cuda/current_context.hpp"
#include "cuda/launch.hpp"
#include "cuda/runtime.hpp"

namespace cubelet::cuda {

struct Card {
  std::string model;
  int index = 0;
  int multiprocessors = 0;
  bool holds_tile = false;         // in the shared memory of one thread block
  bool holds_turbo_notes = false;  // there too, beside a turbo tile
  int most_cluster_blocks = 1;
};

struct TurboGrid;
enum class TurboVerdict : int;

// One for a device, whatever the count of its engines. It is allocated when first needed.
class SharedScratch {
 public:
  explicit SharedScratch(const Card& card)
      : index_(card.index), slot_count_(card.multiprocessors) {}
  SharedScratch(const SharedScratch&) = delete;
  SharedScratch& operator=(const SharedScratch&) = delete;
  ~SharedScratch() { closing_.emplace(index_, std::nothrow); }

  TeamScratch get(bool with_frames);

 private:
  int index_;
  int slot_count_;
  std::optional<OnDevice> closing_;  // outlasts the buffers
  std::mutex mutex_;
  DeviceBuffer locks_, spares_, frame_spares_;
};

class CudaEngine final : public Engine {
 public:
  CudaEngine(const Card& card, SharedScratch& scratch);
  ~CudaEngine() override { closing_.emplace(card_.index, std::nothrow); }

  std::vector<EncodedBrick> encode(std::span<const EncodeJob> bricks,
                                   const EncodeSettings& settings) override;
  std::vector<PlacedBrick> encode_into(std::span<const EncodeJob> bricks,
                                       const EncodeSettings& settings,
                                       std::span<std::byte> room) override;
  std::vector<uint64_t> estimate_sizes(std::span<const EncodeJob> bricks,
                                       const EncodeSettings& settings) override;
  void decode(std::span<DecodeJob> jobs) override;
  ScannedKeys scan(const KeyScan& scan) override;
  std::span<std::byte> staging(size_t size_bytes) override;
  void copy(const View& from, const View& to) override;
  void use_stream(std::optional<void*> stream) override;
  void wait() override;
  void copy_strided(const StridedArray& from, const StridedArray& to,
                    const std::array<uint64_t, 4>& shape, int value_size) override;
  void gather(const ScatteredRuns& runs) override;
  void do_beside(const SideTask* task) override;
  void copy_bytes(const std::byte* from, std::byte* to, size_t size_bytes) override;

  [[nodiscard]] bool is_gpu() const override { return true; }
  std::byte* reserve(Area area, size_t size_bytes) override;
  [[nodiscard]] bool reaches(const std::byte* bytes) const override;
  [[nodiscard]] uint64_t pool_budget() const override { return uint64_t{1} << 30; }
  void transfer(const void* from, void* to, size_t size_bytes) override;
  void run(std::span<const Step> steps, const Batch& batch) override;
  void finish() override;
  void leave_running() override;

  // As for a Device.
  double time_stage(Stage stage, const View& values, const View& output);

 private:
  std::optional<std::vector<PlacedBrick>> encode_turbo(std::span<const turbo::TurboPlan> plans,
                                                       const turbo::TurboRules& rules,
                                                       std::span<std::byte> room) override;
  // These two return the bricks that they did not take.
  std::vector<DecodeJob*> decode_turbo(std::span<DecodeJob* const> jobs);
  std::vector<DecodeJob*> decode_bodies(std::span<DecodeJob* const> jobs, Body body);
  std::vector<TurboVerdict> run_turbo_decoder(std::span<DecodeJob* const> bricks, bool copies);
  TurboGrid turbo_grid();
  void run_step(Step step, const Batch& batch, cudaStream_t stream);
  void encode_in_shared_memory(const Launch& teams, const Batch& batch);
  Relay start_relay(const Batch& batch);
  std::byte* fork_for_predictor(const Batch& batch);
  [[nodiscard]] cudaStream_t predictor_track() const { return side_tracks_[0].get(); }
  void make_wait(cudaStream_t waiting, cudaStream_t other);
  Launch team_launch(bool wide, bool with_frames);
  void decode_on_cpu(DecodeJob& job);
  void run_side_task();
  void gather_on(cudaStream_t stream, const ScatteredRuns& runs);
  void queue_copy(const View& from, const View& to);

  Card card_;
  SharedScratch& scratch_;
  std::unique_ptr<Coder> on_cpu_;
  std::optional<OnDevice> closing_;  // outlasts the handles
  OwnedStream own_stream_;
  cudaStream_t stream_ = nullptr;
  OwnedStream side_tracks_[kSideTracks];
  Event meeting_;
  DeviceBuffer device_areas_[kHostRecords];
  DeviceBuffer fast_path_room_;
  DeviceBuffer relay_room_;
  PinnedBuffer host_areas_[kVerbatim - kHostRecords];
  Arena verbatim_;
  PinnedBuffer staging_;
  PinnedBuffer gathered_;
  OwnedStream urgent_stream_;  // for a side task, which waits for `has_values_` alone
  Event has_values_;
  const SideTask* side_task_ = nullptr;
  Counters* running_ = nullptr;  // of the batch whose steps were queued last, until they end
  Event has_freed_host_;         // the host's areas are no longer read, and have their results
  Event has_ended_;
  bool may_be_busy_ = false;  // until `has_ended_`
  // By the last bricks that were decoded.
  std::array<Body, 3> likeliest_first_{Body::kTurbo, Body::kBlocks, Body::kPyramid};
};

}  // namespace cubelet::cuda
