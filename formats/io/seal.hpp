// The trailer that vouches for every byte of a file outside its bricks. See docs/files.md.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "formats/io/file.hpp"

namespace cubelet {

struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Stands for what a file was made from. See archive/stamp.hpp. Stamps of release 0.2 lack the first
// word, which then reads as 0.
using Stamp = std::array<uint64_t, 3>;

enum class SealState { kAbsent, kIntact, kBroken };

struct Seal {
  SealState state = SealState::kAbsent;
  uint64_t body_bytes = 0;  // the file's length without its trailer
  // These two are known only if it is intact.
  std::vector<Extent> runs{};
  std::optional<Stamp> stamp{};
};

// Without bricks: the footer alone, or a stamp too.
inline constexpr uint64_t kSmallestSeal = 32;
inline constexpr uint64_t kStampBytes = 32;
inline constexpr uint64_t kShortStampBytes = 24;

inline constexpr const char* kUnsealedWarning =
    "it is unsealed, so only compressed values can be checked; another program wrote or edited it, "
    "or its end is cut off";

const char* name_of(SealState state);

// Reads all of the file but its bricks. Throws Failure for a seal of a later version.
Seal check_seal(const File& file);

// Reads only the file's end, and so does not know whether the seal is intact.
std::optional<Stamp> claimed_stamp(const File& file);

// True if a seal began at `offset` with a stamp, whatever has become of its end.
bool has_stamp_at(const File& file, uint64_t offset);

// Where a seal that begins at `offset` with a stamp ends, whether it is intact or not.
uint64_t end_of_seal_at(const File& file, uint64_t offset);

// `bricks` do not overlap, and are left out of the hash: each has a checksum of its own.
void append_seal(File& file, std::vector<Extent> bricks, std::optional<Stamp> stamp = {});

}  // namespace cubelet
