// Any bytes with a right checksum either decode to a chunk of the stated size or are refused. What
// the steps of a GPU accept, with their own checksum and zstd, the CPU accepts too, and with the
// same values.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "base/error.hpp"
#include "codec/block_counts.hpp"
#include "conformance/reseal.hpp"
#include "cpu/cpu_device.hpp"
#include "cpu/cpu_engine.hpp"

namespace {

// Larger chunks are legal, and only slow the search down.
constexpr uint64_t kMaxChunkBytes = 1 << 19;
constexpr int64_t kMaxBlocks = 64;

// Every input is made to start with these.
constexpr std::string_view kFirstBytes = CUBELET_FIRST_BYTES;  // NOLINT(*-redundant-string-init)

template <class Action>
bool accepts(const Action& action) {
  try {
    action();
    return true;
  } catch (const cubelet::Error& error) {
    if (error.fault() != cubelet::Fault::kDamaged &&
        error.fault() != cubelet::Fault::kNewerFormat) {
      throw;
    }
    return false;
  }
}

// Each engine is new, so that its buffers end where the sanitizer can see it. Values that it does
// not write stay `poison`.
std::optional<cubelet::Bytes> decode(const cubelet::Bytes& brick,
                                     const cubelet::BrickHeader& header, bool like_gpu,
                                     std::byte poison) {
  const int64_t pitch = header.shape.count();
  cubelet::Bytes values(pitch * header.frame_count * size_of(header.type), poison);
  cubelet::DecodeJob job{brick, dense_view(values.data(), header.type, header.shape), nullptr,
                         header.frame_count, pitch};
  cubelet::cpu::CpuEngine(like_gpu).decode({&job, 1});
  return job.fault ? std::nullopt : std::optional(values);
}

// A value that is asked for alone is that of the whole. Of a bad brick it may be anything.
void try_one_value(const cubelet::Bytes& brick, const cubelet::BrickHeader& header,
                   const std::optional<cubelet::Bytes>& whole) {
  const cubelet::Shape shape = header.shape;
  const auto place = static_cast<int>(brick.size() * 2654435761U % shape.count());
  const int64_t size = size_of(header.type);
  cubelet::Bytes values(shape.count() * header.frame_count * size);
  cubelet::DecodeJob job{brick, dense_view(values.data(), header.type, shape), nullptr,
                         header.frame_count, shape.count()};
  job.wanted_corner = {place / shape.x / shape.y, place / shape.x % shape.y, place % shape.x};
  job.wanted_shape = {1, 1, 1};
  job.wanted_frames = 1;
  cubelet::cpu::CpuEngine().decode({&job, 1});
  if (whole &&
      (job.fault || std::memcmp(&values[place * size], &(*whole)[place * size], size) != 0))
    std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto* first = reinterpret_cast<const std::byte*>(data);
  cubelet::Bytes brick(first, first + size);
  std::ranges::copy(std::as_bytes(std::span(kFirstBytes.substr(0, size))), brick.begin());
  reseal(brick);
  accepts([&] { cubelet::count_blocks_by_mode(brick); });
  cubelet::BrickHeader header;
  if (!accepts([&] { header = cubelet::read_brick_header(brick); })) {
    // A GPU meets the envelope unchecked, beside the shape that its caller expects.
    header.shape = {3, 5, 35};
    if (decode(brick, header, /*like_gpu=*/true, std::byte{0})) std::abort();
    return 0;
  }
  if (header.size_bytes > kMaxChunkBytes) return 0;
  if (!header.shapeless &&
      cubelet::BlockGrid(header.shape).count() * header.frame_count > kMaxBlocks)
    return 0;
  const bool sound = accepts([&] {
    if (cubelet::cpu::decode_chunk(brick).size() != header.size_bytes) std::abort();
  });
  if (header.shapeless) return 0;
  const auto by_steps = decode(brick, header, /*like_gpu=*/true, std::byte{0x5a});
  if (by_steps &&
      (!sound || by_steps != decode(brick, header, /*like_gpu=*/false, std::byte{0xa5})))
    std::abort();
  try_one_value(brick, header, by_steps);
  return 0;
}
