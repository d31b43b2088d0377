#include "app/cli/text.hpp"

#include <numeric>

namespace cubelet::app {
namespace {

double ratio(uint64_t larger, uint64_t smaller) {
  return static_cast<double>(larger) / static_cast<double>(smaller);
}

uint64_t value_bytes(const DatasetOutcome& dataset) {
  return product(dataset.shape, dataset.element->size());
}

// A file may have thousands of small ones, so the text names only the largest.
void report_passed_over(std::vector<DatasetOutcome> datasets, Report& report) {
  constexpr size_t kMostNamed = 3;
  std::vector<Json> listed;
  for (const DatasetOutcome& dataset : datasets) listed.push_back(dataset_json(dataset));
  report.json.set("passed_over", listed);
  std::ranges::stable_sort(datasets, std::greater(), [](const DatasetOutcome& dataset) {
    return std::accumulate(dataset.shape.begin(), dataset.shape.end(), 1.0, std::multiplies());
  });
  for (size_t i = 0; i < std::min(datasets.size(), kMostNamed); ++i) {
    report.lines.push_back(
        fmt::format("{}  (copied: {})", dataset_text(datasets[i]), datasets[i].note));
  }
  if (datasets.size() > kMostNamed) {
    report.lines.push_back(fmt::format("  and {} copied; --json says why",
                                       counted(datasets.size() - kMostNamed, "smaller dataset")));
  }
}

// Leaves out what every dataset keeps, which needs no reason.
void report_mends(const Guarantee& guarantee, Report& report) {
  for (const std::string& what : guarantee.kept_exact) {
    if (what.find(':') != std::string::npos) report.lines.push_back("    exact   " + what);
  }
  for (const std::string& what : guarantee.tightened) report.lines.push_back("    tighter " + what);
}

}  // namespace

std::string size_change(uint64_t from_bytes, uint64_t to_bytes) {
  std::string text = fmt::format("{} -> {}", size_text(from_bytes), size_text(to_bytes));
  if (to_bytes == 0 || to_bytes > from_bytes) return text;
  return fmt::format("{} (ratio {:.2f})", text, ratio(from_bytes, to_bytes));
}

std::string guarantee_text(const Guarantee& guarantee) {
  const Bound& bound = guarantee.bound;
  const std::string total =
      guarantee.total_loss ? ", with earlier trips " + guarantee.total_loss->text() : "";
  if (bound.kind == BoundKind::kLossless) return bound.name() + total;
  std::string text = fmt::format("{} {}", bound.name(), bound.value);
  if (guarantee.per_axis) text += fmt::format(" per index of axis {}", *guarantee.per_axis);
  if (guarantee.psnr) text += fmt::format(", reached {:.2f} dB", *guarantee.psnr);
  if (bound.kind == BoundKind::kPsnr || bound.kind == BoundKind::kRatio) {
    text += fmt::format(", worst error {:.6g}", guarantee.error_limit);
  } else if (guarantee.error_limit != bound.value) {
    text += fmt::format(", error at most {:.6g}{}", guarantee.error_limit,
                        bound.kind == BoundKind::kAbs ? " as stored" : "");
  }
  return text + total;
}

std::string dataset_text(const DatasetOutcome& dataset) {
  return fmt::format("  {}  {} {}", dataset.name,
                     dataset.element ? dataset.element->name() : "other",
                     shape_text(dataset.own_shape()));
}

Json dataset_json(const DatasetOutcome& dataset) {
  Json json;
  json.set("name", dataset.name).set("type", dataset.element ? dataset.element->name() : "other");
  json.set("shape", dataset.own_shape());
  if (dataset.guarantee) {
    const Guarantee& guarantee = *dataset.guarantee;
    json.set("bound",
             Json().set("kind", guarantee.bound.name()).set("value", guarantee.bound.value));
    json.set("error_limit", guarantee.error_limit);
    if (guarantee.psnr) json.set("psnr", *guarantee.psnr);
    if (guarantee.per_axis) json.set<uint64_t>("per", *guarantee.per_axis);
    if (guarantee.total_loss) {
      json.set("total_error_limit", guarantee.total_loss->limit);
      json.set("total_is_pointwise", guarantee.total_loss->pointwise);
    }
    json.set("kept_exact", guarantee.kept_exact).set("tightened", guarantee.tightened);
  }
  if (dataset.brick_bytes > 0) {
    json.set("original_bytes", value_bytes(dataset)).set("stored_bytes", dataset.brick_bytes);
    json.set("ratio", ratio(value_bytes(dataset), dataset.brick_bytes));
  }
  if (!dataset.note.empty()) json.set("note", dataset.note);
  std::vector<Json> damage;
  for (const Damage& brick : dataset.damage) {
    damage.push_back(Json().set("region", brick.region.text()).set("cause", brick.cause));
  }
  if (!damage.empty()) json.set("damage", damage);
  return json;
}

std::string device_text(const FileOutcome& outcome) {
  std::string text;
  for (const std::string& device : outcome.devices) text += (text.empty() ? "" : " and ") + device;
  return text.empty() ? "cpu" : text;
}

void report_damage(const DatasetOutcome& dataset, FileResult& result) {
  for (const Damage& brick : dataset.damage) {
    result.errors.push_back(fmt::format("dataset {}: {}", dataset.name, brick.text()));
  }
}

void report_outcome(const FileOutcome& outcome, const char* action, FileResult& result) {
  std::vector<Json> datasets;
  for (const DatasetOutcome& dataset : outcome.datasets) {
    datasets.push_back(dataset_json(dataset).set("action", dataset.coded ? action : "copied"));
    std::string line = dataset_text(dataset);
    if (dataset.guarantee) line += "  " + guarantee_text(*dataset.guarantee);
    if (dataset.brick_bytes > 0) {
      line += fmt::format("  ratio {:.2f}", ratio(value_bytes(dataset), dataset.brick_bytes));
    }
    if (!dataset.note.empty()) {
      line += fmt::format("  ({}{})", dataset.coded ? "" : "copied: ", dataset.note);
    }
    result.report.lines.push_back(line);
    if (dataset.guarantee && dataset.note.empty()) report_mends(*dataset.guarantee, result.report);
    report_damage(dataset, result);
  }
  result.report.json.set("device", device_text(outcome)).set("datasets", datasets);
  for (const DatasetOutcome& dataset : outcome.passed_over) {
    if (dataset.note == kRankTooLow) result.lower_rank_bytes += value_bytes(dataset);
  }
  if (!outcome.passed_over.empty()) report_passed_over(outcome.passed_over, result.report);
}

}  // namespace cubelet::app
