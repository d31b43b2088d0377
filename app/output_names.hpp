// The names of outputs, and what they lead a reader to expect.
#pragma once

#include "app/inputs.hpp"

namespace cubelet::app {

// "run.h5" and "run.cbl.h5", each from the other. Empty for a name without the mark.
std::string compressed_name(const std::string& path);
std::string decompressed_name(const std::string& path);

// Raw and .npy arrays become HDF5 files. An HDF5 file keeps its extension, whatever it is.
std::string with_hdf5_extension(const std::string& input, const std::string& output);

// Of an HDF5 output whose name promises something else.
std::optional<std::string> misnaming_warning(const Job& job);
// Of a picture that is not named like a PNG.
std::optional<std::string> picture_name_warning(const std::string& output);

}  // namespace cubelet::app
