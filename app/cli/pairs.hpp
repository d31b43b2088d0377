// The jobs of `compare -r`: each file of one folder with its counterpart in another.
#pragma once

#include "app/cli/inputs.hpp"

namespace cubelet::app {

// What is absent is a job with a problem. With --strict every file, link and folder counts, on
// either side; without it, the original's files of arrays do.
FileJobs list_pairs(const Arguments& arguments, const std::string& original,
                    const std::string& other);

}  // namespace cubelet::app
