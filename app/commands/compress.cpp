#include "app/jobs/compress_file.hpp"

#include <algorithm>

#include "app/archive/stamp.hpp"
#include "app/cli/options.hpp"
#include "app/cli/other_formats.hpp"
#include "app/cli/policy.hpp"
#include "app/cli/values.hpp"
#include "app/commands/commands.hpp"
#include "app/commands/convert.hpp"

namespace cubelet::app {
namespace {

constexpr uint64_t kMaxBrickValues = uint64_t{1} << 26;

Dims brick_of(const Arguments& arguments) {
  const auto text = arguments.one("brick");
  if (!text) return {};
  if (arguments.has("access")) {
    throw UsageError("--brick and --access both set the shape of bricks; give one");
  }
  Dims shape = parse_shape("--brick", *text);
  if (const uint64_t values = product(shape); values == 0 || values > kMaxBrickValues) {
    throw UsageError("--brick: '{}' does not hold 1 to 2^26 values", *text);
  }
  return shape;
}

std::optional<int64_t> per_axis_of(const Arguments& arguments, const CompressOptions& options) {
  const auto text = arguments.one("per");
  if (!text) return std::nullopt;
  if (!takes_range(options.bound) &&
      std::ranges::none_of(options.patterns, takes_range, &Pattern::bound)) {
    throw UsageError("--per sets the range of --rel or --psnr, and neither is given");
  }
  return parse_axis("--per", *text);
}

// The command line overrules the top of the policy, and its patterns come after the policy's.
CompressOptions options_of(const Arguments& arguments, const Policy& policy) {
  const Pattern& defaults = policy.defaults;
  CompressOptions options{bound_of(arguments), policy.entries, fills_of(arguments),
                          brick_of(arguments),
                          speed_of(arguments).value_or(defaults.speed.value_or(Speed::kDefault))};
  options.bound_only = arguments.has("bound-only") || defaults.bound_only.value_or(false);
  options.portable = arguments.has("portable");
  for (const char* option : {"brick", "access", "workers"}) {
    if (options.portable && arguments.has(option)) {
      throw UsageError("--{} is for bricks, and --portable writes none", option);
    }
  }
  options.by_rank = arguments.has("mirror");
  if (!options.bound) options.bound = defaults.bound;
  std::ranges::move(patterns_of(arguments, /*with_bounds=*/true),
                    std::back_inserter(options.patterns));
  std::ranges::copy(defaults.fills, std::back_inserter(options.fills));
  options.per_axis = arguments.has("per") ? per_axis_of(arguments, options) : defaults.per_axis;
  options.keep_zeros = defaults.keep_zeros.value_or(true);
  if (const auto zeros = arguments.one("zeros"))
    options.keep_zeros = parse_zeros("--zeros", *zeros);
  options.access = defaults.access.value_or(options.access);
  if (const auto access = arguments.one("access"))
    options.access = parse_access("--access", *access);
  if (options.bound) return options;

  const auto unbounded =
      std::ranges::find_if(options.patterns, [](const auto& one) { return !one.bound; });
  if (const size_t index = unbounded - options.patterns.begin(); index < policy.places.size()) {
    throw UsageError("{}: this entry has no bound, and nor has the top of the file",
                     policy.places[index]);
  }
  if (options.patterns.empty() || unbounded != options.patterns.end()) {
    throw UsageError(
        "no bound is given; use --abs, --rel, --pointwise, --psnr, --ratio or --lossless");
  }
  return options;
}

int compress(const Arguments& arguments) {
  const auto policy_path = arguments.one("policy");
  const Policy policy = policy_path ? read_policy(*policy_path) : Policy{};
  const CompressOptions options = options_of(arguments, policy);
  if (const auto output = arguments.one("output"); output && extension_of(*output) == "npy") {
    throw UsageError("-o: a compressed file is HDF5, so '{}' would be misnamed", *output);
  }
  const auto write = [&](const Container& input, PendingFile& output, Task& task) {
    return compress_file(input, output, options, task.codec(), task.share, task.observer,
                         arguments.one("workers"));
  };
  const auto stamp = [&](const Container& input, const FileJob&, const auto& taken_in) {
    return stamp_of(input, options, taken_in);
  };
  const auto estimate = [&](const Container& input, const Task& task) {
    return estimate_file(input, options, task.codec(), task.observer);
  };
  return convert_files(arguments, {.direction = Direction::kCompress,
                                   .input = input_options_of(arguments),
                                   .write = write,
                                   .stamp = stamp,
                                   .patterns = options.patterns,
                                   .estimate = estimate,
                                   .entries = policy.entries,
                                   .places = policy.places});
}

}  // namespace

Command compress_command() {
  return {
      "compress",
      "IN... [-o OUT] BOUND [OPTION]...",
      "Compress the volumes of HDF5, netCDF, TIFF, MRC and other files, and keep all else",
      {bound_options(),
       speed_options(),
       {"Options",
        {{"o,output", "OUT", "a file, or DIR/ to mirror the inputs (default: NAME.cbl.EXT)"},
         {"d,dataset", "PATTERN", "only these datasets; PATTERN=KIND:VALUE sets their bound"},
         {"policy", "FILE.toml", "bounds and settings by dataset, from a file"},
         {"portable", nullptr, "round, and store with gzip: larger, but it needs no plugin"},
         {"per", "AXIS", "--rel and --psnr take each index's own range; -1 is the last axis"},
         {"zeros", "keep|loose", "whether zeros come back as zeros (default: keep)"},
         fill_option(),
         include_option(),
         {"access", "WAY", "shape bricks for reading: boxes (the default), maps or series"},
         {"brick", "SHAPE", "the unit of random access: ZxYxX, or a length for each axis"},
         {"workers", "SOCKET", "leave the reading and coding to a cluster; cubelet.dask sets it"}}},
       {"Archiving",
        {{"n,dry-run", nullptr, "write nothing, and report the expected sizes"},
         {"verify", nullptr, "read each output back and compare it strictly before naming it"},
         {"remove", nullptr, "verify, and then delete the input"}}},
       raw_options(),
       batch_options()},
      "  cubelet compress run.h5 --rel 1e-3\n"
      "  cubelet compress run.nc --rel 1e-3 -d '/fields/T*=abs:0.01' -d /mask=lossless\n"
      "  cubelet compress scan.raw --shape 300x512x512 --type uint16 --abs 2\n"
      "  cubelet compress -r runs -o packed/ --policy policy.toml --mirror --update --remove\n"
      "  mpirun cubelet compress -r runs -o packed/ --psnr 60 --shard auto --update\n",
      compress};
}

}  // namespace cubelet::app
