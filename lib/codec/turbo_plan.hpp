// The host's part in encoding a turbo brick: all that comes before its index, and what the blocks'
// tally comes to.
#pragma once

#include <vector>

#include "codec/coder.hpp"
#include "codec/turbo/encoder.hpp"

namespace cubelet::turbo {

TurboRules rules_of(const EncodeSettings& settings, Type type);

class TurboPlan {
 public:
  // Throws Error (kInvalidArgument).
  TurboPlan(const EncodeJob& job, const EncodeSettings& settings);

  // The envelope, the flags and the scales. With one scale, its range is still to be written.
  [[nodiscard]] const std::vector<uint32_t>& head() const { return head_; }
  [[nodiscard]] int first_scale_word() const { return first_scale_word_; }
  [[nodiscard]] const std::vector<double>& per_bound() const { return per_bound_; }

  // For an encoder that finds these two at these addresses.
  [[nodiscard]] TurboTask task(const uint32_t* head_words, const double* per_bounds) const;
  [[nodiscard]] int block_count() const { return task_.brick.block_count(); }
  [[nodiscard]] uint64_t max_bytes() const;
  [[nodiscard]] PlacedBrick outcome(uint64_t size_bytes, const TurboTally& tally) const;

 private:
  TurboTask task_;
  std::vector<uint32_t> head_;
  int first_scale_word_ = 0;
  std::vector<double> per_bound_;
};

}  // namespace cubelet::turbo
