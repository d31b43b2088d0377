// Whether a dataset that has been coded with loss should be coded without.
#pragma once

#include "formats/array/chunk_samples.hpp"
#include "pipeline/profile.hpp"

namespace cubelet::formats {

struct LossyResult {
  Element element;
  const Dims& shape;
  const BrickChunk& chunk;
  Bound bound;
  bool fast;
  bool by_level;
  const pipeline::Profile& profile;
  const CodecReport& report;
};

// The most bytes at which lossless coding is the better: no more than the result took, or a little
// more for labels. Nothing unless samples make that likely. Ordinary floats are not even sampled.
std::optional<uint64_t> lossless_allowance(const LossyResult& result, const ChunkSamples& samples);

}  // namespace cubelet::formats
