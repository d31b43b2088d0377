// Learning, before a batch writes anything, what its files link to and what a policy matches.
#pragma once

#include "app/convert_file.hpp"
#include "formats/archive/settlement.hpp"

namespace cubelet::app {

// Opens every input. Under --remove it also opens those of other shards, and the other files in the
// inputs' folders and in the folders just above those.
formats::Settlement plan_settlement(const Arguments& arguments, const JobList& list,
                                    const Conversion& conversion, bool removes);

}  // namespace cubelet::app
