// Rule 4 has two ways to keep an order: one lattice, or a bound of under half the least step.
#pragma once

#include "pipeline/bricks/brick_samples.hpp"

namespace cubelet::pipeline {

// For a decision that has taken the lattice, and with it the turbo coder, in place of the default.
// It gets the tighter bound where samples show that to be smaller, which costs a pass over the
// values.
void choose_how_to_keep_order(const SampleSource& source, const Fold& fold, Decision& decision);

}  // namespace cubelet::pipeline
