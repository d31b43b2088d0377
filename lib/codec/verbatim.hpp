// The body of a brick that is stored as its own bytes, through zstd.
#pragma once

#include "codec/sections.hpp"

namespace cubelet {

// Tries the bytes shuffled by their place in a value, and as they are, and appends the smaller.
void put_verbatim(Bytes& out, ByteSpan values, int value_size, SectionWriter& sections,
                  Effort effort = Effort::kMatches);

Bytes get_verbatim(ByteReader& in, uint64_t size_bytes, SectionReader& sections);

}  // namespace cubelet
