// What compressing, decompressing or checking a file came to.
#pragma once

#include <algorithm>

#include "base/observer.hpp"
#include "formats/registry.hpp"

namespace cubelet::app {

inline constexpr const char* kRankTooLow = "its rank is below 3; -d picks it";

struct DatasetOutcome {
  explicit DatasetOutcome(const Entry& entry)
      : name(entry.name), shape(entry.shape), element(entry.element) {}

  [[nodiscard]] Dims own_shape() const { return element ? element->without_parts(shape) : shape; }

  std::string name;
  Dims shape;
  std::optional<Element> element;
  bool coded = false;  // it went through the codec; if not, `note` says why
  std::string note;
  std::optional<Guarantee> guarantee;
  uint64_t brick_bytes = 0;
  std::vector<Damage> damage;
};

struct FileOutcome {
  std::vector<DatasetOutcome> datasets;
  std::vector<DatasetOutcome> passed_over;  // by compress, each with a note
  std::vector<std::string> devices;         // that did the work

  void add_device(const std::string& device) {
    if (!device.empty() && std::ranges::count(devices, device) == 0) devices.push_back(device);
  }
  void take(const CodecReport& report, const Observer& observer) {
    add_device(report.device);
    if (!report.note.empty()) observer.warn(report.note);
  }
};

}  // namespace cubelet::app
