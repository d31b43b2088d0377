#include "app/cli/output_names.hpp"

#include <algorithm>
#include <filesystem>

namespace cubelet::app {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMark = ".cbl";

constexpr std::string_view kOtherFormats[] = {
    "7z",   "am",   "arrow", "asdf",  "avi",  "b2nd",        "bmp",  "bp",      "bz2",  "ccp4",
    "csv",  "czi",  "dcm",   "edf",   "exr",  "feather",     "fit",  "fits",    "fts",  "gif",
    "grb",  "grb2", "grib",  "grib2", "gz",   "h4",          "hdf4", "hdr",     "img",  "jp2",
    "jpeg", "jpg",  "json",  "lz4",   "map",  "mat",         "mgz",  "mha",     "mhd",  "mp4",
    "mrc",  "mrcs", "n5",    "nhdr",  "nii",  "npz",         "nrrd", "parquet", "pdf",  "pickle",
    "pkl",  "png",  "pt",    "pth",   "rds",  "safetensors", "segy", "sgy",     "svg",  "sz",
    "tar",  "tgz",  "tif",   "tiff",  "toml", "tsv",         "txt",  "vdb",     "vti",  "vtk",
    "vtr",  "vts",  "vtu",   "xdmf",  "xlsx", "xmf",         "xml",  "xz",      "yaml", "zarr",
    "zfp",  "zip",  "zst"};

constexpr const char* kNoStream = "nothing is written to standard output; name a file";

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
  if (format_of_name(input) == Format::kHdf5) return output + ".h5";
  return fs::path(output).replace_extension(".h5");
}

std::string misnaming(const FileJob& job) {
  if (job.output == "-") return kNoStream;
  if (job.format != Format::kHdf5) return {};
  const std::string extension = extension_of(job.output);
  // An HDF5 file may keep a name that it has had all along.
  const bool is_new =
      extension != extension_of(job.input) || contents_of(job.input) != Format::kHdf5;
  const bool promises = std::ranges::count(kOtherFormats, extension) > 0 ||
                        format_of_name(job.output) != Format::kHdf5;
  if (!is_new || !promises) return {};
  return fmt::format("the output would be HDF5, which is not what the name {} promises",
                     job.output);
}

bool is_named_as_store(const std::string& folder) {
  const std::string extension = extension_of(folder.substr(0, folder.find_last_not_of('/') + 1));
  return extension == "zarr" || extension == "n5";
}

void require_picture_name(const std::string& output) {
  const std::string extension = extension_of(output);
  if (output == "-") throw UsageError("-o: {}", kNoStream);
  if (extension.empty() || extension == "png") return;
  throw UsageError("-o: the picture is a PNG, which is not what the name {} promises", output);
}

}  // namespace cubelet::app
