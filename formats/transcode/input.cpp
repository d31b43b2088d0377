#include "formats/transcode/input.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "formats/cluster/task.hpp"
#include "formats/encoded/array_envelope.hpp"
#include "formats/encoded/encoded_file.hpp"
#include "formats/hdf5/brick_reader.hpp"
#include "formats/hdf5/conventions.hpp"
#include "formats/hdf5/missing_values.hpp"
#include "formats/hdf5/readers.hpp"
#include "formats/hdf5/record.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/words.hpp"
#include "formats/npy/npy.hpp"

namespace cubelet::formats {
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

bool may_open_files_at_once() {
  h5::start_library();
  hbool_t safe = false;
  return H5is_library_threadsafe(&safe) >= 0 && safe;
}

std::string hdf5_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  h5::check(H5get_libversion(&major, &minor, &release), "ask libhdf5 for its version");
  return fmt::format("{}.{}.{}", major, minor, release);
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

Input::Input(const std::string& path, const InputOptions& options)
    : path_(path),
      options_(options),
      file_(path),
      state_(state_of(file_)),
      salvage_(options.salvage, options.crashes) {
  Format format = format_of_contents(file_);
  // Raw values can begin with anything.
  if (options.raw && format_of_name(path) == Format::kRaw &&
      options.raw->size_bytes() == file_.size()) {
    format = Format::kRaw;
  }
  if (format == Format::kRaw && !options.raw) refuse_unknown(file_);
  if (format == Format::kEncoded) {
    list_encoded_arrays();
    return;
  }
  if (format == Format::kHdf5) {
    source_ = std::make_unique<h5::Source>(path, file_, salvage_, options.memory_bytes);
    list_datasets();
    refuse_zeroed_seal();
    return;
  }
  flat_ = format == Format::kNpy ? parse_npy_header(first_bytes(file_, kMaxNpyHeaderBytes))
                                 : *options.raw;
  if (flat_.offset + flat_.size_bytes() != file_.size()) {
    throw Failure("has {} bytes, but {} values of {} make {}; {}", file_.size(),
                  shape_text(flat_.element.without_parts(flat_.shape)), flat_.element.name(),
                  flat_.offset + flat_.size_bytes(),
                  format == Format::kNpy ? "it is damaged, or holds several arrays"
                                         : "check --shape and --type");
  }
  Entry& entry = entries_.emplace_back();
  entry.name = "/data";
  entry.shape = flat_.shape;
  entry.element = flat_.element;
}

Input::~Input() = default;

void Input::require_unchanged() const {
  const FileState now = state_of(file_);
  if (now.size != state_.size || now.modified != state_.modified)
    throw Failure("{}", kChangedWhileRead);
}

void Input::list_datasets() {
  using Kind = FileLink::Kind;
  std::set<FileLink> links;
  for (const std::string& name : source_->tree().external_files())
    links.insert({Kind::kExternal, name});
  for (const h5::Object& object : source_->tree().objects()) {
    if (object.type != H5O_TYPE_DATASET) continue;
    salvage_.attempt(object.label(), [&] {
      const h5::Lock lock;
      const h5::Dataset dataset = source_->dataset(object);
      const h5::Filter* missing = dataset.missing_filter();
      entries_.push_back({object.path, object.aliases, dataset.shape, dataset.element,
                          dataset.compressed(), dataset.indirect(),
                          missing != nullptr ? missing->label() : "", &object});
      for (const std::string& name : dataset.source_files()) {
        links.insert(
            {dataset.storage.layout == H5D_VIRTUAL ? Kind::kVirtual : Kind::kRawValues, name});
      }
    });
  }
  linked_files_.assign(links.begin(), links.end());
}

void Input::list_encoded_arrays() {
  encoded_ = std::make_unique<EncodedFile>(file_);
  for (const EncodedArray& array : encoded_->arrays()) {
    Entry& entry = entries_.emplace_back();
    entry.name = array.name;
    entry.shape = array.shape;
    entry.element = array.element;
    entry.compressed = true;
    entry.encoded = &array;
  }
}

// A crash or a bad copy leaves zeros at a file's end, and they may reach into its copied values.
void Input::refuse_zeroed_seal() const {
  if (source_->seal().state != SealState::kAbsent || source_->trailing_bytes() < kSmallestSeal ||
      std::ranges::none_of(entries_, &Entry::compressed)) {
    return;
  }
  uint64_t last_word = 0;
  file_.read(file_.size() - sizeof last_word, std::as_writable_bytes(std::span(&last_word, 1)));
  if (last_word != 0) return;
  const char* cause = "its end, with its seal, is overwritten with zeros";
  if (salvage_.enabled()) return salvage_.note(cause);
  throw Failure("is damaged: {}; restore it from a copy, or try decompress --salvage", cause);
}

const h5::Conventions& Input::conventions() const {
  if (!conventions_) conventions_ = std::make_unique<h5::Conventions>(*source_);
  return *conventions_;
}

std::unique_ptr<ArrayReader> Input::reader(const Entry& entry, const Codec& codec) const {
  if (entry.compressed) return bricks(entry, codec);
  return source_ ? h5::open_reader(*source_, *entry.object) : flat_reader(file_, flat_);
}

std::unique_ptr<BrickArray> Input::bricks(const Entry& entry, const Codec& codec) const {
  if (encoded_) return entry.encoded->open(codec);
  return std::make_unique<h5::BrickDecoder>(*source_, source_->dataset(*entry.object), codec);
}

cluster::Origin Input::origin_of(const Entry& entry) const {
  return {std::filesystem::absolute(path_),
          state_.size,
          state_.modified,
          options_.raw,
          options_.memory_bytes,
          entry.name};
}

std::vector<uint64_t> Input::fills(const Entry& entry) const {
  if (!source_) return {};
  const h5::Dataset dataset = source_->dataset(*entry.object);
  const auto record = entry.compressed ? h5::read_record(dataset.id) : std::nullopt;
  return record ? record->fills : conventions().meaning_of(*entry.object, dataset).fills;
}

std::optional<ValueRange> Input::valid_range(const Entry& entry) const {
  if (!source_) return std::nullopt;
  const h5::Dataset dataset = source_->dataset(*entry.object);
  const auto record = entry.compressed ? h5::read_record(dataset.id) : std::nullopt;
  return record ? record->valid : h5::valid_range_of(dataset);
}

std::optional<Loss> Input::recorded_loss(const Entry& entry) const {
  if (!source_ || entry.compressed) return std::nullopt;
  return h5::read_loss(source_->dataset(*entry.object));
}

std::optional<Guarantee> Input::guarantee(const Entry& entry) const {
  if (!entry.compressed) return std::nullopt;
  if (encoded_) return entry.encoded->guarantee();
  const auto record = h5::read_record(source_->open(*entry.object));
  if (record && record->guarantee.per_axis >= entry.shape.size()) {
    throw Failure("attribute {}: \"per\" names none of its axes", h5::kRecordName);
  }
  return record ? std::optional(record->guarantee) : std::nullopt;
}

std::vector<uint64_t> fills_with(const Input& input, const Entry& entry,
                                 const std::vector<Real>& declared) {
  std::vector<uint64_t> fills = input.fills(entry);
  for (const Real fill : declared) {
    if (const auto bits = entry.element->bits_of(fill)) fills.push_back(*bits);
  }
  return fills;
}

std::vector<std::byte> read_values(ArrayReader& reader, Element element, const Slab& slab) {
  std::vector<std::byte> values(product(slab.count, element.size()));
  reader.read(slab, Strided::dense(values.data(), slab.count, element.size()));
  return values;
}

}  // namespace cubelet::formats
