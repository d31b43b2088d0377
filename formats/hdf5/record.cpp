#include "formats/hdf5/record.hpp"

#include <algorithm>

#include "formats/hdf5/attributes.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/json.hpp"

namespace cubelet::formats::h5 {
namespace {

constexpr uint64_t kRecordVersion = 1;
constexpr size_t kRoomForResults = 64;  // an error limit and a PSNR, at 17 digits each

// In the order of H5D_layout_t and H5D_alloc_time_t.
constexpr std::array<const char*, 3> kLayouts = {"compact", "contiguous", "chunked"};
constexpr std::array<const char*, 4> kAllocations = {"default", "early", "late", "incremental"};

template <class Enum, size_t kCount>
Enum choice(const Json& json, const char* key, const std::array<const char*, kCount>& names) {
  const auto* found = std::find(names.begin(), names.end(), json.get<std::string>(key));
  if (found == names.end()) throw Failure("\"{}\" has an unknown value", key);
  return static_cast<Enum>(found - names.begin());
}

Json to_json(const Record& record) {
  const Guarantee& guarantee = record.guarantee;
  const Storage& storage = record.storage;
  Json json;
  json.set("version", kRecordVersion).set("bound", guarantee.bound.name());
  json.set("value", guarantee.bound.value).set("error_limit", guarantee.error_limit);
  if (guarantee.psnr) json.set("psnr", *guarantee.psnr);
  if (!record.fills.empty()) json.set("fill_bits", record.fills);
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
  return json.set("chunk", storage.chunk).set("filters", filters).set("holes", record.had_holes);
}

Record from_json(const Json& json) {
  Record record;
  Guarantee& guarantee = record.guarantee;
  Storage& storage = record.storage;
  guarantee.bound = {choice<BoundKind>(json, "bound", kBoundNames), json.get<double>("value")};
  guarantee.error_limit = json.get<double>("error_limit");
  if (json.has("psnr")) guarantee.psnr = json.get<double>("psnr");
  if (json.has("fill_bits")) record.fills = json.get<Dims>("fill_bits");
  storage.layout = choice<H5D_layout_t>(json, "layout", kLayouts);
  storage.allocation = choice<H5D_alloc_time_t>(json, "allocation", kAllocations);
  if (storage.layout != H5D_CHUNKED) return record;
  storage.chunk = json.get<Dims>("chunk");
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

}  // namespace

std::optional<Record> read_record(hid_t dataset) {
  if (!has_attribute(dataset, kRecordName)) return std::nullopt;
  return within(fmt::format("attribute {}", kRecordName), [&] {
    const Json json = Json::parse(attribute_text(dataset, kRecordName));
    if (const auto version = json.get<uint64_t>("version"); version != kRecordVersion) {
      throw Failure("it is of version {}, which is unknown; upgrade cubelet", version);
    }
    return from_json(json);
  });
}

void write_record(hid_t dataset, const Record& record) {
  constexpr const char* kWrite = "write cubelet's attribute";
  std::string text = to_json(record).dump();
  if (!has_attribute(dataset, kRecordName)) {
    const Handle type(H5Tcopy(H5T_C_S1), kWrite);
    check(H5Tset_size(type, text.size() + kRoomForResults), kWrite);
    Handle(H5Acreate2(dataset, kRecordName, type, space_of({}, {}), H5P_DEFAULT, H5P_DEFAULT),
           kWrite)
        .close();
  }
  const Attribute attribute(dataset, kRecordName);
  text.resize(H5Tget_size(attribute.type));
  check(H5Awrite(attribute.id, attribute.type, text.data()), kWrite);
}

}  // namespace cubelet::formats::h5
