#include "cuda/cuda_device.hpp"

#include "cuda/cuda_engine.hpp"

namespace cubelet::cuda {
namespace {

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(Card card) : card_(std::move(card)), scratch_(card_) {}

  [[nodiscard]] std::string name() const override {
    return "cuda:" + std::to_string(card_.index) + " (" + card_.model + ")";
  }
  [[nodiscard]] bool is_gpu() const override { return true; }
  // Two blocks for each of an H100's multiprocessors.
  [[nodiscard]] int64_t batch_values() const override { return int64_t{256} * kBlockValues; }

  [[nodiscard]] uint64_t free_bytes() const override {
    const OnDevice on(card_.index);
    size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total));
    return free;
  }

  DeviceMemory allocate(size_t size_bytes) override {
    const OnDevice on(card_.index);
    void* memory = nullptr;
    check(cudaMalloc(&memory, std::max<size_t>(size_bytes, 1)));
    return {static_cast<std::byte*>(memory), [index = card_.index](std::byte* bytes) {
              const OnDevice home(index, std::nothrow);
              cudaFree(bytes);
            }};
  }

  DeviceMemory allocate_scratch(size_t size_bytes) override {
    const OnDevice on(card_.index);
    const std::shared_ptr<CUstream_st> stream = make_stream(cudaStreamNonBlocking);
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, std::max<size_t>(size_bytes, 1), stream.get()));
    DeviceMemory owner(static_cast<std::byte*>(memory), [index = card_.index, stream](void* bytes) {
      const OnDevice home(index, std::nothrow);
      cudaFreeAsync(bytes, stream.get());
      cudaStreamSynchronize(stream.get());
    });
    check(cudaStreamSynchronize(stream.get()));
    return owner;
  }

  std::unique_ptr<Coder> make_coder() override {
    return std::make_unique<CudaEngine>(card_, scratch_);
  }

  double time_stage(Stage stage, const View& values, const View& output) override {
    return CudaEngine(card_, scratch_).time_stage(stage, values, output);
  }

 private:
  Card card_;
  SharedScratch scratch_;
};

[[noreturn]] void refuse(const std::string& cause) {
  cudaGetLastError();
  throw Error(Fault::kNoDevice, cause);
}

void require_device(int index) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    refuse("no NVIDIA driver is installed, so there is no GPU to use");
  }
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    refuse(cudaGetErrorString(status));
  }
  if (index < 0 || index >= count) {
    refuse("there is no GPU " + std::to_string(index) + "; this machine shows " +
           std::to_string(count));
  }
}

Card start_card(int index, const Options& options) {
  require_device(index);
  try {
    const OnDevice on(index);
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index));
    const int architecture = kernel_architecture();
    if (architecture == 0) {
      refuse(std::string("this cubelet was not built for the ") + properties.name);
    }
    return {properties.name,
            index,
            properties.multiProcessorCount,
            !options.small_shared_memory && architecture >= kFirstArchitectureToHoldTile &&
                properties.sharedMemPerBlockOptin >= shared_bytes(TileStorage::kSharedFloat),
            architecture >= kFirstArchitectureToHoldTile,
            most_cluster_blocks(architecture)};
  } catch (const Error& error) {
    refuse(error.what());
  }
}

}  // namespace

int device_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

std::optional<int> device_of(const void* address) {
  if (!is_driver_loaded()) return std::nullopt;
  const KeptContext kept;
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, address) != cudaSuccess) {
    cudaGetLastError();
    return std::nullopt;
  }
  if (attributes.type != cudaMemoryTypeDevice && attributes.type != cudaMemoryTypeManaged) {
    return std::nullopt;
  }
  return attributes.device;
}

std::unique_ptr<Device> open_device(int index, const Options& options) {
  return std::make_unique<CudaDevice>(start_card(index, options));
}

}  // namespace cubelet::cuda
