#include "formats/netcdf3/netcdf3.hpp"

#include <map>
#include <set>

#include "formats/anatomy/header_reader.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

class CdfParser {
 public:
  explicit CdfParser(const File& file) : header_(file, /*is_big_endian=*/true) {}

  static bool recognises(std::string_view head, uint64_t) {
    return head.starts_with("CDF\1") || head.starts_with("CDF\2") || head.starts_with("CDF\5");
  }

  Anatomy run() {
    const std::string_view magic = take(4);
    if (!recognises(magic, 0))
      throw Failure("it does not begin with CDF and a version of 1, 2 or 5");
    version_ = magic[3];
    const uint64_t record_count = count();
    read_dimensions();
    anatomy_.annotations = attributes();
    std::set<std::string> names;
    for (uint64_t left = list_length(kVariables); left > 0; --left) read_variable(name(names));
    place_variables(record_count);
    return std::move(anatomy_);
  }

 private:
  enum ListTag { kDimensions = 10, kVariables = 11, kAttributes = 12 };
  static constexpr uint64_t kMostItems = 60'000;  // HDF5 counts an object's attributes in 16 bits
  static constexpr uint64_t kMostHeaderBytes = uint64_t{64} << 20;

  struct ValueType {
    Type type;
    std::optional<Real> default_fill{};  // readers apply none to bytes
    bool is_text = false;
  };

  static uint64_t padded(uint64_t size) { return (size + 3) / 4 * 4; }

  std::string_view take(uint64_t size) {
    require_in_file({place_, size}, header_.file_bytes(), "its header");
    if (place_ + size > kMostHeaderBytes) throw Failure("its header passes the limit of 64 MiB");
    return header_.text(std::exchange(place_, place_ + padded(size)), size);
  }
  uint64_t number(size_t size) { return unsigned_of(take(size), /*big_endian=*/true); }
  [[nodiscard]] size_t count_bytes() const { return version_ == 5 ? 8 : 4; }
  uint64_t count() { return number(count_bytes()); }

  uint64_t list_length(ListTag wanted) {
    const uint64_t tag = number(4);
    const uint64_t length = count();
    if (length > 0 && tag != wanted) throw Failure("its header is damaged before byte {}", place_);
    if (length > kMostItems) {
      throw Failure("its header has a list of {} items, and the limit is {}", length, kMostItems);
    }
    return length;
  }

  std::string name(std::set<std::string>& taken) {
    std::string text(take(count()));
    text.resize(std::min(text.size(), text.find('\0')));  // as netCDF's library reads it
    if (text.empty() || text.size() > 256 || text == "." || !taken.insert(text).second) {
      throw Failure("the name before byte {} is empty, too long, or given twice", place_);
    }
    return text;
  }

  ValueType value_type() {
    static const ValueType kTypes[] = {{Type::kI8},
                                       {Type::kU8, {}, /*is_text=*/true},
                                       {Type::kI16, -32767},
                                       {Type::kI32, -2147483647},
                                       {Type::kF32, 9.9692099683868690e+36},
                                       {Type::kF64, 9.9692099683868690e+36},
                                       {Type::kU8},
                                       {Type::kU16, 65535},
                                       {Type::kU32, 4294967295},
                                       {Type::kI64, -9223372036854775806.0L},
                                       {Type::kU64, 18446744073709551614.0L}};
    const uint64_t code = number(4);
    if (code < 1 || code > std::size(kTypes)) throw Failure("it has the unknown type {}", code);
    return kTypes[code - 1];
  }

  // HDF5 would take a slash for a group.
  static std::string object_name(std::string name) {
    std::ranges::replace(name, '/', '_');
    return name;
  }

  void read_dimensions() {
    std::vector<NamedAxis>& axes = anatomy_.axes.emplace();
    std::set<std::string> names;
    for (uint64_t left = list_length(kDimensions); left > 0; --left) {
      NamedAxis axis{object_name(name(names))};
      axis.length = count();
      axis.is_unlimited = axis.length == 0;
      if (axis.is_unlimited && std::exchange(record_axis_, axes.size())) {
        throw Failure("it has two record dimensions");
      }
      axis_named_[axis.name] = axes.size();
      axes.push_back(std::move(axis));
    }
  }

  std::vector<Annotation> attributes() {
    std::vector<Annotation> all;
    std::set<std::string> names;
    for (uint64_t left = list_length(kAttributes); left > 0; --left) {
      Annotation& one = all.emplace_back(Annotation{name(names)});
      const ValueType type = value_type();
      const size_t size = size_of(type.type);
      if (!type.is_text) one.element = Element{type.type};
      put_bytes(one.values, std::as_bytes(std::span(take(product({count(), size})))));
      for (size_t at = 0; at < one.values.size(); at += size) {
        std::ranges::reverse(std::span(one.values).subspan(at, size));
      }
    }
    return all;
  }

  void read_variable(const std::string& given_name) {
    PlacedArray array;
    const uint64_t rank = count();
    if (rank > kMaxRank) throw Failure("variable {} has more than {} axes", given_name, kMaxRank);
    Dims shape;
    for (uint64_t i = 0; i < rank; ++i) {
      const uint64_t axis = count();
      if (axis >= anatomy_.axes->size() || (i > 0 && axis == record_axis_)) {
        throw Failure("variable {} has a dimension that is unknown or misplaced", given_name);
      }
      array.axes.push_back(axis);
      shape.push_back(axis == record_axis_ ? 1 : (*anatomy_.axes)[axis].length);
    }
    array.annotations = attributes();
    const ValueType type = value_type();
    count();  // its size, which is wrong for a large one
    const Element element{type.type, size_of(type.type) > 1};
    array.placement = Placement::dense(element, shape, number(version_ == 1 ? 4 : 8));
    array.is_text = type.is_text;
    if (type.default_fill) array.fill_bits = element.bits_of(*type.default_fill);
    const auto fill = std::ranges::find(array.annotations, "_FillValue", &Annotation::name);
    if (fill != array.annotations.end()) {
      const bool fits = fill->element && fill->element->type == type.type &&
                        fill->values.size() == element.size();
      array.fill_bits = fits ? std::optional(element.load_bits(fill->values.data())) : std::nullopt;
    }
    // In netCDF-4 the name of a dimension belongs to its coordinates.
    const auto namesake = axis_named_.find(object_name(given_name));
    const bool yields =
        namesake != axis_named_.end() && array.axes != std::vector{namesake->second};
    array.name = (yields ? "/_nc4_non_coord_" : "/") + object_name(given_name);
    anatomy_.arrays.push_back(std::move(array));
  }

  // So far, a record variable has one record.
  void place_variables(uint64_t record_count) {
    std::vector<Placement*> in_records;
    uint64_t record_bytes = 0;
    uint64_t first_record = UINT64_MAX;
    for (PlacedArray& array : anatomy_.arrays) {
      if (array.axes.empty() || array.axes[0] != record_axis_) continue;
      in_records.push_back(&array.placement);
      record_bytes = product({record_bytes + padded(array.placement.cell_bytes())});
      first_record = std::min(first_record, array.placement.runs[0].offset);
    }
    if (in_records.size() == 1) record_bytes = in_records[0]->cell_bytes();
    if (record_count == ~uint64_t{0} >> (64 - 8 * count_bytes())) {  // it was written as a stream
      const uint64_t size = header_.file_bytes();
      record_count = first_record < size ? (size - first_record) / record_bytes : 0;
    }
    if (record_axis_) (*anatomy_.axes)[*record_axis_].length = record_count;
    for (Placement* array : in_records) {
      array->shape[0] = record_count;
      array->runs = {{array->runs[0].offset, record_count, record_bytes}};
      if (record_count == 0) array->runs.clear();
    }
    for (const PlacedArray& array : anatomy_.arrays) {
      if (!array.placement.runs.empty() && array.placement.runs[0].offset < place_) {
        throw Failure("variable {} begins inside its header", array.name.substr(1));
      }
    }
  }

  HeaderReader header_;
  uint64_t place_ = 0;
  int version_ = 1;
  Anatomy anatomy_;
  std::optional<size_t> record_axis_;
  std::map<std::string, size_t> axis_named_;
};

}  // namespace

const ForeignFormat& netcdf3_format() {
  static const ForeignFormat format{"netcdf3",
                                    "classic netCDF",
                                    {"nc", "cdf", "nc3"},
                                    CdfParser::recognises,
                                    [](const File& file) { return CdfParser(file).run(); }};
  return format;
}

}  // namespace cubelet
