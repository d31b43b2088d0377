#include "formats/array/value_checksum.hpp"

#include <utility>

#include "api/host_loops.hpp"

namespace cubelet {

void ValueChecksum::add(const Dims& count, const Strided& values) {
  if (product(count) == 0) return;
  // In whatever order the axes lie, those that are dense together make one run.
  Dims runs = count;
  uint64_t run_bytes = element_.size();
  for (size_t axis = 0; axis < runs.size();) {
    const bool joins = runs[axis] > 1 && values.pitch_bytes[axis] == run_bytes;
    if (joins) run_bytes *= std::exchange(runs[axis], 1);
    axis = joins ? 0 : axis + 1;
  }
  uint64_t sum = 0;
  Dims place(runs.size());
  uint64_t offset = 0;
  for (uint64_t left = product(runs); left > 0; --left) {
    sum += cpu::sum_words(values.data + static_cast<int64_t>(offset), run_bytes, element_.size());
    for (size_t axis = runs.size(); axis-- > 0;) {
      offset += values.pitch_bytes[axis];
      if (++place[axis] < runs[axis]) break;
      offset -= std::exchange(place[axis], 0) * values.pitch_bytes[axis];
    }
  }
  sum_ += sum;
  added_count_ += product(count);
}

uint64_t ValueChecksum::sum() const {
  std::byte blank[sizeof blank_bits_];
  element_.store_bits(blank_bits_, blank);
  return sum_ +
         (value_count_ - added_count_) * cpu::sum_words(blank, element_.size(), element_.size());
}

}  // namespace cubelet
