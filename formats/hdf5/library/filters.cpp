#include "formats/hdf5/library/filters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>

#include "formats/hdf5/library/packers.hpp"

namespace cubelet::h5 {
namespace {

// Runs a packer as libhdf5 wants it. What cannot be packed is stored as it is, if that is allowed.
size_t run_packer(const Packer& packer, unsigned flags, Packer::Values values, size_t size,
                  size_t* capacity, void** bytes) {
  const bool undo = (flags & H5Z_FLAG_REVERSE) != 0;
  const Packer::From from(static_cast<const std::byte*>(*bytes), size);
  try {
    const size_t limit = undo ? packer.unpacked_limit(values, from) : packed_limit(size);
    std::unique_ptr<void, herr_t (*)(void*)> result(H5allocate_memory(limit, false), H5free_memory);
    if (!result) return 0;
    const Packer::To to(static_cast<std::byte*>(result.get()), limit);
    const size_t filled = (undo ? packer.unpack : packer.pack)(values, from, to);
    H5free_memory(std::exchange(*bytes, result.release()));
    *capacity = limit;
    return filled;
  } catch (const std::exception& error) {
    H5Epush2(H5E_DEFAULT, __FILE__, "filter", __LINE__, H5E_ERR_CLS, H5E_PLINE, H5E_CANTFILTER,
             "%s", error.what());
    return 0;
  }
}

void register_filter(int id, const char* name, H5Z_func_t run) {
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, id, 1, 1, name, nullptr, nullptr, run};
  check(H5Zregister(&filter), "register a filter");
}

template <int... kIds>
void register_packers() {
  (register_filter(
       kIds, packer_of(kIds)->name,
       [](unsigned flags, size_t count, const unsigned* values, size_t size, size_t* capacity,
          void** bytes) {
         return run_packer(*packer_of(kIds), flags, {values, count}, size, capacity, bytes);
       }),
   ...);
}

bool has_ability(int id, unsigned ability) {
  unsigned abilities = 0;
  return id != kCubeletFilter && H5Zfilter_avail(id) > 0 &&
         H5Zget_filter_info(id, &abilities) >= 0 && (abilities & ability) != 0;
}

}  // namespace

std::string Filter::label() const {
  const std::string first_word = name.substr(0, name.find_first_of(" ;"));
  return first_word.empty() ? std::to_string(id) : fmt::format("{} ({})", id, first_word);
}

bool Filter::can_read() const { return has_ability(id, H5Z_FILTER_CONFIG_DECODE_ENABLED); }

bool Filter::can_write() const { return has_ability(id, H5Z_FILTER_CONFIG_ENCODE_ENABLED); }

bool Filter::is_lossless() const {
  switch (id) {
    case H5Z_FILTER_SCALEOFFSET:
      return values.size() >= 2 && values[0] == H5Z_SO_INT &&
             values[1] == H5Z_SO_INT_MINBITS_DEFAULT;
    case kBlosc2:  // its settings name a prefilter and a codec, and later ones of both are lossy
      return values.size() < 7 || (values[5] <= 3 && values[6] <= 5);
    case H5Z_FILTER_DEFLATE:
    case H5Z_FILTER_SHUFFLE:
    case H5Z_FILTER_FLETCHER32:
    case H5Z_FILTER_SZIP:
    case H5Z_FILTER_NBIT:  // every type that cubelet compresses uses all of its bits
    case kLzo:
    case kBzip2:
    case kLzf:
    case kBlosc:
    case kSnappy:
    case kLz4:
    case kBitshuffle:
    case kZstd:
      return true;
    default:
      return false;
  }
}

Pipeline pipeline_of(hid_t creation_list) {
  constexpr size_t kMaxValues = 256;  // the most that libhdf5 hands out
  Pipeline pipeline(check(H5Pget_nfilters(creation_list), "list the filters"));
  for (unsigned i = 0; i < pipeline.size(); ++i) {
    Filter& filter = pipeline[i];
    std::array<char, 128> name{};
    size_t count = kMaxValues;
    filter.values.resize(count);
    filter.id = check(H5Pget_filter2(creation_list, i, &filter.flags, &count, filter.values.data(),
                                     name.size() - 1, name.data(), nullptr),
                      "read a filter's settings");
    filter.values.resize(std::min(count, kMaxValues));
    filter.name = name.data();
  }
  return pipeline;
}

void set_pipeline(hid_t creation_list, const Pipeline& pipeline) {
  check(H5Premove_filter(creation_list, H5Z_FILTER_ALL), "clear the filters");
  for (const Filter& filter : pipeline) {
    check(H5Pset_filter(creation_list, filter.id,
                        filter.can_write() ? filter.flags : H5Z_FLAG_OPTIONAL, filter.values.size(),
                        filter.values.data()),
          "set a filter");
  }
}

void register_filters() {
  const auto refuse = [](unsigned, size_t, const unsigned*, size_t, size_t*, void**) -> size_t {
    H5Epush2(H5E_DEFAULT, __FILE__, "filter", __LINE__, H5E_ERR_CLS, H5E_PLINE, H5E_CANTFILTER,
             "it maps to a compressed dataset; decompress that one first");
    return 0;
  };
  register_filter(kCubeletFilter, kCubeletFilterName, refuse);
  register_packers<kLzf, kBlosc, kLz4, kBitshuffle, kZstd>();
}

}  // namespace cubelet::h5
