#include "app/jobs/pattern.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

template <class Test>
bool any_path(const std::string& glob, const Entry& entry, Test test) {
  const std::string rooted = glob.starts_with('/') ? glob : "/" + glob;
  const auto passes = [&](const std::string& path) { return test(rooted, path); };
  return passes(entry.name) || std::ranges::any_of(entry.aliases, passes);
}

}  // namespace

bool Pattern::spells(const Entry& entry) const { return any_path(glob, entry, std::equal_to()); }

bool Pattern::matches(const Entry& entry) const {
  return any_path(glob, entry, [](const std::string& rooted, const std::string& path) {
    return rooted == path || fnmatch(rooted.c_str(), path.c_str(), 0) == 0;
  });
}

bool Pattern::matches_any(const std::vector<Entry>& entries) const {
  return std::ranges::any_of(entries, [&](const Entry& entry) { return matches(entry); });
}

Entries select(const std::vector<Pattern>& patterns, const std::vector<Entry>& entries) {
  for (const Pattern& pattern : patterns) {
    if (pattern.optional || pattern.matches_any(entries)) continue;
    throw Failure("no dataset matches '{}'; the file holds {}", pattern.glob,
                  list_names(select({}, entries)));
  }
  Entries found;
  for (const Entry& entry : entries) {
    const auto matches = [&](const Pattern& pattern) { return pattern.matches(entry); };
    if (patterns.empty() || std::ranges::any_of(patterns, matches)) found.push_back(&entry);
  }
  return found;
}

std::string glob_for(const std::string& path) {
  std::string glob;
  for (const char letter : path) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) glob += '\\';
    glob += letter;
  }
  return glob;
}

std::string list_names(const Entries& entries) {
  constexpr size_t kMostNames = 40;
  Entries sorted = entries;
  std::stable_partition(sorted.begin(), sorted.end(),
                        [](const Entry* entry) { return entry->shape.size() > 2; });
  std::string text = sorted.empty() ? "none" : sorted[0]->name;
  for (size_t i = 1; i < std::min(sorted.size(), kMostNames); ++i) text += ", " + sorted[i]->name;
  if (sorted.size() > kMostNames) text += fmt::format(" and {} more", sorted.size() - kMostNames);
  return text;
}

}  // namespace cubelet::app
