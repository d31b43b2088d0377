// A checksum of a run of values that does not depend on their order.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cubelet::cpu {

// Of dense, native values of 1, 2, 4 or 8 bytes. Those of 8 count as two of 4.
uint64_t sum_words(const std::byte* first, uint64_t size_bytes, size_t value_size);

}  // namespace cubelet::cpu
