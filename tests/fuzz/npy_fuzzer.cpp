// Any bytes are either refused or read as a header that means the same when it is written again.
#include <cstdlib>

#include "formats/io/failure.hpp"
#include "formats/npy/npy.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cubelet;
  FlatLayout layout;
  uint64_t size_bytes = 0;
  try {
    layout = parse_npy_header({reinterpret_cast<const char*>(data), size});
    size_bytes = layout.size_bytes();
  } catch (const cubelet::Error&) {
    return 0;
  }
  const FlatLayout again = parse_npy_header(npy_header(layout.element, layout.shape));
  if (layout.offset > size || again.shape != layout.shape ||
      again.element.type != layout.element.type || again.size_bytes() != size_bytes) {
    std::abort();
  }
  return 0;
}
