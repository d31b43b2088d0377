#include "pipeline/context.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "cpu/cpu_device.hpp"
#include "pipeline/memory_plan.hpp"

namespace cubelet::pipeline {
namespace {

constexpr uint64_t kDefaultMemoryBytes = uint64_t{1} << 30;
constexpr int kMaxThreads = 4096;
// About what a CPU thread encodes in the 0.25 s that CUDA takes to start.
constexpr uint64_t kStartupWorkPerThread = uint64_t{8} << 20;
// Two bricks: less cannot keep a GPU busy, even one that has started.
constexpr uint64_t kLeastGpuWork = uint64_t{4} << 20;
// In a batch, other jobs keep it busy meanwhile.
constexpr uint64_t kLeastGpuWorkInBatch = uint64_t{1} << 18;
// With less free memory a GPU takes so few bricks at a time that the CPU is the faster.
constexpr uint64_t kLeastFreeGpuBytes = uint64_t{1} << 30;

// Under a job scheduler, a process may use only some of the machine's cores.
int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

std::pair<DeviceChoice, int> parse_device(std::string_view device) {
  if (device == "cpu") return {DeviceChoice::kCpu, 0};
  const std::string_view name = device.substr(0, device.find(':'));
  if (name == "auto" || name == "cuda") {
    const DeviceChoice choice = name == "auto" ? DeviceChoice::kAuto : DeviceChoice::kCuda;
    if (name == device) return {choice, 0};
    int index = 0;
    const char* end = device.data() + device.size();
    const auto [stop, error] = std::from_chars(device.data() + name.size() + 1, end, index);
    if (error == std::errc() && stop == end && index >= 0) return {choice, index};
  }
  throw Error(Fault::kInvalidArgument,
              fmt::format("unknown device '{}'; choose auto, cpu, cuda or cuda:N", device));
}

}  // namespace

std::shared_ptr<Coder> Backend::borrow_coder(Stream stream) {
  // The list's node travels with the coder, so that giving it back cannot fail.
  const auto loan = std::make_shared<std::list<NumberedCoder>>();
  {
    const std::lock_guard lock(mutex_);
    if (!idle_coders_.empty()) loan->splice(loan->end(), idle_coders_, idle_coders_.begin());
  }
  if (loan->empty()) loan->push_back({device_->make_coder(), coder_count_++});
  loan->front().coder->use_stream(stream);
  return {loan->front().coder.get(), [this, loan](Coder*) {
            const std::lock_guard lock(mutex_);
            idle_coders_.merge(*loan,
                               [](const auto& a, const auto& b) { return a.ordinal < b.ordinal; });
          }};
}

DeviceMemory Backend::borrow_memory(uint64_t size_bytes) {
  const auto loan = std::make_shared<std::list<Kept>>();
  std::list<Kept> too_small;
  {
    const std::lock_guard lock(mutex_);
    const auto fit = std::ranges::find_if(
        idle_memory_, [&](const Kept& kept) { return kept.size_bytes >= size_bytes; });
    if (fit == idle_memory_.end()) {
      too_small.swap(idle_memory_);
      idle_bytes_ = 0;
    } else {
      idle_bytes_ -= fit->size_bytes;
      loan->splice(loan->end(), idle_memory_, fit);
    }
  }
  too_small.clear();
  if (loan->empty()) loan->push_back({device_->allocate_scratch(size_bytes), size_bytes});
  return {loan->front().memory.get(), [this, loan](std::byte*) {
            const std::lock_guard lock(mutex_);
            if (loan->front().size_bytes > max_kept_bytes_ - idle_bytes_) return;
            idle_bytes_ += loan->front().size_bytes;
            idle_memory_.splice(idle_memory_.begin(), *loan);
          }};
}

// One at a time, or jobs that ask together would take the room from each other.
bool Backend::has_room() {
  const std::lock_guard lock(mutex_);
  if (!had_room_)
    had_room_ = fits_device(true, [&] { device_->allocate_scratch(kLeastFreeGpuBytes); });
  return had_room_;
}

Context::Context(std::string_view device, int threads, uint64_t memory_bytes, GpuDriver driver)
    : device_name_(device),
      process_id_(getpid()),
      threads_(threads != 0 ? threads : usable_cores()),
      memory_bytes_(memory_bytes != 0 ? memory_bytes : kDefaultMemoryBytes),
      driver_(std::move(driver)),
      scratch_(std::make_shared<cpu::ScratchStore>(usable_bytes(memory_bytes_))),
      cpu_(cpu::open_device(scratch_), memory_bytes_ / 8) {
  check_argument(threads >= 0 && threads <= kMaxThreads, "the thread count must be from 0 to 4096");
  std::tie(choice_, gpu_index_) = parse_device(device);
  if (choice_ != DeviceChoice::kCuda) return;
  const Gpu gpu = start_gpu(gpu_index_);
  if (gpu_index_ >= driver_.count()) gpu.get();  // throws the reason
}

bool Context::is_inherited() const { return process_id_ != getpid(); }

std::unique_ptr<Context> Context::reopened() const {
  return std::make_unique<Context>(device_name_, threads_, memory_bytes_, driver_);
}

Context::Gpu Context::start_gpu(int index) {
  const std::lock_guard lock(mutex_);
  Gpu& gpu = gpus_[index];
  if (!gpu.valid()) {
    gpu = std::async(std::launch::async, [this, index]() -> std::unique_ptr<Backend> {
      if (choice_ == DeviceChoice::kAuto && driver_.count() == 0) return nullptr;
      return std::make_unique<Backend>(driver_.open(index), UINT64_MAX);
    });
  }
  return gpu;
}

std::optional<int> Context::gpu_holding(const void* address, const char* what) const {
  const std::optional<int> home = address != nullptr ? driver_.device_of(address) : std::nullopt;
  if (!home || choice_ == DeviceChoice::kAuto) return home;
  if (choice_ == DeviceChoice::kCuda && *home == gpu_index_) return home;
  throw Error(Fault::kInvalidArgument,
              fmt::format("{} are in the memory of GPU {}, but the context was opened for {}", what,
                          *home, choice_ == DeviceChoice::kCpu ? "the CPU" : "another GPU"));
}

bool Context::wants_gpu(uint64_t work) {
  if (choice_ != DeviceChoice::kAuto) return choice_ == DeviceChoice::kCuda;
  if (work < (batch_work_ > 0 ? kLeastGpuWorkInBatch : kLeastGpuWork)) return false;
  // Earlier jobs count, so that a long run of middling ones comes to the GPU too.
  return std::max<uint64_t>(work_so_far_ += work, batch_work_) >= kStartupWorkPerThread * threads_;
}

void Context::expect_batch(uint64_t work) { batch_work_ = work; }

int Context::threads_for(uint64_t brick_count) const {
  return batch_work_ == 0 ? threads_
                          : static_cast<int>(std::clamp<uint64_t>(brick_count, 1, threads_));
}

std::unique_ptr<cpu::ScratchStore::Claim> Context::claim_memory(uint64_t size_bytes) {
  return std::make_unique<cpu::ScratchStore::Claim>(*scratch_, size_bytes, batch_work_ == 0);
}

}  // namespace cubelet::pipeline
