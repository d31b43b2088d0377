// Compressing one file.
#pragma once

#include "formats/array/access.hpp"
#include "formats/io/pending_file.hpp"
#include "formats/transcode/budget.hpp"
#include "formats/transcode/outcome.hpp"
#include "formats/transcode/pattern.hpp"

namespace cubelet::formats {

struct CompressOptions {
  std::optional<Bound> bound;  // for the datasets whose pattern gives none
  // Those without a bound limit the work to what any pattern matches. The last bound that matches
  // a dataset is its own.
  std::vector<Pattern> patterns;
  std::vector<Real> fills;
  Dims brick;  // as ChunkWishes::lengths
  bool fast = false;
  // Under rel and psnr, each index along this axis has its own range. -1 is the last axis.
  std::optional<int64_t> per_axis{};
  bool keep_zeros = true;
  Access access = Access::kBoxes;
  bool by_rank = false;  // a .npy or raw array too needs rank 3 or a pattern to lose anything
};

// Writes a sealed HDF5 file, and leaves it to the caller to commit. With a `dispatcher`, the path
// of a socket, a cluster's workers read and code the volumes.
Outcome compress_file(const Input& input, PendingFile& output, const CompressOptions& options,
                      const Codec& codec, Budget::Share& share, const Observer& observer,
                      const std::optional<std::string>& dispatcher = {});

}  // namespace cubelet::formats
