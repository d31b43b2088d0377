#include "formats/transcode/compress_file.hpp"

#include <algorithm>

#include "app/commands.hpp"
#include "app/convert.hpp"
#include "app/options.hpp"
#include "app/values.hpp"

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

std::optional<int64_t> per_axis_of(const Arguments& arguments,
                                   const formats::CompressOptions& options) {
  const auto text = arguments.one("per");
  if (!text) return std::nullopt;
  const auto takes_range = [](const std::optional<Bound>& bound) {
    return bound && (bound->kind == BoundKind::kRel || bound->kind == BoundKind::kPsnr);
  };
  if (!takes_range(options.bound) &&
      std::ranges::none_of(options.patterns, takes_range, &formats::Pattern::bound)) {
    throw UsageError("--per sets the range of --rel or --psnr, and neither is given");
  }
  return parse_axis("--per", *text);
}

int compress(const Arguments& arguments) {
  formats::CompressOptions options{bound_of(arguments),
                                   patterns_of(arguments, /*with_bounds=*/true),
                                   fills_of(arguments), brick_of(arguments), arguments.has("fast")};
  options.per_axis = per_axis_of(arguments, options);
  options.keep_zeros = parse_zeros("--zeros", arguments.one("zeros").value_or("keep"));
  options.access = parse_access("--access", arguments.one("access").value_or("boxes"));
  const auto has_bound = [](const formats::Pattern& pattern) { return pattern.bound.has_value(); };
  if (!options.bound &&
      (options.patterns.empty() || !std::ranges::all_of(options.patterns, has_bound))) {
    throw UsageError(
        "no bound is given; use --abs, --rel, --pointwise, --psnr, --ratio or --lossless");
  }
  if (const auto output = arguments.one("output");
      output && formats::extension_of(*output) == "npy") {
    throw UsageError("-o: a compressed file is HDF5, so '{}' would be misnamed", *output);
  }
  const auto write = [&](const formats::Input& input, formats::PendingFile& output,
                         const Codec& codec, const formats::Observer& observer) {
    return formats::compress_file(input, output, options, codec, observer);
  };
  return convert_files(arguments, {Direction::kCompress, input_options_of(arguments), write});
}

}  // namespace

Command compress_command() {
  return {"compress",
          "IN... [-o OUT] BOUND [OPTION]...",
          "Compress the volumes of HDF5, .npy or raw files, and copy all else",
          {bound_options(),
           {"Options",
            {{"o,output", "OUT", "a file, or DIR/ to mirror the inputs (default: NAME.cbl.EXT)"},
             {"d,dataset", "PATTERN", "only these datasets; PATTERN=KIND:VALUE sets their bound"},
             {"fast", nullptr, "try only the wavelet: faster, and about 1.4 times as large"},
             {"per", "AXIS", "--rel and --psnr take each index's own range; -1 is the last axis"},
             {"zeros", "keep|loose", "whether zeros come back as zeros (default: keep)"},
             fill_option(),
             {"access", "WAY", "shape bricks for reading: boxes (the default), maps or series"},
             {"brick", "SHAPE", "the unit of random access: ZxYxX, or a length for each axis"}}},
           raw_options(),
           batch_options()},
          "  cubelet compress run.h5 --rel 1e-3\n"
          "  cubelet compress run.nc --rel 1e-3 -d '/fields/T*=abs:0.01' -d /mask=lossless\n"
          "  cubelet compress scan.raw --shape 300x512x512 --type uint16 --abs 2\n"
          "  mpirun cubelet compress -r runs -o packed/ --psnr 60 --shard auto --skip-existing\n",
          compress};
}

}  // namespace cubelet::app
