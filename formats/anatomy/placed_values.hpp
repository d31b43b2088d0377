// Reads and writes arrays whose cells are not packed.
#pragma once

#include <memory>
#include <shared_mutex>

#include "base/array.hpp"
#include "formats/anatomy/placement.hpp"

namespace cubelet {

// The file and the placement must outlive these.
std::unique_ptr<ArrayReader> placed_reader(const File& file, const Placement& array);
// The file has its full size. Short gaps between cells are read and written back, so all writers of
// a file with several arrays share a mutex.
std::unique_ptr<ArrayWriter> placed_writer(File& file, const Placement& array,
                                           std::shared_mutex* among_arrays);

// Visits the values of an array of IBM floats that would not be written back as they are.
using VisitWord = std::function<void(uint64_t offset, uint32_t word)>;
void for_each_odd_word(const File& file, const Placement& array, const VisitWord& visit);

}  // namespace cubelet
