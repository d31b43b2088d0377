// The body of a brick that is stored as its own bytes, through zstd.
#pragma once

#include "codec/sections.hpp"

namespace cubelet {

size_t verbatim_scratch_bytes(size_t value_bytes);

// Tries the bytes shuffled by their place in a value, and as they are, and appends the smaller.
void put_verbatim(Bytes& out, ByteSpan values, int value_size, Effort effort, std::byte* scratch);

// Throws Error (kDamaged).
class VerbatimBody {
 public:
  VerbatimBody(ByteReader in, uint64_t size_bytes);

  [[nodiscard]] uint64_t size_bytes() const { return section_.size_bytes; }
  // Both have room for so many.
  void unpack(std::byte* values, std::byte* scratch, SectionReader& sections) const;

 private:
  int stride_;
  StoredSection section_;
};

}  // namespace cubelet
