#include "app/archive/settlement.hpp"

#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "app/archive/stamp.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/writer_check.hpp"

namespace cubelet::app {
namespace {

using Member = BatchLinks::Member;
using Tie = BatchLinks::Tie;

void require_as_proved(const Member& member, const Proof& proof) {
  if (!proof.was_settled) throw Failure("a program had it open for writing");
  if (proof.input.is_file() && link_text(member.output)) {
    throw Failure("its output {} is only a symbolic link", member.output);
  }
  if (!proof.output.still_holds_at(member.output)) {
    throw Failure("its output {} has changed since it was checked", member.output);
  }
  if (proof.input.device == proof.output.device && proof.input.inode == proof.output.inode) {
    throw Failure("it is the same file as its output {}", member.output);
  }
  if (!proof.input.still_holds_at(member.input)) {
    throw Failure("it has changed since it was read; run again with --update");
  }
}

// Throws Failure, and leaves the input, if anything speaks against it at the last moment.
void remove_proved(const Member& member, const Proof& proof) {
  std::optional<WriterCheck> writers;
  if (proof.input.is_file()) writers.emplace(member.input);
  require_as_proved(member, proof);
  if (writers) writers->require_none();
  if (writers && (proof.input.name_count > 1 || link_text(member.input)))
    mark_as_only_copy(member.output);
  if (unlink(member.input.c_str()) != 0) {
    throw Failure("it cannot be deleted: {}", system_message(errno));
  }
}

}  // namespace

Settlement::Settlement(BatchLinks links, bool removes)
    : links_(std::move(links)),
      removes_(removes),
      accounts_(links_.members().size()),
      groups_(accounts_.size()) {
  std::vector<size_t> leader(accounts_.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto leader_of = [&](size_t index) {
    while (leader[index] != index) index = leader[index] = leader[leader[index]];
    return index;
  };
  for (size_t i = 0; i < accounts_.size(); ++i) {
    for (const Tie& tie : links_.ties_of(i)) {
      for (const size_t other : tie.passed) leader[leader_of(other)] = leader_of(i);
    }
  }
  for (size_t i = 0; i < accounts_.size(); ++i) {
    Group& group = groups_[accounts_[i].group = leader_of(i)];
    group.members.push_back(i);
    group.unfinished_count += links_.members()[i].is_ours ? 1 : 0;
  }
}

void Settlement::keep_targets_of(const Member& bystander) {
  for (const Tie& tie : links_.find_ties(bystander)) {
    for (const size_t index : tie.passed) {
      keep(index, fmt::format("{} links to it, and is no input of this run", bystander.input));
    }
  }
}

void Settlement::keep_all(const std::string& why) {
  for (Account& account : accounts_) account.why_kept = why;
}

std::string Settlement::flaw_of(size_t index) const {
  const std::optional<Proof>& proof = accounts_[index].proof;
  if (!proof) return {};
  if (!proof->shortfall.empty()) return "its output " + proof->shortfall;
  if (!std::ranges::includes(links_.members()[index].links, proof->output_links)) {
    return "its links have changed since the batch began";
  }
  const auto made = [&](size_t other) {
    using Made = BatchLinks::Made;
    if (!accounts_[other].has_output) return Made::kNothing;
    return link_text(links_.members()[other].output) ? Made::kLink : Made::kFile;
  };
  const FileLink* link = links_.broken_link(index, proof->output_links, made);
  return link == nullptr
             ? ""
             : fmt::format("its link to {} would be left dangling in its output", link->name);
}

std::optional<std::string> Settlement::own_obstacle(size_t index) const {
  const std::optional<Proof>& proof = accounts_[index].proof;
  if (!proof) return "";
  const auto raw =
      std::ranges::find(proof->output_links, FileLink::Kind::kRawValues, &FileLink::kind);
  if (raw != proof->output_links.end()) {
    return fmt::format("some of its values lie in {}; name their dataset with -d to take them in",
                       raw->name);
  }
  try {
    require_as_proved(links_.members()[index], *proof);
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

// What stays keeps all that it links to.
void Settlement::keep(size_t index, std::string why) {
  if (accounts_[index].why_kept) return;
  accounts_[index].why_kept = std::move(why);
  for (std::vector<size_t> holders{index}; !holders.empty();) {
    const size_t last = holders.back();
    const Member& holder = links_.members()[last];
    holders.pop_back();
    for (const Tie& tie : links_.ties_of(last)) {
      for (const size_t other : tie.passed) {
        if (accounts_[other].why_kept) continue;
        accounts_[other].why_kept = fmt::format(
            "{} links to it, and {}", holder.input,
            holder.is_ours ? "stays" : "is another shard's; finish with --update and no --shard");
        holders.push_back(other);
      }
    }
  }
}

// A file goes before those that it links to, in case it cannot, or the process is killed.
std::vector<size_t> Settlement::holders_first(const Group& group) const {
  std::map<size_t, size_t> holder_count;
  for (const size_t index : group.members) {
    for (const Tie& tie : links_.ties_of(index)) {
      for (const size_t other : tie.passed) ++holder_count[other];
    }
  }
  std::vector<size_t> order;
  std::ranges::copy_if(group.members, std::back_inserter(order),
                       [&](size_t index) { return holder_count[index] == 0; });
  for (size_t i = 0; i < order.size(); ++i) {
    for (const Tie& tie : links_.ties_of(order[i])) {
      for (const size_t other : tie.passed) {
        if (--holder_count[other] == 0) order.push_back(other);
      }
    }
  }
  std::ranges::copy_if(group.members, std::back_inserter(order),
                       [&](size_t index) { return holder_count[index] > 0; });  // in cycles
  return order;
}

std::vector<Settlement::Verdict> Settlement::settle(const Group& group) {
  std::vector<Verdict> verdicts;
  for (const size_t index : holders_first(group)) {
    const Member& member = links_.members()[index];
    if (member.is_ours) verdicts.push_back({index, flaw_of(index)});
    if (!removes_ || (!member.is_ours && !own_state_of(member.input))) continue;
    if (auto why = own_obstacle(index)) keep(index, std::move(*why));
    if (member.is_ours && !verdicts.back().flaw.empty()) keep(index, verdicts.back().flaw);
  }
  if (!removes_) return verdicts;
  for (Verdict& verdict : verdicts) {
    const Account& account = accounts_[verdict.member];
    try {
      if (!account.why_kept) remove_proved(links_.members()[verdict.member], *account.proof);
    } catch (const Error& error) {
      keep(verdict.member, error.what());
    }
    verdict.removed = !account.why_kept;
    verdict.why_kept = account.why_kept.value_or("");
  }
  return verdicts;
}

std::vector<Settlement::Verdict> Settlement::finish(size_t member, std::optional<Proof> proof,
                                                    bool has_output) {
  Account& account = accounts_[member];
  account.proof = std::move(proof);
  account.has_output = has_output;
  Group& group = groups_[account.group];
  return --group.unfinished_count == 0 ? settle(group) : std::vector<Verdict>();
}

}  // namespace cubelet::app
