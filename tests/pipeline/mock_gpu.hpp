// A GPU that is really the CPU, and that runs out of memory where a test tells it to.
#pragma once

#include "api/cubelet.hpp"
#include "api/support.hpp"
#include "base/error.hpp"
#include "base/plain_scan.hpp"
#include "cpu/cpu_device.hpp"
#include "pipeline/context.hpp"

namespace api_test {

struct MockGpu {
  bool starts = true;
  std::function<void()> while_starting = [] {};
  size_t max_allocation_bytes = SIZE_MAX;
  std::atomic<size_t> free_bytes = SIZE_MAX;
  size_t max_batch = SIZE_MAX;
  int max_coders = INT32_MAX;
  std::vector<const void*> own_addresses;  // count as GPU memory
  bool decodes_on_cpu = false;

  std::atomic<int> start_count = 0;
  std::atomic<int> started_index = -1;
  std::atomic<int> coder_count = 0;
  std::atomic<int> copy_count = 0;
  std::atomic<int> scan_count = 0;
  std::atomic<int> encoded_count = 0;        // of bricks
  std::atomic<int> call_count = 0;           // to encode, decode or scan
  std::atomic<void*> last_stream = nullptr;  // of those calls

  ContextPtr open(const char* device, int threads, uint64_t memory_bytes = 0);
};

inline void need_gpu_memory(bool enough) {
  if (!enough) throw cubelet::Error(cubelet::Fault::kDeviceMemory, "the mock is out of memory");
}

class MockCoder : public cubelet::Coder {
 public:
  MockCoder(MockGpu& gpu, std::unique_ptr<Coder> cpu) : gpu_(gpu), cpu_(std::move(cpu)) {}

  std::vector<cubelet::EncodedBrick> encode(std::span<const cubelet::EncodeJob> bricks,
                                            const cubelet::EncodeSettings& settings) override {
    begin_call(bricks.size());
    if (const cubelet::SideTask* task = std::exchange(side_task_, nullptr)) {
      gather(task->runs());
      if (!task->then()) throw cubelet::CallWithdrawn();
    }
    gpu_.encoded_count += static_cast<int>(bricks.size());
    std::vector<cubelet::EncodedBrick> made = cpu_->encode(bricks, settings);
    // A GPU adds the squares in another order.
    for (cubelet::EncodedBrick& brick : made) brick.relative_squared_error *= 1 + 1e-13;
    return made;
  }
  std::vector<uint64_t> estimate_sizes(std::span<const cubelet::EncodeJob> bricks,
                                       const cubelet::EncodeSettings& settings) override {
    begin_call(bricks.size());
    return cpu_->estimate_sizes(bricks, settings);
  }
  void decode(std::span<cubelet::DecodeJob> jobs) override {
    begin_call(jobs.size());
    cpu_->decode(jobs);
    for (cubelet::DecodeJob& job : jobs) job.on_cpu = gpu_.decodes_on_cpu;
  }
  cubelet::ScannedKeys scan(const cubelet::KeyScan& scan) override {
    begin_call(1);
    ++gpu_.scan_count;
    return cubelet::test::plain_scan(scan);
  }
  std::span<std::byte> staging(size_t size_bytes) override {
    need_gpu_memory(gpu_.max_batch > 0);
    return cpu_->staging(size_bytes);
  }
  void copy(const cubelet::View& from, const cubelet::View& to) override {
    ++gpu_.copy_count;
    cpu_->copy(from, to);
  }
  void do_beside(const cubelet::SideTask* task) override { side_task_ = task; }
  void use_stream(std::optional<void*> stream) override { stream_ = stream.value_or(nullptr); }

 private:
  void begin_call(size_t brick_count) {
    need_gpu_memory(brick_count <= gpu_.max_batch);
    ++gpu_.call_count;
    gpu_.last_stream = stream_;
  }

  MockGpu& gpu_;
  std::unique_ptr<Coder> cpu_;
  void* stream_ = nullptr;
  const cubelet::SideTask* side_task_ = nullptr;
};

class MockDevice : public cubelet::Device {
 public:
  explicit MockDevice(MockGpu& gpu) : gpu_(gpu) {}

  [[nodiscard]] std::string name() const override { return "mock"; }
  [[nodiscard]] bool is_gpu() const override { return true; }
  [[nodiscard]] int64_t batch_values() const override { return int64_t{8} << 20; }

  [[nodiscard]] uint64_t free_bytes() const override { return gpu_.free_bytes; }

  cubelet::DeviceMemory allocate(size_t size_bytes) override {
    need_gpu_memory(size_bytes <= gpu_.max_allocation_bytes);
    const std::lock_guard lock(mutex_);
    need_gpu_memory(size_bytes <= gpu_.free_bytes);
    const cubelet::DeviceMemory memory = cpu_->allocate(size_bytes);
    gpu_.free_bytes -= size_bytes;
    return {memory.get(),
            [&gpu = gpu_, memory, size_bytes](std::byte*) { gpu.free_bytes += size_bytes; }};
  }
  std::unique_ptr<cubelet::Coder> make_coder() override {
    need_gpu_memory(++gpu_.coder_count <= gpu_.max_coders);
    return std::make_unique<MockCoder>(gpu_, cpu_->make_coder());
  }
  double time_stage(cubelet::Stage stage, const cubelet::View& in,
                    const cubelet::View& out) override {
    return cpu_->time_stage(stage, in, out);
  }

 private:
  MockGpu& gpu_;
  std::mutex mutex_;
  std::unique_ptr<Device> cpu_ = cubelet::cpu::open_device();
};

inline ContextPtr MockGpu::open(const char* device, int threads, uint64_t memory_bytes) {
  const cubelet::pipeline::GpuDriver driver{
      [] { return 1; },
      [this](const void* at) {
        return std::ranges::count(own_addresses, at) > 0 ? std::optional(0) : std::nullopt;
      },
      [this](int index) -> std::unique_ptr<cubelet::Device> {
        ++start_count;
        started_index = index;
        while_starting();
        if (!starts) throw cubelet::Error(cubelet::Fault::kNoDevice, "the driver is too old");
        return std::make_unique<MockDevice>(*this);
      }};
  return {new cubelet_context(
              std::make_unique<cubelet::pipeline::Context>(device, threads, memory_bytes, driver)),
          cubelet_close};
}

}  // namespace api_test
