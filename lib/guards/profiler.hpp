// Builds a profile from parts of an array, in any order, wherever they are read.
#pragma once

#include <mutex>

#include "base/fold.hpp"
#include "codec/coder.hpp"
#include "guards/profile.hpp"
#include "guards/sentinel_finder.hpp"

namespace cubelet {

// Every call is safe from many threads. Each value is to be added once.
class Profiler {
 public:
  Profiler(Type type, const Dims& shape, ProfileTerms terms);

  [[nodiscard]] const ProfileTerms& terms() const { return terms_; }

  // From host memory.
  void add(const Slab& slab, const Strided& values);
  // The whole array, which `gpu` reaches. `fold` only puts its axes in another order.
  void add(Coder& gpu, KeyScan scan, const Fold& fold);
  // Takes the probe of such an array: `gather` fills it, or returns false, as this then does.
  bool add_probe(const std::function<bool(Probe&)>& gather);
  // What a profiler with the same terms has found in another process.
  [[nodiscard]] Bytes findings() const;
  void add_findings(ByteSpan findings);

  [[nodiscard]] ValueRange whole_range() const { return bits_of(range_); }  // once all are added
  [[nodiscard]] bool sees_sentinels() const;
  [[nodiscard]] Probe probe() const;
  [[nodiscard]] double probed_share() const;  // of the probe's values, so far
  // What a scan alone tells. If it has sentinels, only those, the range and `least_gap` are right.
  [[nodiscard]] Profile profile() const;

 private:
  class Reading;

  [[nodiscard]] ValueRange bits_of(const KeyInterval& keys) const;

  Type type_;
  ProfileTerms terms_;
  KeyInterval valid_;
  std::vector<uint64_t> fill_keys_;
  mutable std::mutex mutex_;
  SentinelFinder finder_;
  Probe probe_;
  KeyInterval range_;
  uint64_t present_count_ = 0;
  std::vector<std::vector<KeyInterval>> levels_;  // by axis and index
  std::vector<uint64_t> present_counts_;
};

}  // namespace cubelet
