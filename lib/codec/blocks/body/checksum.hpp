// XXH3 with its default secret, for a Team. The sums of its 1 KiB blocks do not depend on each
// other.
#pragma once

#include "codec/blocks/body/batch.hpp"

namespace cubelet {

class Checksum {
 public:
  static constexpr int kBlocksAtOnce = 256;
  struct Scratch {
    uint64_t sums[kBlocksAtOnce * 8];
    uint64_t lanes[8];
  };

  // Eight for each block.
  CUBELET_HOST_DEVICE static uint64_t* take_sums(const Pool& pool, uint64_t size) {
    return pool.take<uint64_t>(8 * divide_up<uint64_t>(size, 1024));
  }

  // `size` is above 16.
  CUBELET_HOST_DEVICE Checksum(const uint8_t* bytes, uint64_t size, const uint8_t* secret)
      : bytes_(bytes), size_(size), secret_(secret) {}

  template <class Team>
  CUBELET_HOST_DEVICE void sum_slice(Team& team, int slice, int slice_count, uint64_t* sums) const {
    const uint64_t count = has_blocks() ? whole_blocks() + 1 : 0;
    const uint64_t first = count * slice / slice_count;
    team.tasks(static_cast<int>(4 * (count * (slice + 1) / slice_count - first)),
               [&](int i) { add_block(first + i / 4, i % 4, sums + 8 * first + 2 * i); });
  }

  template <class Team>
  CUBELET_HOST_DEVICE uint64_t finish(Team& team, const uint64_t* sums, Scratch& scratch) const {
    team.items(8, [&](int lane) { scratch.lanes[lane] = first_state(lane); });
    for (uint64_t first = 0; first < whole_blocks(); first += kBlocksAtOnce) {
      const auto count = static_cast<int>(min<uint64_t>(whole_blocks() - first, kBlocksAtOnce));
      team.items(8 * count, [&](int i) { scratch.sums[i] = sums[8 * first + i]; });
      team.tasks(8, [&](int lane) {
        scratch.lanes[lane] = advanced(scratch.lanes[lane], lane, scratch.sums, count);
      });
    }
    return team.share([&] { return result(scratch.lanes, sums + 8 * whole_blocks()); });
  }

  // The last block is never counted as whole.
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t whole_blocks() const { return (size_ - 1) / 1024; }
  [[nodiscard]] CUBELET_HOST_DEVICE bool has_blocks() const { return size_ > 240; }

  CUBELET_HOST_DEVICE static uint64_t first_state(int lane) {
    constexpr uint64_t kStarts[8] = {
        0xc2b2ae3d,         kPrime,     0xc2b2ae3d27d4eb4f, 0x165667b19e3779f9,
        0x85ebca77c2b2ae63, 0x85ebca77, 0x27d4eb2f165667c5, kSmallPrime};
    return kStarts[lane];
  }

  // Past `count` whole blocks, which is at least one. This is the one serial chain.
  CUBELET_HOST_DEVICE uint64_t advanced(uint64_t state, int lane, const uint64_t* sums,
                                        int count) const {
    const uint64_t key = load_eight(secret_ + 128 + 8 * lane);
    // In halves, so that each turn waits for three instructions of a GPU's.
    const auto scrambled = [=](uint64_t sum, uint64_t addend) {
      const uint64_t mixed = sum ^ sum >> 47 ^ key;
      const uint64_t upper =
          multiply_add(static_cast<uint32_t>(mixed >> 32), kSmallPrime, addend >> 32);
      return multiply_add(static_cast<uint32_t>(mixed), kSmallPrime,
                          upper << 32 | (addend & 0xffffffff));
    };
    state += sums[lane];
    int i = 1;
    for (; i + 8 <= count; i += 8) {
      uint64_t next[8];
      CUBELET_UNROLL
      for (int k = 0; k < 8; ++k) next[k] = sums[8 * (i + k) + lane];
      CUBELET_UNROLL
      for (const uint64_t sum : next) state = scrambled(state, sum);
    }
    for (; i < count; ++i) state = scrambled(state, sums[8 * i + lane]);
    return scrambled(state, 0);
  }

  // From the lanes' states and the last block's sums.
  CUBELET_HOST_DEVICE uint64_t result(const uint64_t* states, const uint64_t* last) const {
    if (!has_blocks()) return size_ <= 128 ? of_short() : of_medium();
    uint64_t sum = size_ * kPrime;
    for (int i = 0; i < 8; i += 2)
      sum += fold(states[i] + last[i], states[i + 1] + last[i + 1], 11 + 8 * i);
    return avalanche(sum);
  }

  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t key_of_word(int stripe, int lane) const {
    return load_eight(secret_ + 8 * stripe + 8 * lane);
  }
  CUBELET_HOST_DEVICE static uint64_t product_of_halves(uint64_t word) {
    return (word & 0xffffffff) * (word >> 32);
  }

  // For two neighbouring lanes. The last block ends with the last 64 bytes.
  CUBELET_HOST_DEVICE void add_block(uint64_t block, int pair, uint64_t* sums) const {
    uint64_t first = 0;
    uint64_t second = 0;
    const auto add = [&](uint64_t at, int key) {
      const auto product = [&](uint64_t word, int lane) {
        return product_of_halves(word ^ load_eight(secret_ + key + 8 * lane));
      };
      const uint64_t a = load_eight(bytes_ + at + 16 * pair);
      const uint64_t b = load_eight(bytes_ + at + 16 * pair + 8);
      first += product(a, 2 * pair) + b;
      second += product(b, 2 * pair + 1) + a;
    };
    const auto stripes = static_cast<int>(min<uint64_t>((size_ - 1 - block * 1024) / 64, 16));
    if (stripes == 16) {
      CUBELET_UNROLL
      for (int stripe = 0; stripe < 16; ++stripe) add(block * 1024 + 64 * stripe, 8 * stripe);
    } else {
      for (int stripe = 0; stripe < stripes; ++stripe) add(block * 1024 + 64 * stripe, 8 * stripe);
      add(size_ - 64, 121);
    }
    sums[0] = first;
    sums[1] = second;
  }

 private:
  static constexpr uint64_t kPrime = 0x9e3779b185ebca87;
  static constexpr uint32_t kSmallPrime = 0x9e3779b1;

  CUBELET_HOST_DEVICE static uint64_t avalanche(uint64_t hash) {
    hash = (hash ^ hash >> 37) * 0x165667919e3779f9;
    return hash ^ hash >> 32;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t fold(uint64_t a, uint64_t b, int key) const {
    const __uint128_t product =
        __uint128_t{a ^ load_eight(secret_ + key)} * (b ^ load_eight(secret_ + key + 8));
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t mix(uint64_t at, int key) const {
    return fold(load_eight(bytes_ + at), load_eight(bytes_ + at + 8), key);
  }

  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t of_short() const {
    uint64_t sum = size_ * kPrime;
    for (uint32_t at = 0; 2 * uint64_t{at} < size_; at += 16) {
      sum +=
          mix(at, static_cast<int>(2 * at)) + mix(size_ - 16 - at, static_cast<int>(2 * at + 16));
    }
    return avalanche(sum);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t of_medium() const {
    uint64_t sum = size_ * kPrime;
    for (int at = 0; at < 128; at += 16) sum += mix(at, at);
    sum = avalanche(sum);
    for (int at = 128; at + 16 <= static_cast<int>(size_); at += 16) sum += mix(at, at - 125);
    return avalanche(sum + mix(size_ - 16, 119));
  }

  const uint8_t* bytes_;
  uint64_t size_;
  const uint8_t* secret_;
};

struct SumStripesStep {
  static constexpr int kThreads = 128;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch&) {
    const int slices = batch.slice_count();
    const BrickJob& job = batch.jobs[index / slices];
    if (job.bytes == nullptr || batch.has_failed(team, index / slices)) return;
    Checksum(job.bytes, job.size_bytes - kChecksumBytes, batch.secret)
        .sum_slice(team, index % slices, slices, batch.bricks[index / slices].stripe_sums);
  }
};

// Writes each brick's checksum, or tests it.
template <bool kWrites>
struct ChecksumStep {
  static constexpr int kThreads = 1024;
  using Scratch = Checksum::Scratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int brick, Scratch& scratch) {
    const BrickJob& job = batch.jobs[brick];
    if (job.bytes == nullptr || (!kWrites && batch.has_failed(team, brick))) return;
    const uint64_t size = job.size_bytes - kChecksumBytes;
    const uint64_t sum = Checksum(job.bytes, size, batch.secret)
                             .finish(team, batch.bricks[brick].stripe_sums, scratch);
    team.items(kChecksumBytes, [&](int i) {
      const auto byte = static_cast<uint8_t>(sum >> 8 * i);
      if (kWrites) job.bytes[size + i] = byte;
      if (!kWrites && job.bytes[size + i] != byte) batch.fail(brick, "its checksum does not match");
    });
  }
};

}  // namespace cubelet
