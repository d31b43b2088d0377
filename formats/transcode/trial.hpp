// Compressing a sample of a dataset in memory, to tell what the whole would come to.
#pragma once

#include "formats/array/activity.hpp"
#include "formats/array/chunk_choice.hpp"
#include "formats/array/sample.hpp"
#include "formats/transcode/dataset_plan.hpp"
#include "formats/transcode/plane_trip.hpp"
#include "pipeline/profile.hpp"

namespace cubelet::formats {

struct Forecast {
  Guarantee guarantee;
  uint64_t brick_bytes = 0;
  std::optional<double> rmse{};         // in stored units, if it was asked for
  std::string erasure{};                // what the bound would erase, if anything
  std::vector<std::string> warnings{};  // all others; none of them names the dataset
  std::string device{};
};

// A dataset within the limits is taken whole, and the forecast is then exact.
class Trial {
 public:
  // The plan is one to compress. `brick` is as in CompressOptions. The first two must outlive it.
  Trial(const Input& input, const Codec& codec, Plan plan, const Dims& brick, SampleLimits limits);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Sample& sample() const { return *sample_; }
  [[nodiscard]] uint64_t brick_count() const;
  // Of the values that are present, in stored units, as far as they were read.
  [[nodiscard]] Real span() const { return span_; }
  // NaN for one that is missing.
  [[nodiscard]] Real value_of(const std::byte* native) const;

  // Under the plan's bound, or another absolute one, of which 0 is lossless.
  [[nodiscard]] Forecast forecast(std::optional<double> bound = {}, bool with_rmse = false);
  [[nodiscard]] PlaneTrip trip_of_plane(double bound, uint64_t most_edge);

 private:
  struct Trip {
    Guarantee guarantee;
    CodecReport report;
    std::vector<std::byte> decoded;
  };

  void survey(SampleLimits limits);
  [[nodiscard]] Real scale_for(double error_limit) const;
  [[nodiscard]] Trip make_trip(Sample& sample, Plan plan, bool decodes) const;

  const Codec& codec_;
  Plan plan_;
  const Dims& shape_;
  Element element_;
  std::unique_ptr<ArrayReader> reader_;
  BrickChunk chunk_;
  std::optional<Sample> sample_;
  // These are of more values than the sample has, in their true places.
  std::optional<pipeline::Profile> profile_;
  std::optional<Activity> activity_;
  std::vector<uint64_t> sentinels_;
  Real span_ = 0;
  Real sample_span_ = 0;
  std::optional<Activity> sample_activity_;
};

// Shares out what a few seconds allow among this many datasets.
SampleLimits limits_among(size_t dataset_count);

}  // namespace cubelet::formats
