#include "app/archive/batch_links.hpp"

#include <algorithm>

#include "formats/io/paths.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {

BatchLinks::BatchLinks(std::vector<Member> members, const std::vector<Member>& folders)
    : members_(std::move(members)) {
  for (size_t i = 0; i < members_.size(); ++i) member_at_[place_of(members_[i].input)] = i;
  for (const Member& folder : folders) mirror_of_[place_of(folder.input + "/")] = folder.output;
  for (const Member& member : members_) ties_.push_back(find_ties(member));
}

std::vector<BatchLinks::Tie> BatchLinks::find_ties(const Member& holder) const {
  std::vector<Tie> ties;
  const auto add = [&](size_t link, const std::string& path) {
    const std::vector<std::string> route = route_of(path);
    if (route.empty()) return;
    Tie tie{link, route.back(), {}};
    for (const std::string& place : route) {
      const auto found = member_at_.find(place);
      if (found != member_at_.end() && &members_[found->second] != &holder) {
        tie.passed.push_back(found->second);
      }
    }
    ties.push_back(std::move(tie));
  };
  for (size_t link = 0; link < holder.links.size(); ++link) {
    for (const std::string& path : holder.links[link].targets_from(holder.input)) add(link, path);
  }
  // It is read through other names, which must last until that is done.
  if (link_text(holder.input)) add(holder.links.size(), holder.input);
  return ties;
}

// The output's link must reach the target's own output, or else a target that is no input, and pass
// through nothing that may be deleted.
bool BatchLinks::works_from_output(const Member& member, const Tie& tie, const std::string& reached,
                                   const std::function<Made(size_t)>& made) const {
  std::string wanted = tie.target;
  if (const auto folder = mirror_of_.find(wanted); folder != mirror_of_.end()) {
    wanted = folder->second;
  } else if (const auto found = member_at_.find(wanted); found != member_at_.end()) {
    const Member& target = members_[found->second];
    if (target.is_ours && made(found->second) == Made::kNothing) return false;
    wanted = target.output;
    // Another shard has yet to write it, so only the names can tell.
    if (!target.is_ours && !own_state_of(wanted)) {
      const std::string& name = member.links[tie.link].name;
      return !name.starts_with('/') &&
             place_of(folder_of(member.output) + name) == place_of(wanted);
    }
  }
  const auto is_member = [&](const std::string& place) { return member_at_.contains(place); };
  // Without --mirror, a symbolic link's output is a copy of its target's.
  const auto stands_in = [&](size_t other) {
    return made(other) == Made::kFile && same_file(reached, members_[other].output);
  };
  return (same_file(reached, wanted) || std::ranges::any_of(tie.passed, stands_in)) &&
         std::ranges::none_of(route_of(reached), is_member);
}

const FileLink* BatchLinks::broken_link(size_t index, const std::vector<FileLink>& output_links,
                                        const std::function<Made(size_t)>& made) const {
  const Member& member = members_[index];
  const std::vector<Tie>& ties = ties_[index];
  // A numbered name has a tie for each file, in order.
  for (size_t first = 0, end = 0; first < ties.size(); first = end) {
    while (end < ties.size() && ties[end].link == ties[first].link) ++end;
    if (ties[first].link == member.links.size()) continue;
    const FileLink& link = member.links[ties[first].link];
    if (!std::ranges::binary_search(output_links, link)) continue;
    std::vector<std::string> reached = link.targets_from_copy(member.input, member.output);
    reached.resize(end - first);
    for (size_t i = first; i < end; ++i) {
      if (!works_from_output(member, ties[i], reached[i - first], made)) return &link;
    }
  }
  return nullptr;
}

}  // namespace cubelet::app
