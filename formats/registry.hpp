// The formats that cubelet reads, and how it tells them apart.
#pragma once

#include "formats/container.hpp"
#include "formats/hdf5/hdf5_container.hpp"

namespace cubelet {

enum class Format { kHdf5, kNpy, kRaw, kEncoded };

// In small letters, without the dot.
std::string extension_of(const std::string& path);

// By its extension, in capitals or not: .npy; .raw, .bin, .dat or a type's short name such as .f32;
// or else HDF5.
Format format_of_name(const std::string& path);

// What a file's first bytes or its seal say that it is; raw if they say nothing.
Format format_of_contents(const File& file);

// True for a sound file that only looks like one of cubelet's inputs: classic netCDF, a tar
// archive, macOS's attributes, or a .npy file of several arrays or of values that cubelet cannot
// take.
bool is_beyond_cubelet(const File& file);

std::unique_ptr<const Container> open_input(const std::string& path,
                                            const InputOptions& options = {});

}  // namespace cubelet
