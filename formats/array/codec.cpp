#include "formats/array/codec.hpp"

#include "formats/io/failure.hpp"

namespace cubelet::formats {

Codec::Codec(const std::string& device, int threads, uint64_t memory_bytes) {
  cubelet_context* opened = nullptr;
  check(cubelet_open(device.c_str(), threads, memory_bytes, &opened));
  context_.reset(opened);
}

void Codec::check(cubelet_status status) {
  const char* remedy = "";
  switch (status) {
    case CUBELET_OK:
      return;
    case CUBELET_NO_DEVICE:
      remedy = "; use --device cpu or --device auto";
      break;
    case CUBELET_OUT_OF_MEMORY:
      remedy = "; try another --memory, a smaller --brick, or --device cpu";
      break;
    case CUBELET_SENTINEL:
      remedy = "; declare it with --fill VALUE, or give the bound with --abs";
      break;
    default:
      break;
  }
  throw Failure("{}{}", cubelet_last_message(), remedy);
}

}  // namespace cubelet::formats
