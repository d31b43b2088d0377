// From one dataset's values to its bricks and its record.
#pragma once

#include "formats/cluster/remote_crew.hpp"
#include "formats/hdf5/record.hpp"
#include "formats/hdf5/target_file.hpp"
#include "formats/transcode/meaning_checks.hpp"

namespace cubelet::formats {

class DatasetEncoder {
 public:
  // The input, the plan and the codec must outlive this. `brick` is as ChunkWishes::lengths. With
  // a `dispatcher`, a cluster's workers read and code the values.
  DatasetEncoder(const Input& input, const Plan& plan, const Dims& brick, const Codec& codec,
                 const std::optional<std::string>& dispatcher);

  // For the new dataset.
  [[nodiscard]] h5::Storage storage() const;
  // Optional: encodes into memory, so that `write` has little to do. The output is the same.
  void work_ahead();
  // Nothing if the bricks would be too large to pay, and the dataset is then to be dropped.
  std::optional<Checked> write(h5::Target& target, const h5::Dataset& bricks,
                               const Observer& observer);

 private:
  // Where an encoding goes. Each attempt begins by dropping the bricks of the one before.
  struct Sink {
    std::function<void(const h5::Record&)> begin;
    std::function<void(const Dims& corner, Bytes&& brick)> put;
  };
  struct KeptAttempt {
    h5::Record record;
    std::vector<std::pair<Dims, Bytes>> bricks{};
  };
  struct Kept {
    std::vector<KeptAttempt> attempts;
    std::vector<std::string> warnings;
    std::optional<Checked> result;
  };

  [[nodiscard]] h5::Record record_of(const Settings& settings, const Guarantee& guarantee) const;
  std::optional<Checked> encode(const Sink& sink, const Observer& observer);
  std::optional<CodecReport> encode_once(ArrayReader& values, const Settings& settings,
                                         const Sink& sink, const Progress& progress) const;
  std::optional<Checked> replay(const Sink& sink, const Observer& observer);

  const Codec& codec_;
  Plan plan_;  // with the value of unwritten chunks among its fills
  std::unique_ptr<ArrayReader> reader_;
  ChosenChunk chosen_;
  Fold fold_;
  uint64_t max_bytes_;
  uint64_t blank_bits_ = 0;
  h5::Record record_;  // but for what the encoding settles
  std::optional<cluster::Assignment> elsewhere_;
  std::optional<Kept> kept_;
};

}  // namespace cubelet::formats
