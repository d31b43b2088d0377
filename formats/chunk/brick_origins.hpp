// The bricks that were lately decoded, by their values. A program that copies a dataset writes
// those values again, and gets the same small bricks.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "api/brick.hpp"
#include "formats/chunk/chunk_format.hpp"

namespace cubelet {

// Safe from many threads.
class BrickOrigins {
 public:
  void note_decoded(ByteSpan brick, ByteSpan chunk);
  // Remembers, long after its brick is forgotten, that a chunk may have lost this bound.
  void note_loss(Bound bound, ByteSpan chunk);
  [[nodiscard]] std::optional<Loss> loss_of(ByteSpan chunk) const;
  // A brick that decodes to exactly this chunk, or nothing. Past an array's edge a copy may hold
  // another value than its original did, and the brick is then given that one.
  [[nodiscard]] std::optional<Bytes> find(const ChunkFormat& format, ByteSpan chunk) const;

 private:
  struct Origin {
    BrickHeader header;
    uint64_t hash;  // of the values that the brick holds, without the padding
    Bytes brick;
  };

  std::deque<std::shared_ptr<const Origin>> origins_;  // newest first
  uint64_t kept_bytes_ = 0;
  std::unordered_map<uint64_t, Loss> losses_;  // by the hash of a chunk
};

}  // namespace cubelet
