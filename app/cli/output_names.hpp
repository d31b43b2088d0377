// The names of outputs, and what they lead a reader to expect.
#pragma once

#include "app/archive/stamp.hpp"
#include "app/cli/inputs.hpp"

namespace cubelet::app {

// "run.h5" and "run.cbl.h5", each from the other. Empty for a name without the mark.
std::string compressed_name(const std::string& path);
std::string decompressed_name(const std::string& path);

// Raw and .npy arrays become HDF5 files, and "scan.mrc" becomes "scan.mrc.h5". An HDF5 file keeps
// its extension, whatever it is, and so does netCDF.
std::string with_hdf5_extension(const std::string& input, const std::string& output,
                                bool takes_raw);
// The way back, for a file of another format.
std::string original_name(const std::string& path, const ForeignOrigin& origin);

// What the whole of the job's input is restored as, under the name that the user has given.
Format format_to_restore(const FileJob& job, const std::optional<ForeignOrigin>& origin);

// Why an HDF5 output cannot have its name, which promises something else. Empty if it can.
std::string misnaming(const FileJob& job);
// For a folder such as "run.zarr/".
bool is_named_as_store(const std::string& folder);
// Throws UsageError for a picture that is named like anything but a PNG.
void require_picture_name(const std::string& output);

}  // namespace cubelet::app
