// What a worker process tells its supervisor, and how that travels through a pipe.
#pragma once

#include "app/task.hpp"

namespace cubelet::app {

struct Message {
  enum class Kind : uint64_t { kStarted, kProgress, kWarning, kClaimsOutput, kFinished, kFatal };

  Kind kind = Kind::kStarted;
  uint64_t job = 0;
  double fraction = 0;  // of kProgress
  std::string text{};   // of kWarning and kFatal
  FileResult result{};  // of kFinished

  [[nodiscard]] std::string to_bytes() const;
  // Takes the first message off `bytes`, if all of it has come. Throws Failure for one that makes
  // no sense, as may come from a process whose memory is spoilt.
  static std::optional<Message> take(std::string_view& bytes);
};

}  // namespace cubelet::app
