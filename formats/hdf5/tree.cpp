#include "formats/hdf5/tree.hpp"

#include <map>

#include "formats/io/failure.hpp"

namespace cubelet::formats::h5 {
namespace {

constexpr const char* kList = "list the group";

using Listing = std::vector<std::pair<std::string, H5L_info_t>>;

Listing list_links(hid_t group) {
  const Handle creation(H5Gget_create_plist(group), kList);
  unsigned order = 0;
  check(H5Pget_link_creation_order(creation, &order), kList);
  Listing listing;
  const auto add = [](hid_t, const char* name, const H5L_info_t* info, void* list) -> herr_t {
    static_cast<Listing*>(list)->emplace_back(name, *info);
    return 0;
  };
  check(H5Literate(group, order != 0 ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, nullptr,
                   add, &listing),
        kList);
  return listing;
}

std::string child_path(const std::string& parent, const std::string& name) {
  return (parent == "/" ? parent : parent + "/") + name;
}

class Walker {
 public:
  Walker(hid_t file, Salvage& salvage) : file_(file), salvage_(salvage) {}

  Tree run() {
    add_object(address_of(file_), "/", 0);
    for (size_t i = 0; i < tree_.objects.size(); ++i) {
      if (tree_.objects[i].type != H5O_TYPE_GROUP) continue;
      if (tree_.objects[i].depth > kMaxGroupDepth) {
        throw Failure("its groups are nested more than {} deep, which is the limit",
                      kMaxGroupDepth);
      }
      salvage_.attempt(tree_.objects[i].label(), [&] { read_group(i); });
    }
    for (Object& object : tree_.objects) {
      const auto [first, end] = soft_links_.equal_range(object.path);
      for (auto link = first; link != end; ++link) object.aliases.push_back(link->second);
    }
    return std::move(tree_);
  }

 private:
  size_t add_object(haddr_t address, const std::string& path, size_t depth) {
    if (const auto known = index_of_.find(address); known != index_of_.end()) {
      tree_.objects[known->second].aliases.push_back(path);
      return known->second;
    }
    const Handle object(H5Oopen_by_addr(file_, address), "open it");
    H5O_info_t info{};
    check(H5Oget_info2(object, &info, H5O_INFO_BASIC), "read its header");
    tree_.objects.push_back({address, info.type, depth, path, {}, {}});
    return index_of_[address] = tree_.objects.size() - 1;
  }

  void read_group(size_t index) {
    const Watch group_watch;
    const Handle group(H5Oopen_by_addr(file_, tree_.objects[index].address), kList);
    for (const auto& listed : list_links(group)) {
      salvage_.attempt(listed.first, [&] {
        const Watch watch;
        Link link = read_link(group, index, listed.first, listed.second);
        tree_.objects[index].links.push_back(std::move(link));
      });
    }
  }

  Link read_link(hid_t group, size_t index, const std::string& name, const H5L_info_t& info) {
    const std::string parent = tree_.objects[index].path;
    const std::string path = child_path(parent, name);
    Link link{name, info.type, info.cset, 0, {}};
    if (info.type == H5L_TYPE_HARD) {
      link.object = add_object(info.u.address, path, tree_.objects[index].depth + 1);
      return link;
    }
    link.value.resize(info.u.val_size);
    check(H5Lget_val(group, name.c_str(), link.value.data(), link.value.size(), H5P_DEFAULT),
          "read the link");
    const char* text = link.value.c_str();
    if (info.type == H5L_TYPE_SOFT) {
      soft_links_.emplace(text[0] == '/' ? text : child_path(parent, text), path);
    } else if (info.type == H5L_TYPE_EXTERNAL) {
      const char* file_name = nullptr;
      check(H5Lunpack_elink_val(text, link.value.size(), nullptr, &file_name, nullptr),
            "read the link");
      tree_.external_files.emplace_back(file_name);
    }
    return link;
  }

  hid_t file_;
  Salvage& salvage_;
  Tree tree_;
  std::map<haddr_t, size_t> index_of_;
  std::multimap<std::string, std::string> soft_links_;  // from target to link
};

}  // namespace

std::string Object::label() const {
  if (type == H5O_TYPE_DATASET) return "dataset " + path;
  return (type == H5O_TYPE_GROUP ? "group " : "type ") + path;
}

Tree walk(hid_t file, Salvage& salvage) { return Walker(file, salvage).run(); }

}  // namespace cubelet::formats::h5
