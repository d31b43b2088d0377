// Every object and link of a file.
#pragma once

#include <string>
#include <vector>

#include "formats/hdf5/handle.hpp"
#include "formats/io/salvage.hpp"

namespace cubelet::formats::h5 {

inline constexpr size_t kMaxGroupDepth = 1000;

struct Link {
  std::string name;
  H5L_type_t type = H5L_TYPE_HARD;
  H5T_cset_t encoding = H5T_CSET_ASCII;
  size_t object = 0;  // of a hard link: an index into Tree::objects
  std::string value;  // of any other link, as stored
};

struct Object {
  haddr_t address = HADDR_UNDEF;
  H5O_type_t type = H5O_TYPE_UNKNOWN;
  size_t depth = 0;
  std::string path;                  // the first one found
  std::vector<std::string> aliases;  // other hard links, and soft links straight to it
  std::vector<Link> links;           // of a group, in the order of their creation if it is known

  // "dataset /a/b", for messages.
  [[nodiscard]] std::string label() const;
};

struct Tree {
  // Breadth first from the root, each once, so cycles end. Only hard links are followed.
  std::vector<Object> objects;
  std::vector<std::string> external_files;  // as external links name them
};

Tree walk(hid_t file, Salvage& salvage);

}  // namespace cubelet::formats::h5
