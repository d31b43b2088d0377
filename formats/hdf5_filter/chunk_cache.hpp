// Decoded chunks, for programs that read slice by slice with a chunk cache that is too small.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "formats/hdf5_filter/decoded_chunk.hpp"

namespace cubelet::h5 {

// Past a quarter of the budget, a chunk is kept only once its brick has come twice, so that a
// single pass takes less memory. When a reader goes round more bricks than fit, those that are kept
// stay. Safe from many threads.
class ChunkCache {
 public:
  using Chunk = std::shared_ptr<const DecodedChunk>;
  using Key = std::pair<uint64_t, uint64_t>;

  explicit ChunkCache(uint64_t budget_bytes) : budget_bytes_(budget_bytes) {}

  static Key key_of(ByteSpan brick);
  // Null unless it is kept. Once a brick has come twice, its chunk is in shared pages if it can be.
  Chunk find(const Key& key);
  void offer(const Key& key, const Chunk& chunk);

 private:
  struct Entry {
    Key key;
    Chunk chunk;
    uint64_t last_use;
  };

  uint64_t budget_bytes_;
  uint64_t kept_bytes_ = 0;
  uint64_t clock_ = 0;
  std::list<Entry> entries_;  // least recently used first
  std::map<Key, std::list<Entry>::iterator> places_;
  std::map<Key, uint64_t> last_offers_;  // of chunks that are not kept
};

}  // namespace cubelet::h5
