#include "formats/hdf5_filter/chunk_cache.hpp"

#include <xxhash.h>

#include <utility>

#include "formats/chunk/process_lock.hpp"

// The same hash by the widest vectors that the processor has. Not every build of libxxhash has it.
extern "C" [[gnu::weak]] XXH128_hash_t XXH3_128bits_dispatch(const void* bytes, size_t size);

namespace cubelet::h5 {
namespace {

// Of a small budget, up to this much is kept at first sight, and whether or not it is still in use.
constexpr uint64_t kFreeBytes = uint64_t{32} << 20;
constexpr uint64_t kEntryBytes = 256;  // beside the chunk itself
constexpr size_t kMostOffers = size_t{1} << 16;

ChunkCache::Chunk for_many_reads(const ChunkCache::Chunk& chunk) {
  const ChunkCache::Chunk shared = chunk->in_shared_pages();
  return shared ? shared : chunk;
}

}  // namespace

ChunkCache::Key ChunkCache::key_of(ByteSpan brick) {
  const auto hash_of = XXH3_128bits_dispatch != nullptr ? XXH3_128bits_dispatch : XXH3_128bits;
  const XXH128_hash_t hash = hash_of(brick.data(), brick.size());
  return {hash.low64, hash.high64};
}

ChunkCache::Chunk ChunkCache::find(const Key& key) {
  const auto lock = process_lock();
  const auto place = places_.find(key);
  if (place == places_.end()) return nullptr;
  place->second->last_use = ++clock_;
  entries_.splice(entries_.end(), entries_, place->second);
  return place->second->chunk = for_many_reads(place->second->chunk);
}

void ChunkCache::offer(const Key& key, const Chunk& chunk) {
  const auto lock = process_lock();
  if (places_.contains(key)) return;
  if (last_offers_.size() >= kMostOffers) last_offers_.clear();
  const uint64_t last_offer = std::exchange(last_offers_[key], ++clock_);
  const uint64_t size_bytes = chunk->values().size() + kEntryBytes;
  const uint64_t free_bytes = std::max(budget_bytes_ / 4, std::min(kFreeBytes, budget_bytes_));
  // What has not been used since this brick last came is not in the reader's round.
  while (kept_bytes_ + size_bytes > free_bytes && !entries_.empty() &&
         entries_.front().last_use < last_offer) {
    kept_bytes_ -= entries_.front().chunk->values().size() + kEntryBytes;
    places_.erase(entries_.front().key);
    entries_.pop_front();
  }
  if (kept_bytes_ + size_bytes > (last_offer != 0 ? budget_bytes_ : free_bytes)) return;
  places_[key] = entries_.insert(entries_.end(),
                                 {key, last_offer != 0 ? for_many_reads(chunk) : chunk, clock_});
  kept_bytes_ += size_bytes;
  last_offers_.erase(key);
}

}  // namespace cubelet::h5
