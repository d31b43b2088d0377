#include "formats/hdf5/record.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "formats/hdf5/library/attributes.hpp"
#include "formats/hdf5_filter/filter_settings.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/json.hpp"
#include "formats/loss_record.hpp"

namespace cubelet::h5 {
namespace {

constexpr uint64_t kRecordVersion = 1;
constexpr size_t kRoomForResults = 176;  // a range, two limits and a PSNR, or why nothing changed
constexpr const char* kWriteRecord = "write cubelet's attribute";

// In the order of H5D_layout_t and H5D_alloc_time_t.
constexpr std::array<const char*, 3> kLayouts = {"compact", "contiguous", "chunked"};
constexpr std::array<const char*, 4> kAllocations = {"default", "early", "late", "incremental"};

template <class Enum, size_t kCount>
Enum choice(const Json& json, const char* key, const std::array<const char*, kCount>& names) {
  const auto* found = std::find(names.begin(), names.end(), json.get<std::string>(key));
  if (found == names.end()) throw Failure("\"{}\" has an unknown value", key);
  return static_cast<Enum>(found - names.begin());
}

Json to_json(const DatasetRecord& record) {
  const Guarantee& guarantee = record.guarantee;
  const DatasetStorage& storage = record.storage;
  Json json;
  json.set("version", kRecordVersion).set("bound", guarantee.bound.name());
  json.set("value", guarantee.bound.value).set("error_limit", guarantee.error_limit);
  if (guarantee.psnr) json.set("psnr", *guarantee.psnr);
  if (!record.missing.fills.empty()) json.set("fill_bits", record.missing.fills);
  if (record.missing.valid)
    json.set("valid_bits", Dims{record.missing.valid->lowest, record.missing.valid->highest});
  if (guarantee.per_axis) json.set<uint64_t>("per", *guarantee.per_axis);
  if (!guarantee.kept_exact.empty()) json.set("exact", guarantee.kept_exact);
  if (!guarantee.tightened.empty()) json.set("tightened", guarantee.tightened);
  if (!record.marks.empty()) json.set("mark_bits", record.marks);
  if (record.is_portable) json.set("portable", true);
  if (record.range) json.set("lowest", record.range->lowest).set("highest", record.range->highest);
  if (guarantee.unchanged) json.set("unchanged", true);
  if (guarantee.total_loss) {
    json.set("total_error_limit", guarantee.total_loss->limit);
    json.set("total_is_pointwise", guarantee.total_loss->pointwise);
  }
  json.set("layout", kLayouts.at(storage.layout));
  json.set("allocation", kAllocations.at(storage.allocation));
  if (storage.layout != H5D_CHUNKED) return json;
  std::vector<Json> filters;
  for (const Filter& filter : storage.filters) {
    filters.push_back(Json()
                          .set<uint64_t>("id", filter.id)
                          .set<uint64_t>("flags", filter.flags)
                          .set("values", Dims(filter.values.begin(), filter.values.end())));
  }
  if (record.stored_bytes > 0) json.set("stored_bytes", record.stored_bytes);
  return json.set("chunk", storage.chunk).set("filters", filters).set("holes", record.had_holes);
}

DatasetRecord from_json(const Json& json) {
  DatasetRecord record;
  Guarantee& guarantee = record.guarantee;
  DatasetStorage& storage = record.storage;
  guarantee.bound = {choice<BoundKind>(json, "bound", kBoundNames), json.get<double>("value")};
  guarantee.error_limit = json.get<double>("error_limit");
  if (json.has("psnr")) guarantee.psnr = json.get<double>("psnr");
  if (json.has("fill_bits")) record.missing.fills = json.get<Dims>("fill_bits");
  if (json.has("valid_bits")) {
    const auto ends = json.get<Dims>("valid_bits");
    if (ends.size() != 2) throw Failure("\"valid_bits\" does not have two ends");
    record.missing.valid = {ends[0], ends[1]};
  }
  if (json.has("per")) guarantee.per_axis = json.get<uint64_t>("per");
  if (json.has("exact")) guarantee.kept_exact = json.get<std::vector<std::string>>("exact");
  if (json.has("tightened")) guarantee.tightened = json.get<std::vector<std::string>>("tightened");
  if (json.has("mark_bits")) record.marks = json.get<Dims>("mark_bits");
  record.is_portable = json.has("portable") && json.get<bool>("portable");
  if (json.has("lowest")) record.range = {json.get<double>("lowest"), json.get<double>("highest")};
  guarantee.unchanged = json.has("unchanged") && json.get<bool>("unchanged");
  if (json.has("total_error_limit")) {
    guarantee.total_loss = {json.get<double>("total_error_limit"),
                            json.get<bool>("total_is_pointwise")};
  }
  storage.layout = choice<H5D_layout_t>(json, "layout", kLayouts);
  storage.allocation = choice<H5D_alloc_time_t>(json, "allocation", kAllocations);
  if (storage.layout != H5D_CHUNKED) return record;
  storage.chunk = json.get<Dims>("chunk");
  if (json.has("stored_bytes")) record.stored_bytes = json.get<uint64_t>("stored_bytes");
  record.had_holes = json.get<bool>("holes");
  for (const Json& filter : json.get<std::vector<Json>>("filters")) {
    const auto values = filter.get<Dims>("values");
    storage.filters.push_back({static_cast<int>(filter.get<uint64_t>("id")),
                               static_cast<unsigned>(filter.get<uint64_t>("flags")),
                               {values.begin(), values.end()},
                               {}});
  }
  return record;
}

// In place if it fits. A new attribute gets room for `spare_bytes` more.
void write_text(hid_t dataset, const char* name, std::string text, size_t spare_bytes) {
  if (has_attribute(dataset, name) && H5Tget_size(Attribute(dataset, name).type) <= text.size()) {
    check(H5Adelete(dataset, name), kWriteRecord);
  }
  if (!has_attribute(dataset, name)) {
    const Handle type(H5Tcopy(H5T_C_S1), kWriteRecord);
    check(H5Tset_size(type, text.size() + 1 + spare_bytes), kWriteRecord);
    Handle(H5Acreate2(dataset, name, type, space_of({}, {}), H5P_DEFAULT, H5P_DEFAULT),
           kWriteRecord)
        .close();
  }
  const Attribute attribute(dataset, name);
  text.resize(H5Tget_size(attribute.type));
  check(H5Awrite(attribute.id, attribute.type, text.data()), kWriteRecord);
}

std::optional<Loss> loss_attribute(hid_t dataset) {
  if (!has_attribute(dataset, kLossName)) return std::nullopt;
  const Json json = Json::parse(attribute_text(dataset, kLossName));
  return Loss{json.get<double>("error_limit"), json.get<bool>("pointwise")};
}

std::optional<Loss> parse_loss(const Dataset& dataset) {
  // A copy that was made through the plugin has the record of the file that it came from.
  if (const auto record = read_record(dataset.id)) return record->guarantee.loss(*dataset.element);
  return loss_attribute(dataset.id);
}

// Nothing unless another program created the dataset, with the plugin.
std::optional<ChunkFormat> plugin_format(hid_t dataset) {
  const Pipeline filters = pipeline_of(Handle(H5Dget_create_plist(dataset), "read its filters"));
  const auto ours = std::ranges::find(filters, kCubeletFilter, &Filter::id);
  return ours == filters.end() ? std::nullopt : chunk_format_of(ours->values);
}

// Losses of two kinds have no sum without the values' magnitude.
Loss sum_without_values(Loss earlier, Loss added) {
  if (added.limit == 0) return earlier;
  if (earlier.pointwise != added.pointwise) return {DBL_MAX, false};
  const double cross = added.pointwise ? earlier.limit * added.limit : 0;
  return {std::nextafter(earlier.limit + added.limit + cross, DBL_MAX), added.pointwise};
}

std::optional<DatasetRecord> record_attribute(hid_t dataset) {
  if (!has_attribute(dataset, kRecordName)) return std::nullopt;
  return within(fmt::format("attribute {}", kRecordName), [&] {
    const Json json = Json::parse(attribute_text(dataset, kRecordName));
    if (const auto version = json.get<uint64_t>("version"); version != kRecordVersion) {
      throw Failure("it is of version {}, which is unknown; upgrade cubelet", version);
    }
    return from_json(json);
  });
}

}  // namespace

std::optional<DatasetRecord> read_record(hid_t dataset) {
  std::optional<DatasetRecord> copied = record_attribute(dataset);
  const std::optional<ChunkFormat> format = plugin_format(dataset);
  if (!format || (copied && format->bound.value == 0)) return copied;
  const Element element{format->type};
  DatasetRecord record{
      {{format->bound, format->bound.value, {}}, {format->fills}, /*had_holes=*/true}};
  record.storage.layout = H5D_CHUNKED;
  const std::optional<Loss> earlier =
      copied ? copied->guarantee.loss(element) : loss_attribute(dataset);
  if (earlier && earlier->limit > 0) {
    record.guarantee.total_loss = sum_without_values(*earlier, record.guarantee.own_loss(element));
  }
  return record;
}

void write_record(hid_t dataset, const DatasetRecord& record) {
  const Lock lock;
  write_text(dataset, kRecordName, to_json(record).dump(), kRoomForResults);
}

std::optional<Loss> read_loss(const Dataset& dataset) {
  try {
    const std::optional<Loss> loss = parse_loss(dataset);
    return loss && loss->limit > 0 && std::isfinite(loss->limit) ? loss : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_loss(hid_t dataset, const std::optional<Loss>& loss) {
  if (has_attribute(dataset, kLossName)) check(H5Adelete(dataset, kLossName), kWriteRecord);
  if (loss) write_text(dataset, kLossName, loss_text(*loss, {}), kChecksumTextBytes);
}

void write_loss_checksum(hid_t dataset, Loss loss, uint64_t checksum) {
  const Lock lock;
  write_text(dataset, kLossName, loss_text(loss, checksum), 0);
}

}  // namespace cubelet::h5
