// Going on past the parts of a file that cannot be read.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace cubelet {

// The `part_at_risk` at each crash of an earlier try at the same file.
using Crashes = std::vector<uint64_t>;

// After this many, another try would leave out nothing more.
inline constexpr size_t kMaxCrashes = 6;

// For the thread that opened the file alone.
class Salvage {
 public:
  Salvage(bool enabled, Crashes crashes) : enabled_(enabled), crashes_(std::move(crashes)) {}

  // Runs `action`, which reads the part that `place` names within that of any enclosing attempt.
  // If salvage is off, this is `within`. If it is on, a part that fails, or that crashed an earlier
  // try, is noted in `losses`, and the result is false. A WriteFailure is always thrown on.
  bool attempt(const std::string& place, const std::function<void()>& action);

  // Comes before a part that no compressed value depends on. Where leaving out one part at a time
  // has not stopped the crashes, it throws Failure: first for what lies on a heap, then for all.
  void admit_extra(bool on_heap) const;

  void note(const std::string& loss);
  [[nodiscard]] bool enabled() const { return enabled_; }
  [[nodiscard]] const std::vector<std::string>& losses() const { return losses_; }

 private:
  bool enabled_;
  Crashes crashes_;
  std::string place_;  // of the innermost attempt, with those around it
  std::vector<std::string> losses_;
};

}  // namespace cubelet
