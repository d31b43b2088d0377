// Any text gives finite numbers, each of which is read back the same from its own digits.
#include <fmt/core.h>

#include <cmath>
#include <cstdlib>

#include "formats/conventions/missing_values.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cubelet;
  for (const Real number : numbers_in({reinterpret_cast<const char*>(data), size})) {
    const std::string digits = fmt::format("{:.21g}", number);
    if (!std::isfinite(number) || numbers_in(digits) != std::vector{number}) std::abort();
  }
  return 0;
}
