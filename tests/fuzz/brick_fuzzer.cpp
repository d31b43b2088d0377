// Any bytes with a right checksum either decode to a chunk of the stated size or are refused.
#include <cstdlib>

#include "conformance/v1/reseal.hpp"
#include "core/error.hpp"
#include "cpu/cpu_device.hpp"

namespace {

// Larger frames are legal, and only slow the search down.
constexpr uint64_t kMaxFrameBytes = 1 << 20;

template <class Action>
void unless_refused(const Action& action) {
  try {
    action();
  } catch (const cubelet::Error& error) {
    if (error.fault() != cubelet::Fault::kDamaged &&
        error.fault() != cubelet::Fault::kNewerFormat) {
      throw;
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto* first = reinterpret_cast<const std::byte*>(data);
  cubelet::Bytes brick(first, first + size);
  reseal(brick);
  unless_refused([&] { cubelet::count_blocks_by_mode(brick); });
  unless_refused([&] {
    const uint64_t size_bytes = cubelet::read_brick_header(brick).size_bytes;
    if (size_bytes > kMaxFrameBytes) return;
    if (cubelet::cpu::decode_chunk(brick).size() != size_bytes) std::abort();
  });
  return 0;
}
