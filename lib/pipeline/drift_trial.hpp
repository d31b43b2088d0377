// Measures how far a coder's errors lean one way, by a round trip of some of the values.
#pragma once

#include "pipeline/bricks/brick_samples.hpp"
#include "pipeline/value_source.hpp"

namespace cubelet::pipeline {

// Tightens a decision that may drift, until the mean error is within what is allowed.
void hold_the_mean(const Source& source, const SampleSource& samples, Decision& decision);

}  // namespace cubelet::pipeline
