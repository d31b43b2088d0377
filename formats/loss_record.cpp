#include "formats/loss_record.hpp"

#include "base/buffer.hpp"
#include "formats/array/value_checksum.hpp"
#include "formats/io/json.hpp"

namespace cubelet {
namespace {

std::string checksum_text(uint64_t checksum) { return fmt::format("{:016x}", checksum); }

void read_written(ArrayReader& values, const Entry& entry,
                  const std::function<void(const Slab&, const Strided&)>& take) {
  constexpr uint64_t kTileValues = uint64_t{1} << 21;
  const size_t size = entry.element->size();
  Buffer buffer;
  const GridOf<Dims> tiles(Slab::whole(entry.shape),
                           tile_shape(entry.shape, values.chunk(), kTileValues));
  for (uint64_t i = 0; i < tiles.size(); ++i) {
    const Slab cells = tiles[i];
    if (!values.holds_data(cells)) continue;
    const GridOf<Dims> parts(
        cells, tile_shape(cells.count, filled_like(cells.count, 1), kTileValues), cells.start);
    for (uint64_t n = 0; n < parts.size(); ++n) {
      const Slab part = parts[n];
      const Strided dense =
          Strided::dense(buffer.take(product(part.count, size)).data(), part.count, size);
      values.read(part, dense);
      take(part, dense);
    }
  }
}

// Empty for the other formats, which check the whole file themselves.
Json stated_loss(const Container& input, const Entry& entry) {
  const std::unique_ptr<AttributeSet> attributes = input.attributes(entry);
  if (!attributes || input.foreign_format() != nullptr) return {};
  return Json::parse(attributes->text(attributes->has(kRecordName) ? kRecordName : kLossName));
}

bool has_checksum(const Container& input, const Entry& entry, ArrayReader& values,
                  const std::string& stated) {
  ValueChecksum checksum(*entry.element, entry.shape, input.footprint(entry).blank_bits);
  read_written(values, entry,
               [&](const Slab& slab, const Strided& part) { checksum.add(slab.count, part); });
  return checksum_text(checksum.sum()) == stated;
}

// A copy that another program has read through the plugin has the compressed dataset's record. The
// encoder never saw the decoded values, so that has their range in place of a checksum.
bool has_range(const Container& input, const Entry& entry, ArrayReader& values, const Json& record,
               Loss loss) {
  const Type type = entry.element->type;
  MissingValues missing = input.missing_values(entry);
  for (const uint64_t bits : record.has("fill_bits") ? record.get<Dims>("fill_bits") : Dims()) {
    if (std::ranges::count(missing.fills, bits) == 0) missing.fills.push_back(bits);
  }
  if (missing.fills.size() > kMaxFills) return true;
  if (const Dims ends = record.has("valid_bits") ? record.get<Dims>("valid_bits") : Dims();
      ends.size() == 2) {
    missing.valid = {ends[0], ends[1]};
  }
  Profiler profiler(type, entry.shape, {.missing = missing, .ranges_only = true});
  read_written(values, entry,
               [&](const Slab& slab, const Strided& part) { profiler.add(slab, part); });
  const Interval now = Interval::of(type, profiler.whole_range());
  const auto is_near = [&](double end, double stated) {
    constexpr double kRounding = 1e-12;
    return std::abs(end - stated) <=
           loss.limit * (loss.pointwise ? std::abs(stated) : 1) + kRounding * std::abs(stated);
  };
  return is_near(now.lowest, record.get<double>("lowest")) &&
         is_near(now.highest, record.get<double>("highest"));
}

}  // namespace

std::string loss_text(Loss loss, std::optional<uint64_t> checksum) {
  Json json;
  json.set("error_limit", loss.limit).set("pointwise", loss.pointwise);
  if (checksum) json.set("checksum", checksum_text(*checksum));
  return json.dump();
}

std::optional<Loss> confirmed_loss(const Container& input, const Entry& entry,
                                   ArrayReader& values) {
  const std::optional<Loss> loss = input.earlier_loss(entry);
  if (!loss || entry.compressed) return loss;
  const Json stated = stated_loss(input, entry);
  if (stated.has("checksum")) {
    return has_checksum(input, entry, values, stated.get<std::string>("checksum")) ? loss
                                                                                   : std::nullopt;
  }
  return !stated.has("lowest") || has_range(input, entry, values, stated, *loss) ? loss
                                                                                 : std::nullopt;
}

}  // namespace cubelet
