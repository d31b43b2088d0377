#include "formats/io/file_link.hpp"

#include "formats/io/paths.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet {
namespace {

std::optional<std::string> find(FileLink::Kind kind, std::string name, const std::string& holder,
                                bool in_working_folder) {
  using Kind = FileLink::Kind;
  std::vector<std::string> choices;
  const bool absolute = name.starts_with('/');
  if (absolute) choices.push_back(name);
  if (!absolute || kind == Kind::kExternal || kind == Kind::kVirtual) {
    if (absolute) name.erase(0, name.rfind('/') + 1);
    choices.push_back(holder.substr(0, holder.rfind('/') + 1) + name);
    if (kind != Kind::kSymbolic) {
      if (in_working_folder) choices.push_back(name);
      if (const auto route = route_of(holder); route.size() > 1) {
        choices.push_back(folder_of(route.back()) + name);
      }
    }
  }
  for (const std::string& path : choices) {
    if (state_of(path)) return path;
  }
  return std::nullopt;
}

}  // namespace

std::string with_number(const std::string& pattern, uint64_t number) {
  std::string name;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const bool escaped = pattern[i] == '%' && i + 1 < pattern.size();
    i += escaped ? 1 : 0;
    name += escaped && pattern[i] == 'b' ? std::to_string(number) : std::string(1, pattern[i]);
  }
  return name;
}

bool FileLink::is_numbered() const {
  return kind == Kind::kVirtual && with_number(name, 0) != with_number(name, 1);
}

std::vector<std::string> FileLink::targets_from(const std::string& holder,
                                                bool in_working_folder) const {
  std::vector<std::string> paths;
  // A reader may ask libhdf5 to look past some absent files.
  constexpr uint64_t kLongestGap = 64;
  for (uint64_t number = 0, end = is_numbered() ? kLongestGap : 1; number < end; ++number) {
    const auto path = find(kind, kind == Kind::kVirtual ? with_number(name, number) : name, holder,
                           in_working_folder);
    if (!path) continue;
    paths.push_back(*path);
    if (is_numbered()) end = number + 1 + kLongestGap;
  }
  return paths;
}

std::vector<std::string> FileLink::targets_from_copy(const std::string& holder,
                                                     const std::string& copy) const {
  return targets_from(copy, targets_from(holder, /*in_working_folder=*/false).empty());
}

bool FileLink::breaks_between(const std::string& holder, const std::string& copy) const {
  return targets_from_copy(holder, copy).size() < targets_from(holder).size();
}

}  // namespace cubelet
