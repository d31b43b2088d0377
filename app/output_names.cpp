#include "app/output_names.hpp"

#include <algorithm>
#include <filesystem>

namespace cubelet::app {
namespace {

namespace fs = std::filesystem;
using formats::Format;

constexpr std::string_view kMark = ".cbl";

constexpr std::string_view kOtherFormats[] = {
    "7z",      "bp",  "bz2",  "csv", "dcm",  "fits", "grb", "grib", "grib2", "gz",
    "jpeg",    "jpg", "json", "lz4", "mha",  "mrc",  "n5",  "nii",  "npz",   "nrrd",
    "parquet", "pkl", "png",  "pt",  "segy", "sgy",  "sz",  "tar",  "tif",   "tiff",
    "tsv",     "txt", "vti",  "vtk", "xz",   "zarr", "zfp", "zip",  "zst"};

std::string misnamed(const std::string& output, std::string_view written) {
  if (output == "-") {
    return fmt::format("the output is {} named '-': nothing is written to standard output",
                       written);
  }
  return fmt::format("the output is {}, whatever its name suggests: {}", written, output);
}

}  // namespace

std::string compressed_name(const std::string& path) {
  const size_t length = fs::path(path).extension().native().size();
  return std::string(path).insert(path.size() - length, kMark);
}

std::string decompressed_name(const std::string& path) {
  const fs::path name(path);
  const bool before_extension = name.stem().extension() == kMark;
  if (!before_extension && name.extension() != kMark) return {};
  const size_t tail = before_extension ? name.extension().native().size() : 0;
  return std::string(path).erase(path.size() - tail - kMark.size(), kMark.size());
}

std::string with_hdf5_extension(const std::string& input, const std::string& output) {
  const bool is_array = contents_of(input).value_or(Format::kHdf5) != Format::kHdf5;
  if (!is_array || fs::path(output).extension() == ".h5") return output;
  if (formats::format_of_name(input) == Format::kHdf5) return output + ".h5";
  return fs::path(output).replace_extension(".h5");
}

std::optional<std::string> misnaming_warning(const Job& job) {
  if (job.format != Format::kHdf5) return std::nullopt;
  const std::string extension = formats::extension_of(job.output);
  // An HDF5 file may keep a name that it has had all along.
  const bool is_new =
      extension != formats::extension_of(job.input) || contents_of(job.input) != Format::kHdf5;
  const bool promises = std::ranges::count(kOtherFormats, extension) > 0 ||
                        formats::format_of_name(job.output) != Format::kHdf5;
  if (job.output != "-" && !(is_new && promises)) return std::nullopt;
  return misnamed(job.output, "an HDF5 file");
}

std::optional<std::string> picture_name_warning(const std::string& output) {
  const std::string extension = formats::extension_of(output);
  if (output != "-" && (extension.empty() || extension == "png")) return std::nullopt;
  return misnamed(output, "a PNG file");
}

}  // namespace cubelet::app
