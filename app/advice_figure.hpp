// Draws ratio against bound, and a plane with its error.
#pragma once

#include "formats/io/png.hpp"
#include "formats/transcode/advice.hpp"

namespace cubelet::app {

// The advice has a plane.
formats::Picture draw_advice(const std::string& title, const formats::Advice& advice);

}  // namespace cubelet::app
