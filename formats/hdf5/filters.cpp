#include "formats/hdf5/filters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace cubelet::formats::h5 {
namespace {

// From The HDF Group's list of registered filters.
enum : int {
  kLzo = 305,
  kBzip2 = 307,
  kLzf = 32000,
  kBlosc = 32001,
  kSnappy = 32003,
  kLz4 = 32004,
  kBitshuffle = 32008,
  kZstd = 32015,
  kBlosc2 = 32026,
};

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
    const bool runs = filter.can_write();
    // Whenever a dataset is created, bitshuffle puts three settings in front of those it is given.
    const size_t added =
        filter.id == kBitshuffle && runs ? std::min<size_t>(3, filter.values.size()) : 0;
    check(H5Pset_filter(creation_list, filter.id, runs ? filter.flags : H5Z_FLAG_OPTIONAL,
                        filter.values.size() - added, filter.values.data() + added),
          "set a filter");
  }
}

void register_filter_name() {
  const auto refuse = [](unsigned, size_t, const unsigned*, size_t, size_t*, void**) -> size_t {
    H5Epush2(H5E_DEFAULT, __FILE__, "filter", __LINE__, H5E_ERR_CLS, H5E_PLINE, H5E_CANTFILTER,
             "it maps to a compressed dataset; decompress that one first");
    return 0;
  };
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS,   kCubeletFilter, 1,       1,
                            kCubeletFilterName, nullptr,        nullptr, refuse};
  check(H5Zregister(&filter), "register the filter");
}

}  // namespace cubelet::formats::h5
