#include "app/jobs/taken_in.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"

namespace cubelet::app {

std::vector<std::string> files_taken_in(const Container& input,
                                        const std::vector<Pattern>& patterns) {
  const auto is_taken_in = [&](const Entry& entry) {
    return entry.indirect &&
           std::ranges::any_of(patterns, [&](const Pattern& one) { return one.matches(entry); });
  };
  if (std::ranges::none_of(input.entries(), is_taken_in)) return {};
  std::vector<std::string> paths;
  std::vector<size_t> holders;  // those among them that may have links
  std::set met{std::pair(input.state().device, input.state().inode)};
  const auto follow = [&](const Container& holder) {
    for (const FileLink& link : holder.linked_files()) {
      for (const std::string& path : link.targets_from(holder.path())) {
        const FileState state = state_of(path).value_or(FileState{});
        if (!state.is_file() || !met.emplace(state.device, state.inode).second) continue;
        if (link.kind != FileLink::Kind::kRawValues) holders.push_back(paths.size());
        paths.push_back(path);
      }
    }
  };
  follow(input);
  while (!holders.empty()) {
    const std::string path = paths[holders.back()];
    holders.pop_back();
    try {
      follow(*open_input(path));
    } catch (const Error&) {
      continue;  // reading will say why, if its values are needed
    }
  }
  return paths;
}

}  // namespace cubelet::app
