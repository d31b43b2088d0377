#include "formats/registry.hpp"

#include "formats/encoded/array_envelope.hpp"
#include "formats/encoded/encoded_file.hpp"
#include "formats/fits/fits.hpp"
#include "formats/foreign/foreign_container.hpp"
#include "formats/foreign/gzip_file.hpp"
#include "formats/foreign/loss_note.hpp"
#include "formats/foreign/reassembly.hpp"
#include "formats/foreign/remainder.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/scratch_file.hpp"
#include "formats/io/words.hpp"
#include "formats/mrc/mrc.hpp"
#include "formats/netcdf3/netcdf3.hpp"
#include "formats/nifti/nifti.hpp"
#include "formats/npy/flat_container.hpp"
#include "formats/npy/npy.hpp"
#include "formats/segy/segy.hpp"
#include "formats/tiff/tiff.hpp"

namespace cubelet {
namespace {

std::string first_bytes(const File& file, uint64_t count) {
  std::string bytes(std::min(count, file.size()), 0);
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

bool is_gzip(const File& file) { return has_gzip_mark(first_bytes(file, 3)); }

// Of the name under any ".gz".
std::string inner_extension_of(const std::string& path) {
  return extension_of(extension_of(path) == "gz" ? path.substr(0, path.size() - 3) : path);
}

// Its first header would pass for the user block of a first member that is HDF5.
bool is_tar_archive(const File& file) { return first_bytes(file, 262).rfind("ustar") == 257; }

// macOS keeps a file's attributes in one of these, under the same name after "._".
bool is_apple_double(const File& file) {
  return first_bytes(file, 4) == std::string_view("\0\5\x16\7", 4);
}

[[noreturn]] void refuse_unknown(const File& file) {
  if (file.size() == 0) throw Failure("is empty");
  if (const char* name = unread_format_of(file)) {
    throw Failure("is {}, which cubelet does not read; convert it to netCDF, NIfTI or TIFF", name);
  }
  throw Failure(
      "is not an HDF5 or .npy file, nor classic netCDF, TIFF, MRC, NIfTI, SEG-Y or FITS; if it "
      "holds "
      "raw values, give --shape and --type");
}

// A file that is only named like a format gets that one's refusal, or passes after all. A .nc file
// may as well have been HDF5.
const ForeignFormat* foreign_format_to_try(const InputFile& input) {
  if (const ForeignFormat* format = foreign_format_of_contents(input.file)) return format;
  const ForeignFormat* named = foreign_format_of_name(input.path);
  const bool may_be = input.file.size() > 0 && named != &netcdf3_format() &&
                      unread_format_of(input.file) == nullptr;
  return may_be ? named : nullptr;
}

}  // namespace

std::string extension_of(const std::string& path) {
  const size_t dot = path.find_last_of("./");
  return dot != std::string::npos && path[dot] == '.' ? lower_case(path.substr(dot + 1)) : "";
}

std::string misnamed(std::string_view format, const std::string& output) {
  return fmt::format("the output would be {}, which is not what the name {} promises", format,
                     output);
}

Format format_of_name(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == "npy") return Format::kNpy;
  const bool raw =
      extension == "raw" || extension == "bin" || extension == "dat" || Element::named(extension);
  return raw ? Format::kRaw : Format::kHdf5;
}

std::span<const ForeignFormat* const> foreign_formats() {
  static const std::array formats{&netcdf3_format(), &tiff_format(), &mrc_format(),
                                  &nifti_format(),   &segy_format(), &fits_format()};
  return formats;
}

const ForeignFormat* foreign_format_of_contents(const File& file) {
  constexpr uint64_t kCount = ForeignFormat::kHeadBytes;
  const bool packed = is_gzip(file);
  const std::string head = packed ? inflated_head(file, kCount) : first_bytes(file, kCount);
  if (head.rfind("ustar", 257) == 257) return nullptr;
  const ForeignFormat* found = nullptr;
  for (const ForeignFormat* format : foreign_formats()) {
    // SEG-Y has no mark, and yields to a format that has.
    const bool is_open = found == nullptr || found == &segy_format();
    if (is_open && format->recognises(head, packed ? 0 : file.size())) found = format;
  }
  return found;
}

const ForeignFormat* foreign_format_of_name(const std::string& path) {
  const std::string extension = inner_extension_of(path);
  for (const ForeignFormat* format : foreign_formats()) {
    if (std::ranges::count(format->extensions, extension) > 0) return format;
  }
  return nullptr;
}

const char* unread_format_of(const File& file) {
  const std::string head = first_bytes(file, 132);
  if (head.starts_with("GRIB") && head.size() > 7 && (head[7] == 1 || head[7] == 2)) return "GRIB";
  return head.rfind("DICM") == 128 ? "DICOM" : nullptr;
}

Format format_of_contents(const File& file) {
  if (first_bytes(file, kNpyMagic.size()) == kNpyMagic) return Format::kNpy;
  // A seal shows a compressed file whose signature is damaged.
  if (h5::has_signature(file) || check_seal(file).state != SealState::kAbsent) return Format::kHdf5;
  const std::string mark = first_bytes(file, 4);
  if (is_encoded_array(std::as_bytes(std::span(mark)))) return Format::kEncoded;
  return foreign_format_of_contents(file) != nullptr ? Format::kForeign : Format::kRaw;
}

bool is_beyond_cubelet(const File& file) {
  if (first_bytes(file, kNpyMagic.size()) != kNpyMagic) {
    return is_tar_archive(file) || (is_apple_double(file) && !h5::has_signature(file));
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
    case Format::kForeign:
    case Format::kRaw:
      break;
  }
  // --shape also takes the values of a file whose size it gives.
  const bool is_described = options.raw && (options.raw->size_bytes() == file.size() ||
                                            foreign_format_of_contents(file) == nullptr);
  if (const ForeignFormat* format = is_described ? nullptr : foreign_format_to_try(input)) {
    const bool packed = is_gzip(file);
    return open_foreign(std::move(input), *format, packed);
  }
  if (!options.raw) refuse_unknown(file);
  return open_flat(std::move(input), *options.raw, "check --shape and --type");
}

void write_original(const Container& archive, PendingFile& output, const Restoring& job) {
  const std::unique_ptr<Skeleton> skeleton = stored_skeleton_of(archive);
  if (!skeleton) throw Failure("{}", misnamed("HDF5", output.path()));
  const auto formats = foreign_formats();
  const auto format = std::ranges::find(formats, skeleton->format_name, &ForeignFormat::name);
  if (format == formats.end())
    throw Failure("it stands for a format that is unknown; upgrade cubelet");
  // A file may keep a misleading name that it has had all along.
  const ForeignFormat* promised = foreign_format_of_name(output.path());
  if (promised != nullptr && promised != *format &&
      lower_case(archive.path()).find('.' + inner_extension_of(output.path()) + '.') ==
          std::string::npos) {
    throw Failure("{}", misnamed((*format)->title, output.path()));
  }
  const std::string folder = folder_of(output.path());
  const bool is_named_plainly =
      std::ranges::count((*format)->extensions, extension_of(output.path())) > 0;
  std::optional<File> plain;
  if (extension_of(output.path()) == "gz" || (skeleton->gzip_header && !is_named_plainly)) {
    plain.emplace(scratch_file_in(folder));
  }
  const std::vector<Loss> losses =
      reassemble(archive, *skeleton, **format, job, plain ? *plain : output.file(), folder);
  if (plain) deflate_file(*plain, skeleton->gzip_header.value_or(""), output.file());
  if (job.record_loss) attach_losses(output.file(), losses);
}

}  // namespace cubelet
