// Values in host memory with any spacing, and copies between them.
#pragma once

#include <cstddef>

#include "base/geometry.hpp"

namespace cubelet {

// Where the values of some slab lie in memory. It owns nothing.
struct Strided {
  std::byte* data = nullptr;
  Dims pitch_bytes;  // a negative one has wrapped round

  static Strided dense(void* data, const Dims& count, size_t value_size);
  // True if they are one run of memory, in C order.
  [[nodiscard]] bool is_dense(const Dims& count, size_t value_size) const;
  // The values of `part`, given that these are the values of a slab that starts at `origin`.
  [[nodiscard]] Strided at(const Slab& part, const Dims& origin) const;
};

// A pitch of 0 in `from` repeats a value.
void copy_values(const Strided& to, const Strided& from, const Dims& count, size_t value_size,
                 bool swap_bytes);

}  // namespace cubelet
