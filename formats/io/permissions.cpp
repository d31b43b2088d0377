#include "formats/io/permissions.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "formats/io/extended_attributes.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

constexpr const char* kPosixList = "system.posix_acl_access";
constexpr const char* kInheritedList = "system.posix_acl_default";
constexpr const char* kNfsList = "system.nfs4_acl";
constexpr mode_t kPassing = S_IXGRP | S_IXOTH;

// It can only be read by setting it, so this is done before any thread starts.
const mode_t kUmask = [] {
  const mode_t mask = umask(0);
  umask(mask);
  return mask;
}();

// Every file on NFS 4 has a list. It begins with its length, big-endian, and three entries only
// repeat the mode.
std::string access_list_of(const std::string& path) {
  if (const auto posix = extended_attribute(path, kPosixList)) return *posix;
  const std::string nfs = extended_attribute(path, kNfsList).value_or("");
  return nfs.substr(0, 4) > std::string_view("\0\0\0\3", 4) ? nfs : "";
}

// chmod rewrites the entries for the owner, the mask and others, so those cannot be compared.
std::string named_entries(const std::string& list) {
  constexpr size_t kHeaderBytes = 4;
  constexpr size_t kEntryBytes = 8;
  if (!list.starts_with('\2')) return list;
  std::string entries;
  for (size_t at = kHeaderBytes; at < list.size(); at += kEntryBytes) {
    const bool is_in_mode = list[at] == 0x01 || list[at] == 0x10 || list[at] == 0x20;
    if (!is_in_mode) entries += list.substr(at, kEntryBytes);
  }
  return entries;
}

}  // namespace

Permissions::Permissions(const std::string& path) : own_(rights_of(path)), gates_(gates_of(path)) {
  for (const char* name : {kPosixList, kInheritedList, kNfsList}) {
    lists_.emplace_back(name, extended_attribute(path, name));
  }
}

Permissions::Rights Permissions::rights_of(const std::string& path) {
  const auto state = state_of(path);
  if (!state) throw Failure("cannot read the permissions of {}: {}", path, system_message(errno));
  return {*state, named_entries(access_list_of(path))};
}

std::vector<Permissions::Rights> Permissions::gates_of(const std::string& path) {
  std::vector<Rights> gates;
  std::error_code error;
  for (auto folder = std::filesystem::canonical(path, error); folder.has_relative_path();) {
    folder = folder.parent_path();
    Rights rights = rights_of(folder);
    if ((rights.state.mode & kPassing) != kPassing || !rights.list.empty()) {
      gates.push_back(std::move(rights));
    }
  }
  return gates;
}

bool Permissions::is_as_narrow(const Rights& gate, const Rights& model) {
  const FileState& own = gate.state;
  if (own.owner != model.state.owner && own.owner != geteuid()) return false;
  const uint64_t passing = own.mode & kPassing;
  return passing == 0 || ((passing & ~model.state.mode) == 0 && own.group == model.state.group &&
                          gate.list == model.list);
}

mode_t Permissions::widest_mode(const std::string& path) const {
  const Rights found = rights_of(path);
  auto mode = static_cast<mode_t>(own_.state.mode & ALLPERMS);
  if (found.state.owner != own_.state.owner) mode &= ~S_ISUID;
  const bool same_group = found.state.group == own_.state.group;
  if (!same_group || found.list != own_.list) {
    // People then fall into other classes, so each class gets only what all of them had.
    const mode_t common = own_.list.empty() ? mode & mode >> 3 & S_IRWXO : 0;
    mode = (mode & (S_ISUID | S_ISVTX | S_IRWXU)) | common << 3 | common;
  }
  const std::vector<Rights> gates = gates_.empty() ? gates_ : gates_of(path);
  for (const Rights& model : gates_) {
    if (std::ranges::any_of(gates, [&](auto& gate) { return is_as_narrow(gate, model); })) continue;
    const bool group_passes = (model.state.mode & S_IXGRP) != 0 && model.list.empty() &&
                              found.list.empty() && found.state.group == model.state.group;
    mode &= ~(S_IRWXO | (group_passes ? 0 : S_IRWXG));
  }
  return mode;
}

void Permissions::give_to(const File& file, const std::string& path, Copy how) const {
  const FileState before = state_of(file);
  const FileState& model = own_.state;
  // Only root may give a file away, but its owner may pick among their own groups.
  if ((before.owner != model.owner || before.group != model.group) &&
      fchown(file.descriptor(), model.owner, model.group) != 0) {
    [[maybe_unused]] const int ignored = fchown(file.descriptor(), -1, model.group);
  }
  for (const auto& [name, list] : lists_) {
    // What it has inherited from its own folder goes.
    if (!list || !set_extended_attribute(file, name, *list)) fremovexattr(file.descriptor(), name);
  }
  mode_t mode = widest_mode(path);
  if (how == Copy::kAsNew) {
    mode = (mode & ~kUmask & (model.is_folder() ? ALLPERMS : DEFFILEMODE)) | S_IRUSR | S_IWUSR;
  }
  if (how == Copy::kNarrowed) mode &= before.mode;
  if (model.is_folder()) mode |= S_IRWXU;
  fchmod(file.descriptor(), mode);
}

void Permissions::limit_readers(const File& file, const std::string& path) const {
  const mode_t widest = widest_mode(path);
  const mode_t barred =
      ((widest & S_IRGRP) == 0 ? S_IRWXG : 0) | ((widest & S_IROTH) == 0 ? S_IRWXO : 0);
  if (barred != 0) fchmod(file.descriptor(), state_of(file).mode & ALLPERMS & ~barred);
}

bool Permissions::is_exceeded_by(const std::string& path) const {
  return (rights_of(path).state.mode & ~widest_mode(path) & (S_IRGRP | S_IROTH)) != 0;
}

}  // namespace cubelet
