// Counts, sizes and names, as people write them.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

namespace cubelet {

// "1 file", "2 files"
inline std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Of ASCII letters alone.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

// "12.3 MB"
inline std::string size_text(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1000;
  const char* unit = "kMGTPE";
  for (; size >= 999.5; size /= 1000) ++unit;
  return fmt::format("{:.3g} {}B", size, *unit);
}

}  // namespace cubelet
