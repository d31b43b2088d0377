#include "formats/archive/removal.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "formats/io/failure.hpp"
#include "formats/io/paths.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::formats {
namespace {

void require_as_proved(const std::string& input, const std::string& output, const Proof& proof) {
  if (!proof.output.still_holds_at(output)) {
    throw Failure("its output {} has changed since it was checked", output);
  }
  if (proof.input.device == proof.output.device && proof.input.inode == proof.output.inode) {
    throw Failure("it is the same file as its output {}", output);
  }
  if (!proof.input.still_holds_at(input)) {
    throw Failure("it has changed since it was read; run again with --update");
  }
}

}  // namespace

void remove_proved(const std::string& input, const std::string& output, const Proof& proof) {
  require_as_proved(input, output, proof);
  // The lock that libhdf5's readers take keeps its writers out until the name is gone.
  std::optional<File> locked;
  if (proof.input.is_file()) {
    if (flock(locked.emplace(input).descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw Failure("a program has it open for writing");
    }
    require_as_proved(input, output, proof);
  }
  if (unlink(input.c_str()) != 0) throw Failure("it cannot be deleted: {}", system_message(errno));
}

Removal::Removal(std::vector<Member> members, const std::vector<Member>& folders) {
  for (Member& member : members) {
    member_at_[place_of(member.input)] = accounts_.size();
    accounts_.push_back({std::move(member)});
  }
  for (const Member& folder : folders) mirror_of_[place_of(folder.input + "/")] = folder.output;
  for (size_t i = 0; i < accounts_.size(); ++i) find_ties(i);
  form_groups();
}

void Removal::find_ties(size_t index) {
  Account& account = accounts_[index];
  const auto add = [&](size_t link, const std::string& path) {
    const std::vector<std::string> route = route_of(path);
    if (route.empty()) return;
    Tie tie{link, route.back(), {}};
    for (const std::string& place : route) {
      const auto found = member_at_.find(place);
      if (found != member_at_.end() && found->second != index) tie.passed.push_back(found->second);
    }
    account.ties.push_back(std::move(tie));
  };
  const Member& member = account.member;
  for (size_t link = 0; link < member.links.size(); ++link) {
    for (const std::string& path : member.links[link].targets_from(member.input)) add(link, path);
  }
  // It is read through other names, which must last until that is done.
  if (link_text(member.input)) add(member.links.size(), member.input);
}

void Removal::form_groups() {
  std::vector<size_t> leader(accounts_.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto leader_of = [&](size_t index) {
    while (leader[index] != index) index = leader[index] = leader[leader[index]];
    return index;
  };
  for (size_t i = 0; i < accounts_.size(); ++i) {
    for (const Tie& tie : accounts_[i].ties) {
      for (const size_t other : tie.passed) leader[leader_of(other)] = leader_of(i);
    }
  }
  groups_.resize(accounts_.size());
  for (size_t i = 0; i < accounts_.size(); ++i) {
    Group& group = groups_[accounts_[i].group = leader_of(i)];
    group.members.push_back(i);
    group.unfinished_count += accounts_[i].member.is_ours ? 1 : 0;
  }
}

// The output's link must reach the target's own output, or else a target that is no input, and pass
// through nothing that may be deleted.
bool Removal::works_from_output(const Account& account, const Tie& tie) const {
  std::string wanted = tie.target;
  if (const auto folder = mirror_of_.find(wanted); folder != mirror_of_.end()) {
    wanted = folder->second;
  } else if (const auto found = member_at_.find(wanted); found != member_at_.end()) {
    const Account& target = accounts_[found->second];
    if (target.member.is_ours && !target.proof) return false;
    wanted = target.member.output;
  }
  const auto is_member = [&](const std::string& place) { return member_at_.contains(place); };
  const auto is_wanted = [&](const std::string& path) {
    // Without --mirror, a symbolic link's output is a copy of its target's.
    const auto stands_in = [&](size_t other) {
      return accounts_[other].proof && accounts_[other].proof->output.is_file() &&
             same_file(path, accounts_[other].member.output);
    };
    return (same_file(path, wanted) || std::ranges::any_of(tie.passed, stands_in)) &&
           std::ranges::none_of(route_of(path), is_member);
  };
  return std::ranges::any_of(account.member.links[tie.link].targets_from(account.member.output),
                             is_wanted);
}

std::optional<std::string> Removal::own_obstacle(const Account& account) const {
  if (!account.proof) return "";
  const Proof& proof = *account.proof;
  if (!proof.left_out.empty()) return "its output lacks the " + proof.left_out;
  const std::vector<FileLink>& links = account.member.links;
  for (const FileLink& link : proof.output_links) {
    if (link.kind == FileLink::Kind::kRawValues) {
      return fmt::format("some of its values lie in {}; name their dataset with -d to take them in",
                         link.name);
    }
    if (std::ranges::count(links, link) == 0) return "its links have changed since the batch began";
  }
  for (const Tie& tie : account.ties) {
    if (tie.link == links.size() || std::ranges::count(proof.output_links, links[tie.link]) == 0 ||
        works_from_output(account, tie)) {
      continue;
    }
    return fmt::format("its link to {} would be left dangling in its output", links[tie.link].name);
  }
  try {
    require_as_proved(account.member.input, account.member.output, proof);
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

// What stays keeps all that it links to.
void Removal::keep(size_t index, std::string why) {
  accounts_[index].why_kept = std::move(why);
  for (std::vector<size_t> holders{index}; !holders.empty();) {
    const Account& holder = accounts_[holders.back()];
    holders.pop_back();
    for (const Tie& tie : holder.ties) {
      for (const size_t other : tie.passed) {
        if (accounts_[other].why_kept) continue;
        accounts_[other].why_kept = fmt::format(
            "{} links to it, and {}", holder.member.input,
            holder.member.is_ours ? "stays"
                                  : "is another shard's; finish with --update and no --shard");
        holders.push_back(other);
      }
    }
  }
}

std::vector<Removal::Verdict> Removal::settle(const Group& group) {
  std::map<size_t, size_t> holder_count;
  for (const size_t index : group.members) {
    const Account& account = accounts_[index];
    if (!account.member.is_ours && !own_state_of(account.member.input)) continue;
    if (auto why = own_obstacle(account)) keep(index, std::move(*why));
    for (const Tie& tie : account.ties) {
      for (const size_t other : tie.passed) ++holder_count[other];
    }
  }
  // A file goes before those that it links to, in case it cannot, or the process is killed.
  std::vector<size_t> order;
  std::ranges::copy_if(group.members, std::back_inserter(order),
                       [&](size_t index) { return holder_count[index] == 0; });
  for (size_t i = 0; i < order.size(); ++i) {
    for (const Tie& tie : accounts_[order[i]].ties) {
      for (const size_t other : tie.passed) {
        if (holder_count[other] > 0 && --holder_count[other] == 0) order.push_back(other);
      }
    }
  }
  std::ranges::copy_if(group.members, std::back_inserter(order),
                       [&](size_t index) { return holder_count[index] > 0; });  // in cycles

  std::vector<Verdict> verdicts;
  for (const size_t index : order) {
    Account& account = accounts_[index];
    if (!account.member.is_ours) continue;
    try {
      if (!account.why_kept) {
        remove_proved(account.member.input, account.member.output, *account.proof);
      }
    } catch (const Error& error) {
      keep(index, error.what());
    }
    verdicts.push_back({index, !account.why_kept, account.why_kept.value_or("")});
  }
  return verdicts;
}

std::vector<Removal::Verdict> Removal::finish(size_t member, std::optional<Proof> proof) {
  accounts_[member].proof = std::move(proof);
  Group& group = groups_[accounts_[member].group];
  return --group.unfinished_count == 0 ? settle(group) : std::vector<Verdict>();
}

}  // namespace cubelet::formats
