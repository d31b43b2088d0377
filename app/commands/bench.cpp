#include <algorithm>

#include "api/bench.hpp"
#include "app/cli/options.hpp"
#include "app/cli/text.hpp"
#include "app/commands/commands.hpp"
#include "app/commands/one_volume.hpp"
#include "app/jobs/array_difference.hpp"

namespace cubelet::app {
namespace {

constexpr Bound kDefaultBound{BoundKind::kRel, 1e-3};
constexpr uint64_t kCpuEdge = 256;
constexpr uint64_t kGpuEdge = 768;

// The last axes, with any others folded into the first of them.
Dims folded(const Dims& shape, size_t rank) {
  Dims lengths(shape.end() - static_cast<ptrdiff_t>(std::min(rank, shape.size())), shape.end());
  lengths.front() *= product(shape) / product(lengths);
  return lengths;
}

BenchVolume load(const Container& input, const Entry& entry, const Codec& codec) {
  Dims volume = folded(entry.own_shape(), 3);
  volume.insert(volume.begin(), 3 - volume.size(), 1);  // an image is one plane
  if (entry.element->complex) volume.back() *= 2;
  return {*entry.element,
          {volume[0], volume[1], volume[2]},
          read_values(*input.reader(entry, codec), *entry.element, Slab::whole(entry.shape)),
          folded(entry.shape, kRank)};
}

void run_bench(const Codec& codec, const BenchVolume& volume, const Request& request,
               Report& report) {
  const Bound bound = request.bound;
  const std::vector<uint64_t>& fills = request.declared.fills;
  if (fills.size() > kMaxFills) {
    throw Failure("more than {} missing values are declared", kMaxFills);
  }
  double worst_error = 0;
  const auto check = [&](const std::vector<std::byte>& decoded, double error_limit) {
    Difference difference(volume.element, fills, tolerance_of({bound, error_limit, {}}));
    difference.add(volume.bytes, decoded);
    if (difference.beyond_count() + difference.missing_changed_count() > 0) {
      throw Failure("the round trip broke the bound, which is a fault in cubelet");
    }
    worst_error = static_cast<double>(difference.worst_error());
  };
  const Timings timings = time_codec(codec, volume, request, check);

  const Dims shape = volume.element.complex ? volume.element.without_parts(volume.array_shape)
                                            : Dims(volume.shape.begin(), volume.shape.end());
  report.lines = {
      fmt::format("{} {} ({}) on {}, {}", volume.element.name(), shape_text(shape),
                  size_text(volume.bytes.size()), timings.device,
                  counted(timings.threads, "thread")),
      fmt::format(
          "ratio {:.2f}, {:.2f} with --fast, {:.2f} with --turbo; worst error {:.6g}; holds: {}",
          timings.ratios[0], timings.ratios[1], timings.ratios[2], worst_error,
          guarantee_text({bound, timings.error_limit, {}}))};
  Json speeds;
  for (const auto& [stage, speed] : timings.gb_per_s) {
    report.lines.push_back(fmt::format("  {:<23}{:9.3f} GB/s", stage, speed));
    speeds.set(stage.c_str(), speed);
  }
  report.json.set("type", volume.element.name()).set("shape", shape);
  report.json.set("device", timings.device).set("threads", static_cast<uint64_t>(timings.threads));
  report.json.set("error_limit", timings.error_limit).set("max_error", worst_error);
  report.json.set("ratio", timings.ratios[0]).set("ratio_fast", timings.ratios[1]);
  report.json.set("ratio_turbo", timings.ratios[2]).set("gb_per_s", speeds);
}

int bench(const Arguments& arguments) {
  const std::vector<std::string>& files = arguments.files();
  if (files.size() > 1) throw UsageError("bench takes one file at most");
  const Request asked{.bound = bound_of(arguments).value_or(kDefaultBound),
                      .bound_only = arguments.has("bound-only")};
  const InputOptions options = input_options_of(arguments);
  const auto patterns = patterns_of(arguments);
  const auto declared_fills = fills_of(arguments);
  const auto run = [&](Task& task) {
    const FileJob& job = task.job;
    FileResult& result = task.result;
    const Codec& codec = task.codec();
    if (files.empty()) {
      const BenchVolume waves = make_waves(times_a_gpu(codec) ? kGpuEdge : kCpuEdge);
      return run_bench(codec, waves, asked, result.report);
    }
    const auto input = open_input(job.input, options);
    const Entry& entry = largest_volume(*input, patterns);
    result.report.json.set("dataset", entry.name);
    within(entry.label(), [&] {
      Request request = asked;
      request.declared.fills = input->missing_values(entry, declared_fills).fills;
      run_bench(codec, load(*input, entry, codec), request, result.report);
    });
  };
  FileJobs list;
  list.jobs.emplace_back().input = files.empty() ? "(built-in volume)" : files[0];
  return run_batch(arguments, list, run);
}

}  // namespace

Command bench_command() {
  return {"bench",
          "[FILE] [BOUND] [OPTION]...",
          "Measure ratio, and speed by stage, on a file's largest volume or a built-in one",
          {bound_options(),
           {"Options", {dataset_option(), fill_option(), bound_only_option()}},
           raw_options()},
          "  cubelet bench                       --rel 1e-3 on a volume of its own\n"
          "  cubelet bench run.h5 --abs 0.01 --device cuda --json\n",
          bench};
}

}  // namespace cubelet::app
