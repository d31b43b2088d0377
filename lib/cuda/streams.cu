// The steps that write and read a brick's bytes.
#include "cuda/step_kernel.cuh"

namespace cubelet::cuda {
namespace {

template <int kWarps>
struct GpuStreamTeam : GpuLoops<kWarps> {
  // Each lane takes 16 aligned bytes at a time, and finds their place by a prefix sum.
  CUBELET_DEVICE static void put_codes(const uint32_t* codes, const uint8_t* symbols, int count,
                                       uint32_t* words) {
    const int lane = GpuLoops<kWarps>::lane();
    for (int i = lane; i <= count * kLongestCode / 32; i += 32) words[i] = 0;
    __syncwarp();
    const auto fetch = [=](int at) {
      return at > -16 ? *reinterpret_cast<const uint4*>(in_global(symbols) + at) : uint4{};
    };
    const int end = count + static_cast<int>(-reinterpret_cast<uintptr_t>(symbols + count) & 15);
    uint32_t filled = 0;
    uint4 next = count > 0 ? fetch(end - 16 * (lane + 1)) : uint4{};
    for (int top = end; top > 0 && count > 0; top -= 512) {
      const int at = top - 16 * (lane + 1);
      const uint32_t now[4] = {next.x, next.y, next.z, next.w};
      next = fetch(at - 512);
      uint32_t entries[16];
      CUBELET_UNROLL
      for (int i = 0; i < 16; ++i) entries[i] = codes[now[i >> 2] >> 8 * (i & 3) & 0xff];
      if (at < 0 || at + 16 > count) {
        CUBELET_UNROLL
        for (int i = 0; i < 16; ++i) entries[i] = at + i >= 0 && at + i < count ? entries[i] : 0;
      }
      uint64_t fields[4];
      uint32_t widths[4];
      CUBELET_UNROLL
      for (int i = 0; i < 4; ++i) {
        const uint32_t* four = entries + 4 * (3 - i);
        const auto pair = [](uint32_t a, uint32_t b) { return a >> 8 | (b >> 8) << (a & 31); };
        fields[i] = pair(four[3], four[2]) | uint64_t{pair(four[1], four[0])}
                                                 << ((four[3] + four[2]) & 0xff);
        widths[i] = (four[0] + four[1] + four[2] + four[3]) & 0xff;
      }
      const uint32_t own = widths[0] + widths[1] + widths[2] + widths[3];
      const uint32_t through = sum_through_lane(own);
      uint32_t place = filled + through - own;
      CUBELET_UNROLL
      for (int i = 0; i < 4; place += widths[i++]) put_field(words, place, fields[i]);
      filled += __shfl_sync(kAllLanes, through, 31);
    }
    if (lane == 0) put_field(words, filled, 1);
  }
};

}  // namespace

bool launch_stream_step(cudaStream_t stream, Step step, const Batch& batch) {
  return with_stream_step(step, batch, StepLauncher<GpuStreamTeam>{stream, batch});
}

}  // namespace cubelet::cuda
