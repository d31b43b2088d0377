#include "formats/io/extended_attributes.hpp"

#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

bool is_users_attribute(std::string_view name) {
  // Lustre, XFS, overlayfs and GlusterFS describe their own storage in these.
  constexpr std::string_view kSystems[] = {
      "user.cubelet.", "trusted.lov",     "trusted.lma",      "trusted.lmv",    "trusted.dmv",
      "trusted.link",  "trusted.som",     "trusted.hsm",      "trusted.projid", "trusted.SGI_",
      "trusted.gfid",  "trusted.overlay", "trusted.glusterfs"};
  return (name.starts_with("user.") || name.starts_with("trusted.")) &&
         std::ranges::none_of(kSystems, [&](auto prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::optional<std::string> extended_attribute(const std::string& path, const char* name) {
  if (getxattr(path.c_str(), name, nullptr, 0) < 0) return std::nullopt;
  std::array<char, XATTR_SIZE_MAX> value;
  const ssize_t size = getxattr(path.c_str(), name, value.data(), value.size());
  return size < 0 ? std::nullopt : std::optional(std::string(value.data(), size));
}

bool set_extended_attribute(const File& file, const char* name, const std::string& value) {
  const int descriptor = file.descriptor();
  const auto set = [&] { return fsetxattr(descriptor, name, value.data(), value.size(), 0) == 0; };
  if (set()) return true;
  // Even the owner needs the right to write.
  struct stat status {};
  if (errno != EACCES || fstat(descriptor, &status) != 0 ||
      fchmod(descriptor, status.st_mode | S_IWUSR) != 0)
    return false;
  const bool is_set = set();
  fchmod(descriptor, status.st_mode);
  return is_set;
}

std::map<std::string, std::string> users_attributes(const std::string& path) {
  std::array<char, XATTR_LIST_MAX> names;
  const ssize_t size = listxattr(path.c_str(), names.data(), names.size());
  if (size < 0 && errno != ENOTSUP && errno != ENOSYS) {
    throw Failure("its extended attributes cannot be listed: {}", system_message(errno));
  }
  std::map<std::string, std::string> attributes;
  for (ssize_t at = 0; at < size; at += static_cast<ssize_t>(std::strlen(&names[at])) + 1) {
    const char* name = &names[at];
    if (!is_users_attribute(name)) continue;
    if (const auto value = extended_attribute(path, name)) attributes[name] = *value;
  }
  return attributes;
}

}  // namespace cubelet
