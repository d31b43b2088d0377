// The workers of a cluster, as the writer of a file sees them.
#pragma once

#include <set>

#include "formats/cluster/task.hpp"

namespace cubelet::formats::cluster {

struct Assignment {
  std::string socket_path;  // at which the dispatcher listens
  Origin origin;
};

// For the passes of one encoding of one dataset.
class RemoteCrew final : public pipeline::Crew {
 public:
  // `values` is never read, and gets the findings for its profile.
  RemoteCrew(const Assignment& assignment, BrickChunk chunk, const BrickLayout& layout,
             ArrayReader& values)
      : socket_path_(assignment.socket_path),
        task_{assignment.origin, std::move(chunk), layout, {}, {}},
        values_(values) {}

  void run_pass(const Next& next, const Take& take) override;
  // Puts in the workers' devices and notes.
  void amend(CodecReport& report) const;

 private:
  std::string socket_path_;
  Task task_;
  ArrayReader& values_;
  std::set<std::string> devices_;
  std::set<std::string> notes_;
};

}  // namespace cubelet::formats::cluster
