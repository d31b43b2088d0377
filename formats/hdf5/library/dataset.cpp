#include "formats/hdf5/library/dataset.hpp"

#include <algorithm>
#include <array>

#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kDescribe = "read the dataset's header";

// A brick is padded with one value, which has to serve for both parts.
bool fills_parts_alike(const Dataset& dataset, size_t part_bytes) {
  if (dataset.fill_state() != H5D_FILL_VALUE_USER_DEFINED) return true;
  std::array<std::byte, kLargestNumberBytes> bytes{};
  check(H5Pget_fill_value(dataset.creation, dataset.type, bytes.data()), kDescribe);
  return std::equal(bytes.begin(), bytes.begin() + part_bytes, bytes.begin() + part_bytes);
}

}  // namespace

Dataset::Dataset(Handle opened) : id(std::move(opened)) {
  const Watch watch;
  type = Handle(H5Dget_type(id), kDescribe);
  space = Handle(H5Dget_space(id), kDescribe);
  creation = Handle(H5Dget_create_plist(id), kDescribe);
  std::array<hsize_t, kMaxRank> lengths{};
  std::array<hsize_t, kMaxRank> limits{};
  const int rank = check(H5Sget_simple_extent_ndims(space), kDescribe);
  if (rank > static_cast<int>(kMaxRank)) throw Failure("it has more than {} axes", kMaxRank);
  check(H5Sget_simple_extent_dims(space, lengths.data(), limits.data()), kDescribe);
  shape.assign(lengths.begin(), lengths.begin() + rank);
  max_shape.assign(limits.begin(), limits.begin() + rank);
  if (!std::ranges::equal(shape, max_shape, std::less_equal())) {
    throw Failure("its shape is damaged: it exceeds its own limit");
  }

  storage.layout = check(H5Pget_layout(creation), kDescribe);
  storage.filters = pipeline_of(creation);
  check(H5Pget_alloc_time(creation, &storage.allocation), kDescribe);
  if (storage.layout == H5D_CHUNKED) {
    const bool same_rank = check(H5Pget_chunk(creation, rank, lengths.data()), kDescribe) == rank;
    storage.chunk.assign(lengths.begin(), lengths.begin() + rank);
    if (!same_rank || product(storage.chunk) == 0) throw Failure("its chunk shape is damaged");
  }
  if (H5Sget_simple_extent_type(space) != H5S_NULL) element = element_of(type);
  // libhdf5 would take what follows the values for more of them.
  if (element && storage.layout != H5D_CHUNKED && !indirect()) {
    const uint64_t stored = stored_bytes();
    if (stored != 0 && stored < product(shape, element->stored_size())) {
      throw Failure("its shape is damaged: it has more values than are stored");
    }
  }
  if (element && element->complex) {
    if (fills_parts_alike(*this, element->size())) parts_ = element;
    element.reset();
  }
}

Dataset Dataset::of_numbers(Handle opened) {
  Dataset dataset(std::move(opened));
  if (!dataset.parts_) return dataset;
  dataset.element = dataset.parts_;
  dataset.shape = dataset.parts_->with_parts(dataset.shape);
  dataset.max_shape = dataset.parts_->with_parts(dataset.max_shape);
  Dims& chunk = dataset.storage.chunk;
  if (!chunk.empty()) chunk = dataset.parts_->with_parts(chunk);
  return dataset;
}

// 0 stands both for an error and for a dataset that was never written.
uint64_t Dataset::stored_bytes() const {
  const Watch watch;
  const uint64_t size = H5Dget_storage_size(id);
  if (size == 0 && H5Eget_num(H5E_DEFAULT) > 0) fail("find where its values are stored");
  return size;
}

uint64_t Dataset::index_bytes() const {
  const Watch watch;
  H5O_info_t info{};
  check(H5Oget_info2(id, &info, H5O_INFO_META_SIZE), kDescribe);
  return info.meta_size.obj.index_size;
}

uint64_t Dataset::offset() const {
  const haddr_t address = H5Dget_offset(id);
  if (address == HADDR_UNDEF) fail("find where its values are stored");
  return address;
}

bool Dataset::compressed() const {
  const Pipeline& filters = storage.filters;
  // The plugin makes a shuffle before it idle.
  const bool alone =
      filters.size() == 1 || (filters.size() == 2 && filters[0].id == H5Z_FILTER_SHUFFLE &&
                              filters[0].values == std::vector{1U});
  return (element || parts_) && storage.layout == H5D_CHUNKED && alone &&
         filters.back().id == kCubeletFilter;
}

bool Dataset::indirect() const {
  return storage.layout == H5D_VIRTUAL || H5Pget_external_count(creation) > 0;
}

const Filter* Dataset::missing_filter() const {
  if (compressed()) return nullptr;
  const auto found = std::ranges::find_if_not(storage.filters, &Filter::can_read);
  return found == storage.filters.end() ? nullptr : &*found;
}

std::vector<std::string> Dataset::source_files() const {
  const bool is_virtual = storage.layout == H5D_VIRTUAL;
  size_t count = check(H5Pget_external_count(creation), kDescribe);
  if (is_virtual) check(H5Pget_virtual_count(creation, &count), kDescribe);
  std::vector<std::string> names;
  for (unsigned i = 0; i < count; ++i) {
    std::array<char, PATH_MAX + 1> name{};
    check(is_virtual ? H5Pget_virtual_filename(creation, i, name.data(), PATH_MAX)
                     : H5Pget_external(creation, i, PATH_MAX, name.data(), nullptr, nullptr),
          kDescribe);
    if (std::string_view(name.data()) != ".") names.emplace_back(name.data());
  }
  return names;
}

H5D_fill_value_t Dataset::fill_state() const {
  H5D_fill_value_t state = H5D_FILL_VALUE_UNDEFINED;
  check(H5Pfill_value_defined(creation, &state), kDescribe);
  return state;
}

uint64_t Dataset::fill_bits() const {
  if (fill_state() != H5D_FILL_VALUE_USER_DEFINED) return 0;
  std::array<std::byte, kLargestNumberBytes> bytes{};
  check(H5Pget_fill_value(creation, type, bytes.data()), kDescribe);
  if (element->foreign_order()) std::reverse(bytes.begin(), bytes.begin() + element->size());
  return element->load_bits(bytes.data());
}

bool Dataset::fills_blanks() const {
  H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
  check(H5Pget_fill_time(creation, &time), kDescribe);
  return fill_state() != H5D_FILL_VALUE_UNDEFINED && time != H5D_FILL_TIME_NEVER;
}

std::pair<Handle, Handle> Dataset::select(const Slab& part) const {
  const Slab slab = element ? element->without_parts(part) : part;
  Handle in_file(H5Scopy(space), "select values");
  if (slab.rank() > 0) {
    check(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, sizes_of(slab.start).data(), nullptr,
                              sizes_of(slab.count).data(), nullptr),
          "select values");
  }
  return {std::move(in_file), space_of(slab.count, slab.count)};
}

void Dataset::read(const Slab& slab, void* values, hid_t transfer_list) const {
  const auto [in_file, in_memory] = select(slab);
  // Strings and sequences lie in the file's structure. Numbers may pass through slow filters.
  std::optional<Watch> watch;
  if (!element) watch.emplace();
  check(H5Dread(id, type, in_memory, in_file, transfer_list, values), "read the values");
}

void Dataset::write(const Slab& slab, const void* values) const {
  const auto [in_file, in_memory] = select(slab);
  check(H5Dwrite(id, type, in_memory, in_file, H5P_DEFAULT, values), "write the output");
}

void Dataset::allocate() const {
  const std::array<std::byte, kLargestNumberBytes> value{};
  write(Slab::whole(Dims(shape.size(), 1)), value.data());
}

Handle space_of(const Dims& shape, const Dims& max_shape) {
  return {shape.empty() ? H5Screate(H5S_SCALAR)
                        : H5Screate_simple(static_cast<int>(shape.size()), sizes_of(shape).data(),
                                           sizes_of(max_shape).data()),
          "make a dataspace"};
}

}  // namespace cubelet::h5
