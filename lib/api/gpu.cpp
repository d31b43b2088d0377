// All of the API that names the CUDA back end. The filter's plugin does without it.
#include "api/cubelet.hpp"
#include "pipeline/context.hpp"

namespace cubelet {

int gpu_count() { return cuda::device_count(); }

Codec::Codec(std::string_view device, int threads, uint64_t memory_bytes)
    : context_(new pipeline::Context(device, threads, memory_bytes)) {}

}  // namespace cubelet
