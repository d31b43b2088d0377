// How libhdf5 reaches the files that cubelet also reads and writes by offset.
#pragma once

#include "formats/hdf5/library/handle.hpp"
#include "formats/io/file.hpp"

namespace cubelet::h5 {

// Serves the filters that only libhdf5 can run, when slabs that are read cut through their chunks.
inline constexpr size_t kChunkCacheBytes = size_t{64} << 20;

// The settings that files are opened and created with.
Handle file_access_list();

// Takes the lock that libhdf5's readers take, until the file is closed. Throws Failure if a writer
// holds it. Where the file system has no locks, no writer can hold one.
void lock_against_writers(const File& file);

// The descriptor behind an open file. It is marked so that it, and the file's lock and disk space,
// do not pass to a program that this one starts.
int claim_descriptor(hid_t file);

}  // namespace cubelet::h5
