// What one look at an array's values tells: their range, that of each index along each axis, and
// any undeclared fill values. It is built up from slabs as they are read for other ends.
#pragma once

#include <mutex>

#include "pipeline/request.hpp"
#include "pipeline/sentinel_finder.hpp"
#include "pipeline/strided.hpp"

namespace cubelet::pipeline {

class Profile {
 public:
  // The settings say what is missing. Ranges are kept by index along `level_axes`; along the first
  // of those, the values are counted too if `counts_values` is set.
  Profile(Type type, const Dims& shape, const Settings& settings, std::vector<size_t> level_axes,
          bool counts_values = false);

  // Takes each value once, from host memory. This and `sentinels` are safe from many threads.
  void add(const Slab& slab, const Strided& values);
  // Their bits, and the range of the other values.
  [[nodiscard]] std::pair<std::vector<uint64_t>, ValueRange> sentinels() const;
  // Throws Error (kSentinel) if a few values lie as far out as the codec refuses of one.
  void refuse_far_peaks() const;
  // Between two distinct values, or 0 if there are more than a few.
  [[nodiscard]] long double least_gap() const { return finder_.least_gap(); }

  // For values that another process reads. It makes an empty profile from this one's terms, and
  // what that finds is added here.
  [[nodiscard]] Bytes terms() const;
  Profile(Type type, ByteSpan terms);
  [[nodiscard]] Bytes findings() const;
  void add_findings(ByteSpan findings);

  // Nothing if no value is present.
  [[nodiscard]] std::optional<ValueRange> range() const;
  [[nodiscard]] const std::vector<size_t>& level_axes() const { return level_axes_; }
  [[nodiscard]] std::vector<Level> levels(size_t axis) const;

 private:
  class Reading;

  [[nodiscard]] ValueRange bits_of(const cpu::KeyInterval& keys) const;

  Type type_;
  cpu::KeyInterval valid_;
  std::vector<uint64_t> fill_keys_;
  std::vector<size_t> level_axes_;

  mutable std::mutex mutex_;
  SentinelFinder finder_;
  cpu::KeyInterval range_;
  std::vector<std::vector<cpu::KeyInterval>> levels_;  // by axis and index
  std::vector<uint64_t> present_counts_;
};

// Makes the undeclared fill values of an array in host memory count as missing, and returns their
// bits.
std::vector<uint64_t> add_sentinels(Type type, const Dims& shape, const Strided& values,
                                    Settings& settings);

}  // namespace cubelet::pipeline
