// The options that several commands share, and what they stand for.
#pragma once

#include "app/cli/arguments.hpp"
#include "app/jobs/budget.hpp"
#include "app/jobs/pattern.hpp"
#include "formats/registry.hpp"

namespace cubelet::app {

// Every command takes these.
OptionGroup common_options();
// Throws UsageError for a mistyped value, even where the command has no use for it.
void check_common_options(const Arguments& arguments);
std::string device_of(const Arguments& arguments);
Resources resources_of(const Arguments& arguments);
// May start CUDA, so it is for worker processes alone.
Codec open_codec(const Arguments& arguments);

OptionGroup bound_options();
// Throws UsageError for two bounds.
std::optional<Bound> bound_of(const Arguments& arguments);

// --fast, --turbo and --bound-only.
OptionGroup speed_options();
Option bound_only_option();
// Nothing if none is asked for. Throws UsageError for two speeds.
std::optional<Speed> speed_of(const Arguments& arguments);

OptionGroup raw_options();
InputOptions input_options_of(const Arguments& arguments);

// "-d PATTERN", for commands whose patterns carry no bounds.
Option dataset_option();
std::vector<Pattern> patterns_of(const Arguments& arguments, bool with_bounds = false);

Option fill_option();
std::vector<Real> fills_of(const Arguments& arguments);

}  // namespace cubelet::app
