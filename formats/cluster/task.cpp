#include "formats/cluster/task.hpp"

#include "formats/io/failure.hpp"
#include "pipeline/wire.hpp"

namespace cubelet::formats::cluster {
namespace {

using pipeline::WireReader;
using pipeline::WireWriter;

// Structures travel as they lie in memory, and every worker must code as the writer would.
std::string this_build() {
  return fmt::format("{} (format {}, task {})", version(), kFormatVersion, sizeof(Task));
}

void transfer_task(auto& wire, auto& task) {
  auto& origin = task.origin;
  auto& share = task.share;
  wire(origin.path, origin.size_bytes, origin.modified, origin.memory_bytes, origin.dataset);
  wire(task.chunk.lengths, task.chunk.frame_axis, task.layout, task.profile_terms);
  wire(share.work, share.box, share.wanted, share.settings, share.planes);
}

void transfer_raw(auto& wire, auto& raw) { wire(raw.element, raw.shape); }

void transfer_answer(auto& wire, auto& answer) {
  wire(answer.result.extremes, answer.findings, answer.device, answer.note);
}

void transfer_brick(auto& wire, auto& brick) {
  wire(brick.bytes, brick.relative_squared_error, brick.worst_error);
}

}  // namespace

Bytes Task::bytes() const {
  WireWriter wire;
  wire(this_build());
  transfer_task(wire, *this);
  if (origin.raw) transfer_raw(wire, *origin.raw);
  return std::move(wire.bytes);
}

Task Task::parse(ByteSpan bytes) {
  WireReader wire(bytes);
  std::string build;
  wire(build);
  if (build != this_build()) {
    throw Failure("it has cubelet {}, and the client {}; install the same everywhere", this_build(),
                  build);
  }
  Task task;
  transfer_task(wire, task);
  if (!wire.at_end()) transfer_raw(wire, task.origin.raw.emplace());
  return task;
}

Bytes Answer::bytes() const {
  WireWriter wire;
  transfer_answer(wire, *this);
  for (const EncodedBrick& brick : result.bricks) transfer_brick(wire, brick);
  return std::move(wire.bytes);
}

Answer Answer::parse(ByteSpan bytes) {
  WireReader wire(bytes);
  Answer answer;
  transfer_answer(wire, answer);
  while (!wire.at_end()) transfer_brick(wire, answer.result.bricks.emplace_back());
  return answer;
}

}  // namespace cubelet::formats::cluster
