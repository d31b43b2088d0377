#include "app/cli/policy.hpp"

#include <toml++/toml.h>

#include <fstream>
#include <sstream>

#include "app/cli/arguments.hpp"
#include "app/cli/values.hpp"

namespace cubelet::app {
namespace {

constexpr size_t kMostBytes = 1 << 20;
// The library recurses for each dot in a key.
constexpr size_t kLongestLine = 4096;

class PolicyReader {
 public:
  explicit PolicyReader(const std::string& path) : path_(path) {}

  Policy read(std::string_view text) {
    size_t number = 1;
    for (const std::string_view line : split(text, '\n')) {
      if (line.size() > kLongestLine) {
        throw UsageError("{}: it is longer than the limit of {} bytes", place(number),
                         kLongestLine);
      }
      ++number;
    }
    try {
      policy_.defaults = read_table(toml::parse(text), /*is_entry=*/false);
    } catch (const toml::parse_error& error) {
      throw UsageError("{}: {}", place(error.source().begin.line), error.description());
    }
    return std::move(policy_);
  }

 private:
  [[nodiscard]] std::string place(size_t line) const {
    return fmt::format("{}, line {}", path_, line);
  }
  [[nodiscard]] std::string place(const toml::node& node) const {
    return place(node.source().begin.line);
  }

  // As it would be typed on the command line, so that one parser serves both.
  static std::string text_of(const std::string& where, const toml::node& node) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* whole = node.as_integer()) return fmt::format("{}", whole->get());
    if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
    throw UsageError("{} takes one number or string", where);
  }

  static bool is_on(const std::string& where, const toml::node& node) {
    if (!node.is_boolean()) throw UsageError("{} takes true or false", where);
    return node.as_boolean()->get();
  }

  // A table that only turns a speed off asks for the default.
  static void set_speed(Pattern& pattern, const std::string& where, Speed speed,
                        const toml::node& node) {
    pattern.speed = pattern.speed.value_or(Speed::kDefault);
    if (!is_on(where, node)) return;
    if (pattern.speed != Speed::kDefault) {
      throw UsageError("{} and {} are two speeds; give one", where,
                       speed == Speed::kTurbo ? "fast" : "turbo");
    }
    pattern.speed = speed;
  }

  static void set_bound(Pattern& pattern, const std::string& where, BoundKind kind,
                        const toml::node& node) {
    if (kind == BoundKind::kLossless && !is_on(where, node)) return;
    if (pattern.bound) {
      throw UsageError("{} and {} are two bounds; give one", where, pattern.bound->name());
    }
    pattern.bound =
        kind == BoundKind::kLossless ? Bound{} : parse_bound(where, kind, text_of(where, node));
  }

  static void add_fills(Pattern& pattern, const std::string& where, const toml::node& node) {
    const auto add = [&](const toml::node& one) {
      pattern.fills.push_back(parse_number(where, text_of(where, one)));
    };
    if (!node.is_array()) return add(node);
    for (const toml::node& one : *node.as_array()) add(one);
  }

  void read_entries(const toml::node& node) {
    if (!node.is_array_of_tables()) {
      throw UsageError("{}: begin each entry with [[dataset]], in double brackets", place(node));
    }
    for (const toml::node& entry : *node.as_array()) {
      policy_.entries.push_back(read_table(*entry.as_table(), /*is_entry=*/true));
      policy_.places.push_back(place(entry));
      if (policy_.entries.back().glob.empty()) {
        throw UsageError("{}: this entry needs match = \"PATTERN\"", place(entry));
      }
    }
  }

  Pattern read_table(const toml::table& table, bool is_entry) {
    Pattern pattern;
    pattern.optional = true;
    for (const auto& [key, node] : table) {
      const std::string_view name = key.str();
      const std::string where = fmt::format("{}: {}", place(key.source().begin.line), name);
      if (const auto kind = bound_kind_named(name)) {
        set_bound(pattern, where, *kind, node);
      } else if (name == "per") {
        pattern.per_axis = parse_axis(where, text_of(where, node));
      } else if (name == "zeros") {
        pattern.keep_zeros = parse_zeros(where, text_of(where, node));
      } else if (name == "access") {
        pattern.access = parse_access(where, text_of(where, node));
      } else if (name == "fast" || name == "turbo") {
        set_speed(pattern, where, name == "fast" ? Speed::kFast : Speed::kTurbo, node);
      } else if (name == "bound_only" || name == "bound-only") {
        if (pattern.bound_only) throw UsageError("{} is given twice", where);
        pattern.bound_only = is_on(where, node);
      } else if (name == "fill") {
        add_fills(pattern, where, node);
      } else if (name == "match" && is_entry) {
        pattern.glob = text_of(where, node);
      } else if (name == "dataset" && !is_entry) {
        read_entries(node);
      } else {
        throw UsageError(
            "{} is an unknown key; the keys are abs, rel, pointwise, psnr, ratio, lossless, per, "
            "fill, zeros, access, fast, turbo, bound_only, and match in a [[dataset]]",
            where);
      }
    }
    if (is_entry && pattern.per_axis && pattern.bound && !takes_range(pattern.bound)) {
      throw UsageError("{}: per sets the range of rel or psnr, and the entry's bound is {}",
                       place(*table.get("per")), pattern.bound->name());
    }
    return pattern;
  }

  const std::string& path_;
  Policy policy_;
};

std::string settings_text(const Pattern& pattern) {
  std::string text;
  if (const std::optional<Bound> bound = pattern.bound) {
    text = bound->value > 0 ? fmt::format("{} = {}\n", bound->name(), bound->value)
                            : "lossless = true\n";
  }
  // As strings, since TOML's integers end at 2^63.
  if (!pattern.fills.empty())
    text += fmt::format("fill = [\"{}\"]\n", fmt::join(pattern.fills, "\", \""));
  return text;
}

}  // namespace

std::string policy_text(const Policy& policy) {
  std::ostringstream text;
  text << settings_text(policy.defaults);
  for (const Pattern& entry : policy.entries) {
    const toml::value glob(entry.glob);
    text << "\n[[dataset]]\nmatch = " << toml::toml_formatter(glob, toml::format_flags::none)
         << '\n'
         << settings_text(entry);
  }
  return text.str();
}

Policy parse_policy(std::string_view text, const std::string& path) {
  return PolicyReader(path).read(text);
}

Policy read_policy(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMostBytes + 1, 0);
  if (!file.is_open() || file.read(text.data(), std::ssize(text)).bad()) {
    throw UsageError("--policy: {} cannot be read: {}", path, system_message(errno));
  }
  text.resize(file.gcount());
  if (text.size() > kMostBytes) throw UsageError("--policy: {} is over the limit of 1 MiB", path);
  return parse_policy(text, path);
}

}  // namespace cubelet::app
