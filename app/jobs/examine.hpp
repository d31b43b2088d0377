// Looking into a compressed file without its original.
#pragma once

#include <array>

#include "api/brick.hpp"
#include "app/jobs/budget.hpp"
#include "app/jobs/outcome.hpp"

namespace cubelet::app {

struct Survey : Footprint {
  // These are for compressed datasets.
  uint64_t brick_count = 0;
  uint64_t unshrunk_bytes = 0;  // of chunks that other programs have stored exactly
  int format_version = 0;       // the newest among the bricks
  std::array<uint64_t, kModeNames.size()> blocks_by_mode{};
  std::vector<Damage> damage{};
};

// Checks every brick's checksum, and decodes no values.
Survey survey_of(const Container& input, const Entry& entry);

// Throws Failure if bytes that are no intact seal stand where a compressed file had one.
void refuse_spoilt_seal(const Container& input);

// Decodes every brick, and lists the bad ones.
FileOutcome verify_file(const Container& input, const Codec& codec, Budget::Share& share,
                        const Observer& observer);

}  // namespace cubelet::app
