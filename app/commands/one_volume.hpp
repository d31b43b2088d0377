// The dataset that a command takes when it works on one alone.
#pragma once

#include "app/jobs/pattern.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {

// Among the numeric volumes that the patterns pick.
inline const Entry& largest_volume(const Container& input, const std::vector<Pattern>& patterns) {
  const Entries choices = select(patterns, input.entries());
  const Entry* largest = nullptr;
  for (const Entry* entry : choices) {
    if (!entry->element || !entry->is_volume() || !entry->missing_filter.empty()) continue;
    if (entry->indirect && patterns.empty()) continue;
    if (entry->size_bytes() > (largest != nullptr ? largest->size_bytes() : 0)) largest = entry;
  }
  if (largest != nullptr) return *largest;
  throw Failure("there is no numeric dataset of rank 3 or more{}{}",
                choices.empty() ? "" : " among ", list_names(choices));
}

}  // namespace cubelet::app
