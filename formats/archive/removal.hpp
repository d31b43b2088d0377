// Deleting the inputs of a batch, so that nothing is lost and no link is left dangling.
#pragma once

#include <map>

#include "formats/archive/proof.hpp"

namespace cubelet::formats {

// Files that link to each other, at any remove, form a group, and none of them goes until the work
// on all has ended. Any other file is a group of its own, and so frees its space at once.
class Removal {
 public:
  struct Member {
    std::string input;
    std::string output;
    std::vector<FileLink> links;
    bool is_ours = true;  // and not another process's, which may or may not be done with it
  };
  struct Verdict {
    size_t member;
    bool removed;
    std::string why_kept;  // empty if it had no proof
  };

  // Notes where every link leads, so it comes before anything is written or deleted. `folders` are
  // mirrored too; they stay, and links to them are checked.
  Removal(std::vector<Member> members, const std::vector<Member>& folders);

  // Comes once for each member that is ours, with no proof if it failed. If that ends its group,
  // deletes what may go, and says what became of each of ours in the group.
  std::vector<Verdict> finish(size_t member, std::optional<Proof> proof);

 private:
  // One file that a link leads to.
  struct Tie {
    size_t link;
    std::string target;          // its place
    std::vector<size_t> passed;  // the members on the way, with the target if it is one
  };
  struct Account {
    Member member;
    std::vector<Tie> ties{};
    size_t group = 0;
    std::optional<Proof> proof{};
    std::optional<std::string> why_kept{};
  };
  struct Group {
    std::vector<size_t> members;
    size_t unfinished_count = 0;
  };

  void find_ties(size_t index);
  void form_groups();
  [[nodiscard]] std::optional<std::string> own_obstacle(const Account& account) const;
  [[nodiscard]] bool works_from_output(const Account& account, const Tie& tie) const;
  void keep(size_t index, std::string why);
  std::vector<Verdict> settle(const Group& group);

  std::vector<Account> accounts_;
  std::vector<Group> groups_;
  std::map<std::string, size_t> member_at_;       // by place
  std::map<std::string, std::string> mirror_of_;  // of folders, by place
};

// Deletes one input. Throws Failure, and leaves it, if it or its output has changed since the
// proof, or if a program has it open for writing through libhdf5.
void remove_proved(const std::string& input, const std::string& output, const Proof& proof);

}  // namespace cubelet::formats
