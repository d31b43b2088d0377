// The GPU's reader of turbo runs stays within its room, and the CPU's packer and reader agree
// with the GPU's.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "cpu/run_twins.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cubelet;
  using namespace cubelet::test;
  FuzzedDataProvider input(data, size);
  // Few bytes are a sound run by chance, so they give coefficients, and then changes to their run.
  const int shift = input.ConsumeIntegralInRange(0, 15);
  const std::vector<int8_t> numbers =
      input.ConsumeBytes<int8_t>(input.ConsumeIntegralInRange(0, kBlockRows));
  const Plane plane = plane_of([&](int cell, int i) {
    return numbers.empty() ? 0 : numbers[(32 * cell + i) % numbers.size()] * 256 >> shift;
  });
  PackedRun run = packed_as_on_a_gpu(plane);
  if (run != packed_on_the_cpu(plane)) std::abort();
  run.entry.bits ^= input.ConsumeIntegral<uint16_t>();
  run.words.resize(run.entry.words());
  while (input.remaining_bytes() > 0 && !run.words.empty()) {
    const auto place = input.ConsumeIntegralInRange<size_t>(0, run.words.size() - 1);
    run.words[place] = input.ConsumeIntegral<uint32_t>();
  }
  run.words.shrink_to_fit();
  if (read_both_ways(run) == Verdicts::kDiffer) std::abort();
  return 0;
}
