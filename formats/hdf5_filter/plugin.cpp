// The HDF5 filter plugin. Programs bring their own libhdf5, so nothing here may call one.
#include <H5PLextern.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>

#include "bitstream/brick.hpp"
#include "cpu/cpu_device.hpp"
#include "formats/hdf5/filter_id.hpp"

namespace {

// The filter's one setting is the size of a value. It only guides the shuffle, so it may be stale.
int value_size(size_t setting_count, const unsigned* settings) {
  const unsigned size = setting_count > 0 ? settings[0] : 0;
  return size == 1 || size == 2 || size == 8 ? static_cast<int>(size) : 4;
}

// Chunks that other programs write are stored exactly, so that loss never adds up.
size_t run_filter(unsigned flags, size_t setting_count, const unsigned* settings, size_t size,
                  size_t* capacity, void** buffer) noexcept {
  try {
    const cubelet::ByteSpan input(static_cast<const std::byte*>(*buffer), size);
    const cubelet::Bytes output =
        (flags & H5Z_FLAG_REVERSE) != 0
            ? cubelet::cpu::decode_chunk(input)
            : cubelet::store_shapeless(input, value_size(setting_count, settings));
    if (output.empty()) return 0;
    if (output.size() > *capacity) {
      // libhdf5 manages these buffers with malloc and free.
      void* larger = std::malloc(output.size());
      if (larger == nullptr) return 0;
      std::free(*buffer);
      *buffer = larger;
      *capacity = output.size();
    }
    std::memcpy(*buffer, output.data(), output.size());
    return output.size();
  } catch (const std::exception& error) {
    // The host's error stack is out of reach, and it would only say that the filter failed.
    std::fprintf(stderr, "cubelet plugin: %s\n", error.what());
    return 0;
  }
}

const H5Z_class2_t kFilter = {H5Z_CLASS_T_VERS,
                              cubelet::formats::h5::kCubeletFilter,
                              1,
                              1,
                              cubelet::formats::h5::kCubeletFilterName,
                              nullptr,
                              nullptr,
                              run_filter};

}  // namespace

H5PL_type_t H5PLget_plugin_type() { return H5PL_TYPE_FILTER; }

const void* H5PLget_plugin_info() { return &kFilter; }
