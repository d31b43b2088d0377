// From one dataset's values to its bricks and its record.
#pragma once

#include "app/cluster/remote_pool.hpp"
#include "app/jobs/dataset_plan.hpp"

namespace cubelet::app {

class DatasetEncoder final : BrickSink {
 public:
  // The input, the plan and the codec must outlive this. With a `dispatcher`, a cluster's workers
  // read and code the values.
  DatasetEncoder(const Container& input, const Plan& plan, const Codec& codec,
                 const std::optional<std::string>& dispatcher, int portable_threads);

  [[nodiscard]] const BrickChunk& chunk() const { return chunk_; }
  // Optional: encodes into memory, so that `write` has little to do. The output is the same.
  // Returns the bytes that it keeps.
  uint64_t work_ahead();
  // Fills in `outcome`. Nothing if the bricks would be too large to pay.
  std::optional<CodecReport> write(BrickStore& store, DatasetOutcome& outcome,
                                   const Observer& observer);

 private:
  struct Attempt {
    Record record;
    std::vector<std::pair<Dims, Bytes>> bricks{};
  };

  void begin(const Decision& decision) override;
  bool put(const Dims& corner, Bytes&& brick) override;
  void expect(uint64_t size_bytes) override;
  void encode(const Progress& progress);
  [[nodiscard]] Record record_of(const Decision& decision, const Guarantee& guarantee) const;
  [[nodiscard]] std::vector<std::string> warnings() const;

  const Codec& codec_;
  const Plan& plan_;
  OpenDataset dataset_;  // its reader goes once the values are encoded
  BrickChunk chunk_;     // in which it is stored
  int portable_threads_;
  bool has_holes_;
  std::optional<RemotePool> workers_;
  BrickStore* store_ = nullptr;  // without it, attempts are kept
  std::vector<Attempt> kept_;
  uint64_t encoded_bytes_ = 0;
  std::optional<EncodeReport> report_;
};

}  // namespace cubelet::app
