// The messages between the writer of a file and the workers of a cluster.
#include <cstdlib>

#include "formats/cluster/task.hpp"
#include "pipeline/profile.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cubelet;
  using namespace cubelet::formats::cluster;
  const ByteSpan bytes = std::as_bytes(std::span(data, size));
  const auto survives = [](const auto& action) {
    try {
      action();
    } catch (const Error&) {
      return;
    }
  };
  survives([&] {
    if (!std::ranges::equal(Answer::parse(bytes).bytes(), bytes)) std::abort();
  });
  survives([&] {
    // A task begins with the name of the build, which the fuzzer need not find.
    Bytes task = Task{}.bytes();
    task.resize(sizeof(uint64_t) + ByteReader(task).fixed(sizeof(uint64_t)));
    put_bytes(task, bytes);
    Task::parse(task);
  });
  survives([&] { pipeline::Profile(Type::kF32, {4, 5, 6}, {}, {0, 2}, true).add_findings(bytes); });
  return 0;
}
