// The other files whose values go into an output.
#pragma once

#include "app/jobs/pattern.hpp"

namespace cubelet::app {

// Empty unless a pattern picks a virtual or externally stored dataset. Then it has every file that
// the input links to, and all that those link to in their turn.
std::vector<std::string> files_taken_in(const Container& input,
                                        const std::vector<Pattern>& patterns);

}  // namespace cubelet::app
