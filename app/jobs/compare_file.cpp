#include "app/jobs/compare_file.hpp"

#include <cmath>
#include <map>

#include "app/jobs/array_comparison.hpp"
#include "app/jobs/lookahead.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/words.hpp"
#include "formats/loss_record.hpp"

namespace cubelet::app {
namespace {

// Sums in another order may differ by this much.
constexpr double kPsnrSlackDb = 1e-6;

bool holds_by_own_range(Bound bound, const Difference& level) {
  if (bound.kind == BoundKind::kPsnr) return level.psnr() >= bound.value - kPsnrSlackDb;
  return std::fma(level.range(), Real{bound.value}, -level.worst_error()) >= 0;
}

// A dataset, and the file that holds it.
struct Side {
  const Container* input = nullptr;
  const Entry* entry = nullptr;
  std::string place;      // for messages
  bool is_stale = false;  // its values have changed since it recorded a loss

  // What a restored dataset says that it has lost.
  [[nodiscard]] std::optional<Loss> recorded_loss() const {
    return entry->compressed || is_stale ? std::nullopt : input->earlier_loss(*entry);
  }
};

// Says in a failure which dataset it was.
class NamedReader final : public ArrayReader {
 public:
  NamedReader(const Side& side, const Codec& codec)
      : place_(side.place),
        reader_(within(place_, [&] { return side.input->reader(*side.entry, codec); })) {}

  [[nodiscard]] Dims chunk() const override { return reader_->chunk(); }
  [[nodiscard]] Dims grain() const override { return reader_->grain(); }
  [[nodiscard]] std::string device() const override { return reader_->device(); }
  [[nodiscard]] bool holds_data(const Slab& slab) const override {
    return reader_->holds_data(slab);
  }
  void read(const Slab& slab, const Strided& values) override {
    within(place_, [&] { reader_->read(slab, values); });
  }

  // Null unless the dataset is compressed throughout.
  [[nodiscard]] const BrickArray* bricks() const {
    return reader_->has_holes() ? nullptr : dynamic_cast<const BrickArray*>(reader_.get());
  }

 private:
  std::string place_;
  std::unique_ptr<ArrayReader> reader_;
};

using Levels = std::map<uint64_t, Difference>;

// The values of two datasets, before and after they are read.
struct Measurement {
  Side before;
  Side after;
  DatasetComparison found;
  bool is_promised = false;  // the tolerance comes from the seal, or from a recorded loss
  bool spans_trips = false;  // so that the last trip's bound does not apply
  Levels levels{};
  std::vector<std::string> devices{};
};

class FileComparison {
 public:
  FileComparison(const Container& original, const Container& other, const CompareOptions& options,
                 const Codec& codec)
      : original_(original), other_(other), options_(options), codec_(codec) {
    const bool is_sealed =
        original.ending().seal == SealState::kIntact || other.ending().seal == SealState::kIntact;
    options_.strict |= is_sealed && !original.is_bare() && !other.is_bare();
    result_.is_strict = options_.strict;
  }

  Comparison run(Budget::Share& share, const Observer& observer) {
    const Pairs pairs = pair_up();
    if (options_.strict) {
      compare_the_rest(pairs);
    } else if (pairs.empty() && result_.faults.empty() && !options_.may_be_empty) {
      result_.faults.emplace_back("nothing was compared: the files hold no numeric dataset");
    }
    std::vector<Measurement> measurements;
    Entries entries;
    for (const auto& [entry, twin] : pairs) {
      Side before{&original_, entry, "original " + options_.original_name + ": " + entry->label()};
      Side after{&other_, twin, twin->label()};
      if (entry->element && before.recorded_loss() && after.recorded_loss()) {
        NamedReader values(before, codec_);
        before.is_stale = !confirmed_loss(original_, *entry, values);
      }
      const bool restored_first = !twin->compressed && loss_between(after, before);
      if ((entry->compressed && !twin->compressed) || restored_first) std::swap(before, after);
      measurements.push_back(prepare(before, after));
      entries.push_back(entry);
    }
    for_each_dataset(share, entries, observer.progress, [&](size_t i, const Progress& progress) {
      measure(measurements[i], progress);
    });
    for (Measurement& one : measurements) {
      for (const std::string& device : one.devices) result_.work.add_device(device);
      judge(one);
    }
    return std::move(result_);
  }

 private:
  using Pairs = std::vector<std::pair<const Entry*, const Entry*>>;

  [[nodiscard]] bool compares_trees() const {
    return options_.strict && !original_.is_bare() && !other_.is_bare();
  }

  // The one array of a raw or .npy file stands for the one dataset of its shape in the other.
  [[nodiscard]] const Entry* namesake_of_array(const Entry& array, const Container& file) const {
    Entries choices = select(options_.patterns, file.entries());
    std::erase_if(choices, [&](const Entry* entry) { return entry->shape != array.shape; });
    if (choices.size() == 1 || (file.is_encoded() && !choices.empty())) return choices[0];
    throw Failure("{} have the array's shape, {}; pick one with -d",
                  counted(choices.size(), "dataset"), shape_text(array.shape));
  }

  Pairs pair_up() {
    Pairs pairs;
    if (original_.is_bare()) {
      const Entry& array = original_.entries().front();
      pairs.emplace_back(&array, namesake_of_array(array, other_));
    } else if (other_.is_bare()) {
      const Entry& array = other_.entries().front();
      pairs.emplace_back(namesake_of_array(array, original_), &array);
    } else {
      // Which of a dataset's names comes first depends on the order in which they were made.
      std::map<std::string_view, const Entry*> twins;
      for (const Entry& twin : other_.entries()) {
        twins[twin.name] = &twin;
        for (const std::string& alias : twin.aliases) twins.emplace(alias, &twin);
      }
      for (const Entry* entry : select(options_.patterns, original_.entries())) {
        pairs.emplace_back(entry, twins[entry->name]);
      }
    }
    std::erase_if(pairs, [&](const auto& pair) { return !comparable(*pair.first, pair.second); });
    return pairs;
  }

  bool comparable(const Entry& entry, const Entry* twin) {
    const auto type = [](const Entry& of) {
      return of.element ? static_cast<int>(of.element->type) : -1;
    };
    if (twin != nullptr && twin->shape == entry.shape && type(*twin) == type(entry)) {
      const bool readable = entry.missing_filter.empty() && twin->missing_filter.empty();
      // What cannot be read cannot have been compressed here, unless a filter has gone since.
      if (!entry.element || twin->compressed || entry.compressed) return entry.element.has_value();
      // Sources that are compressed or restored have bounds of their own, and are compared apart.
      const auto spells = [&](const Pattern& pattern) { return pattern.spells(entry); };
      const bool stays_unread =
          twin->indirect && entry.indirect && std::ranges::none_of(options_.patterns, spells);
      result_.unread_count += stays_unread ? 1 : 0;
      return readable && !stays_unread;
    }
    // The comparison of trees says the same, but not of a dataset that -d picks.
    if (compares_trees() && options_.patterns.empty()) return false;
    result_.faults.push_back(twin == nullptr
                                 ? "it has no dataset " + entry.name
                                 : twin->label() + ": its shape or type is not the original's");
    return false;
  }

  void compare_the_rest(const Pairs& pairs) {
    uint64_t count = pairs.size();
    if (compares_trees()) {
      Entries measured;
      for (const auto& pair : pairs) measured.push_back(pair.first);
      std::optional<Entries> picked;
      if (!options_.patterns.empty()) picked = select(options_.patterns, original_.entries());
      StructureDifference found = original_.compare_structure(other_, picked, measured);
      count += found.compared_count;
      for (std::string& text : found.differences) result_.faults.push_back(std::move(text));
    } else if (options_.patterns.empty() && original_.entries().size() != other_.entries().size()) {
      result_.faults.emplace_back(
          "one file holds more datasets than the other's one array; pick it with -d");
    }
    if (count == 0 && result_.faults.empty() && !options_.may_be_empty) {
      result_.faults.emplace_back("nothing was compared: the files hold no object or attribute");
    }
  }

  // What a restored dataset says that it has lost beyond what the original had.
  static std::optional<Loss> loss_between(const Side& one, const Side& two) {
    const auto first = one.recorded_loss();
    const auto second = two.recorded_loss();
    if (!second ||
        (first && first->pointwise == second->pointwise && first->limit >= second->limit)) {
      return std::nullopt;
    }
    return second;
  }

  // Two restored datasets of one original are no further apart than this.
  static std::optional<Loss> loss_of_both(const Side& one, const Side& two) {
    const auto first = one.recorded_loss();
    const auto second = two.recorded_loss();
    if (!first || !second || first->pointwise != second->pointwise) return std::nullopt;
    const double sum = first->limit + second->limit;
    if (first->pointwise && first->limit >= 1) return std::nullopt;
    return Loss{std::nextafter(first->pointwise ? sum / (1 - first->limit) : sum, HUGE_VAL),
                first->pointwise};
  }

  [[nodiscard]] Measurement prepare(const Side& before, const Side& after) const {
    const Entry& entry = *before.entry;
    const Entry& twin = *after.entry;
    DatasetOutcome dataset(twin);
    MissingValues missing;
    std::vector<uint64_t> marks;
    within(after.place, [&] {
      dataset.guarantee = after.input->guarantee(twin);
      // The filter sees no attributes, and so does not record every missing value.
      if (!twin.compressed || after.input->ending().seal != SealState::kIntact) {
        missing = before.input->missing_values(entry, options_.fills);
      }
      if (!twin.compressed && !dataset.guarantee) return;
      const MissingValues recorded = after.input->missing_values(twin, options_.fills);
      missing.fills.insert(missing.fills.end(), recorded.fills.begin(), recorded.fills.end());
      missing.valid = recorded.valid;
      marks = after.input->record(twin).value_or(Record{}).marks;
    });
    // In a sealed file, whatever is not compressed was copied.
    const bool copied = !twin.compressed && other_.ending().seal == SealState::kIntact;
    Tolerance tolerance{copied || options_.strict ? Tolerance::Kind::kSameBits
                                                  : Tolerance::Kind::kAny};
    if (dataset.guarantee) tolerance = tolerance_of(*dataset.guarantee);
    std::optional<Loss> loss;
    if (!copied && (options_.strict || !twin.compressed)) loss = loss_between(before, after);
    if (tolerance.kind == Tolerance::Kind::kAny && !loss) loss = loss_of_both(before, after);
    // Values that have lost nothing are from before every trip.
    const bool spans_trips = dataset.guarantee && dataset.guarantee->total_loss &&
                             !entry.compressed && !before.recorded_loss();
    if (spans_trips) loss = dataset.guarantee->total_loss;
    if (loss) {
      tolerance = {loss->pointwise ? Tolerance::Kind::kPointwise : Tolerance::Kind::kAbsolute,
                   loss->limit};
    }

    const Difference difference(*entry.element, missing.fills, tolerance, missing.valid, marks);
    return {before,
            after,
            {dataset, difference, tolerance.kind != Tolerance::Kind::kAny},
            copied || loss,
            spans_trips};
  }

  void measure(Measurement& measurement, const Progress& progress) const {
    const Side& before = measurement.before;
    const Side& after = measurement.after;
    const Entry& entry = *before.entry;
    const std::optional<Guarantee>& guarantee = measurement.found.dataset.guarantee;
    NamedReader original(before, codec_);
    NamedReader other(after, codec_);
    ComparingWriter writer(original, *entry.element, measurement.found.difference,
                           guarantee ? guarantee->per_axis : std::nullopt);
    if (other.bricks() != nullptr && !entry.compressed) {
      const CodecReport report = within(after.place, [&] {
        return other.bricks()->decode(Slab::whole(entry.shape),
                                      {.writer = &writer, .progress = progress});
      });
      measurement.devices = {report.device};
    } else {
      // A decoder has threads of its own.
      const int threads =
          after.entry->compressed ? 1 : std::min(options_.threads, need_of(entry).threads);
      const auto holds_data = [&](const Slab& part) {
        return original.holds_data(part) || other.holds_data(part);
      };
      compare_arrays(other, writer, holds_data, *entry.element, entry.shape, threads,
                     options_.memory_bytes, progress);
      measurement.devices = {original.device(), other.device()};
    }
    measurement.levels = writer.levels();
  }

  void judge(Measurement& measurement) {
    DatasetComparison& found = measurement.found;
    const DatasetOutcome& dataset = found.dataset;
    const Difference& difference = found.difference;
    const auto fault = [&](const std::string& what) {
      found.holds = false;
      result_.faults.push_back(fmt::format("dataset {}: {}", dataset.name, what));
    };
    const auto worst = static_cast<double>(difference.worst_error());
    const auto psnr = static_cast<double>(difference.psnr());
    if (difference.beyond_count() > 0) {
      fault(fmt::format("{} {}; the worst error is {}",
                        dataset.guarantee || measurement.is_promised
                            ? "the bound is broken by"
                            : "no bound is recorded, and it differs in",
                        counted(difference.beyond_count(), "value"), worst));
    }
    if (dataset.guarantee && !measurement.spans_trips &&
        dataset.guarantee->bound.kind == BoundKind::kPsnr &&
        psnr < dataset.guarantee->bound.value - kPsnrSlackDb) {
      fault(fmt::format("the bound is broken: the PSNR is {:.3f} dB", psnr));
    }
    for (const auto& [index, level] : measurement.levels) {
      if (measurement.spans_trips || holds_by_own_range(dataset.guarantee->bound, level)) continue;
      fault(fmt::format("the bound is broken at index {} of axis {}", index,
                        *dataset.guarantee->per_axis));
      break;
    }
    if (found.bounded && difference.missing_changed_count() > 0) {
      fault(counted(difference.missing_changed_count(), "missing value") + " came or went");
    }
    result_.datasets.push_back(std::move(found));
  }

  const Container& original_;
  const Container& other_;
  CompareOptions options_;
  const Codec& codec_;
  Comparison result_;
};

}  // namespace

Comparison compare_files(const Container& original, const Container& other,
                         const CompareOptions& options, const Codec& codec, Budget::Share& share,
                         const Observer& observer) {
  return FileComparison(original, other, options, codec).run(share, observer);
}

}  // namespace cubelet::app
