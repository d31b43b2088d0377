#include "formats/hdf5/hdf5_container.hpp"

#include <set>

#include "formats/hdf5/copies.hpp"
#include "formats/hdf5/library/attributes.hpp"
#include "formats/hdf5/record.hpp"
#include "formats/hdf5/tree/tree_difference.hpp"
#include "formats/hdf5/twin/twin.hpp"
#include "formats/hdf5/values/brick_storage.hpp"
#include "formats/hdf5/values/chunks.hpp"
#include "formats/hdf5/values/readers.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/words.hpp"

namespace cubelet::h5 {
namespace {

// It keeps libhdf5 to itself, since its questions are many and small.
class ObjectAttributes final : public AttributeSet {
 public:
  ObjectAttributes(const SourceFile& source, const Object& object)
      : source_(source), object_(object), id_(source.open(object)) {}

  [[nodiscard]] std::vector<std::string> names() const override { return attribute_names(id_); }
  [[nodiscard]] bool has(const char* name) const override { return has_attribute(id_, name); }
  [[nodiscard]] AttributeValue value(const char* name) const override {
    return attribute_value(id_, name);
  }
  [[nodiscard]] uint64_t fill_bits() const override { return source_.dataset(object_).fill_bits(); }

 private:
  Lock lock_;
  const SourceFile& source_;
  const Object& object_;
  Handle id_;
};

class Hdf5Container final : public Container {
 public:
  explicit Hdf5Container(InputFile input)
      : Container(std::move(input)), source_(path(), file(), salvage(), options().memory_bytes) {
    list_datasets();
    refuse_zeroed_seal();
  }

  [[nodiscard]] bool is_bare() const override { return false; }
  [[nodiscard]] std::optional<Remainder> remainder() const override {
    return remainder_in(source_, remainder_);
  }
  [[nodiscard]] Ending ending() const override {
    return {source_.seal().state, source_.seal().body_bytes, source_.trailing_bytes()};
  }

  [[nodiscard]] Footprint footprint(const Entry& entry) const override {
    const Lock lock;
    const Dataset dataset = dataset_of(entry);
    Footprint found{entry.indirect ? 0 : dataset.stored_bytes(), dataset.storage.chunk};
    for (const Filter& filter : dataset.storage.filters) found.filters.push_back(filter.label());
    if (entry.compressed) found.frame_axis = fold_of(dataset).frame_axis();
    if (entry.element) found.blank_bits = dataset.blank_bits();
    found.too_sparse = too_sparse(dataset);
    return found;
  }
  [[nodiscard]] uint64_t index_bytes(const Entry& entry) const override {
    return dataset_of(entry).index_bytes();
  }

  [[nodiscard]] std::unique_ptr<AttributeSet> attributes(const Entry& entry) const override {
    return std::make_unique<ObjectAttributes>(source_, source_.object(entry.key));
  }
  [[nodiscard]] std::optional<Loss> earlier_loss(const Entry& entry) const override {
    return read_loss(dataset_of(entry));
  }
  [[nodiscard]] std::optional<Record> record(const Entry& entry) const override {
    const std::optional<DatasetRecord> found =
        entry.compressed ? read_record(source_.open(source_.object(entry.key)))
                         : portable_record(entry);
    if (found && found->guarantee.per_axis >= entry.shape.size()) {
      throw Failure("attribute {}: \"per\" names none of its axes", kRecordName);
    }
    return found;
  }

  [[nodiscard]] std::unique_ptr<ArrayReader> reader(const Entry& entry,
                                                    const Codec& codec) const override {
    if (entry.compressed) return open_bricks(source_, dataset_of(entry), codec);
    return open_reader(source_, source_.object(entry.key));
  }

  void write_compressed(PendingFile& output, const Compressing& job,
                        const Observer& observer) const override {
    write_compressed_tree(source_, output, job, observer);
  }
  void write_restored(PendingFile& output, const Restoring& job,
                      const Observer& observer) const override {
    if (job.extracts) return write_extracts(*this, &source_, output, job);
    write_restored_tree(*this, source_, output, job, observer);
  }

  [[nodiscard]] StructureDifference compare_structure(const Container& other,
                                                      const std::optional<Entries>& picked,
                                                      const Entries& measured) const override {
    const auto* alike = dynamic_cast<const Hdf5Container*>(&other);
    if (alike == nullptr)
      return picked ? StructureDifference{} : other.compare_with_archive(*this, measured);
    const SourceFile& twin = alike->source_;
    StructureDifference found = compare_trees(
        source_, twin, [&](const Object& one) { return !picked || index_among(*picked, one); },
        [&](const Object& one) { return index_among(measured, one).has_value(); });
    const auto [offset, size] = source_.appendix();
    const auto [other_offset, other_size] = twin.appendix();
    if (!picked &&
        (size != other_size || !same_bytes(file(), other.file(), size, offset, other_offset))) {
      found.differences.push_back(
          fmt::format("what follows the HDF5 data differs: {} in it, and {} in the original",
                      counted(other_size, "byte"), size));
    }
    return found;
  }

 private:
  [[nodiscard]] Dataset dataset_of(const Entry& entry) const {
    return source_.dataset(source_.object(entry.key));
  }

  // It counts only while the seal shows that no other program has changed the values.
  [[nodiscard]] std::optional<DatasetRecord> portable_record(const Entry& entry) const {
    if (source_.seal().state != SealState::kIntact || !entry.element) return std::nullopt;
    try {
      const auto found = read_record(source_.open(source_.object(entry.key)));
      return found && found->is_portable ? found : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;  // an attribute that only has the record's name
    }
  }

  void note_attributes(Conventions& conventions) const override {
    for (const Object& object : source_.tree().objects()) {
      within(object.label(),
             [&] { conventions.note(ObjectAttributes(source_, object), object.path); });
    }
  }

  void list_datasets() {
    using Kind = FileLink::Kind;
    std::set<FileLink> links;
    for (const std::string& name : source_.tree().external_files())
      links.insert({Kind::kExternal, name});
    for (const Object& object : source_.tree().objects()) {
      if (object.type != H5O_TYPE_DATASET) continue;
      salvage().attempt(object.label(), [&] {
        const Lock lock;
        const Dataset dataset = source_.dataset(object);
        if (is_remainder(object, dataset)) {
          remainder_ = &object;
          return;
        }
        const Filter* missing = dataset.missing_filter();
        entries_.push_back({object.path, object.aliases, dataset.shape, dataset.element,
                            dataset.compressed(), dataset.indirect(),
                            missing != nullptr ? missing->label() : "", object.index});
        for (const std::string& name : dataset.source_files()) {
          links.insert(
              {dataset.storage.layout == H5D_VIRTUAL ? Kind::kVirtual : Kind::kRawValues, name});
        }
      });
    }
    for (Entry& entry : entries_) entry.is_picture = remainder_ != nullptr;
    linked_files_.assign(links.begin(), links.end());
  }

  // A crash or a bad copy leaves zeros at a file's end, and they may reach into its copied values.
  void refuse_zeroed_seal() const {
    if (source_.seal().state != SealState::kAbsent || source_.trailing_bytes() < kSmallestSeal ||
        std::ranges::none_of(entries_, &Entry::compressed)) {
      return;
    }
    uint64_t last_word = 0;
    file().read(file().size() - sizeof last_word, std::as_writable_bytes(std::span(&last_word, 1)));
    if (last_word != 0) return;
    const char* cause = "its end, with its seal, is overwritten with zeros";
    if (salvage().enabled()) return salvage().note(cause);
    throw Failure("is damaged: {}; restore it from a copy, or try decompress --salvage", cause);
  }

  SourceFile source_;
  const Object* remainder_ = nullptr;  // which is no entry
};

}  // namespace

bool has_signature(const File& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  constexpr uint64_t kSmallestUserBlock = 512;
  std::string found(kSignature.size(), 0);
  const uint64_t size = file.size();
  for (uint64_t at = 0; at + found.size() <= size; at = std::max(kSmallestUserBlock, 2 * at)) {
    file.read(at, std::as_writable_bytes(std::span(found)));
    if (found == kSignature) return true;
  }
  return false;
}

std::unique_ptr<Container> open_container(InputFile input) {
  return std::make_unique<Hdf5Container>(std::move(input));
}

bool may_open_files_at_once() {
  start_library();
  hbool_t safe = false;
  return H5is_library_threadsafe(&safe) >= 0 && safe;
}

void start_thread() { start_library(); }

std::string library_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  check(H5get_libversion(&major, &minor, &release), "ask libhdf5 for its version");
  return fmt::format("{}.{}.{}", major, minor, release);
}

}  // namespace cubelet::h5
