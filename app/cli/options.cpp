#include "app/cli/options.hpp"

#include "app/cli/launcher.hpp"
#include "app/cli/shard.hpp"
#include "app/cli/values.hpp"
#include "formats/io/words.hpp"

namespace cubelet::app {
namespace {

constexpr uint64_t kMaxThreads = 4096;
constexpr uint64_t kDefaultMemory = uint64_t{1} << 30;
constexpr uint64_t kMaxGpuIndex = 1023;

std::optional<int> threads_of(const Arguments& arguments) {
  const auto text = arguments.one("threads");
  if (!text) return std::nullopt;
  return static_cast<int>(parse_count("--threads", *text, 1, kMaxThreads));
}

uint64_t memory_of(const Arguments& arguments) {
  const auto text = arguments.one("memory");
  return text ? parse_size("--memory", *text) : kDefaultMemory;
}

}  // namespace

std::string device_of(const Arguments& arguments) {
  std::string device = lower_case(arguments.one("device").value_or("auto"));
  if (device.starts_with("cuda:")) {
    parse_count("--device cuda", device.substr(device.find(':') + 1), 0, kMaxGpuIndex);
  } else if (device != "auto" && device != "cpu" && device != "cuda") {
    throw UsageError("--device: '{}' is not auto, cpu, cuda or cuda:N", device);
  }
  return device;
}

OptionGroup common_options() {
  return {"Common options",
          {{"device", "DEVICE", "auto (the default), cpu, cuda or cuda:N"},
           {"threads", "N", "how many threads to use (default: one for each core)"},
           {"memory", "SIZE", "host memory to work in, such as 256M (default: 1G)"},
           {"r,recursive", nullptr, "take the files in folders, at any depth"},
           {"f,force", nullptr, "overwrite outputs that exist"},
           {"q,quiet", nullptr, "print only warnings and errors"},
           {"json", nullptr, "print one line of JSON for each input"},
           {"h,help", nullptr, "show this help"}}};
}

void check_common_options(const Arguments& arguments) {
  device_of(arguments);
  threads_of(arguments);
  memory_of(arguments);
}

Resources resources_of(const Arguments& arguments) {
  return {threads_of(arguments).value_or(own_core_count()), memory_of(arguments)};
}

Codec open_codec(const Arguments& arguments) {
  const Resources resources = resources_of(arguments);
  return Codec(shard_of(arguments).own_device(device_of(arguments)), resources.threads,
               resources.memory_bytes);
}

OptionGroup bound_options() {
  return {"Bounds",
          {{"abs", "E", "every value within E (in physical units, with scale_factor)"},
           {"rel", "E", "every value within E times its dataset's range"},
           {"pointwise", "E", "every value within E times its own magnitude"},
           {"psnr", "DB", "a peak signal-to-noise ratio of at least DB decibels"},
           {"ratio", "R", "R times smaller than the uncompressed values"},
           {"lossless", nullptr, "the same bits"}}};
}

std::optional<Bound> bound_of(const Arguments& arguments) {
  std::optional<Bound> bound;
  for (const char* name : kBoundNames) {
    const auto text = arguments.one(name);
    if (!text) continue;
    if (bound) throw UsageError("--{} and --{} are two bounds; give one", bound->name(), name);
    const BoundKind kind = *bound_kind_named(name);
    bound = kind == BoundKind::kLossless ? Bound{}
                                         : parse_bound(fmt::format("--{}", name), kind, *text);
  }
  return bound;
}

OptionGroup speed_options() {
  return {"Speed and guards",
          {{"fast", nullptr, "try fewer modes: faster, and about 1.4 times as large"},
           {"turbo", nullptr, "the fastest coder, with larger files above all at high ratios"},
           bound_only_option()}};
}

Option bound_only_option() {
  return {"bound-only", nullptr, "keep the bound and declared missing values, and guard no more"};
}

std::optional<Speed> speed_of(const Arguments& arguments) {
  const bool fast = arguments.has("fast");
  const bool turbo = arguments.has("turbo");
  if (fast && turbo) throw UsageError("--fast and --turbo are two speeds; give one");
  if (!fast && !turbo) return std::nullopt;
  return turbo ? Speed::kTurbo : Speed::kFast;
}

OptionGroup raw_options() {
  return {"Raw input",
          {{"shape", "ZxYxX", "its lengths, slowest axis first"},
           {"type", "TYPE", "[u]int8..64, float16..64, complex64/128; add 'be' if big-endian"}}};
}

InputOptions input_options_of(const Arguments& arguments) {
  const auto shape = arguments.one("shape");
  const auto type = arguments.one("type");
  if (!shape && !type) return {.raw = {}, .memory_bytes = memory_of(arguments)};
  if (!shape || !type) throw UsageError("a raw input needs both --shape and --type");
  const Element element = parse_type("--type", *type);
  return {.raw = FlatLayout{element, element.with_parts(parse_shape("--shape", *shape))},
          .memory_bytes = memory_of(arguments)};
}

Option dataset_option() {
  return {"d,dataset", "PATTERN", "only the datasets that match this glob; may be repeated"};
}

std::vector<Pattern> patterns_of(const Arguments& arguments, bool with_bounds) {
  std::vector<Pattern> patterns;
  for (const std::string& text : arguments.all("dataset")) {
    patterns.push_back(with_bounds ? parse_pattern("-d", text) : Pattern{text, {}});
  }
  return patterns;
}

Option fill_option() {
  return {"fill", "VALUE", "one more value that stands for 'missing'; may be repeated"};
}

std::vector<Real> fills_of(const Arguments& arguments) {
  std::vector<Real> fills;
  for (const std::string& text : arguments.all("fill")) {
    fills.push_back(parse_number("--fill", text));
  }
  return fills;
}

}  // namespace cubelet::app
