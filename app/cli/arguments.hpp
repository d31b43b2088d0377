// A command's words, sorted into options and file names.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace cubelet::app {

// Ends the program with exit status 2.
class UsageError : public Error {
 public:
  template <class... Parts>
  explicit UsageError(fmt::format_string<Parts...> format, Parts&&... parts)
      : Error(Fault::kInvalidArgument, fmt::format(format, std::forward<Parts>(parts)...)) {}
};

struct Option {
  const char* names;       // "f,force" or "fast"
  const char* value_name;  // null for a switch
  const char* help;
};

struct OptionGroup {
  const char* title;
  std::vector<Option> options;
};

// Options go by their long names.
class Arguments {
 public:
  // Options may stand before, between or after the files.
  Arguments(const std::vector<OptionGroup>& groups, const std::vector<std::string>& words);

  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }
  [[nodiscard]] bool has(std::string_view name) const { return !all(name).empty(); }
  // Throws UsageError if the option is given twice.
  [[nodiscard]] std::optional<std::string> one(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> all(std::string_view name) const;

 private:
  std::vector<std::string> files_;
  std::vector<std::pair<std::string, std::string>> given_;
};

std::string describe_options(const std::vector<OptionGroup>& groups);

}  // namespace cubelet::app
