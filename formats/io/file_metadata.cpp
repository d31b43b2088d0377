#include "formats/io/file_metadata.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "formats/io/extended_attributes.hpp"

namespace cubelet {

FileMetadata::FileMetadata(const std::string& path)
    : permissions_(path), attributes_(users_attributes(path)) {}

void FileMetadata::take_in(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) taken_in_.emplace_back(path);
}

void FileMetadata::keep_attribute(const std::string& path, const char* name) {
  if (const auto value = extended_attribute(path, name)) attributes_[name] = *value;
}

void FileMetadata::give_permissions(const File& file, const std::string& path,
                                    Permissions::Copy how) const {
  permissions_.give_to(file, path, how);
  for (const Permissions& source : taken_in_) source.limit_readers(file, path);
}

void FileMetadata::label(const File& file) const {
  for (const auto& [name, value] : attributes_) set_extended_attribute(file, name.c_str(), value);
  const FileState::Time& time = permissions_.state().modified;
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {time[0], time[1]}}};
  futimens(file.descriptor(), times.data());
}

std::string FileMetadata::fault_of(const std::string& output) const {
  if (permissions_.is_exceeded_by(output)) return "can be read by people who cannot read it";
  if (std::ranges::any_of(taken_in_, [&](auto& source) { return source.is_exceeded_by(output); }))
    return "can be read by people who cannot read all its sources";
  for (const auto& [name, value] : attributes_) {
    if (extended_attribute(output, name.c_str()) != value) {
      return "lacks its extended attribute " + name;
    }
  }
  return {};
}

std::string FileMetadata::shortfall_of(const std::string& output) const {
  const std::string fault = fault_of(output);
  return fault.empty()
             ? shortfall_between(permissions_.state(), state_of(output).value_or(FileState{}))
             : fault;
}

std::string shortfall_between(const FileState& input, const FileState& output) {
  constexpr int64_t kCoarsestSeconds = 2;  // FAT's
  if (output.owner != input.owner) return "lacks its owner, who or root must do this";
  if (output.group != input.group) return "lacks its group, whose member or root must do this";
  const bool is_as_old = std::abs(output.modified[0] - input.modified[0]) <= kCoarsestSeconds;
  return is_as_old ? "" : "lacks its time of modification";
}

}  // namespace cubelet
