// The formats that cubelet reads, and how it tells them apart.
#pragma once

#include "formats/anatomy/anatomy.hpp"
#include "formats/container.hpp"
#include "formats/hdf5/hdf5_container.hpp"

namespace cubelet {

// A foreign file is one of `foreign_formats`.
enum class Format { kHdf5, kNpy, kRaw, kEncoded, kForeign };

// Stamps store a format's place in this list, so a new one goes at its end.
std::span<const ForeignFormat* const> foreign_formats();

// Under gzip or not. Null if it is of none.
const ForeignFormat* foreign_format_of_contents(const File& file);
// As in "scan.nii" or "scan.nii.gz".
const ForeignFormat* foreign_format_of_name(const std::string& path);

// "GRIB" or "DICOM", which cubelet only knows by name. Null for anything else.
const char* unread_format_of(const File& file);

// In small letters, without the dot.
std::string extension_of(const std::string& path);

// By its extension, in capitals or not: .npy; .raw, .bin, .dat or a type's short name such as .f32;
// or else HDF5.
Format format_of_name(const std::string& path);

// The complaint about an output whose name promises another format.
std::string misnamed(std::string_view format, const std::string& output);

// What a file's first bytes or its seal say that it is; raw if they say nothing.
Format format_of_contents(const File& file);

// True for a sound file that only looks like one of cubelet's inputs: a tar archive, macOS's
// attributes, or a .npy file of several arrays or of values that cubelet cannot take.
bool is_beyond_cubelet(const File& file);

std::unique_ptr<const Container> open_input(const std::string& path,
                                            const InputOptions& options = {});

// Writes the file of another format that `archive` was made from, and leaves it to the caller to
// commit. It is under gzip if its name ends in .gz, or if it was and its name does not say
// otherwise.
void write_original(const Container& archive, PendingFile& output, const Restoring& job);

}  // namespace cubelet
