// The host's part in encoding a turbo brick: all that comes before its index, and what the blocks'
// tally comes to.
#pragma once

#include <memory>
#include <vector>

#include "codec/coder.hpp"
#include "codec/turbo/encoder.hpp"

namespace cubelet::turbo {

TurboRules rules_of(const EncodeSettings& settings, Type type);

class TurboPlan {
 public:
  // Throws Error (kInvalidArgument).
  TurboPlan(const EncodeJob& job, const EncodeSettings& settings);
  // Most bricks of a call differ only in where their values lie, and share the rest.
  static std::vector<TurboPlan> for_all(std::span<const EncodeJob> jobs,
                                        const EncodeSettings& settings);

  // The envelope, the flags and the scales. With one scale, its range is still to be written.
  [[nodiscard]] const std::vector<uint32_t>& head() const { return shared_->head; }
  [[nodiscard]] int first_scale_word() const { return first_scale_word_; }
  [[nodiscard]] const std::vector<double>& per_bound() const { return shared_->per_bound; }

  // For an encoder that finds these two at these addresses.
  [[nodiscard]] TurboTask task(const uint32_t* head_words, const double* per_bounds) const;
  [[nodiscard]] int block_count() const { return block_count_; }
  [[nodiscard]] uint64_t max_bytes() const { return max_bytes_; }
  [[nodiscard]] PlacedBrick outcome(uint64_t size_bytes, const TurboTally& tally) const;

 private:
  struct Shared {
    std::vector<uint32_t> head;
    std::vector<double> per_bound;
  };

  TurboTask task_;
  std::shared_ptr<const Shared> shared_;
  int first_scale_word_ = 0;
  int block_count_ = 0;
  uint64_t max_bytes_ = 0;
};

}  // namespace cubelet::turbo
