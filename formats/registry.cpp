#include "formats/registry.hpp"

#include "formats/encoded/array_envelope.hpp"
#include "formats/encoded/encoded_file.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/words.hpp"
#include "formats/npy/flat_container.hpp"
#include "formats/npy/npy.hpp"

namespace cubelet {
namespace {

std::string first_bytes(const File& file, uint64_t count) {
  std::string bytes(std::min(count, file.size()), 0);
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

bool is_classic_netcdf(const File& file) { return first_bytes(file, 3) == "CDF"; }

// Its first header would pass for the user block of a first member that is HDF5.
bool is_tar_archive(const File& file) { return first_bytes(file, 262).rfind("ustar") == 257; }

// macOS keeps a file's attributes in one of these, under the same name after "._".
bool is_apple_double(const File& file) {
  return first_bytes(file, 4) == std::string_view("\0\5\x16\7", 4);
}

[[noreturn]] void refuse_unknown(const File& file) {
  if (file.size() == 0) throw Failure("is empty");
  if (is_classic_netcdf(file)) {
    throw Failure("is classic netCDF, not HDF5; convert it with nccopy -k nc4");
  }
  throw Failure("is not an HDF5 or .npy file; if it holds raw values, give --shape and --type");
}

}  // namespace

std::string extension_of(const std::string& path) {
  const size_t dot = path.find_last_of("./");
  return dot != std::string::npos && path[dot] == '.' ? lower_case(path.substr(dot + 1)) : "";
}

Format format_of_name(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == "npy") return Format::kNpy;
  const bool raw =
      extension == "raw" || extension == "bin" || extension == "dat" || Element::named(extension);
  return raw ? Format::kRaw : Format::kHdf5;
}

Format format_of_contents(const File& file) {
  if (first_bytes(file, kNpyMagic.size()) == kNpyMagic) return Format::kNpy;
  // A seal shows a compressed file whose signature is damaged.
  if (h5::has_signature(file) || check_seal(file).state != SealState::kAbsent) return Format::kHdf5;
  const std::string mark = first_bytes(file, 4);
  return is_encoded_array(std::as_bytes(std::span(mark))) ? Format::kEncoded : Format::kRaw;
}

bool is_beyond_cubelet(const File& file) {
  if (first_bytes(file, kNpyMagic.size()) != kNpyMagic) {
    return is_tar_archive(file) ||
           ((is_classic_netcdf(file) || is_apple_double(file)) && !h5::has_signature(file));
  }
  try {
    const auto array = parse_npy_header(first_bytes(file, kMaxNpyHeaderBytes));
    return array.offset + array.size_bytes() < file.size();
  } catch (const Error&) {
    return true;
  }
}

std::unique_ptr<const Container> open_input(const std::string& path, const InputOptions& options) {
  InputFile input{path, options, File(path), {}};
  const File& file = input.file;
  input.state = state_of(file);
  // Raw values can begin with anything.
  const bool is_raw = options.raw && format_of_name(path) == Format::kRaw &&
                      options.raw->size_bytes() == file.size();
  switch (is_raw ? Format::kRaw : format_of_contents(file)) {
    case Format::kHdf5:
      return h5::open_container(std::move(input));
    case Format::kEncoded:
      return open_encoded(std::move(input));
    case Format::kNpy: {
      const FlatLayout layout = parse_npy_header(first_bytes(file, kMaxNpyHeaderBytes));
      return open_flat(std::move(input), layout, "it is damaged, or holds several arrays");
    }
    case Format::kRaw:
      break;
  }
  if (!options.raw) refuse_unknown(file);
  return open_flat(std::move(input), *options.raw, "check --shape and --type");
}

}  // namespace cubelet
