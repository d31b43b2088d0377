// Compressing one file.
#pragma once

#include "app/jobs/budget.hpp"
#include "app/jobs/outcome.hpp"
#include "app/jobs/pattern.hpp"
#include "base/request.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {

struct CompressOptions {
  std::optional<Bound> bound;  // for the datasets whose pattern gives none
  // Those without a bound limit the work to what any pattern matches. The last bound that matches
  // a dataset is its own.
  std::vector<Pattern> patterns;
  std::vector<Real> fills;
  Dims brick;  // as Request::brick_lengths
  Speed speed = Speed::kDefault;
  // Under rel and psnr, each index along this axis has its own range. -1 is the last axis.
  std::optional<int64_t> per_axis{};
  bool keep_zeros = true;
  Access access = Access::kBoxes;
  bool by_rank = false;  // a .npy or raw array too needs rank 3 or a pattern to lose anything
  bool bound_only = false;
  bool portable = false;  // rounded values under shuffle and gzip, in place of bricks
};

// Writes a sealed HDF5 file, and leaves it to the caller to commit. With a `dispatcher`, the path
// of a socket, a cluster's workers read and code the volumes.
FileOutcome compress_file(const Container& input, PendingFile& output,
                          const CompressOptions& options, const Codec& codec, Budget::Share& share,
                          const Observer& observer,
                          const std::optional<std::string>& dispatcher = {});

}  // namespace cubelet::app
