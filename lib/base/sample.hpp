// Parts of an array that are spread evenly over it, put together in memory as a smaller array.
#pragma once

#include "base/array.hpp"

namespace cubelet {

// Runs of indices along each axis. A sample holds the values at which they cross.
struct SamplePlaces {
  Dims run;                  // the length of each, by axis
  std::vector<Dims> starts;  // by axis, rising

  [[nodiscard]] Dims shape() const;
};

struct SampleLimits {
  uint64_t value_count = 0;  // of the sample
  uint64_t read_count = 0;   // of the values in the source's chunks that it touches
};

// The cell that is read as one, even where the array has no chunks.
Dims reading_cell(const Array& array, const Dims& shape);

// As many runs as the limits allow, and one at least. They start at multiples of their length. An
// axis that is taken whole has one long run.
SamplePlaces spread_places(const Dims& shape, const Dims& run, const Dims& cell,
                           SampleLimits limits);

// `count` of the numbers below `among`, rising: one from each equal share, and not evenly spaced,
// since data often has a period.
Dims spread_numbers(uint64_t count, uint64_t among);

class Sample final : public MemoryReader {
 public:
  Sample(ArrayReader& source, const Dims& source_shape, Element element, SamplePlaces places);

  Sample(Sample&&) = default;  // a copy's view would be of the original's values
  // Of one slab.
  Sample(ArrayReader& source, Element element, const Slab& slab);

  [[nodiscard]] const SamplePlaces& places() const { return places_; }
  [[nodiscard]] const Strided& values() const { return values_; }
  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

 private:
  void take_from(const Slab& part, const Strided& values);

  Element element_;
  SamplePlaces places_;
  Dims shape_;
  std::vector<std::byte> bytes_;
};

}  // namespace cubelet
