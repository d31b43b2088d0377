#include "formats/io/seal.hpp"

#include <endian.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "base/buffer.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

// A trailer is little-endian 64-bit words: a stamp and its magic word, if it has one; an offset and
// a size for each run of bricks; then these.
enum Footer { kRunCount, kVersion, kHash, kMagic, kFooterWords };

constexpr uint64_t kMagicWord = 0x0a4c4145534c4243;       // "CBLSEAL\n"
constexpr uint64_t kStampWord = 0x0a324d52464c4243;       // "CBLFRM2\n"
constexpr uint64_t kShortStampWord = 0x0a4d4f52464c4243;  // "CBLFROM\n"
constexpr uint64_t kSealVersion = 1;
constexpr int kMagicSlackBits = 2;  // a magic word this nearly right is a damaged one
constexpr uint64_t kWordBytes = sizeof(uint64_t);
constexpr uint64_t kRunBytes = 2 * kWordBytes;
constexpr uint64_t kFooterBytes = kFooterWords * kWordBytes;
static_assert(kFooterBytes == kSmallestSeal);
constexpr uint64_t kReadBytes = 256 << 10;

template <size_t kCount>
std::array<uint64_t, kCount> read_words(const File& file, uint64_t offset) {
  std::array<uint64_t, kCount> words{};
  file.read(offset, std::as_writable_bytes(std::span(words)));
  for (uint64_t& word : words) word = le64toh(word);
  return words;
}

void append_words(File& file, std::vector<uint64_t> words) {
  for (uint64_t& word : words) word = htole64(word);
  file.write(file.size(), std::as_bytes(std::span(words)));
}

// One that lies within [first, end), and ends there.
std::optional<Stamp> stamp_before(const File& file, uint64_t first, uint64_t end) {
  if (end - first < kShortStampBytes || end > file.size()) return std::nullopt;
  const auto [second, third, magic] = read_words<3>(file, end - kShortStampBytes);
  if (magic == kShortStampWord) return Stamp{0, second, third};
  if (magic != kStampWord || end - first < kStampBytes) return std::nullopt;
  return read_words<3>(file, end - kStampBytes);
}

// Of bytes [0, end), less the runs, which are in order.
uint64_t hash_around(const File& file, std::vector<Extent> runs, uint64_t end) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  runs.push_back({end, 0});
  Buffer buffer;
  uint64_t offset = 0;
  for (const Extent& run : runs) {
    for (; offset < run.offset; offset += kReadBytes) {
      const auto bytes = buffer.take(std::min(kReadBytes, run.offset - offset));
      file.read(offset, bytes);
      XXH3_64bits_update(state.get(), bytes.data(), bytes.size());
    }
    offset = run.offset + run.size;
  }
  return XXH3_64bits_digest(state.get());
}

}  // namespace

const char* name_of(SealState state) {
  if (state == SealState::kAbsent) return "unsealed";
  return state == SealState::kIntact ? "sealed" : "broken";
}

Seal check_seal(const File& file) {
  const uint64_t size = file.size();
  if (size < kFooterBytes) return {SealState::kAbsent, size};
  const uint64_t footer_offset = size - kFooterBytes;
  const auto footer = read_words<kFooterWords>(file, footer_offset);
  if (std::popcount(footer[kMagic] ^ kMagicWord) > kMagicSlackBits) {
    return {SealState::kAbsent, size};
  }
  const Seal broken{SealState::kBroken, size};
  if (footer[kMagic] != kMagicWord || footer[kRunCount] > footer_offset / kRunBytes) return broken;

  const uint64_t body_bytes = footer_offset - footer[kRunCount] * kRunBytes;
  std::vector<Extent> runs;
  uint64_t reached = 0;
  for (uint64_t entry = body_bytes; entry < footer_offset; entry += kRunBytes) {
    const auto [offset, length] = read_words<2>(file, entry);
    if (offset < reached || offset > body_bytes || length == 0 || length > body_bytes - offset) {
      return broken;
    }
    runs.push_back({offset, length});
    reached = offset + length;
  }
  if (hash_around(file, runs, footer_offset + kHash * kWordBytes) != footer[kHash]) return broken;
  if (footer[kVersion] != kSealVersion) {
    throw Failure("its seal is of version {}, which is unknown; upgrade cubelet", footer[kVersion]);
  }
  if (const auto stamp = stamp_before(file, reached, body_bytes)) {
    const uint64_t stamp_bytes = stamp->front() == 0 ? kShortStampBytes : kStampBytes;
    return {SealState::kIntact, body_bytes - stamp_bytes, runs, stamp};
  }
  return {SealState::kIntact, body_bytes, runs};
}

std::optional<Stamp> claimed_stamp(const File& file) {
  const uint64_t size = file.size();
  if (size < kFooterBytes) return std::nullopt;
  const auto footer = read_words<kFooterWords>(file, size - kFooterBytes);
  const uint64_t room = size - kFooterBytes;
  if (footer[kMagic] != kMagicWord || footer[kRunCount] > room / kRunBytes) return std::nullopt;
  return stamp_before(file, 0, room - footer[kRunCount] * kRunBytes);
}

bool has_stamp_at(const File& file, uint64_t offset) {
  return stamp_before(file, offset, offset + kStampBytes) ||
         stamp_before(file, offset, offset + kShortStampBytes);
}

uint64_t end_of_seal_at(const File& file, uint64_t offset) {
  const uint64_t size = file.size();
  for (; offset + kWordBytes <= size; offset += kWordBytes) {
    if (read_words<1>(file, offset)[0] == kMagicWord) return offset + kWordBytes;
  }
  return size;
}

void append_seal(File& file, std::vector<Extent> bricks, std::optional<Stamp> stamp) {
  std::ranges::sort(bricks, {}, &Extent::offset);
  std::vector<Extent> runs;
  for (const Extent& brick : bricks) {
    if (!runs.empty() && runs.back().offset + runs.back().size == brick.offset) {
      runs.back().size += brick.size;
    } else {
      runs.push_back(brick);
    }
  }
  std::vector<uint64_t> words;
  if (stamp) words = {(*stamp)[0], (*stamp)[1], (*stamp)[2], kStampWord};
  for (const Extent& run : runs) words.insert(words.end(), {run.offset, run.size});
  words.insert(words.end(), {runs.size(), kSealVersion});
  append_words(file, words);
  append_words(file, {hash_around(file, runs, file.size()), kMagicWord});
}

}  // namespace cubelet
