// Every step of a batch that is not the coding of blocks, by name.
#pragma once

#include "codec/blocks/body/body_reader.hpp"
#include "codec/blocks/body/body_writer.hpp"
#include "codec/blocks/body/checksum.hpp"
#include "codec/blocks/body/learn_basis.hpp"
#include "codec/blocks/body/learn_taps.hpp"
#include "codec/blocks/body/samples.hpp"
#include "codec/blocks/body/step.hpp"
#include "codec/blocks/body/zstd_reader.hpp"

namespace cubelet {

// Each group is built in a translation unit of its own. These call action(StepStruct{}, count),
// with the count of indices that the batch has, and return whether the step is one of theirs.

template <class Action>
bool with_planning_step(Step step, const Batch& batch, Action action) {
  switch (step) {
    case Step::kSurvey:
      action(SurveyStep{}, batch.block_count);
      return true;
    case Step::kPlanBrick:
      action(PlanBrickStep{}, batch.brick_count);
      return true;
    case Step::kPlanBlock:
      action(PlanBlockStep{}, batch.block_count);
      return true;
    case Step::kChooseSamples:
      action(ChooseSamplesStep{}, batch.brick_count);
      return true;
    case Step::kDct:
      action(DctStep{}, batch.brick_count * kBasisSlots);
      return true;
    case Step::kLearnBasis:
      action(LearnBasisStep{}, batch.brick_count * kBrickBases);
      return true;
    case Step::kFindRepeats:
      action(FindRepeatsStep{}, batch.brick_count);
      return true;
    case Step::kWeighRows:
      action(WeighRowsStep{}, batch.brick_count * kModels);
      return true;
    case Step::kSolveTaps:
      action(SolveTapsStep{}, batch.brick_count * kModels * kPlaces);
      return true;
    case Step::kChooseModes:
      action(ChooseModesStep{}, batch.brick_count);
      return true;
    default:
      return false;
  }
}

template <class Action>
bool with_stream_step(Step step, const Batch& batch, Action action) {
  switch (step) {
    case Step::kPlaceStreams:
      action(PlaceStreamsStep{}, batch.brick_count);
      return true;
    case Step::kWeighClasses:
      action(WeighClassesStep{}, batch.block_count);
      return true;
    case Step::kWriteClasses:
      action(WriteClassesStep{}, divide_up(batch.block_count, WriteClassesStep::kThreads));
      return true;
    case Step::kWriteDirectory:
      action(WriteDirectoryStep{}, batch.brick_count);
      return true;
    case Step::kGather:
      action(GatherStep{}, batch.block_count);
      return true;
    case Step::kCountSymbols:
      action(CountSymbolsStep{}, batch.brick_count * batch.slice_count());
      return true;
    case Step::kMeasureStream:
      action(MeasureStreamStep{}, batch.brick_count * kStreams);
      return true;
    case Step::kLayOut:
      action(LayOutStep{}, batch.brick_count);
      return true;
    case Step::kWritePart:
      action(WritePartStep{}, batch.brick_count * kPartCount);
      return true;
    case Step::kWriteRaw:
      action(WriteRawStep{}, batch.block_count);
      return true;
    case Step::kWriteFrames:
      action(WriteFramesStep{}, batch.brick_count * batch.slice_count());
      return true;
    case Step::kSumToSeal:
    case Step::kSumToCheck:
      action(SumStripesStep{}, batch.brick_count * batch.slice_count());
      return true;
    case Step::kSeal:
      action(ChecksumStep<true>{}, batch.brick_count);
      return true;
    case Step::kOpen:
      action(OpenStep{}, batch.brick_count);
      return true;
    case Step::kCheck:
      action(ChecksumStep<false>{}, batch.brick_count);
      return true;
    case Step::kInflate:
      action(InflateStep{}, batch.brick_count * kStreams * InflateStep::sharer_count(batch));
      return true;
    case Step::kReadModel:
      action(ReadModelStep{}, batch.brick_count * ReadModelStep::kParts);
      return true;
    case Step::kReadDirectory:
      action(ReadDirectoryStep{}, batch.brick_count);
      return true;
    case Step::kReadClasses:
      action(ReadClassesStep{}, divide_up(batch.block_count, ReadClassesStep::group_size(batch)));
      return true;
    case Step::kLink:
      action(LinkStep{}, batch.brick_count);
      return true;
    default:
      return false;
  }
}

}  // namespace cubelet
