// The block coder on one CUDA stream.
#pragma once

#include <optional>

#include "bitstream/block_engine.hpp"
#include "cuda/current_context.hpp"
#include "cuda/launch.hpp"
#include "cuda/runtime.hpp"

namespace cubelet::cuda {

struct Card {
  std::string model;
  int index = 0;
  int multiprocessors = 0;
  bool holds_tile = false;  // in the shared memory of one thread block
};

class Engine final : public BlockEngine {
 public:
  explicit Engine(const Card& card);
  ~Engine() override { closing_.emplace(card_.index, std::nothrow); }

  std::span<const BlockSurvey> survey(std::span<const View> blocks,
                                      const MissingRule& rule) override;
  std::span<const KeyRange> keys_between(std::span<const View> blocks, const MissingRule& rule,
                                         KeyRange outer) override;
  std::span<const Gram> sample(const Batch& batch, std::span<const int> targets,
                               int gram_count) override;
  CodedBlocks encode(const Batch& batch) override;
  void decode(const Batch& batch, std::span<const BlockCode> codes, ByteSpan pieces) override;
  std::span<std::byte> staging(size_t size_bytes) override;
  void copy(const View& from, const View& to) override;

  // As for a Device.
  double time_stage(Stage stage, const View& values, const View& output);

 private:
  // Sends several arrays in one copy, and returns where each will be.
  template <class... T>
  std::tuple<const T*...> upload(std::span<const T>... arrays);
  // Uploads the batch too.
  template <class... T>
  std::tuple<Launch, const T*...> prepare(const Batch& batch, std::span<const T>... arrays);
  // Room for results that a kernel writes straight to the host.
  template <class T>
  std::span<T> results(size_t count);

  void queue_copy(const View& from, const View& to);
  void finish();

  Card card_;
  std::optional<OnDevice> closing_;  // outlasts the handles
  Stream stream_;
  PinnedBuffer outgoing_, incoming_, staging_;
  DeviceBuffer inputs_, outputs_, scratch_;
  size_t expected_piece_bytes_ = 0;
};

}  // namespace cubelet::cuda
