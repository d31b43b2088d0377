// The steps that write and read a brick's bytes.
#include "codec/blocks/body/steps.hpp"
#include "cpu/kernels.hpp"
#include "cpu/stream_team.hpp"

namespace cubelet::cpu {

bool work_on_streams(Step step, const Batch& batch) {
  return with_stream_step(step, batch, [&]<class S>(S, int count) {
    CpuStreamTeam team;
    typename S::Scratch scratch;
    for (int index = 0; index < count; ++index) S::run(team, batch, index, scratch);
  });
}

}  // namespace cubelet::cpu
