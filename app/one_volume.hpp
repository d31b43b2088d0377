// The dataset that a command takes when it works on one alone.
#pragma once

#include "formats/io/failure.hpp"
#include "formats/transcode/pattern.hpp"

namespace cubelet::app {

// Among the numeric datasets of rank 3 or more that the patterns pick.
inline const formats::Entry& largest_volume(const formats::Input& input,
                                            const std::vector<formats::Pattern>& patterns) {
  const std::vector<const formats::Entry*> choices = select(patterns, input.entries());
  const formats::Entry* largest = nullptr;
  for (const formats::Entry* entry : choices) {
    if (!entry->element || entry->rank() < 3 || !entry->missing_filter.empty()) continue;
    if (entry->indirect && patterns.empty()) continue;
    if (entry->size_bytes() > (largest != nullptr ? largest->size_bytes() : 0)) largest = entry;
  }
  if (largest != nullptr) return *largest;
  throw formats::Failure("there is no numeric dataset of rank 3 or more{}{}",
                         choices.empty() ? "" : " among ", formats::list_names(choices));
}

}  // namespace cubelet::app
