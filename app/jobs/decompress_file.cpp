#include "app/jobs/decompress_file.hpp"

#include <algorithm>
#include <map>

#include "app/jobs/lookahead.hpp"
#include "formats/foreign/loss_note.hpp"
#include "formats/npy/npy.hpp"

namespace cubelet::app {
namespace {

// What stands in for the values of a damaged brick: a missing value, where the dataset has one.
uint64_t lost_bits(Element element, const std::optional<Record>& record) {
  if (record && !record->missing.fills.empty() && record->missing.fills.front() != 0)
    return record->missing.fills.front();
  if (element.type == Type::kF16) return 0x7e00;
  if (element.type == Type::kF32) return 0x7fc00000;
  return element.type == Type::kF64 ? 0x7ff8000000000000 : 0;
}

// What came of one dataset.
struct Decoded {
  DatasetOutcome dataset;
  CodecReport report{};
};

class Decompression {
 public:
  Decompression(const Container& input, const DecompressOptions& options, const Codec& codec,
                Budget::Share& share, const Observer& observer)
      : input_(input),
        options_(options),
        codec_(codec),
        share_(share),
        observer_(observer),
        chosen_(choose()),
        steps_(observer.progress, total_values(chosen_)) {}

  FileOutcome run(PendingFile& output) {
    if (!input_.is_encoded() && input_.ending().seal == SealState::kAbsent &&
        std::ranges::any_of(chosen_, &Entry::compressed)) {
      observer_.warn(kUnsealedWarning);
    }
    if (chosen_.empty()) {
      const std::vector<std::string>& losses = input_.salvage().losses();
      if (!losses.empty())
        throw Failure("{}; no compressed dataset is left to salvage", losses.back());
      if (options_.format != Format::kForeign)
        observer_.warn("nothing to decompress, so the file is copied");
    }
    find_missing_values();
    if (writes_one_array()) {
      write_array(output);
    } else {
      const Restoring job{chosen_,
                          [this](const Entry& entry) { return selection_of(entry).shape(); },
                          options_.region.has_value(),
                          options_.restore_filters,
                          options_.record_loss && !averages(),
                          std::bind_front(&Decompression::for_each, this)};
      options_.format == Format::kForeign ? write_original(input_, output, job)
                                          : input_.write_restored(output, job, observer_);
    }
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] bool writes_one_array() const {
    return options_.format == Format::kNpy || options_.format == Format::kRaw;
  }

  [[nodiscard]] Entries choose() const {
    if ((input_.is_bare() && !input_.is_encoded()) || input_.foreign_format() != nullptr)
      throw Failure("{}", kNotCompressed);
    const bool named = !options_.patterns.empty();
    auto chosen = select(options_.patterns, input_.entries());
    const bool extracting = options_.region || writes_one_array();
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

  // No bound holds between a mean and the original.
  [[nodiscard]] bool averages() const { return options_.region && options_.region->coarseness > 1; }

  [[nodiscard]] Selection selection_of(const Entry& entry) const {
    if (!options_.region) return Selection::of(Slab::whole(entry.shape));
    return options_.region->within(entry.own_shape()).with_parts(*entry.element);
  }

  // Before any dataset goes to another thread.
  void find_missing_values() {
    for (const Entry* entry : chosen_) {
      LeftOut& left_out = left_out_of_means_[entry];
      if (!averages()) continue;
      input_.salvage().attempt("the missing values of " + entry->label(), [&] {
        left_out.missing = input_.missing_values(*entry, options_.fills);
        const Record record = input_.record(*entry).value_or(Record{});
        left_out.is_more_than_coded =
            left_out.missing.fills != record.missing.fills ||
            left_out.missing.valid.has_value() != record.missing.valid.has_value();
      });
    }
  }

  [[nodiscard]] double total_values(const Entries& entries) const {
    double total = 0;
    for (const Entry* entry : entries) {
      within(entry->label(),
             [&] { total += static_cast<double>(product(selection_of(*entry).count)); });
    }
    return total;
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
      const Dims shape = selection_of(entry).shape();
      const std::string header =
          options_.format == Format::kNpy ? npy_header(*entry.element, shape) : "";
      output.file().write(0, std::as_bytes(std::span(header)));
      const auto writer = flat_writer(output.file(), {*entry.element, shape, header.size()});
      for_each(chosen_,
               [&](size_t, const Restoring::Fill& fill) { fill(*writer, /*skip_holes=*/false); });
      const std::optional<Guarantee>& guarantee = outcome_.datasets.back().guarantee;
      if (guarantee && options_.record_loss)
        attach_losses(output.file(), {guarantee->loss(*entry.element)});
    });
  }

  void for_each(const Entries& entries, const Restoring::Work& work) {
    std::vector<std::optional<Decoded>> results(entries.size());
    for_each_dataset(share_, entries, steps_.next(total_values(entries)),
                     [&](size_t i, const Progress& progress) {
                       work(i, [&](ArrayWriter& writer, bool skip_holes) {
                         results[i] = decode(*entries[i], writer, skip_holes, progress);
                       });
                     });
    for (std::optional<Decoded>& result : results) {
      outcome_.take(result->report, observer_);
      outcome_.datasets.push_back(std::move(result->dataset));
    }
  }

  // Bricks decode without it. Only under salvage do datasets come one at a time.
  [[nodiscard]] std::optional<Record> record_of(const Entry& entry) const {
    if (!input_.salvage().enabled()) return input_.record(entry);
    std::optional<Record> record;
    input_.salvage().attempt("its record", [&] { record = input_.record(entry); });
    return record;
  }

  Decoded decode(const Entry& entry, ArrayWriter& writer, bool skip_holes,
                 const Progress& progress) const {
    const std::optional<Record> record = record_of(entry);
    const Selection selection = selection_of(entry);
    const LeftOut& left_out = left_out_of_means_.at(&entry);
    Decoded decoded{DatasetOutcome(entry)};
    DatasetOutcome& outcome = decoded.dataset;
    outcome.shape = selection.shape();
    if (record && !averages()) outcome.guarantee = record->guarantee;
    if (entry.compressed) {
      outcome.coded = true;
      const auto decoder = input_.bricks(entry, codec_);
      outcome.brick_bytes = decoder->stored_bytes();
      DecodeOptions how{&writer, nullptr, skip_holes, progress};
      how.left_out = left_out;
      if (input_.salvage().enabled()) {
        how.damage = &outcome.damage;
        how.lost_bits = lost_bits(*entry.element, record);
        note_absent_bricks(entry, record, *decoder);
      }
      decoded.report = decoder->decode(selection, how);
    } else {
      outcome.note = "it was not compressed";
      codec_.extract(*input_.reader(entry, codec_), entry.element->type, entry.shape,
                     {selection, writer, left_out});
    }
    return decoded;
  }

  // A brick that has dropped out of a damaged index looks like one that was never written.
  void note_absent_bricks(const Entry& entry, const std::optional<Record>& record,
                          const ArrayReader& bricks) const {
    if (input_.ending().seal == SealState::kBroken && record && !record->had_holes &&
        bricks.has_holes()) {
      input_.salvage().note(entry.label() +
                            ": its index lacks some bricks, which read as its fill value");
    }
  }

  const Container& input_;
  const DecompressOptions& options_;
  const Codec& codec_;
  Budget::Share& share_;
  const Observer& observer_;
  Entries chosen_;
  std::map<const Entry*, LeftOut> left_out_of_means_;
  Steps steps_;
  FileOutcome outcome_;
};

}  // namespace

FileOutcome decompress_file(const Container& input, PendingFile& output,
                            const DecompressOptions& options, const Codec& codec,
                            Budget::Share& share, const Observer& observer) {
  return Decompression(input, options, codec, share, observer).run(output);
}

}  // namespace cubelet::app
