// A second decoder, written from docs/format-v1.md alone and in its order. It shares no code with
// lib/, and is meant to be read beside the text, not to be fast.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace plain {

struct Damaged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct NewerFormat : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The names of the parts of the format that a brick made use of.
using Features = std::set<std::string>;

// The whole frame, as the HDF5 filter returns it.
std::vector<std::byte> decode(std::span<const std::byte> brick, Features& used);

}  // namespace plain
