// Learning, before a batch writes anything, what its files link to and what a policy matches.
#pragma once

#include "app/archive/settlement.hpp"
#include "app/commands/convert_file.hpp"

namespace cubelet::app {

// Opens every input. Under --remove it also opens those of other shards, and the other files in the
// inputs' folders, in the folders just above those, and in the outputs' folders.
Settlement plan_settlement(const Arguments& arguments, const FileJobs& list,
                           const Conversion& conversion, bool removes);

}  // namespace cubelet::app
