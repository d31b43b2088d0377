#include <cmath>
#include <map>

#include "app/array_difference.hpp"
#include "app/commands.hpp"
#include "app/one_volume.hpp"
#include "app/options.hpp"
#include "app/text.hpp"
#include "formats/io/failure.hpp"
#include "formats/transcode/examine.hpp"

namespace cubelet::app {
namespace {

using formats::Entry;
using formats::Input;
using formats::Json;

// Sums in another order may differ by this much.
constexpr double kPsnrSlackDb = 1e-6;

bool holds_by_own_range(Bound bound, const Difference& level) {
  if (bound.kind == BoundKind::kPsnr) return level.psnr() >= bound.value - kPsnrSlackDb;
  return std::fma(level.range(), formats::Real{bound.value}, -level.worst_error()) >= 0;
}

// Says in a failure which dataset it was, and which file if it is not the one being reported on.
class NamedReader final : public formats::ArrayReader {
 public:
  NamedReader(const Input& input, const Entry& entry, const Codec& codec, const std::string& path)
      : place_((path.empty() ? "" : "original " + path + ": ") + entry.label()),
        reader_(formats::within(place_, [&] { return input.reader(entry, codec); })) {}

  [[nodiscard]] Dims chunk() const override { return reader_->chunk(); }
  [[nodiscard]] std::string device() const override { return reader_->device(); }
  [[nodiscard]] bool holds_data(const Slab& slab) const override {
    return reader_->holds_data(slab);
  }
  void read(const Slab& slab, const Strided& values) override {
    formats::within(place_, [&] { reader_->read(slab, values); });
  }

 private:
  std::string place_;
  std::unique_ptr<formats::ArrayReader> reader_;
};

class Comparison {
 public:
  Comparison(const Input& original, const Input& other, std::vector<std::string> names,
             std::vector<formats::Real> declared_fills, const Codec& codec, FileResult& result)
      : codec_(codec),
        result_(result),
        names_(std::move(names)),
        declared_fills_(std::move(declared_fills)),
        original_(original),
        other_(other) {
    for (const Entry& entry : other_.entries()) others_[entry.name] = &entry;
  }

  void run(const std::vector<formats::Pattern>& patterns, const formats::Observer& observer) {
    const auto pairs = pair_up(patterns);
    double total = 0;
    for (const auto& [entry, twin] : pairs) total += static_cast<double>(entry->size_bytes());
    formats::Steps steps(observer.progress, total);
    result_.report.lines.emplace_back();
    for (const auto& pair : pairs) {
      compare(*pair.first, *pair.second, steps.next(static_cast<double>(pair.first->size_bytes())));
    }
    result_.report.lines.front() =
        fmt::format("{} against {}: {} compared, {} identical, on {}", names_[1], names_[0],
                    counted(pairs.size(), "dataset"), identical_count_, device_text(work_));
    result_.report.json.set("original", names_[0]).set("device", device_text(work_));
    result_.report.json.set("datasets", datasets_);
  }

 private:
  using Pairs = std::vector<std::pair<const Entry*, const Entry*>>;

  // The one array of a raw or .npy file stands for the one dataset of its shape in the other.
  static const Entry* namesake_of_array(const Entry& array, std::vector<const Entry*> choices) {
    std::erase_if(choices, [&](const Entry* entry) { return entry->shape != array.shape; });
    if (choices.size() == 1) return choices[0];
    throw formats::Failure("{} have the array's shape, {}; pick one with -d",
                           counted(choices.size(), "dataset"), shape_text(array.shape));
  }

  Pairs pair_up(const std::vector<formats::Pattern>& patterns) {
    Pairs pairs;
    if (original_.hdf5() == nullptr) {
      const Entry& array = original_.entries().front();
      pairs.emplace_back(&array, namesake_of_array(array, select(patterns, other_.entries())));
    } else if (other_.hdf5() == nullptr) {
      const Entry& array = other_.entries().front();
      pairs.emplace_back(namesake_of_array(array, select(patterns, original_.entries())), &array);
    } else {
      for (const Entry* entry : select(patterns, original_.entries())) {
        pairs.emplace_back(entry, others_[entry->name]);
      }
    }
    std::erase_if(pairs, [&](const auto& pair) { return !comparable(*pair.first, pair.second); });
    return pairs;
  }

  bool comparable(const Entry& entry, const Entry* twin) {
    const auto type = [](const Entry& of) {
      return of.element ? static_cast<int>(of.element->type) : -1;
    };
    if (twin == nullptr) {
      result_.errors.push_back(fmt::format("it has no dataset {}", entry.name));
    } else if (twin->shape != entry.shape || type(*twin) != type(entry)) {
      result_.errors.push_back(
          fmt::format("{}: its shape or type is not the original's", twin->label()));
    } else {
      const bool readable = entry.missing_filter.empty() && twin->missing_filter.empty();
      // What cannot be read cannot have been compressed here, unless a filter has gone since.
      return entry.element && (twin->compressed || (readable && !twin->indirect));
    }
    return false;
  }

  void compare(const Entry& entry, const Entry& twin, const formats::Progress& progress) {
    formats::DatasetOutcome dataset(twin);
    std::vector<uint64_t> fills;
    std::optional<ValueRange> valid;
    formats::within(twin.label(), [&] {
      dataset.guarantee = other_.guarantee(twin);
      fills = twin.compressed ? fills_with(other_, twin, declared_fills_)
                              : fills_with(original_, entry, declared_fills_);
      valid = twin.compressed ? other_.valid_range(twin) : original_.valid_range(entry);
    });
    // In a sealed file, whatever is not compressed was copied.
    const bool copied = !twin.compressed && seal_state(other_) == formats::SealState::kIntact;
    Tolerance tolerance{copied ? Tolerance::Kind::kSameBits : Tolerance::Kind::kAny};
    if (dataset.guarantee) tolerance = tolerance_of(*dataset.guarantee);

    Difference difference(*entry.element, fills, tolerance, valid);
    if (const auto axis = dataset.guarantee ? dataset.guarantee->per_axis : std::nullopt) {
      difference.split_along(*axis, entry.shape[*axis]);
    }
    NamedReader before(original_, entry, codec_, names_[0]);
    NamedReader after(other_, twin, codec_, "");
    difference.add(before, after, entry.shape, progress);
    for (const NamedReader* reader : {&before, &after}) work_.add_device(reader->device());
    report(dataset, difference, tolerance.kind != Tolerance::Kind::kAny);
  }

  void report(const formats::DatasetOutcome& dataset, const Difference& difference, bool bounded) {
    const size_t errors_before = result_.errors.size();
    const auto fault = [&](const std::string& what) {
      result_.errors.push_back(fmt::format("dataset {}: {}", dataset.name, what));
    };
    const auto worst = static_cast<double>(difference.worst_error());
    const auto psnr = static_cast<double>(difference.psnr());
    const auto rmse = static_cast<double>(difference.rmse());
    const auto mean = static_cast<double>(difference.mean_error());
    if (difference.beyond_count() > 0) {
      fault(fmt::format("the bound is broken by {}; the worst error is {}",
                        counted(difference.beyond_count(), "value"), worst));
    }
    if (dataset.guarantee && dataset.guarantee->bound.kind == BoundKind::kPsnr &&
        psnr < dataset.guarantee->bound.value - kPsnrSlackDb) {
      fault(fmt::format("the bound is broken: the PSNR is {:.3f} dB", psnr));
    }
    for (size_t i = 0; i < difference.levels().size(); ++i) {
      if (holds_by_own_range(dataset.guarantee->bound, difference.levels()[i])) continue;
      fault(fmt::format("the bound is broken at index {} of axis {}", i,
                        *dataset.guarantee->per_axis));
      break;
    }
    if (bounded && difference.missing_changed_count() > 0) {
      fault(counted(difference.missing_changed_count(), "missing value") + " came or went");
    }
    const bool holds = result_.errors.size() == errors_before;

    Json json = dataset_json(dataset);
    json.set("max_error", worst).set("rmse", rmse).set("psnr", psnr);
    json.set("range", static_cast<double>(difference.range()));
    json.set("mean_error", mean).set("zeros_changed", difference.zeros_changed_count());
    json.set("missing_changed", difference.missing_changed_count());
    datasets_.push_back(bounded ? json.set("bound_holds", holds) : json);

    const bool identical = worst == 0 && holds && difference.missing_changed_count() == 0;
    identical_count_ += identical ? 1 : 0;
    if (identical && !dataset.guarantee && dataset.shape.size() < 3) return;
    std::string line =
        fmt::format("{}  worst error {:.6g}  RMSE {:.6g}  PSNR {:.2f} dB  mean error {:.3g}",
                    dataset_text(dataset), worst, rmse, psnr, mean);
    if (difference.zeros_changed_count() > 0) {
      line += fmt::format("  zeros changed: {}", difference.zeros_changed_count());
    }
    if (difference.missing_changed_count() > 0) {
      line += fmt::format("  missing values changed: {}", difference.missing_changed_count());
    }
    if (dataset.guarantee) {
      line +=
          fmt::format("  {}: {}", holds ? "holds" : "BROKEN", guarantee_text(*dataset.guarantee));
    }
    result_.report.lines.push_back(line);
  }

  const Codec& codec_;
  FileResult& result_;
  std::vector<std::string> names_;
  std::vector<formats::Real> declared_fills_;
  const Input& original_;
  const Input& other_;
  std::map<std::string, const Entry*> others_;
  formats::Outcome work_;
  std::vector<Json> datasets_;
  uint64_t identical_count_ = 0;
};

int compare(const Arguments& arguments) {
  const std::vector<std::string>& names = arguments.files();
  if (names.size() != 2) throw UsageError("compare takes two files: ORIGINAL and OTHER");
  const formats::InputOptions options = input_options_of(arguments);
  const auto fills = fills_of(arguments);
  const auto patterns = patterns_of(arguments);
  const auto run = [&](Task& task) {
    const Codec& codec = task.codec();
    const auto original = formats::within(
        "original " + names[0], [&] { return std::make_unique<Input>(names[0], options); });
    const Input other(names[1], options);
    Comparison(*original, other, names, fills, codec, task.result).run(patterns, task.observer);
  };
  JobList list;
  list.jobs.emplace_back().input = names[1];
  return run_batch(arguments, list, run);
}

}  // namespace

Command compare_command() {
  return {"compare",
          "ORIGINAL OTHER [OPTION]...",
          "Measure worst error, RMSE and PSNR, and fail if a recorded bound is broken",
          {{"Options", {dataset_option(), fill_option()}}, raw_options()},
          "  cubelet compare run.h5 run.cbl.h5 && rm run.h5\n"
          "  cubelet compare run.h5 back.h5 -d '/fields/*' --json\n",
          compare};
}

}  // namespace cubelet::app
