// The workers of a cluster, as the writer of a file sees them.
#pragma once

#include "app/cluster/task.hpp"

namespace cubelet::app {

// For the passes over one dataset.
class RemotePool final : public WorkerPool {
 public:
  // The dispatcher listens at `socket_path`.
  RemotePool(std::string socket_path, Origin origin)
      : socket_path_(std::move(socket_path)), origin_(std::move(origin)) {}

  void run_pass(const std::function<std::optional<Bytes>()>& next,
                const std::function<void(ByteSpan)>& take) override;

 private:
  std::string socket_path_;
  Origin origin_;
};

}  // namespace cubelet::app
