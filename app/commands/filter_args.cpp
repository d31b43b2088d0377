#include <fmt/format.h>

#include "app/cli/options.hpp"
#include "app/commands/commands.hpp"
#include "formats/hdf5/library/filter_id.hpp"
#include "formats/hdf5_filter/filter_settings.hpp"
#include "formats/io/json.hpp"

namespace cubelet::app {
namespace {

namespace h5 = h5;

int filter_args(const Arguments& arguments) {
  if (!arguments.files().empty()) throw UsageError("filter-args takes a bound, and no file");
  const std::optional<Bound> bound = bound_of(arguments);
  if (!bound) throw UsageError("no bound is given; use --abs, --pointwise or --lossless");
  const std::vector<Real> fills = fills_of(arguments);
  if (fills.size() > 1) throw UsageError("--fill: the filter takes one missing value");
  const Request request{.bound = *bound,
                        .speed = speed_of(arguments).value_or(Speed::kDefault),
                        .bound_only = arguments.has("bound-only")};
  h5::FilterValues values;
  try {
    values =
        h5::filter_values(request, fills.empty() ? std::nullopt : std::optional<double>(fills[0]));
  } catch (const Error& error) {
    throw UsageError("--{}: {}", bound->name(), error.what());
  }
  // h5repack also wants a flag, 0 for a filter that must run, and the count.
  const std::string h5repack =
      fmt::format("UD={},0,{},{}", h5::kCubeletFilter, values.size(), fmt::join(values, ","));
  const std::string nccopy = fmt::format("{},{}", h5::kCubeletFilter, fmt::join(values, ","));
  const std::optional<std::string> tool = arguments.one("for");
  if (tool && *tool != "h5repack" && *tool != "nccopy") {
    throw UsageError("--for: '{}' is not h5repack or nccopy", *tool);
  }
  if (arguments.has("json")) {
    Json json;
    json.set<uint64_t>("id", h5::kCubeletFilter).set("values", Dims(values.begin(), values.end()));
    fmt::print("{}\n", json.set("h5repack", h5repack).set("nccopy", nccopy).dump());
  } else if (tool) {
    fmt::print("{}\n", *tool == "nccopy" ? nccopy : h5repack);
  } else {
    fmt::print("h5repack -f DATASET:{} IN OUT\nnccopy -F VARIABLE,{} IN OUT\n", h5repack, nccopy);
  }
  return 0;
}

}  // namespace

Command filter_args_command() {
  return {
      "filter-args",
      "--abs E | --pointwise E | --lossless [OPTION]...",
      "Print the numbers with which h5repack and nccopy write to a bound",
      {bound_options(),
       speed_options(),
       {"Options",
        {{"fill", "VALUE", "the variable's _FillValue, which nccopy hides from the filter"},
         {"for", "h5repack|nccopy", "print only that program's argument"}}}},
      "  export HDF5_PLUGIN_PATH=$(cubelet plugin-path)${HDF5_PLUGIN_PATH:+:$HDF5_PLUGIN_PATH}\n"
      "  h5repack -f /T:$(cubelet filter-args --abs 0.01 --for h5repack) run.h5 small.h5\n"
      "  nccopy -F T,$(cubelet filter-args --abs 0.01 --for nccopy) run.nc small.nc\n",
      filter_args};
}

}  // namespace cubelet::app
