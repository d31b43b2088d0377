// What a worker process tells its supervisor, and how that travels through a pipe.
#pragma once

#include "app/supervisor/task.hpp"
#include "base/wire.hpp"
#include "formats/io/channel.hpp"

namespace cubelet::app {

struct Message {
  enum class Kind : uint64_t { kStarted, kProgress, kWarning, kClaimsOutput, kFinished, kFatal };

  Kind kind = Kind::kStarted;
  uint64_t job = 0;
  double fraction = 0;  // of kProgress
  std::string text{};   // of kWarning and kFatal
  FileResult result{};  // of kFinished

  static auto parts(auto& self) {
    return std::tie(self.kind, self.job, self.fraction, self.text, self.result);
  }

  [[nodiscard]] Frame frame() const {
    return {FrameKind::kResult, to_wire(*this, result.report.json.dump())};
  }
  // Throws Error for one that makes no sense, as may come from a process whose memory is spoilt.
  static Message of(const Frame& frame) {
    WireReader wire(frame.body);
    auto message = wire.take<Message>();
    message.result.report.json = Json::from_dump(wire.take<std::string>());
    return message;
  }
};

}  // namespace cubelet::app
