// docs/format-turbo.md
#pragma once

#include "conformance/plain/reader.hpp"
#include "conformance/plain/values.hpp"

namespace plain::v3 {

// `in` is just past the envelope, and began at the brick's start.
Values read_turbo(Reader& in, const Description& brick, Features& used);

// "A run" and "The wavelet": from `busy` to the end of the runs. Returns a cube of 32^3.
std::vector<int16_t> read_uppers(Reader& in, const Point& shape, bool flat, bool curved,
                                 Features& used);

}  // namespace plain::v3
