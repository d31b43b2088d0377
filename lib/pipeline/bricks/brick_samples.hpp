// What small parts of an array say about the chunk and the coding that would suit it.
#pragma once

#include "base/sample.hpp"
#include "guards/decision.hpp"
#include "pipeline/bricks/chunk_shapes.hpp"

namespace cubelet::pipeline {

// Where samples are read, and coded.
struct SampleSource {
  Context& context;
  ArrayReader& values;
  std::optional<int> gpu{};  // that holds the values. They can be read into its memory too
};

class BrickSamples {
 public:
  // All of these must outlive it.
  BrickSamples(const SampleSource& source, Element element, const Dims& shape,
               const Decision& decision)
      : source_(source),
        values_(source.values),
        element_(element),
        shape_(shape),
        decision_(decision) {}

  [[nodiscard]] Element element() const { return element_; }
  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] const Decision& decision() const { return decision_; }

  // For each axis of the array, about the bits of a difference between neighbours along it. It is
  // infinite for those not in `axes`, and where the sample cannot tell.
  [[nodiscard]] std::vector<double> roughness(const AxisList& axes) const;

  // The bytes that the same samples take in each chunk. Empty if reading them would cost too much.
  // Samples extend along `axes` alone, and further along those in `plane`.
  [[nodiscard]] std::vector<uint64_t> encoded_bytes(const std::vector<BrickChunk>& chunks,
                                                    const AxisList& axes,
                                                    const AxisList& plane) const;

  // A few along the chunk's axes, or none, so that reading them adds little to one whole pass.
  [[nodiscard]] std::vector<Sample> cheap_tiles(const BrickChunk& chunk) const;
  // With NaN for a fill value.
  [[nodiscard]] std::vector<double> numbers_in(const Sample& tile) const;
  // Returns the number of bytes.
  [[nodiscard]] uint64_t encode(Sample& tile, BrickChunk chunk, Bound bound) const;

 private:
  [[nodiscard]] Dims tile(const AxisList& axes, const AxisList& plane, uint64_t edge,
                          uint64_t most_values) const;
  [[nodiscard]] Fold fold_of(const Dims& count, BrickChunk chunk) const;
  [[nodiscard]] uint64_t reading_bytes(const Dims& count) const;
  [[nodiscard]] uint64_t reading_budget() const;
  [[nodiscard]] Slab place(const Dims& count, uint64_t ordinal) const;

  const SampleSource& source_;
  ArrayReader& values_;
  Element element_;
  const Dims& shape_;
  const Decision& decision_;
};

}  // namespace cubelet::pipeline
