// One small thread block looks at each block. They need no tile, so many share a multiprocessor.
#include "cuda/launch.hpp"
#include "cuda/loops.cuh"

namespace cubelet::cuda {
namespace {

using Surveyors = Loops<16>;

__global__ __launch_bounds__(Surveyors::kThreads) void survey_blocks(const View* blocks,
                                                                     MissingRule rule,
                                                                     BlockSurvey* surveys) {
  Surveyors team;
  const View block = blocks[blockIdx.x];
  const BlockSurvey survey = survey_block(team, block, rule);
  if (team.thread() == 0) surveys[blockIdx.x] = survey;
}

__global__ __launch_bounds__(Surveyors::kThreads) void find_keys_between(const View* blocks,
                                                                         MissingRule rule,
                                                                         KeyRange outer,
                                                                         KeyRange* ranges) {
  Surveyors team;
  const View block = blocks[blockIdx.x];
  const KeyRange range = keys_between(team, block, rule, outer);
  if (team.thread() == 0) ranges[blockIdx.x] = range;
}

}  // namespace

int kernel_architecture() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, survey_blocks) == cudaSuccess ? attributes.ptxVersion
                                                                          : 0;
}

cudaError_t launch_survey(cudaStream_t stream, const View* blocks, int count,
                          const MissingRule& rule, BlockSurvey* surveys) {
  survey_blocks<<<count, Surveyors::kThreads, 0, stream>>>(blocks, rule, surveys);
  return cudaGetLastError();
}

cudaError_t launch_keys_between(cudaStream_t stream, const View* blocks, int count,
                                const MissingRule& rule, KeyRange outer, KeyRange* ranges) {
  find_keys_between<<<count, Surveyors::kThreads, 0, stream>>>(blocks, rule, outer, ranges);
  return cudaGetLastError();
}

}  // namespace cubelet::cuda
