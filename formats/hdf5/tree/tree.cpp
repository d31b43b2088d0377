#include "formats/hdf5/tree/tree.hpp"

#include "formats/io/failure.hpp"

namespace cubelet::h5 {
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

}  // namespace

std::string Object::label() const {
  if (type == H5O_TYPE_DATASET) return "dataset " + path;
  return (type == H5O_TYPE_GROUP ? "group " : "type ") + path;
}

Tree::Tree(hid_t file, Salvage& salvage) : file_(file), salvage_(salvage) {
  read_groups_from(add_object(address_of(file), "/", 0));
  for (Object& object : objects_) {
    const auto [first, end] = soft_links_.equal_range(object.path);
    for (auto link = first; link != end; ++link) object.aliases.push_back(link->second);
  }
}

const Object* Tree::reach(haddr_t address) {
  if (address == 0 || address == HADDR_UNDEF) return nullptr;
  const Lock lock;
  if (const auto known = index_of_.find(address); known != index_of_.end()) {
    return &objects_[known->second];
  }
  if (salvage_.enabled()) return nullptr;
  const size_t first = objects_.size();
  try {
    const Watch watch;
    read_groups_from(add_object(address, fmt::format("(without a name, at {})", address), 0));
    return &objects_[first];
  } catch (const Error&) {
    // The reference is to something that has been deleted.
    for (; objects_.size() > first; objects_.pop_back()) index_of_.erase(objects_.back().address);
    return nullptr;
  }
}

void Tree::read_groups_from(size_t first) {
  for (size_t i = first; i < objects_.size(); ++i) {
    if (objects_[i].type != H5O_TYPE_GROUP) continue;
    if (objects_[i].depth > kMaxGroupDepth) {
      throw Failure("its groups are nested more than {} deep, which is the limit", kMaxGroupDepth);
    }
    salvage_.attempt(objects_[i].label(), [&] { read_group(i); });
  }
}

size_t Tree::add_object(haddr_t address, const std::string& path, size_t depth) {
  if (const auto known = index_of_.find(address); known != index_of_.end()) {
    objects_[known->second].aliases.push_back(path);
    return known->second;
  }
  const Handle object(H5Oopen_by_addr(file_, address), "open it");
  H5O_info_t info{};
  check(H5Oget_info2(object, &info, H5O_INFO_BASIC), "read its header");
  objects_.push_back({objects_.size(), address, info.type, depth, path, {}, {}});
  return index_of_[address] = objects_.size() - 1;
}

void Tree::read_group(size_t index) {
  const Watch group_watch;
  const Handle group(H5Oopen_by_addr(file_, objects_[index].address), kList);
  for (const auto& listed : list_links(group)) {
    salvage_.attempt(listed.first, [&] {
      const Watch watch;
      Link link = read_link(group, index, listed.first, listed.second);
      objects_[index].links.push_back(std::move(link));
    });
  }
}

Link Tree::read_link(hid_t group, size_t index, const std::string& name, const H5L_info_t& info) {
  const std::string parent = objects_[index].path;
  const std::string path = child_path(parent, name);
  Link link{name, info.type, info.cset, 0, {}};
  if (info.type == H5L_TYPE_HARD) {
    link.object = add_object(info.u.address, path, objects_[index].depth + 1);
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
    external_files_.emplace_back(file_name);
  }
  return link;
}

}  // namespace cubelet::h5
