// The messages between the writer of a file and the workers of a cluster.
#include <cstdlib>

#include "app/cluster/task.hpp"
#include "app/supervisor/message.hpp"
#include "pipeline/worker_pool.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cubelet;
  using namespace cubelet::app;
  const ByteSpan bytes = std::as_bytes(std::span(data, size));
  const auto survives = [](const auto& action) {
    try {
      action();
    } catch (const Error&) {
      return;
    }
  };
  survives([&] { WireReader(bytes).take<pipeline::BoxWork>(); });
  survives([&] { WireReader(bytes).take<pipeline::BoxResult>(); });
  survives([&] {
    ByteSpan rest = bytes;
    while (const std::optional<Frame> frame = Frame::take(rest))
      WireReader(frame->body).take<Message>();
  });
  survives([&] {
    // A task begins with the name of the build, which the fuzzer need not find.
    Bytes task = ClusterTask{}.bytes();
    task.resize(sizeof(uint64_t) + ByteReader(task).fixed(sizeof(uint64_t)));
    put_bytes(task, bytes);
    ClusterTask::parse(task);
  });
  survives([&] { Profiler(Type::kF32, {4, 5, 6}, {{}, {0, 2}, true}).add_findings(bytes); });
  return 0;
}
