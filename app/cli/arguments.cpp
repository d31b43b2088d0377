#include "app/cli/arguments.hpp"

#define CXXOPTS_NO_REGEX  // which would slow every start of the program
#include <cxxopts.hpp>

namespace cubelet::app {
namespace {

// No word of a command line can hold this, so it tells "--fast" from "--fast=no".
const std::string kSwitchedOn(1, '\0');

const Option* find_option(const std::vector<OptionGroup>& groups, std::string_view long_name) {
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) {
      const std::string_view names = option.names;
      if (names.substr(names.find(',') + 1) == long_name) return &option;
    }
  }
  return nullptr;
}

// "-force" would otherwise be read as "-f -o rce".
void refuse_single_dashes(const std::vector<OptionGroup>& groups,
                          const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word == "--") return;
    const std::string name = word.substr(0, word.find('='));
    if (name.starts_with('-') && find_option(groups, name.substr(1)) != nullptr) {
      throw UsageError("{} needs two dashes: -{}", name, name);
    }
  }
}

}  // namespace

Arguments::Arguments(const std::vector<OptionGroup>& groups,
                     const std::vector<std::string>& words) {
  refuse_single_dashes(groups, words);
  cxxopts::Options parser("cubelet");
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) {
      const auto value = cxxopts::value<std::string>();
      if (option.value_name == nullptr) value->implicit_value(kSwitchedOn);
      parser.add_options()(option.names, option.help, value);
    }
  }
  std::vector<const char*> argv{"cubelet"};
  for (const std::string& word : words) argv.push_back(word.c_str());
  try {
    const auto result = parser.parse(static_cast<int>(argv.size()), argv.data());
    files_ = result.unmatched();
    for (const auto& given : result.arguments()) given_.emplace_back(given.key(), given.value());
  } catch (const cxxopts::exceptions::exception& error) {
    std::string message = error.what();
    message[0] = static_cast<char>(std::tolower(message[0]));
    throw UsageError("{}", message);
  }
  for (const auto& [name, value] : given_) {
    if (find_option(groups, name)->value_name == nullptr) {
      if (value != kSwitchedOn) throw UsageError("--{} takes no value", name);
    } else if (value.empty() || value.starts_with("--") ||
               (value.size() == 2 && value[0] == '-' && std::isalpha(value[1] & 0xff) != 0)) {
      throw UsageError("--{} needs a value, and '{}' is not one", name, value);
    }
  }
}

std::optional<std::string> Arguments::one(std::string_view name) const {
  const std::vector<std::string> values = all(name);
  if (values.size() > 1) throw UsageError("--{} is given more than once", name);
  return values.empty() ? std::nullopt : std::optional(values[0]);
}

std::vector<std::string> Arguments::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : given_) {
    if (key == name) values.push_back(value);
  }
  return values;
}

std::string describe_options(const std::vector<OptionGroup>& groups) {
  std::string text;
  for (const OptionGroup& group : groups) {
    text += fmt::format("\n{}:\n", group.title);
    for (const Option& option : group.options) {
      const std::string_view names = option.names;
      std::string form = names[1] == ',' ? fmt::format("-{}, --{}", names[0], names.substr(2))
                                         : fmt::format("    --{}", names);
      if (option.value_name != nullptr) form += fmt::format(" {}", option.value_name);
      text += fmt::format("  {:<25} {}\n", form, option.help);
    }
  }
  return text;
}

}  // namespace cubelet::app
