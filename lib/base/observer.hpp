// How long work on a file reports back while it runs.
#pragma once

#include <functional>
#include <string>

#include "base/geometry.hpp"

namespace cubelet {

// One call at a time, from any thread. `fraction` runs from 0 to 1.
using Progress = std::function<void(double fraction)>;

struct Observer {
  std::function<void(const std::string& message)> warn = [](const std::string&) {};
  Progress progress = [](double) {};
};

// Splits one progress among steps of known weight.
class Steps {
 public:
  Steps(Progress whole, double total_weight) : whole_(std::move(whole)), total_(total_weight) {}

  // Ends the step before it.
  Progress next(double weight) {
    const double first = done_;
    done_ += weight;
    return [whole = whole_, total = total_, first, weight](double fraction) {
      whole(total > 0 ? (first + fraction * weight) / total : 1);
    };
  }

 private:
  Progress whole_;
  double total_;
  double done_ = 0;
};

// A brick that cannot be decoded.
struct Damage {
  Slab region;
  std::string cause;

  [[nodiscard]] std::string text() const { return "region " + region.text() + ": " + cause; }
};

}  // namespace cubelet
