#include "formats/array/value_checksum.hpp"

#include <cstring>
#include <utility>

namespace cubelet {
namespace {

// A product, so that changes to two values are unlikely to cancel.
uint64_t checksum_term(uint32_t word) { return uint64_t{word ^ 0x9e3779b9} * (word ^ 0x7f4a7c15); }

template <class Word>
uint64_t sum_of_words(const std::byte* first, uint64_t count) {
  uint64_t sum = 0;
  for (uint64_t i = 0; i < count; ++i) {
    Word word;
    std::memcpy(&word, first + i * sizeof word, sizeof word);
    sum += checksum_term(word);
  }
  return sum;
}

uint64_t sum_of_run(const std::byte* first, uint64_t size_bytes, size_t value_size) {
  if (value_size == 1) return sum_of_words<uint8_t>(first, size_bytes);
  if (value_size == 2) return sum_of_words<uint16_t>(first, size_bytes / 2);
  return sum_of_words<uint32_t>(first, size_bytes / 4);
}

}  // namespace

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
    sum += sum_of_run(values.data + static_cast<int64_t>(offset), run_bytes, element_.size());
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
  return sum_ + (value_count_ - added_count_) * sum_of_run(blank, element_.size(), element_.size());
}

}  // namespace cubelet
