#include "formats/transcode/decompress_file.hpp"

#include <algorithm>

#include "formats/hdf5/attributes.hpp"
#include "formats/hdf5/record.hpp"
#include "formats/hdf5/tree_copy.hpp"
#include "formats/hdf5/writers.hpp"
#include "formats/io/buffer.hpp"
#include "formats/io/words.hpp"
#include "formats/npy/npy.hpp"
#include "formats/transcode/examine.hpp"
#include "formats/transcode/lookahead.hpp"

namespace cubelet::formats {
namespace {

// What stands in for the values of a damaged brick: a missing value, where the dataset has one.
uint64_t lost_bits(Element element, const std::optional<h5::Record>& record) {
  if (record && !record->fills.empty() && record->fills.front() != 0) return record->fills.front();
  if (element.type == Type::kF16) return 0x7e00;
  if (element.type == Type::kF32) return 0x7fc00000;
  return element.type == Type::kF64 ? 0x7ff8000000000000 : 0;
}

// For a dataset that is not compressed, but that the user asked for.
void copy_region(ArrayReader& reader, Element element, const Slab& region, ArrayWriter& writer) {
  constexpr uint64_t kTileValues = uint64_t{1} << 22;
  Buffer buffer;
  for_each_cell(region, tile_shape(region.count, reader.chunk(), kTileValues),
                [&](const Slab& cell) {
                  const Slab part = cell.meet(region);
                  const auto bytes = buffer.take(product(part.count, element.size()));
                  const Strided values = Strided::dense(bytes.data(), part.count, element.size());
                  reader.read(part, values);
                  writer.write(part.relative_to(region.start), values);
                });
}

// netCDF's bookkeeping means nothing without the dimensions, which an extract lacks.
bool is_left_out_of_extracts(const std::string& name) {
  return h5::is_record_name(name) || name.starts_with("_Netcdf4");
}

// What came of one dataset.
struct Decoded {
  DatasetOutcome dataset;
  CodecReport report{};
  std::string warning{};
};

class Decompression {
 public:
  Decompression(const Input& input, const DecompressOptions& options, const Codec& codec,
                Budget::Share& share, const Observer& observer)
      : input_(input),
        options_(options),
        codec_(codec),
        share_(share),
        observer_(observer),
        chosen_(choose()),
        steps_(observer.progress, total_values()) {}

  Outcome run(PendingFile& output) {
    if (!input_.is_encoded() && source().seal().state == SealState::kAbsent &&
        std::ranges::any_of(chosen_, &Entry::compressed)) {
      observer_.warn(kUnsealedWarning);
    }
    if (options_.format != Format::kHdf5) {
      write_array(output);
    } else if (input_.is_encoded()) {
      write_encoded_arrays(output);
    } else if (options_.region) {
      write_extracts(output);
    } else if (!chosen_.empty()) {
      write_tree(output);
    } else if (!input_.salvage().losses().empty()) {
      throw Failure("{}; no compressed dataset is left to salvage",
                    input_.salvage().losses().back());
    } else {
      observer_.warn("nothing to decompress, so the file is copied");
      output.file().copy_from(input_.file(),
                              stays_sealed() ? input_.file().size() : source().seal().body_bytes);
    }
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] const h5::Source& source() const { return *input_.hdf5(); }

  [[nodiscard]] std::vector<const Entry*> choose() const {
    if (input_.hdf5() == nullptr && !input_.is_encoded()) {
      throw Failure("is not an HDF5 file, so it is not compressed");
    }
    const bool named = !options_.patterns.empty();
    auto chosen = select(options_.patterns, input_.entries());
    const bool extracting = options_.region || options_.format != Format::kHdf5;
    // Volumes that would not shrink were copied, and can be extracted all the same.
    const bool any_compressed = std::ranges::any_of(chosen, &Entry::compressed);
    std::erase_if(chosen, [&](const Entry* entry) {
      if (entry->compressed) return false;
      if (!extracting || !entry->element) return true;
      return !named && (any_compressed || entry->indirect ||
                        (entry->rank() < 3 && input_.entries().size() > 1));
    });
    if (extracting && chosen.empty()) {
      throw Failure("it has no numeric volume to extract; name a numeric dataset with -d");
    }
    return chosen;
  }

  [[nodiscard]] Slab region_of(const Entry& entry) const {
    if (!options_.region) return Slab::whole(entry.shape);
    return entry.element->with_parts(options_.region->within(entry.own_shape()));
  }

  [[nodiscard]] double total_values() const {
    double total = 0;
    for (const Entry* entry : chosen_) {
      within(entry->label(),
             [&] { total += static_cast<double>(product(region_of(*entry).count)); });
    }
    return total;
  }

  // True if some dataset is left compressed.
  [[nodiscard]] bool stays_sealed() const {
    return std::ranges::count_if(input_.entries(), &Entry::compressed) > std::ssize(chosen_);
  }

  // Bricks decode without it.
  [[nodiscard]] std::optional<h5::Record> record_of(const Entry& entry) const {
    std::optional<h5::Record> record;
    if (!entry.compressed) return record;
    if (input_.is_encoded()) {
      if (const auto guarantee = input_.guarantee(entry)) record.emplace().guarantee = *guarantee;
      return record;
    }
    input_.salvage().attempt("its record",
                             [&] { record = h5::read_record(source().open(*entry.object)); });
    return record;
  }

  void write_array(PendingFile& output) {
    if (chosen_.size() > 1) {
      throw Failure("{} can hold one array; pick one with -d from {}", output.path(),
                    list_names(chosen_));
    }
    const Entry& entry = *chosen_.front();
    within(entry.label(), [&] {
      const auto promised = Element::named(extension_of(output.path()));
      if (promised && promised->type != entry.element->type) {
        throw Failure("it holds {}, which is not what the name {} promises", entry.element->name(),
                      output.path());
      }
      const Dims shape = region_of(entry).count;
      const std::string header =
          options_.format == Format::kNpy ? npy_header(*entry.element, shape) : "";
      output.file().write(0, std::as_bytes(std::span(header)));
      const auto writer = flat_writer(output.file(), {*entry.element, shape, header.size()});
      take(decode(entry, record_of(entry), *writer, /*skip_holes=*/false, next_step(entry)));
    });
  }

  void write_encoded_arrays(PendingFile& output) {
    h5::Target target(output, nullptr);
    for (const Entry* entry : chosen_) {
      within(entry->label(), [&] {
        const Dims shape = entry->element->without_parts(region_of(*entry).count);
        write_extract(*entry, target,
                      target.create_dataset(h5::type_of(*entry->element),
                                            h5::space_of(shape, shape), {}, nullptr));
      });
    }
    target.finish(/*sealed=*/false);
  }

  void write_extract(const Entry& entry, h5::Target& target, h5::Dataset part) {
    const auto record = record_of(entry);
    record_loss(part, record);
    take(decode(entry, record, *h5::open_writer(target, part, /*leave_holes=*/false),
                /*skip_holes=*/false, next_step(entry)));
    target.link(part.id, entry.name);
    part.id.close();
  }

  void write_extracts(PendingFile& output) {
    h5::Target target(output, nullptr);
    for (const Entry* entry : chosen_) {
      input_.salvage().attempt(entry->label(), [&] {
        h5::Translation translation(source(), target);
        const h5::Dataset whole = source().dataset(*entry->object);
        const Dims shape = entry->element->without_parts(region_of(*entry).count);
        h5::Dataset part = target.create_dataset(translation.type_for(whole.type),
                                                 h5::space_of(shape, shape), {}, &whole);
        translation.copy_attributes(whole.id, part.id, is_left_out_of_extracts);
        write_extract(*entry, target, std::move(part));
      });
    }
    target.finish(/*sealed=*/false);
  }

  // The tree comes first, so that several datasets can then get their values at once. Under salvage
  // each gets them in its turn, and is dropped if that fails.
  void write_tree(PendingFile& output) {
    h5::Target target(output, &source());
    std::vector<const Entry*> empty;
    std::vector<haddr_t> addresses;
    const auto replace = [&](const h5::Object& object, h5::Translation& translation,
                             const h5::Adopter& adopt) {
      // Entries are in the order of the tree's objects.
      const auto found = std::ranges::lower_bound(
          chosen_, object.index, {}, [](const Entry* entry) { return entry->object->index; });
      if (found == chosen_.end() || (*found)->object != &object) return false;
      const Entry& entry = **found;
      const h5::Dataset plain = create_plain(entry, target, translation, adopt);
      if (input_.salvage().enabled()) {
        take(restore(entry, target, plain, next_step(entry)));
      } else {
        empty.push_back(&entry);
        addresses.push_back(h5::address_of(plain.id));
      }
      return true;
    };
    h5::copy_tree(source(), target, replace, observer_);
    restore_all(empty, target, addresses);
    // A seal would vouch for what was copied from a damaged file.
    target.finish(stays_sealed() && input_.salvage().losses().empty(), appendix());
  }

  // Where a file has lost its seal, so few bytes are the stump of that.
  [[nodiscard]] Extent appendix() const {
    const bool is_stump = source().seal().state == SealState::kAbsent &&
                          source().trailing_bytes() < kStampBytes &&
                          h5::has_attribute(source().open(*chosen_[0]->object), h5::kRecordName);
    return is_stump ? Extent{} : source().appendix();
  }

  h5::Dataset create_plain(const Entry& entry, h5::Target& target, h5::Translation& translation,
                           const h5::Adopter& adopt) const {
    const h5::Dataset bricks = source().dataset(*entry.object);
    const auto record = record_of(entry);
    h5::Dataset plain = target.create_dataset(translation.type_for(bricks.type), bricks.space,
                                              old_storage(entry, bricks, record), &bricks);
    adopt(plain);
    record_loss(plain, record);
    // Its place in the file then does not depend on the threads.
    if (plain.storage.layout == H5D_CONTIGUOUS && product(plain.shape) > 0) plain.allocate();
    return plain;
  }

  void restore_all(const std::vector<const Entry*>& entries, h5::Target& target,
                   const std::vector<haddr_t>& addresses) {
    std::vector<std::optional<Decoded>> results(entries.size());
    for_each_dataset(share_, entries, observer_.progress, [&](size_t i, const Progress& progress) {
      within(entries[i]->label(), [&] {
        h5::Dataset plain = h5::Dataset::of_numbers(
            {H5Oopen_by_addr(target.id(), addresses[i]), "write the output"});
        results[i] = restore(*entries[i], target, plain, progress);
        plain.id.close();
      });
    });
    for (std::optional<Decoded>& result : results) take(std::move(*result));
  }

  Decoded restore(const Entry& entry, h5::Target& target, const h5::Dataset& plain,
                  const Progress& progress) const {
    const auto record = record_of(entry);
    const bool chunked = plain.storage.layout == H5D_CHUNKED;
    Decoded decoded =
        decode(entry, record, *h5::open_writer(target, plain, record && record->had_holes), chunked,
               progress);
    if (record) decoded.warning = growth_warning(entry, plain, *record);
    return decoded;
  }

  static std::string growth_warning(const Entry& entry, const h5::Dataset& restored,
                                    const h5::Record& record) {
    constexpr double kNotableGrowth = 1.5;
    if (record.stored_bytes == 0 ||
        restored.storage.filters.size() != record.storage.filters.size() ||
        record.guarantee.own_loss(*entry.element).limit == 0) {
      return {};
    }
    const uint64_t size = restored.stored_bytes();
    const double growth = static_cast<double>(size) / static_cast<double>(record.stored_bytes);
    if (growth < kNotableGrowth) return {};
    return fmt::format(
        "{}: it is {:.1f} times larger than it was ({}, not {}), since its values are no longer "
        "round, and {} gains less on them",
        entry.label(), growth, size_text(size), size_text(record.stored_bytes),
        restored.storage.filters.back().id == H5Z_FILTER_DEFLATE ? "gzip" : "its filter");
  }

  void record_loss(const h5::Dataset& restored, const std::optional<h5::Record>& record) const {
    if (!record) return;
    const Loss loss = record->guarantee.loss(*restored.element);
    if (loss.limit == 0) return;
    h5::write_loss(restored.id, options_.record_loss ? std::optional(loss) : std::nullopt);
  }

  // As it was, where that still suits the dataset: another program may have changed it since.
  [[nodiscard]] h5::Storage old_storage(const Entry& entry, const h5::Dataset& bricks,
                                        const std::optional<h5::Record>& record) const {
    const h5::Storage as_bricks{H5D_CHUNKED, bricks.storage.chunk, {}, H5D_ALLOC_TIME_DEFAULT};
    if (!record) return as_bricks;
    h5::Storage storage = record->storage;
    if (storage.layout != H5D_CHUNKED)
      return bricks.max_shape == bricks.shape ? storage : as_bricks;
    if (storage.chunk.size() != bricks.shape.size() || product(storage.chunk) == 0)
      return as_bricks;
    for (size_t i = 0; i < storage.chunk.size(); ++i) {
      storage.chunk[i] = std::min(storage.chunk[i], std::max<uint64_t>(bricks.max_shape[i], 1));
    }
    std::erase_if(storage.filters, [&](const h5::Filter& filter) {
      if (!options_.restore_filters) return true;
      if (filter.is_lossless() && filter.can_write()) return false;
      observer_.warn(fmt::format("{}: its filter {} is not restored, since it {}", entry.label(),
                                 filter.label(),
                                 filter.is_lossless() ? "is not installed (see HDF5_PLUGIN_PATH)"
                                                      : "could add to the error"));
      return true;
    });
    return storage;
  }

  Progress next_step(const Entry& entry) {
    return steps_.next(static_cast<double>(product(region_of(entry).count)));
  }

  void take(Decoded decoded) {
    outcome_.take(decoded.report, observer_);
    if (!decoded.warning.empty()) observer_.warn(decoded.warning);
    outcome_.datasets.push_back(std::move(decoded.dataset));
  }

  Decoded decode(const Entry& entry, const std::optional<h5::Record>& record, ArrayWriter& writer,
                 bool skip_holes, const Progress& progress) const {
    const Slab region = region_of(entry);
    Decoded decoded{DatasetOutcome(entry)};
    DatasetOutcome& outcome = decoded.dataset;
    outcome.shape = region.count;
    if (entry.compressed) {
      outcome.coded = true;
      if (record) outcome.guarantee = record->guarantee;
      const auto decoder = input_.bricks(entry, codec_);
      outcome.brick_bytes = decoder->stored_bytes();
      DecodeOptions how{&writer, nullptr, skip_holes, progress};
      if (input_.salvage().enabled()) {
        how.damage = &outcome.damage;
        how.lost_bits = lost_bits(*entry.element, record);
        note_absent_bricks(entry, record, *decoder);
      }
      decoded.report = decoder->decode(region, how);
    } else {
      outcome.note = "it was not compressed";
      copy_region(*input_.reader(entry, codec_), *entry.element, region, writer);
    }
    return decoded;
  }

  // A brick that has dropped out of a damaged index looks like one that was never written.
  void note_absent_bricks(const Entry& entry, const std::optional<h5::Record>& record,
                          const ArrayReader& bricks) const {
    if (seal_state(input_) == SealState::kBroken && record && !record->had_holes &&
        bricks.has_holes()) {
      input_.salvage().note(entry.label() +
                            ": its index lacks some bricks, which read as its fill value");
    }
  }

  const Input& input_;
  const DecompressOptions& options_;
  const Codec& codec_;
  Budget::Share& share_;
  const Observer& observer_;
  std::vector<const Entry*> chosen_;
  Steps steps_;
  Outcome outcome_;
};

}  // namespace

Outcome decompress_file(const Input& input, PendingFile& output, const DecompressOptions& options,
                        const Codec& codec, Budget::Share& share, const Observer& observer) {
  return Decompression(input, options, codec, share, observer).run(output);
}

}  // namespace cubelet::formats
