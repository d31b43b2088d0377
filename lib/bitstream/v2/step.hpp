// The names of the steps, in the order in which they run. steps.hpp has the code of each.
#pragma once

#include <cstdint>

namespace cubelet {

enum class Step : uint8_t {
  kSurvey,
  kNarrow,  // only for a scan

  kPlanBrick,
  kPlanBlock,
  kChooseSamples,
  kDct,
  kSampleBlocks,
  kLearnBasis,
  kWeighRows,
  kSolveTaps,
  kTryBlocks,
  kChooseModes,
  kEncodeBlocks,
  kWriteClasses,
  kWriteDirectory,
  kGather,
  kMeasureStream,
  kLayOut,
  kWritePart,
  kWriteRaw,
  kSeal,

  kOpen,
  kCheck,
  kInflate,
  kReadPart,
  kReadClasses,
  kLink,
  kDecodeBlocks,
};

// Work for the Teams that code blocks. Each kind has a queue for narrow bricks and one for wide.
enum class Phase : uint8_t { kSample, kTrial, kEncode, kDecode };

// For the four steps that serve queues.
constexpr Phase phase_of(Step step) {
  if (step == Step::kSampleBlocks) return Phase::kSample;
  if (step == Step::kTryBlocks) return Phase::kTrial;
  return step == Step::kEncodeBlocks ? Phase::kEncode : Phase::kDecode;
}

}  // namespace cubelet
