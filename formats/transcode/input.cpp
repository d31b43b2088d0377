#include "formats/transcode/input.hpp"

#include <algorithm>

#include "formats/hdf5/brick_reader.hpp"
#include "formats/hdf5/conventions.hpp"
#include "formats/hdf5/missing_values.hpp"
#include "formats/hdf5/readers.hpp"
#include "formats/hdf5/record.hpp"
#include "formats/io/failure.hpp"
#include "formats/npy/npy.hpp"

namespace cubelet::formats {
namespace {

std::string first_bytes(const File& file, uint64_t count) {
  std::string bytes(std::min(count, file.size()), 0);
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

[[noreturn]] void refuse_unknown(const File& file) {
  if (file.size() == 0) throw Failure("is empty");
  if (first_bytes(file, 3) == "CDF") {
    throw Failure("is classic netCDF, not HDF5; convert it with nccopy -k nc4");
  }
  throw Failure("is not an HDF5 or .npy file; if it holds raw values, give --shape and --type");
}

}  // namespace

Format format_of_name(const std::string& path) {
  const size_t dot = path.find_last_of("./");
  const std::string extension =
      dot != std::string::npos && path[dot] == '.' ? path.substr(dot + 1) : "";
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
  return h5::has_signature(file) || check_seal(file).state != SealState::kAbsent ? Format::kHdf5
                                                                                 : Format::kRaw;
}

Input::Input(const std::string& path, const InputOptions& options)
    : file_(path), version_(file_.version()), salvage_(options.salvage, options.crashes) {
  Format format = format_of_contents(file_);
  // Raw values can begin with anything.
  if (options.raw && format_of_name(path) == Format::kRaw &&
      options.raw->size_bytes() == file_.size()) {
    format = Format::kRaw;
  }
  if (format == Format::kRaw && !options.raw) refuse_unknown(file_);
  if (format == Format::kHdf5) {
    source_ = std::make_unique<h5::Source>(path, file_, salvage_);
    list_datasets();
    return;
  }
  flat_ = format == Format::kNpy ? parse_npy_header(first_bytes(file_, kMaxNpyHeaderBytes))
                                 : *options.raw;
  if (flat_.offset + flat_.size_bytes() != file_.size()) {
    throw Failure("has {} bytes, but {} values of {} make {}; {}", file_.size(),
                  shape_text(flat_.shape), flat_.element.name(), flat_.offset + flat_.size_bytes(),
                  format == Format::kNpy ? "it is damaged" : "check --shape and --type");
  }
  Entry& entry = entries_.emplace_back();
  entry.name = "/data";
  entry.shape = flat_.shape;
  entry.element = flat_.element;
}

Input::~Input() = default;

void Input::require_unchanged() const {
  if (file_.version() != version_) {
    throw Failure("changed while it was being read; try again when nothing is writing to it");
  }
}

void Input::list_datasets() {
  std::vector<std::string> names = source_->tree().external_files;
  for (const h5::Object& object : source_->tree().objects) {
    if (object.type != H5O_TYPE_DATASET) continue;
    salvage_.attempt(object.label(), [&] {
      const h5::Dataset dataset = source_->dataset(object);
      const h5::Filter* missing = dataset.missing_filter();
      entries_.push_back({object.path, object.aliases, dataset.shape, dataset.element,
                          dataset.compressed(), dataset.indirect(),
                          missing != nullptr ? missing->label() : "", &object});
      for (std::string& name : dataset.source_files()) names.push_back(std::move(name));
    });
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  for (const std::string& name : names) linked_files_.push_back(source_->locate(name));
}

const h5::Conventions& Input::conventions() const {
  if (!conventions_) conventions_ = std::make_unique<h5::Conventions>(*source_);
  return *conventions_;
}

std::unique_ptr<ArrayReader> Input::reader(const Entry& entry, const Codec& codec) const {
  if (!source_) return flat_reader(file_, flat_);
  if (!entry.compressed) return h5::open_reader(*source_, *entry.object);
  return std::make_unique<h5::BrickDecoder>(*source_, source_->dataset(*entry.object), codec);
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

std::optional<Guarantee> Input::guarantee(const Entry& entry) const {
  if (!entry.compressed) return std::nullopt;
  const auto record = h5::read_record(source_->open(*entry.object));
  if (record && record->guarantee.per_axis >= entry.shape.size()) {
    throw Failure("attribute {}: \"per\" names none of its axes", h5::kRecordName);
  }
  return record ? std::optional(record->guarantee) : std::nullopt;
}

std::vector<std::byte> read_values(ArrayReader& reader, Element element, const Slab& slab) {
  std::vector<std::byte> values(product(slab.count, element.size()));
  reader.read(slab, Strided::dense(values.data(), slab.count, element.size()));
  return values;
}

}  // namespace cubelet::formats
