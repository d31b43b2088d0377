// What compress and decompress do alike to a batch: its folders, its files, and what follows them.
#pragma once

#include "app/commands/convert_file.hpp"

namespace cubelet::app {

// Returns the exit status.
int convert_files(const Arguments& arguments, const Conversion& conversion);

// --mirror, --update, --skip-existing and --shard
OptionGroup batch_options();

}  // namespace cubelet::app
