// What the errors of a run of values add up to, in one pass.
#pragma once

#include "base/volume.hpp"

namespace cubelet::cpu {

inline constexpr size_t kMostSummarised = 1024;
// A product below this may have been rounded badly, as may the square of such an error.
inline constexpr double kLeastTrustedError = 1e-140;

// Each value counts as the nearest double.
struct ErrorSummary {
  double lowest;  // of the originals
  double highest;
  double worst;
  double excess;   // above 0 if an error may pass the given fraction of its original
  double squares;  // not finite if any value is not; the others then mean nothing
  double sum;      // of the errors, with their signs
  uint64_t zeros_changed;
  uint64_t became_zero;
};

// Of 1 to kMostSummarised dense, native values on each side.
ErrorSummary summarise_errors(Type type, const std::byte* original, const std::byte* other,
                              size_t count, double fraction);

}  // namespace cubelet::cpu
