// The names of the steps, in the order in which they run. steps.hpp has the code of each.
#pragma once

#include <cstdint>

namespace cubelet {

enum class Step : uint8_t {
  kSurvey,

  kPlanBrick,
  kPlanBlock,
  kChooseSamples,
  kDct,
  kSampleBlocks,
  kFindRepeats,
  kWeighRows,
  kSolveTaps,
  kLearnBasis,
  kTryBlocks,
  kChooseModes,
  kEncodeBlocks,
  kPlaceStreams,
  kWeighClasses,
  kGather,
  kWriteClasses,
  kWriteDirectory,
  kCountSymbols,
  kMeasureStream,
  kLayOut,
  kWriteFrames,
  kWritePart,
  kWriteRaw,
  kSumToSeal,
  kSeal,

  kOpen,
  kSumToCheck,
  kCheck,
  kInflate,
  kReadModel,
  kReadDirectory,
  kReadClasses,
  kLink,
  kDecodeBlocks,

  kEncodePyramid,
  kOpenPyramid,
  kDecodePyramid,
};

// Most steps have too little work to fill a GPU, so some run beside the others, on side tracks. A
// side track starts from where track 0 has got to.
inline constexpr int kSideTracks = 2;

constexpr int track_of(Step step) {
  using enum Step;
  if (step == kFindRepeats || step == kReadDirectory || step == kReadClasses) return 2;
  const bool aside = step == kWeighRows || step == kSolveTaps || step == kWeighClasses ||
                     step == kWriteClasses || step == kWriteDirectory || step == kWriteFrames ||
                     step == kInflate;
  return aside ? 1 : 0;
}

// Whether the step waits for every track.
constexpr bool joins_tracks(Step step) {
  using enum Step;
  return step == kTryBlocks || step == kLayOut || step == kSumToSeal || step == kLink;
}

// Work for the Teams that code blocks. Each kind has a queue for narrow bricks and one for wide.
enum class Phase : uint8_t { kSample, kTrial, kEncode, kDecode };

// For the four steps that serve queues.
constexpr Phase phase_of(Step step) {
  if (step == Step::kSampleBlocks) return Phase::kSample;
  if (step == Step::kTryBlocks) return Phase::kTrial;
  return step == Step::kEncodeBlocks ? Phase::kEncode : Phase::kDecode;
}

}  // namespace cubelet
