#include "formats/chunk/brick_origins.hpp"

#include <xxhash.h>

#include <map>
#include <tuple>

#include "formats/chunk/process_lock.hpp"

namespace cubelet {
namespace {

constexpr uint64_t kBudgetBytes = uint64_t{32} << 20;
constexpr size_t kMostOrigins = 4096;

// Of the first frame, which is enough to pick the brick to try.
uint64_t hash_within(const BrickHeader& header, ByteSpan chunk) {
  const Chunk& whole = header.chunk;
  const int64_t size = size_of(header.type);
  const int64_t run = whole.frame_run > 0 ? whole.frame_run : whole.shape.count();
  uint64_t hash = 0;
  for (int64_t z = 0; z < header.shape.z; ++z) {
    for (int64_t y = 0; y < header.shape.y; ++y) {
      const int64_t row = (z * whole.shape.y + y) * whole.shape.x;
      for (int64_t at = row; at < row + header.shape.x;) {
        const int64_t count = std::min(row + header.shape.x - at, run - at % run);
        const int64_t place = at / run * run * whole.frame_count + at % run;
        hash = XXH3_64bits_withSeed(&chunk[place * size], count * size, hash);
        at += count;
      }
    }
  }
  return hash;
}

auto geometry_of(const BrickHeader& header) {
  const Chunk& chunk = header.chunk;
  return std::tuple(header.shape.z, header.shape.y, header.shape.x, chunk.shape.y, chunk.shape.x,
                    chunk.frame_count, chunk.frame_run);
}

}  // namespace

void BrickOrigins::note_decoded(ByteSpan brick, ByteSpan chunk) {
  const BrickHeader header = read_brick_header(brick);
  if (header.shapeless || brick.size() > kBudgetBytes) return;
  auto origin = std::make_shared<const Origin>(
      Origin{header, hash_within(header, chunk), {brick.begin(), brick.end()}});
  const auto lock = process_lock();
  origins_.push_front(std::move(origin));
  kept_bytes_ += brick.size();
  while (kept_bytes_ > kBudgetBytes || origins_.size() > kMostOrigins) {
    kept_bytes_ -= origins_.back()->brick.size();
    origins_.pop_back();
  }
}

void BrickOrigins::note_loss(Bound bound, ByteSpan chunk) {
  constexpr size_t kMostLosses = size_t{1} << 20;
  if (bound.value == 0) return;
  const uint64_t hash = XXH3_64bits(chunk.data(), chunk.size());
  const auto lock = process_lock();
  if (losses_.size() >= kMostLosses) losses_.erase(losses_.begin());
  Loss& loss = losses_[hash];
  if (bound.value > loss.limit) loss = {bound.value, bound.kind == BoundKind::kPointwise};
}

std::optional<Loss> BrickOrigins::loss_of(ByteSpan chunk) const {
  const uint64_t hash = XXH3_64bits(chunk.data(), chunk.size());
  const auto lock = process_lock();
  const auto found = losses_.find(hash);
  return found != losses_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Bytes> BrickOrigins::find(const ChunkFormat& format, ByteSpan chunk) const {
  auto lock = process_lock();
  const auto origins = origins_;
  lock.unlock();
  constexpr int kMostTries = 4;
  int tries = 0;
  std::map<decltype(geometry_of({})), uint64_t> hashes;
  for (const auto& origin : origins) {
    const BrickHeader& header = origin->header;
    if (header.type != format.type || header.size_bytes != chunk.size() ||
        header.chunk.big_endian != format.big_endian) {
      continue;
    }
    const auto [known, is_new] = hashes.try_emplace(geometry_of(header));
    if (is_new) known->second = hash_within(header, chunk);
    if (known->second != origin->hash) continue;
    const Bytes last = native_values(format, chunk.last(size_of(format.type)));
    Bytes brick = with_padding(origin->brick, ByteReader(last).fixed(size_of(format.type)));
    if (std::ranges::equal(decode_chunk(brick), chunk)) return brick;
    if (++tries == kMostTries) break;
  }
  return std::nullopt;
}

}  // namespace cubelet
