// Stands in for the CUDA back end in a build without nvcc.
#include "cuda/cuda_device.hpp"

namespace cubelet::cuda {
namespace {

[[noreturn]] void refuse() { throw Error(Fault::kNoDevice, "this cubelet was built without CUDA"); }

}  // namespace

int device_count() { return 0; }

std::optional<int> device_of(const void* /*address*/) { return std::nullopt; }

std::unique_ptr<Device> open_device(int /*index*/, const Options& /*options*/) { refuse(); }

}  // namespace cubelet::cuda
