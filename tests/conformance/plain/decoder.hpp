// A second decoder, which follows docs/format.md and the pages beside it. It shares no code with
// lib/, and is meant to be read beside the text, not to be fast.
#pragma once

#include <span>

#include "conformance/plain/reader.hpp"

namespace plain {

struct NewerFormat : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The whole chunk, as the HDF5 filter returns it.
Bytes decode(std::span<const std::byte> brick, Features& used);

}  // namespace plain
