// The steps of a batch that work on pyramids, by name.
#pragma once

#include "codec/pyramid/decoder.hpp"
#include "codec/pyramid/encoder.hpp"

namespace cubelet {

// As with_planning_step.
template <class Action>
bool with_pyramid_step(Step step, const Batch& batch, Action action) {
  switch (step) {
    case Step::kEncodePyramid:
      action(pyramid::EncodePyramidStep{}, batch.brick_count);
      return true;
    case Step::kOpenPyramid:
      action(pyramid::OpenPyramidStep{}, batch.brick_count);
      return true;
    case Step::kDecodePyramid:
      action(pyramid::DecodePyramidStep{}, batch.brick_count);
      return true;
    default:
      return false;
  }
}

}  // namespace cubelet
