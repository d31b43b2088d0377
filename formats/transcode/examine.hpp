// Looking into a compressed file without its original.
#pragma once

#include <array>

#include "formats/io/seal.hpp"
#include "formats/transcode/budget.hpp"
#include "formats/transcode/outcome.hpp"

namespace cubelet::formats {

struct Survey {
  uint64_t stored_bytes = 0;
  Dims chunk;  // empty unless it is chunked
  std::vector<std::string> filters;
  // The rest is for compressed datasets.
  uint64_t brick_count = 0;
  uint64_t unshrunk_bytes = 0;  // of chunks that other programs have stored exactly
  std::optional<size_t> frame_axis;
  int format_version = 0;  // the newest among the bricks
  std::array<uint64_t, kModeNames.size()> blocks_by_mode{};
  std::vector<Damage> damage;
};

// Checks every brick's checksum, and decodes no values.
Survey survey(const Input& input, const Entry& entry);

SealState seal_state(const Input& input);

// The length of an HDF5 file without its seal.
uint64_t body_bytes(const Input& input);
// Bytes after the HDF5 data that are not an intact seal.
uint64_t trailing_bytes(const Input& input);
// Throws Failure if such bytes stand where a compressed file had its seal.
void refuse_spoilt_seal(const Input& input);

// Decodes every brick, and lists the bad ones.
Outcome verify_file(const Input& input, const Codec& codec, Budget::Share& share,
                    const Observer& observer);

}  // namespace cubelet::formats
