// The named values that a file system keeps beside a file's bytes.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "formats/io/file.hpp"

namespace cubelet {

std::optional<std::string> extended_attribute(const std::string& path, const char* name);
// False if the file system does not allow it, or the file is another user's and read-only.
bool set_extended_attribute(const File& file, const char* name, const std::string& value);

// Those that people and their programs have set. Access lists, the file system's bookkeeping and
// cubelet's own are left out.
std::map<std::string, std::string> users_attributes(const std::string& path);

}  // namespace cubelet
