// The trailer that vouches for every byte of a file outside its bricks. See docs/files.md.
#pragma once

#include <vector>

#include "formats/io/file.hpp"

namespace cubelet::formats {

struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

enum class SealState { kAbsent, kIntact, kBroken };

struct Seal {
  SealState state = SealState::kAbsent;
  uint64_t body_bytes = 0;  // the file's length without its trailer
};

inline constexpr const char* kUnsealedWarning =
    "it is unsealed, so only compressed values can be checked; another program wrote or edited it, "
    "or its end is cut off";

const char* name_of(SealState state);

// Reads all of the file but its bricks. Throws Failure for a seal of a later version.
Seal check_seal(const File& file);

// `bricks` do not overlap, and are left out of the hash: each has a checksum of its own.
void append_seal(File& file, std::vector<Extent> bricks);

}  // namespace cubelet::formats
