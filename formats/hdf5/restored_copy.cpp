#include "formats/hdf5/copies.hpp"

#include "formats/array/value_checksum.hpp"
#include "formats/hdf5/library/attributes.hpp"
#include "formats/hdf5/record.hpp"
#include "formats/hdf5/tree/tree_copy.hpp"
#include "formats/hdf5/values/writers.hpp"
#include "formats/io/words.hpp"

namespace cubelet::h5 {
namespace {

// netCDF's bookkeeping means nothing without the dimensions, which an extract lacks.
bool is_left_out_of_extracts(const std::string& name) {
  return is_record_name(name) || name.starts_with("_Netcdf4");
}

std::string growth_warning(const Entry& entry, const Dataset& restored,
                           const DatasetRecord& record) {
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

// Returns the loss that the dataset now states.
std::optional<Loss> record_loss(const Dataset& restored, const std::optional<Record>& record,
                                const Restoring& job) {
  const Loss loss = record ? record->guarantee.loss(*restored.element) : Loss{};
  if (loss.limit == 0) return std::nullopt;
  const std::optional<Loss> stated = job.record_loss ? std::optional(loss) : std::nullopt;
  write_loss(restored.id, stated);
  return stated;
}

void fill_with_checksum(const Dataset& restored, const std::optional<Loss>& loss,
                        ArrayWriter& writer, const Restoring::Fill& fill, bool skip_holes) {
  if (!loss) return fill(writer, skip_holes);
  ValueChecksum checksum(*restored.element, restored.shape, restored.blank_bits());
  SummingWriter summing(writer, checksum);
  fill(summing, skip_holes);
  write_loss_checksum(restored.id, *loss, checksum.sum());
}

class TreeRestorer {
 public:
  TreeRestorer(const SourceFile& source, PendingFile& output, const Restoring& job,
               const Observer& observer)
      : source_(source),
        job_(job),
        observer_(observer),
        target_(output, &source),
        records_(job.entries.size()),
        losses_(job.entries.size()),
        warnings_(job.entries.size()) {}

  // The tree comes first, so that several datasets can then get their values at once. Under salvage
  // each gets them in its turn, and is dropped if that fails.
  void run(bool stays_sealed) {
    Salvage& salvage = source_.salvage();
    std::vector<haddr_t> addresses(job_.entries.size());
    const auto replace = [&](const Object& object, Translation& translation, const Adopter& adopt) {
      const std::optional<size_t> index = index_among(job_.entries, object);
      if (!index) return false;
      const Dataset plain = create_plain(*index, translation, adopt);
      addresses[*index] = address_of(plain.id);
      if (!salvage.enabled()) return true;
      job_.for_each({job_.entries[*index]},
                    [&](size_t, const Restoring::Fill& fill) { restore(*index, plain, fill); });
      return true;
    };
    copy_tree(source_, target_, replace, observer_);
    if (!salvage.enabled()) {
      job_.for_each(job_.entries, [&](size_t index, const Restoring::Fill& fill) {
        within(job_.entries[index]->label(), [&] {
          Dataset plain = Dataset::of_numbers(
              {H5Oopen_by_addr(target_.id(), addresses[index]), "write the output"});
          restore(index, plain, fill);
          plain.id.close();
        });
      });
    }
    for (const std::string& text : warnings_) {
      if (!text.empty()) observer_.warn(text);
    }
    // A seal would vouch for what was copied from a damaged file.
    target_.finish(stays_sealed && salvage.losses().empty(), appendix());
  }

 private:
  // Where a file has lost its seal, so few bytes are the stump of that.
  [[nodiscard]] Extent appendix() const {
    const bool is_stump =
        source_.seal().state == SealState::kAbsent && source_.trailing_bytes() < kStampBytes &&
        has_attribute(source_.open(source_.object(job_.entries[0]->key)), kRecordName);
    return is_stump ? Extent{} : source_.appendix();
  }

  Dataset create_plain(size_t index, Translation& translation, const Adopter& adopt) {
    const Entry& entry = *job_.entries[index];
    const Dataset bricks = source_.dataset(source_.object(entry.key));
    std::optional<DatasetRecord>& record = records_[index];
    source_.salvage().attempt(
        "its record", [&] { record = read_record(bricks.id); });  // bricks decode without it
    Dataset plain = target_.create_dataset(translation.type_for(bricks.type), bricks.space,
                                           old_storage(entry, bricks, record), &bricks);
    adopt(plain);
    losses_[index] = record_loss(plain, record, job_);
    // Its place in the file then does not depend on the threads.
    if (plain.storage.layout == H5D_CONTIGUOUS && product(plain.shape) > 0) plain.allocate();
    return plain;
  }

  void restore(size_t index, const Dataset& plain, const Restoring::Fill& fill) {
    const std::optional<DatasetRecord>& record = records_[index];
    fill_dataset(target_, plain, record && record->had_holes, [&](ArrayWriter& writer) {
      fill_with_checksum(plain, losses_[index], writer, fill, plain.storage.layout == H5D_CHUNKED);
    });
    if (record) warnings_[index] = growth_warning(*job_.entries[index], plain, *record);
  }

  // As it was, where that still suits the dataset: another program may have changed it since.
  [[nodiscard]] DatasetStorage old_storage(const Entry& entry, const Dataset& bricks,
                                           const std::optional<DatasetRecord>& record) const {
    const DatasetStorage as_bricks{H5D_CHUNKED, bricks.storage.chunk, {}, H5D_ALLOC_TIME_DEFAULT};
    if (!record) return as_bricks;
    DatasetStorage storage = record->storage;
    if (storage.layout != H5D_CHUNKED)
      return bricks.max_shape == bricks.shape ? storage : as_bricks;
    if (storage.chunk.size() != bricks.shape.size() || product(storage.chunk) == 0)
      return as_bricks;
    for (size_t i = 0; i < storage.chunk.size(); ++i) {
      storage.chunk[i] = std::min(storage.chunk[i], std::max<uint64_t>(bricks.max_shape[i], 1));
    }
    std::erase_if(storage.filters, [&](const Filter& filter) {
      if (!job_.restore_filters) return true;
      if (filter.is_lossless() && filter.can_write()) return false;
      observer_.warn(fmt::format("{}: its filter {} is not restored, since it {}", entry.label(),
                                 filter.label(),
                                 filter.is_lossless() ? "is not installed (see HDF5_PLUGIN_PATH)"
                                                      : "could add to the error"));
      return true;
    });
    return storage;
  }

  const SourceFile& source_;
  const Restoring& job_;
  const Observer& observer_;
  TargetFile target_;
  std::vector<std::optional<DatasetRecord>> records_;  // these three by the job's entries
  std::vector<std::optional<Loss>> losses_;
  std::vector<std::string> warnings_;
};

}  // namespace

void write_restored_tree(const Container& input, const SourceFile& source, PendingFile& output,
                         const Restoring& job, const Observer& observer) {
  const bool stays_sealed =
      std::ranges::count_if(input.entries(), &Entry::compressed) > std::ssize(job.entries);
  if (!job.entries.empty()) return TreeRestorer(source, output, job, observer).run(stays_sealed);
  output.file().copy_from(source.file(),
                          stays_sealed ? source.file().size() : source.seal().body_bytes);
}

void write_extracts(const Container& input, const SourceFile* source, PendingFile& output,
                    const Restoring& job) {
  TargetFile target(output, nullptr);
  const auto create = [&](const Entry& entry) {
    const Dims shape = entry.element->without_parts(job.shape_of(entry));
    if (source == nullptr)
      return target.create_dataset(type_of(*entry.element), space_of(shape, shape), {}, nullptr);
    Translation translation(*source, target);
    const Dataset whole = source->dataset(source->object(entry.key));
    Dataset part =
        target.create_dataset(translation.type_for(whole.type), space_of(shape, shape), {}, &whole);
    translation.copy_attributes(whole.id, part.id, is_left_out_of_extracts);
    return part;
  };
  for (const Entry* entry : job.entries) {
    input.salvage().attempt(entry->label(), [&] {
      Dataset part = create(*entry);
      std::optional<Loss> loss;
      input.salvage().attempt("its record",
                              [&] { loss = record_loss(part, input.record(*entry), job); });
      job.for_each({entry}, [&](size_t, const Restoring::Fill& fill) {
        fill_dataset(target, part, /*leave_holes=*/false, [&](ArrayWriter& writer) {
          fill_with_checksum(part, loss, writer, fill, /*skip_holes=*/false);
        });
      });
      target.link(part.id, entry->name);
      part.id.close();
    });
  }
  target.finish(/*sealed=*/false);
}

}  // namespace cubelet::h5
