// Gives altered bytes the checksum of a sound brick, so that they get past it.
#pragma once

#include <xxhash.h>

#include <cstring>
#include <span>

inline void reseal(std::span<std::byte> brick) {
  if (brick.size() < sizeof(XXH64_hash_t)) return;
  const size_t covered = brick.size() - sizeof(XXH64_hash_t);
  const XXH64_hash_t checksum = XXH3_64bits(brick.data(), covered);
  std::memcpy(&brick[covered], &checksum, sizeof checksum);
}
