// A cluster's worker: it reads and codes boxes of the datasets that another process compresses.
#pragma once

#include "formats/io/channel.hpp"

namespace cubelet::app {

// Answers tasks, one at a time, until the channel ends. `device` and `threads` are as for a Codec.
void serve_tasks(Channel& channel, const std::string& device, int threads);

}  // namespace cubelet::app
