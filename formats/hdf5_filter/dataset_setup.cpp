#include "formats/hdf5_filter/dataset_setup.hpp"

#include <dlfcn.h>
#include <hdf5.h>

#include <memory>
#include <random>

#include "formats/hdf5/library/filter_id.hpp"
#include "formats/hdf5_filter/filter_settings.hpp"

namespace cubelet::h5 {
namespace {

// The libhdf5 that called us.
class Host {
 public:
  explicit Host(const void* caller) {
    Dl_info found{};
    if (dladdr(caller, &found) != 0)
      library_.reset(dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD));
    // The program itself cannot be opened by its name.
    if (!library_) library_.reset(dlopen(nullptr, RTLD_LAZY));
  }

  [[nodiscard]] bool is_visible() const { return dlsym(library_.get(), "H5Pget_chunk") != nullptr; }

  template <class Function, class... Arguments>
  auto call(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<Function*>(dlsym(library_.get(), name));
    if (function != nullptr) {
      if (const auto result = function(arguments...); result >= 0) return result;
    }
    throw Error(Fault::kBadInput, std::string("libhdf5's ") + name + " failed");
  }

 private:
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
};

// Only the declaration is used, so nothing is linked.
#define CUBELET_HOST_CALL(function, ...) host.call<decltype(function)>(#function, __VA_ARGS__)

// Nothing unless it is a plain integer or an IEEE float.
std::optional<Type> plain_type(const Host& host, hid_t type) {
  const H5T_class_t kind = CUBELET_HOST_CALL(H5Tget_class, type);
  if (kind != H5T_INTEGER && kind != H5T_FLOAT) return std::nullopt;
  const size_t size = CUBELET_HOST_CALL(H5Tget_size, type);
  if (size > 8 || !std::has_single_bit(size) ||
      CUBELET_HOST_CALL(H5Tget_order, type) > H5T_ORDER_BE ||
      CUBELET_HOST_CALL(H5Tget_precision, type) != 8 * size) {
    return std::nullopt;
  }
  const int size_log2 = std::countr_zero(size);
  if (kind == H5T_INTEGER) {
    const bool is_unsigned = CUBELET_HOST_CALL(H5Tget_sign, type) == H5T_SGN_NONE;
    return static_cast<Type>(2 * size_log2 + (is_unsigned ? 1 : 0));
  }
  constexpr std::array<size_t, 4> kIeeeBias = {0, 15, 127, 1023};
  if (CUBELET_HOST_CALL(H5Tget_ebias, type) != kIeeeBias.at(size_log2)) return std::nullopt;
  return static_cast<Type>(static_cast<int>(Type::kF16) + size_log2 - 1);
}

// A shuffle would hand us bytes in place of values. netCDF adds one unasked, so it is made idle.
// False if any other filter runs before ours.
bool gets_values(const Host& host, hid_t list) {
  for (unsigned place = 0;; ++place) {
    unsigned flags = 0;
    size_t count = 0;
    const H5Z_filter_t id = CUBELET_HOST_CALL(H5Pget_filter2, list, place, &flags, &count, nullptr,
                                              size_t{0}, nullptr, nullptr);
    if (id != H5Z_FILTER_SHUFFLE) return id == kCubeletFilter;
    const unsigned value_size = 1;
    CUBELET_HOST_CALL(H5Pmodify_filter, list, id, flags, size_t{1}, &value_size);
  }
}

std::vector<uint64_t> fills_of(const Host& host, hid_t list, hid_t type,
                               const ChunkFormat& format) {
  H5D_fill_value_t state{};
  CUBELET_HOST_CALL(H5Pfill_value_defined, list, &state);
  if (state != H5D_FILL_VALUE_USER_DEFINED) return {};
  uint64_t bits = 0;
  CUBELET_HOST_CALL(H5Pget_fill_value, list, type, &bits);
  return {format.big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size_of(format.type)) : bits};
}

// Counted from 1 among the dataset's own axes, or 0.
unsigned frame_axis_in(const Dims& chunk, const ChunkFormat& format) {
  if (format.lengths[format.frame_axis()] == 1) return 0;
  size_t place = kRank;
  for (size_t axis = chunk.size(); axis-- > 0;) {
    if (chunk[axis] > 1 && --place == format.frame_axis()) return axis + 1;
  }
  return 0;
}

FilterValues completed(const Host& host, const FilterValues& given, hid_t list, hid_t type) {
  const Request asked = asked_request(given);
  const Bound bound = asked.bound;
  // What is not numbers, or cannot be seen as such, is stored exactly.
  const FilterValues as_bytes{static_cast<unsigned>(CUBELET_HOST_CALL(H5Tget_size, type)), 0};
  const std::optional<Type> plain = plain_type(host, type);
  if (!plain) return as_bytes;
  if (!gets_values(host, list)) {
    check_argument(bound.value == 0, "another filter runs first, and hides the values; remove it");
    return as_bytes;
  }
  std::array<hsize_t, kMaxRank> lengths{};
  const int rank = CUBELET_HOST_CALL(H5Pget_chunk, list, int{kMaxRank}, lengths.data());
  const Dims chunk(lengths.begin(), lengths.begin() + rank);
  try {
    ChunkFormat format(*plain, chunk);
    format.big_endian = CUBELET_HOST_CALL(H5Tget_order, type) == H5T_ORDER_BE;
    format.bound = bound;
    format.speed = asked.speed;
    format.bound_only = asked.bound_only;
    format.fills = fills_of(host, list, type, format);
    if (const auto fill = asked_fill(given, format.type)) format.fills = {*fill};
    // Settings that are complete already were copied from another dataset, as its values may be.
    const std::optional<ChunkFormat> model = chunk_format_of(given);
    if (model && model->type == format.type && format.fills.empty()) format.fills = model->fills;
    if (bound.value > 0) format.lineage = model ? model->lineage : std::random_device()();
    return filter_values(format, frame_axis_in(chunk, format));
  } catch (const Error&) {
    if (bound.value > 0) throw;
    return as_bytes;
  }
}

}  // namespace

void complete_filter_settings(const void* caller, hid_t creation_list, hid_t type) {
  const Host host(caller);
  // Settings that were copied from another dataset could be neither checked nor corrected.
  check_argument(host.is_visible(),
                 "this program hides its libhdf5, so it can read such datasets but create none");
  unsigned flags = 0;
  size_t count = kMostFilterValues;
  FilterValues values(count);
  CUBELET_HOST_CALL(H5Pget_filter_by_id2, creation_list, kCubeletFilter, &flags, &count,
                    values.data(), size_t{0}, nullptr, nullptr);
  values.resize(std::min(count, kMostFilterValues));
  values = completed(host, values, creation_list, type);
  CUBELET_HOST_CALL(H5Pmodify_filter, creation_list, kCubeletFilter, flags, values.size(),
                    values.data());
}

}  // namespace cubelet::h5
