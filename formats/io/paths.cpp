#include "formats/io/paths.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>

#include "formats/io/pending_file.hpp"

namespace cubelet {

namespace fs = std::filesystem;

std::vector<std::string> names_in(const std::string& folder, std::error_code* error) {
  std::error_code cause;
  std::vector<std::string> paths;
  for (fs::directory_iterator entry(folder, cause); !cause && entry != fs::directory_iterator();
       entry.increment(cause)) {
    paths.push_back(entry->path());
  }
  if (error != nullptr) *error = cause;
  std::ranges::sort(paths);
  return paths;
}

void walk_folder(const std::string& folder, const FolderVisitor& visitor) {
  std::error_code error;
  const std::vector<std::string> paths = names_in(folder, &error);
  if (error) visitor.fail(folder, "cannot be listed: " + error.message());
  for (const std::string& path : paths) {
    if (path.ends_with(PendingFile::kSuffix)) continue;
    const auto state = own_state_of(path);
    if (!state) {
      if (errno != ENOENT) visitor.fail(path, "cannot be opened: " + system_message(errno));
    } else if (visitor.meet(path, *state) && state->is_folder()) {
      walk_folder(path, visitor);
    }
  }
}

std::string place_of(const std::string& path) {
  const fs::path full = fs::absolute(path);
  const fs::path name = full.filename();
  const bool names_folder = name.empty() || name == "." || name == "..";
  std::error_code error;
  fs::path place = fs::weakly_canonical(names_folder ? full : full.parent_path(), error);
  if (error) return full.lexically_normal();
  if (!names_folder) return place / name;
  return place.has_filename() ? place : place.parent_path();
}

std::vector<std::string> route_of(const std::string& path) {
  constexpr size_t kMostLinks = 40;  // as in Linux
  if (!state_of(path)) return {};
  const fs::path full = fs::absolute(path);
  std::deque<fs::path> steps(full.begin(), full.end());
  std::vector<std::string> route;
  fs::path place;
  while (!steps.empty() && route.size() <= kMostLinks) {
    const fs::path step = std::move(steps.front());
    steps.pop_front();
    if (step.empty() || step == ".") continue;
    if (step == "..") {
      place = place.parent_path();
    } else if (const auto text = link_text(place / step)) {
      route.push_back(place / step);
      const fs::path target(*text);
      steps.insert(steps.begin(), target.begin(), target.end());
    } else {
      place /= step;
    }
  }
  route.push_back(place);
  return route;
}

}  // namespace cubelet
