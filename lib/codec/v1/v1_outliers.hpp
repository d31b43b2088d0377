// The sections that name single values: corrections, exact values, masks and negatives.
#pragma once

#include "codec/v1/v1_block.hpp"
#include "codec/v1/v1_section.hpp"

namespace cubelet::v1 {

// Each call takes the part of the next block.
class OutlierSections {
 public:
  OutlierSections(ByteReader& body, int64_t value_count, SectionReader& sections);

  template <class Real>
  void correct(const V1Block& block, Real* work);
  void write_exact_values(const V1Block& block, const View& values);
  [[nodiscard]] bool at_end() const;

 private:
  int next_size();
  void start_run();

  V1Section gaps_, bits_, large_, places_, values_;
  uint64_t bit_count_ = 0;  // of those used
  uint64_t small_run_ = 0;  // corrections of one step before the next larger one
};

// A bit for each value of the blocks that have the flag.
class BitSection {
 public:
  BitSection(ByteReader& body, std::span<const V1Block> blocks, bool V1Block::*flag,
             SectionReader& sections);

  void take(Shape block, BitRows& rows);

 private:
  int predictor_ = 0;
  V1Section rows_;
};

}  // namespace cubelet::v1
