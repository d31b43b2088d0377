// The search for the bound at which a volume reaches a PSNR or a ratio.
#pragma once

#include "pipeline/trials.hpp"

namespace cubelet::pipeline {

struct Goal {
  // How far a trial is past the goal: negative if it falls short.
  std::function<double(const Trial&)> excess;
  double slope;  // a guess at the change in excess for each doubling of the bound
  double first_bound_log2;
  double tolerance;  // the excess that the first trials settle for; later ones take more
  double last_tolerance;
};

// The closest trials on either side of a goal.
struct SearchResult {
  std::optional<Trial> met;
  std::optional<Trial> missed;
};

// Of a large volume, a few bricks that are spread evenly and in step with no axis.
std::optional<BrickSet> sample_of(const BrickSet& bricks);

// Finds nothing if the range is 0.
SearchResult search(Trials& trials, const Goal& goal);

}  // namespace cubelet::pipeline
