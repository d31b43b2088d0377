// The profile of values that lie on the GPU: their ranges, or the few keys that stand apart.
#include "base/missing.hpp"
#include "cuda/launch.hpp"

namespace cubelet::cuda {
namespace {

using Wide = unsigned long long;

constexpr int kLanes = 32;
constexpr int kLaneColumns = 4;
constexpr int kTileColumns = kLanes * kLaneColumns;
constexpr int kRowsAtOnce = 4;
constexpr int kThreads = 256;

template <class Word>
__device__ Word warp_most(Word value) {
  for (int step = kLanes / 2; step > 0; step /= 2)
    value = max(value, __shfl_xor_sync(~0U, value, step));
  return value;
}

#if __CUDA_ARCH__ >= 800
__device__ uint32_t warp_most(uint32_t value) { return __reduce_max_sync(~0U, value); }
#endif

// The lowest key is kept inverted, so that zeros stand for no key and both ends only grow.
template <class Word>
struct Ends {
  Word not_lowest = 0;
  Word highest = 0;

  __device__ void add(Ends other) {
    not_lowest = max(not_lowest, other.not_lowest);
    highest = max(highest, other.highest);
  }
  __device__ Ends over_warp() const { return {warp_most(not_lowest), warp_most(highest)}; }
  // Most tiles move neither end, and reading is far cheaper than an atomic.
  __device__ void merge_into(uint64_t* ends) const {
    if ((not_lowest | highest) == 0) return;
    const uint64_t wide = ~uint64_t{static_cast<Word>(~not_lowest)};
    if (wide > __ldcg(ends)) atomicMax(reinterpret_cast<Wide*>(ends), wide);
    if (highest > __ldcg(ends + 1)) atomicMax(reinterpret_cast<Wide*>(ends + 1), highest);
  }
};

// A slot holds a key inverted, so the highest of 64 bits has the last slot to itself.
__device__ __noinline__ void list_key(ScanRecord& record, uint64_t key) {
  const auto first = static_cast<unsigned>(key * 0x9e3779b97f4a7c15 >> 58);
  for (unsigned probe = 0; probe < kMostListedKeys; ++probe) {
    SeenKey& slot = record.listed[~key == 0 ? kMostListedKeys : (first + probe) % kMostListedKeys];
    uint64_t found = __ldcg(&slot.key);
    if (found == 0) found = atomicCAS(reinterpret_cast<Wide*>(&slot.key), 0, ~key);
    if (found != 0 && found != ~key) continue;
    if (__ldcg(&slot.count) < 2) atomicAdd(reinterpret_cast<Wide*>(&slot.count), 1);
    return;
  }
  __stcg(&record.is_full, 1);
}

// A warp owns one tile of 32 rows at a time. A lane holds four columns, and the ends of one row.
template <class S, bool kLists>
__global__ void __launch_bounds__(kThreads, sizeof(typename S::Word) == 8 ? 2 : 4)
    scan_keys(const __grid_constant__ KeyScan scan, const __grid_constant__ ScanOutput output) {
  using Word = typename S::Word;
  const MissingTest<S> is_missing({scan.fills}, scan.type);
  const Word flip = S::sign_flip(scan.type);
  const int lane = threadIdx.x % kLanes;
  const uint64_t across = divide_up<uint64_t>(scan.count[3], kTileColumns);
  const uint64_t down = divide_up<uint64_t>(scan.count[2], kLanes);
  const uint64_t tile_count = across * down * scan.count[1] * scan.count[0];
  Ends<Word> all;
  uint64_t present_count = 0;
  uint64_t last_key = 0;
  int repeats = 0;
  for (uint64_t tile = (uint64_t{blockIdx.x} * kThreads + threadIdx.x) / kLanes; tile < tile_count;
       tile += uint64_t{gridDim.x} * (kThreads / kLanes)) {
    const uint64_t plane = tile / across / down;
    const uint64_t place[kRank] = {plane / scan.count[1], plane % scan.count[1],
                                   tile / across % down * kLanes,
                                   tile % across * kTileColumns + lane};
    const auto* first = reinterpret_cast<const typename S::Bits*>(scan.values) +
                        place[0] * scan.pitch[0] + place[1] * scan.pitch[1] +
                        place[2] * scan.pitch[2] + place[3];
    const int row_count = static_cast<int>(min<uint64_t>(kLanes, scan.count[2] - place[2]));
    const int64_t room = static_cast<int64_t>(scan.count[3] - place[3]);
    Ends<Word> columns[kLaneColumns];
    Ends<Word> own_row;
    int present = 0;
#pragma unroll 1
    for (int top = 0; top < row_count; top += kRowsAtOnce) {
      if (kLists && __ldcg(&output.record->is_full) != 0) return;
      Word bits[kRowsAtOnce * kLaneColumns];
      uint32_t absent = 0;  // a bit for each of those
      const bool is_whole = top + kRowsAtOnce <= row_count && room > kTileColumns - kLanes;
      const auto load = [&](auto exists) {
#pragma unroll
        for (int n = 0; n < kRowsAtOnce * kLaneColumns; ++n) {
          const int x = n % kLaneColumns * kLanes;
          const bool is_there = exists(top + n / kLaneColumns, x);
          bits[n] = is_there ? __ldg(first + x) : 0;
          absent |= is_there ? 0 : 1U << n;
          if (n % kLaneColumns == kLaneColumns - 1) first += scan.pitch[2];
        }
      };
      is_whole ? load([](int, int) { return true; })
               : load([&](int y, int x) { return y < row_count && x < room; });
      if (!is_missing.tests_only_keys()) {
#pragma unroll
        for (int n = 0; n < kRowsAtOnce * kLaneColumns; ++n)
          absent |= is_missing(bits[n]) ? 1U << n : 0;
      }
#pragma unroll
      for (int row = 0; row < kRowsAtOnce; ++row) {
        Ends<Word> in_row;
#pragma unroll
        for (int i = 0; i < kLaneColumns; ++i) {
          const int n = row * kLaneColumns + i;
          const Word key = S::key(bits[n], flip);
          const bool counts = (absent >> n & 1) == 0 && !is_missing.is_outside(key);
          if (kLists && counts && (key < scan.ordinary.lowest || key > scan.ordinary.highest)) {
            repeats = key == last_key ? min(repeats + 1, 3) : 1;
            last_key = key;
            if (repeats < 3) list_key(*output.record, key);
          }
          const Ends<Word> one{counts ? ~key : 0, counts ? key : 0};
          columns[i].add(one);
          in_row.add(one);
          present += counts;
        }
        if (kLists || !scan.by_index[2]) {
          own_row.add(in_row);
        } else if (in_row = in_row.over_warp(); top + row == lane) {
          own_row = in_row;
        }
      }
    }
    if constexpr (!kLists) {
      const auto merge = [&](const Ends<Word>& ends, int axis, int offset) {
        if (scan.by_index[axis])
          ends.merge_into(output.by_index[axis] + 2 * (place[axis] + offset));
      };
      const Ends<Word> of_tile = own_row.over_warp();
      if (lane < 2) merge(of_tile, lane, 0);
      merge(own_row, 2, lane);
      for (int i = 0; i < kLaneColumns; ++i) merge(columns[i], 3, i * kLanes);
      all.add(of_tile);
      present_count += present;
    }
  }
  for (int step = kLanes / 2; step > 0; step /= 2)
    present_count += __shfl_xor_sync(~0U, present_count, step);
  if (lane > 0 || present_count == 0) return;
  all.merge_into(output.record->range);
  atomicAdd(reinterpret_cast<Wide*>(&output.record->present_count), present_count);
}

template <class Bits>
auto* kernel_for(bool floats, bool lists) {
  using Float = Storage<Bits, (sizeof(Bits) > 1)>;
  if (floats) return lists ? scan_keys<Float, true> : scan_keys<Float, false>;
  return lists ? scan_keys<Storage<Bits, false>, true> : scan_keys<Storage<Bits, false>, false>;
}

}  // namespace

cudaError_t launch_scan(cudaStream_t stream, int multiprocessors, const KeyScan& scan,
                        const ScanOutput& output) {
  const int size = size_of(scan.type);
  const bool floats = is_float(scan.type);
  auto* kernel = kernel_for<uint8_t>(floats, scan.lists_keys);
  if (size == 2) kernel = kernel_for<uint16_t>(floats, scan.lists_keys);
  if (size == 4) kernel = kernel_for<uint32_t>(floats, scan.lists_keys);
  if (size == 8) kernel = kernel_for<uint64_t>(floats, scan.lists_keys);
  kernel<<<4 * multiprocessors, kThreads, 0, stream>>>(scan, output);
  return cudaGetLastError();
}

}  // namespace cubelet::cuda
