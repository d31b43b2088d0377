// Where the links of a batch's inputs lead, and whether they work from the outputs too.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "formats/io/file_link.hpp"

namespace cubelet::app {

class BatchLinks {
 public:
  struct Member {
    std::string input;
    std::string output;
    std::vector<FileLink> links{};  // in order
    bool is_ours = true;  // and not another process's, which may or may not be done with it
  };
  // One file that a link leads to.
  struct Tie {
    size_t link;
    std::string target;          // its place
    std::vector<size_t> passed;  // the members on the way, with the target if it is one
  };
  // What has come of a member's output.
  enum class Made { kNothing, kFile, kLink };

  // Notes where every link leads, so it comes before anything is written or deleted. `folders` are
  // mirrored too; they stay, and links to them are checked.
  BatchLinks(std::vector<Member> members, const std::vector<Member>& folders);

  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  [[nodiscard]] const std::vector<Tie>& ties_of(size_t member) const { return ties_[member]; }
  // For any file, member or not.
  [[nodiscard]] std::vector<Tie> find_ties(const Member& holder) const;

  // The first of the output's links that works from the input, but would not from the output once
  // the inputs are gone. Null if there is none.
  [[nodiscard]] const FileLink* broken_link(size_t index, const std::vector<FileLink>& output_links,
                                            const std::function<Made(size_t)>& made) const;

 private:
  [[nodiscard]] bool works_from_output(const Member& member, const Tie& tie,
                                       const std::string& reached,
                                       const std::function<Made(size_t)>& made) const;

  std::vector<Member> members_;
  std::vector<std::vector<Tie>> ties_;
  std::map<std::string, size_t> member_at_;       // by place
  std::map<std::string, std::string> mirror_of_;  // of folders, by place
};

}  // namespace cubelet::app
