// What is kept between calls: threads, devices, and their coders and memory.
#pragma once

#include <atomic>
#include <future>
#include <map>
#include <string_view>

#include "base/request.hpp"
#include "cpu/scratch_store.hpp"
#include "cuda/cuda_device.hpp"
#include "pipeline/arrays/result_buffer.hpp"
#include "pipeline/thread_pool.hpp"

namespace cubelet::pipeline {

// A device, and the coders and memory that earlier work has left for reuse.
class Backend {
 public:
  // Memory is freed after use where more than `max_kept_bytes` would lie idle.
  Backend(std::unique_ptr<Device> device, uint64_t max_kept_bytes)
      : device_(std::move(device)), max_kept_bytes_(max_kept_bytes) {}

  [[nodiscard]] Device& device() const { return *device_; }
  // Both come back here with the last copy of the pointer.
  std::shared_ptr<Coder> borrow_coder(Stream stream = {});
  DeviceMemory borrow_memory(uint64_t size_bytes);

  // Whether a GPU has the memory to work at its usual pace. It is asked again after a shortage.
  bool has_room();
  void note_shortage() { had_room_ = false; }

 private:
  std::unique_ptr<Device> device_;
  std::atomic<bool> had_room_ = false;
  uint64_t max_kept_bytes_;
  std::mutex mutex_;
  struct NumberedCoder {
    std::unique_ptr<Coder> coder;
    int ordinal;
  };
  // The oldest first. Work on one thread then always gets the coder whose scratch has grown to it.
  std::list<NumberedCoder> idle_coders_;
  std::atomic<int> coder_count_ = 0;
  struct Kept {
    DeviceMemory memory;
    uint64_t size_bytes;
  };
  std::list<Kept> idle_memory_;  // several, since small jobs run side by side
  uint64_t idle_bytes_ = 0;
};

// Runs `action`, and returns false if the GPU lacked the memory for it and `forgive` is set.
template <class Action>
bool fits_device(bool forgive, const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (!forgive || error.fault() != Fault::kDeviceMemory) throw;
    return false;
  }
}

// How a context reaches GPUs. Tests put a mock here.
struct GpuDriver {
  std::function<int()> count = cuda::device_count;
  std::function<std::optional<int>(const void*)> device_of = cuda::device_of;
  std::function<std::unique_ptr<Device>(int)> open = [](int i) { return cuda::open_device(i); };
};

enum class DeviceChoice { kAuto, kCpu, kCuda };

class Context {
 public:
  Context(std::string_view device, int threads, uint64_t memory_bytes, GpuDriver driver = {});

  [[nodiscard]] DeviceChoice choice() const { return choice_; }
  [[nodiscard]] int gpu_index() const { return gpu_index_; }
  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] uint64_t memory_bytes() const { return memory_bytes_; }
  [[nodiscard]] const GpuDriver& driver() const { return driver_; }
  ThreadPool& pool() { return pool_; }
  Backend& cpu() { return cpu_; }
  SpareResult& spare_result() { return *spare_result_; }

  // True in a child of the process that made this. Nothing but `reopened` may be called there.
  [[nodiscard]] bool is_inherited() const;
  [[nodiscard]] std::unique_ptr<Context> reopened() const;

  // Starts a GPU in the background, once. The result is null if the choice is `auto` and the
  // machine has none.
  using Gpu = std::shared_future<std::unique_ptr<Backend>>;
  Gpu start_gpu(int index);
  // For a GPU that is known to exist.
  Backend& started_gpu(int index) { return *start_gpu(index).get(); }
  // Nothing for host memory. Throws Error (kInvalidArgument) if this context may not use that GPU.
  [[nodiscard]] std::optional<int> gpu_holding(const void* address, const char* what) const;

  // Whether a job should go to the GPU. `work` is in values encoded, or their worth in time.
  bool wants_gpu(uint64_t work);
  // Announces a batch of jobs that will run side by side, so that `auto` can judge it whole.
  void expect_batch(uint64_t work);
  // How many threads a job may take. In a batch the other jobs want theirs, and on a GPU each
  // thread that helps with a transfer would need a coder of its own.
  [[nodiscard]] int threads_for(uint64_t brick_count) const;
  // Keeps this much of the host's memory from the CPU's coders. The jobs of a batch share one
  // `memory_bytes`, and any other job has its own.
  [[nodiscard]] std::unique_ptr<cpu::ScratchStore::Claim> claim_memory(uint64_t size_bytes);

 private:
  std::string device_name_;
  int process_id_;
  DeviceChoice choice_ = DeviceChoice::kAuto;
  int gpu_index_ = 0;
  int threads_;
  uint64_t memory_bytes_;
  GpuDriver driver_;
  std::shared_ptr<cpu::ScratchStore> scratch_;
  Backend cpu_;
  std::shared_ptr<SpareResult> spare_result_ = std::make_shared<SpareResult>();
  std::atomic<uint64_t> work_so_far_ = 0;
  std::atomic<uint64_t> batch_work_ = 0;
  std::mutex mutex_;
  std::map<int, Gpu> gpus_;
  ThreadPool pool_;
};

}  // namespace cubelet::pipeline
