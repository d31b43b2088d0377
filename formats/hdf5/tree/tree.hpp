// Every object and link of a file.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "formats/hdf5/library/handle.hpp"
#include "formats/io/salvage.hpp"

namespace cubelet::h5 {

inline constexpr size_t kMaxGroupDepth = 1000;

struct Link {
  std::string name;
  H5L_type_t type = H5L_TYPE_HARD;
  H5T_cset_t encoding = H5T_CSET_ASCII;
  size_t object = 0;  // of a hard link: an index into Tree::objects
  std::string value;  // of any other link, as stored
};

struct Object {
  size_t index = 0;  // in Tree::objects
  haddr_t address = HADDR_UNDEF;
  H5O_type_t type = H5O_TYPE_UNKNOWN;
  size_t depth = 0;
  std::string path;                  // the first one found
  std::vector<std::string> aliases;  // other hard links, and soft links straight to it
  std::vector<Link> links;           // of a group, in the order of their creation if it is known

  // "dataset /a/b", for messages.
  [[nodiscard]] std::string label() const;
};

class Tree {
 public:
  // The file and `salvage` must outlive this.
  Tree(hid_t file, Salvage& salvage);

  // Breadth first from the root, each once, so cycles end. Only hard links are followed. After the
  // named ones come those that `reach` has found.
  [[nodiscard]] const std::deque<Object>& objects() const { return objects_; }
  // As external links name them.
  [[nodiscard]] const std::vector<std::string>& external_files() const { return external_files_; }

  // The object that a reference to this address leads to, or null. It may have no name, and is then
  // added, with all that it leads to.
  const Object* reach(haddr_t address);

 private:
  size_t add_object(haddr_t address, const std::string& path, size_t depth);
  void read_groups_from(size_t first);
  void read_group(size_t index);
  Link read_link(hid_t group, size_t index, const std::string& name, const H5L_info_t& info);

  hid_t file_;
  Salvage& salvage_;
  std::deque<Object> objects_;
  std::vector<std::string> external_files_;
  std::map<haddr_t, size_t> index_of_;
  std::multimap<std::string, std::string> soft_links_;  // from target to link
};

}  // namespace cubelet::h5
