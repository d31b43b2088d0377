#include "app/jobs/decompress_file.hpp"

#include "app/archive/stamp.hpp"
#include "app/cli/options.hpp"
#include "app/cli/values.hpp"
#include "app/commands/commands.hpp"
#include "app/commands/convert.hpp"

namespace cubelet::app {
namespace {

std::optional<Region> region_of(const Arguments& arguments) {
  const auto ranges = arguments.one("region");
  const auto coarse = arguments.one("coarse");
  if (arguments.has("fill") && !coarse)
    throw UsageError("--fill names a value that --coarse leaves out, and that is not given");
  if (!ranges && !coarse) return std::nullopt;
  Region region = ranges ? parse_region("--region", *ranges) : Region{};
  if (coarse) region.coarseness = parse_coarseness("--coarse", *coarse);
  if (!arguments.has("output")) {
    throw UsageError("--{} needs -o, so that a part never takes the name of the whole",
                     ranges ? "region" : "coarse");
  }
  return region;
}

int decompress(const Arguments& arguments) {
  DecompressOptions options;
  options.patterns = patterns_of(arguments);
  options.restore_filters = !arguments.has("no-filters");
  options.record_loss = !arguments.has("no-record");
  options.region = region_of(arguments);
  options.fills = fills_of(arguments);
  const auto options_for = [&](const FileJob& job) {
    DecompressOptions own = options;
    own.format = job.format;
    return own;
  };
  const auto write = [&](const Container& input, PendingFile& output, Task& task) {
    return decompress_file(input, output, options_for(task.job), task.codec(), task.share,
                           task.observer);
  };
  const auto stamp = [&](const Container& input, const FileJob& job, const auto& taken_in) {
    return stamp_of(input, options_for(job), taken_in);
  };
  return convert_files(arguments, {.direction = Direction::kDecompress,
                                   .input = {{}, arguments.has("salvage")},
                                   .write = write,
                                   .stamp = stamp,
                                   .patterns = options.patterns,
                                   .writes_whole = !options.region && options.patterns.empty()});
}

}  // namespace

Command decompress_command() {
  return {
      "decompress",
      "IN... [-o OUT] [OPTION]...",
      "Restore compressed files, or extract a part as HDF5, .npy or raw values",
      {{"Options",
        {{"o,output", "OUT", "a file (.npy and .raw hold one array), or DIR/ to mirror"},
         dataset_option(),
         {"region", "RANGES", "only Z0:Z1,Y0:Y1,X0:X1, from 0, ends left out; Z0:Z1:STEP too"},
         {"coarse", "2|4|8", "a view that many times shorter along each axis, of means"},
         fill_option(),
         {"no-filters", nullptr, "do not restore gzip and other lossless filters"},
         {"no-record", nullptr, "leave out cubelet_loss, the attribute that says what was lost"},
         {"salvage", nullptr, "recover what a damaged file still holds, and list the rest"}}},
       batch_options()},
      "  cubelet decompress run.cbl.h5\n"
      "  cubelet decompress run.cbl.h5 -d /fields/T --region 0:64,:,128:256 -o part.npy\n"
      "  cubelet decompress scan.cbl.h5 --coarse 8 -o overview.h5\n"
      "  cubelet decompress -r packed -o restored/ --mirror\n",
      decompress};
}

}  // namespace cubelet::app
