#include "cpu/cpu_device.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "codec/envelope.hpp"
#include "codec/verbatim.hpp"
#include "cpu/cpu_engine.hpp"
#include "cpu/kernels.hpp"
#include "cpu/plain_bases.hpp"

namespace cubelet::cpu {
namespace {

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(std::shared_ptr<ScratchStore> store) : store_(std::move(store)) {}

  [[nodiscard]] std::string name() const override {
    return std::string("cpu (") + instruction_set() + ")";
  }
  [[nodiscard]] bool is_gpu() const override { return false; }
  [[nodiscard]] int64_t batch_values() const override { return 1; }

  // Large pages spare a slab most of its page faults, and a block most of its TLB misses.
  DeviceMemory allocate(size_t size_bytes) override {
    constexpr size_t kLargePage = size_t{2} << 20;
    const size_t alignment = size_bytes >= kLargePage ? kLargePage : 64;
    size_bytes = divide_up(std::max<size_t>(size_bytes, 1), alignment) * alignment;
    void* memory = std::aligned_alloc(alignment, size_bytes);
    if (memory == nullptr) throw std::bad_alloc();
    if (alignment == kLargePage) madvise(memory, size_bytes, MADV_HUGEPAGE);
    return {static_cast<std::byte*>(memory), [](std::byte* bytes) { std::free(bytes); }};
  }

  std::unique_ptr<Coder> make_coder() override { return std::make_unique<CpuEngine>(store_); }

  double time_stage(Stage stage, const View& values, const View& output) override {
    const PlainBases bases(values);
    const BlockGrid grid(values.shape);
    const auto workspace = std::make_unique<Workspace>();
    const auto start = std::chrono::steady_clock::now();
    if (stage == Stage::kCopy) {
      copy_view(values, output);
    } else {
      for (int i = 0; i < grid.count(); ++i) {
        transform(*workspace, stage, grid.block(values, i), bases.model(bases.bytes().data()),
                  grid.block(output, i));
      }
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  std::shared_ptr<ScratchStore> store_;
};

Bytes interleave_frames(const Bytes& frames, size_t frame_count, size_t run_bytes) {
  Bytes mixed(frames.size());
  const size_t runs = frames.size() / frame_count / run_bytes;
  for (size_t i = 0; i < runs * frame_count; ++i) {
    std::memcpy(&mixed[i * run_bytes],
                &frames[(i % frame_count * runs + i / frame_count) * run_bytes], run_bytes);
  }
  return mixed;
}

}  // namespace

std::unique_ptr<Device> open_device(std::shared_ptr<ScratchStore> store) {
  return std::make_unique<CpuDevice>(std::move(store));
}

Bytes decode_chunk(ByteSpan brick) {
  OpenBrick open = open_brick(brick);
  const BrickHeader& header = open.header;
  if (header.shapeless) {
    const VerbatimBody body(open.rest, header.size_bytes);
    Bytes bytes(body.size_bytes());
    SectionReader sections;
    body.unpack(bytes.data(), Arena().room(bytes.size()), sections);
    return bytes;
  }
  Bytes chunk(header.size_bytes);
  const auto value_size = static_cast<size_t>(size_of(header.type));
  const bool is_short =
      header.shape != header.chunk.shape || header.frame_count < header.chunk.frame_count;
  if (is_short && header.chunk.pad_bits != 0) {
    for (size_t at = 0; at < chunk.size(); at += value_size) {
      std::memcpy(&chunk[at], &header.chunk.pad_bits, value_size);
    }
  }
  DecodeJob job{brick,
                dense_view(chunk.data(), header.type, header.chunk.shape).window({}, header.shape),
                {},
                header.frame_count,
                header.chunk.shape.count()};
  CpuEngine().decode({&job, 1});
  if (job.fault) std::rethrow_exception(job.fault);
  if (header.chunk.frame_run > 0)
    chunk = interleave_frames(chunk, header.chunk.frame_count, header.chunk.frame_run * value_size);
  for (size_t at = 0; header.chunk.big_endian && at < chunk.size(); at += value_size) {
    std::reverse(chunk.data() + at, chunk.data() + at + value_size);
  }
  return chunk;
}

}  // namespace cubelet::cpu
