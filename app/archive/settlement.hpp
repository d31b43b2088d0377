// The last step of a batch's proofs, and the deletion of its inputs, so that nothing is lost and no
// link is left dangling.
#pragma once

#include <optional>

#include "app/archive/batch_links.hpp"
#include "app/archive/proof.hpp"

namespace cubelet::app {

// Files that link to each other, at any remove, form a group, and none of them is settled until the
// work on all has ended. Any other file is a group of its own, and so frees its space at once.
class Settlement {
 public:
  struct Verdict {
    size_t member;
    std::string flaw;  // of an output that has passed its comparison; the proof then fails
    bool removed = false;
    std::string why_kept{};  // empty if it had no proof
  };

  Settlement(BatchLinks links, bool removes);

  // These come before the first call of `finish`. The first keeps what a file outside the batch
  // links to.
  void keep_targets_of(const BatchLinks::Member& bystander);
  void keep_all(const std::string& why);

  // Comes once for each member that is ours, with no proof if it failed or needed none. If that
  // ends its group, deletes what may go, and says what became of each of ours in the group.
  std::vector<Verdict> finish(size_t member, std::optional<Proof> proof, bool has_output);

 private:
  struct Account {
    size_t group = 0;
    bool has_output = false;
    std::optional<Proof> proof{};
    std::optional<std::string> why_kept{};
  };
  struct Group {
    std::vector<size_t> members;
    size_t unfinished_count = 0;
  };

  [[nodiscard]] std::string flaw_of(size_t index) const;
  [[nodiscard]] std::optional<std::string> own_obstacle(size_t index) const;
  [[nodiscard]] std::vector<size_t> holders_first(const Group& group) const;
  void keep(size_t index, std::string why);
  std::vector<Verdict> settle(const Group& group);

  BatchLinks links_;
  bool removes_;
  std::vector<Account> accounts_;
  std::vector<Group> groups_;
};

}  // namespace cubelet::app
