#include "app/cli/output_names.hpp"

#include <algorithm>
#include <filesystem>

#include "formats/netcdf3/netcdf3.hpp"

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

bool promises_other_than_hdf5(const std::string& path) {
  return std::ranges::count(kOtherFormats, extension_of(path)) > 0 ||
         format_of_name(path) != Format::kHdf5;
}

// Classic netCDF becomes netCDF-4, under the same name unless that says otherwise.
bool keeps_its_name(const std::string& input) {
  try {
    return foreign_format_of_contents(File(input)) == &netcdf3_format() &&
           !promises_other_than_hdf5(input) && extension_of(input) != "h5";
  } catch (const Error&) {
    return false;
  }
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

std::string with_hdf5_extension(const std::string& input, const std::string& output,
                                bool takes_raw) {
  const Format contents = contents_of(input).value_or(Format::kHdf5);
  if (contents == Format::kForeign && !(takes_raw && format_of_name(input) == Format::kRaw)) {
    return keeps_its_name(input) ? output : output + ".h5";
  }
  if (contents == Format::kHdf5 || fs::path(output).extension() == ".h5") return output;
  if (format_of_name(input) == Format::kHdf5) return output + ".h5";
  return fs::path(output).replace_extension(".h5");
}

std::string original_name(const std::string& path, const ForeignOrigin& origin) {
  std::string name = fs::path(path).extension() == ".h5" ? path.substr(0, path.size() - 3) : path;
  if (name != path && name.ends_with(kMark)) name.resize(name.size() - kMark.size());
  if (!origin.had_extension || !extension_of(name).empty()) return name;
  return fmt::format("{}.{}", name, origin.format->extensions.front());
}

Format format_to_restore(const FileJob& job, const std::optional<ForeignOrigin>& origin) {
  constexpr std::string_view kHdf5Names[] = {"h5", "hdf", "hdf5", "he5", "nc4", "nxs"};
  const std::string extension = extension_of(job.output);
  const Format named = format_of_name(job.output);
  if (named != Format::kHdf5 || std::ranges::count(kHdf5Names, extension) > 0) return named;
  const ForeignFormat* promised = foreign_format_of_name(job.output);
  if (origin) {
    const bool is_own =
        extension == "gz" || job.input.find('.' + extension + '.') != std::string::npos;
    const bool is_open = promised != nullptr || is_own || !promises_other_than_hdf5(job.output);
    return is_open ? Format::kForeign : named;
  }
  // A file that has lost its stamp to an edit may still hold all that it takes.
  return promised != nullptr && !misnaming(job).empty() ? Format::kForeign : named;
}

std::string misnaming(const FileJob& job) {
  if (job.output == "-") return kNoStream;
  if (job.format != Format::kHdf5) return {};
  // An HDF5 file may keep a name that it has had all along.
  const bool is_new = extension_of(job.output) != extension_of(job.input) ||
                      contents_of(job.input) != Format::kHdf5;
  return is_new && promises_other_than_hdf5(job.output) ? misnamed("HDF5", job.output) : "";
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
