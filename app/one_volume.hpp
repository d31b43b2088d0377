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
    if (!entry->element || entry->shape.size() < 3 || !entry->missing_filter.empty()) continue;
    if (entry->indirect && patterns.empty()) continue;
    if (entry->size_bytes() > (largest != nullptr ? largest->size_bytes() : 0)) largest = entry;
  }
  if (largest != nullptr) return *largest;
  throw formats::Failure("there is no numeric dataset of rank 3 or more{}{}",
                         choices.empty() ? "" : " among ", formats::list_names(choices));
}

// The bits of the values that count as missing, by the file's word or the user's.
inline std::vector<uint64_t> fills_with(const formats::Input& input, const formats::Entry& entry,
                                        const std::vector<formats::Real>& declared) {
  std::vector<uint64_t> fills = input.fills(entry);
  for (const formats::Real fill : declared) {
    if (const auto bits = entry.element->bits_of(fill)) fills.push_back(*bits);
  }
  return fills;
}

}  // namespace cubelet::app
