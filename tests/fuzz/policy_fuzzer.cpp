// Any text is a policy whose entries each have a pattern and a place, or is refused by its line.
#include <cstdlib>

#include "app/cli/arguments.hpp"
#include "app/cli/policy.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cubelet::app;
  try {
    const Policy policy = parse_policy({reinterpret_cast<const char*>(data), size}, "p");
    if (policy.entries.size() != policy.places.size()) std::abort();
    for (const auto& entry : policy.entries) {
      if (entry.glob.empty() || (entry.bound && !(entry.bound->value >= 0))) std::abort();
    }
  } catch (const UsageError& error) {
    if (!std::string_view(error.what()).starts_with("p, line ")) std::abort();
  }
  return 0;
}
