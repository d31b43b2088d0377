// Compressing a sample of a dataset in memory, to tell what the whole would come to.
#pragma once

#include "app/jobs/advice/activity.hpp"
#include "app/jobs/advice/plane_trip.hpp"
#include "app/jobs/dataset_plan.hpp"
#include "base/sample.hpp"

namespace cubelet::app {

struct Forecast {
  Guarantee guarantee;
  uint64_t brick_bytes = 0;
  std::optional<double> rmse{};         // in stored units, if it was asked for
  std::vector<std::string> warnings{};  // none of them names the dataset
  std::string device{};
};

// A dataset within the limits is taken whole, and the forecast is then exact.
class Forecaster {
 public:
  // The plan is one to compress. All three must outlive this.
  Forecaster(const Container& input, const Codec& codec, const Plan& plan, SampleLimits limits);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Sample& sample() const { return *sample_; }
  [[nodiscard]] uint64_t brick_count() const;
  // Of the values that are present, in stored units, as far as they were read.
  [[nodiscard]] Real span() const { return span_; }
  // NaN for one that is missing.
  [[nodiscard]] Real value_of(const std::byte* native) const;

  // Under the plan's bound, or another.
  [[nodiscard]] Forecast forecast(std::optional<Bound> bound = {}, bool with_rmse = false);
  [[nodiscard]] PlaneTrip trip_of_plane(Bound bound, uint64_t most_edge);
  // Of the array, as far as it was read.
  [[nodiscard]] const ProbeNumbers& numbers() const { return profile_.numbers; }

 private:
  struct Trip {
    EncodeReport report;
    std::vector<std::byte> decoded;
  };

  void survey(SampleLimits limits);
  [[nodiscard]] Request with_bound(Bound bound) const;
  [[nodiscard]] Real scale_for(double error_limit) const;
  [[nodiscard]] Trip make_trip(Sample& sample, const Request& request, bool decodes) const;

  const Codec& codec_;
  const Plan& plan_;
  const Dims& shape_;
  Element element_;
  OpenDataset dataset_;  // its request declares what a sample may lack the means to find
  MissingValues missing_;
  std::optional<Sample> sample_;
  // These are of more values than the sample has, in their true places.
  Profile profile_;
  std::optional<Activity> activity_;
  Real span_ = 0;
  Real sample_span_ = 0;
  std::optional<Activity> sample_activity_;
};

// Shares out what a few seconds allow among this many datasets.
SampleLimits limits_among(size_t dataset_count);

}  // namespace cubelet::app
