// Draws ratio against bound, and a plane with its error.
#pragma once

#include "app/figures/png.hpp"
#include "app/jobs/advice/advice.hpp"

namespace cubelet::app {

// The advice has a plane.
Picture draw_advice(const std::string& title, const Advice& advice);

}  // namespace cubelet::app
