// The HDF5 filter plugin. Programs bring their own libhdf5, so nothing here may link one.
#include <H5PLextern.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <utility>

#include "formats/chunk/chunk_encoder.hpp"
#include "formats/hdf5/library/filter_id.hpp"
#include "formats/hdf5_filter/chunk_cache.hpp"
#include "formats/hdf5_filter/dataset_setup.hpp"
#include "formats/hdf5_filter/filter_settings.hpp"

namespace cubelet::h5 {
namespace {

uint64_t cache_bytes() {
  constexpr uint64_t kDefaultMebibytes = 512;
  const char* text = std::getenv("CUBELET_CACHE_MIB");
  char* end = nullptr;
  const uint64_t mebibytes = text != nullptr ? std::strtoull(text, &end, 10) : kDefaultMebibytes;
  check_argument(text == nullptr || (end != text && *end == 0 && mebibytes < UINT32_MAX),
                 "CUBELET_CACHE_MIB is not a whole number");
  return mebibytes << 20;
}

struct State {
  ChunkCache cache{cache_bytes()};
  BrickOrigins origins;
  ReadHistory history{uint64_t{64} << 20};
};

// Never destroyed, since libhdf5 still writes chunks while the process ends.
State& state() {
  static State& only = *new State;
  return only;
}

// Nothing if the settings are not those of a chunk of this size.
std::optional<ChunkFormat> format_for(std::span<const unsigned> settings, ByteSpan chunk) {
  std::optional<ChunkFormat> format = chunk_format_of(settings);
  return format && format->size_bytes() == chunk.size() ? format : std::nullopt;
}

ChunkCache::Chunk decode(std::span<const unsigned> settings, ByteSpan brick) {
  const ChunkCache::Key key = ChunkCache::key_of(brick);
  ChunkCache::Chunk chunk = state().cache.find(key);
  if (!chunk) {
    chunk = DecodedChunk::of(decode_chunk(brick));
    state().cache.offer(key, chunk);
    state().origins.note_decoded(brick, chunk->values());
  }
  if (const auto format = format_for(settings, chunk->values())) {
    state().history.note_decoded(*format, chunk->values(), brick);
  }
  return chunk;
}

Bytes encode(std::span<const unsigned> settings, ByteSpan chunk) {
  const std::optional<ChunkFormat> format = format_for(settings, chunk);
  if (!format) {
    // The first setting only guides the shuffle, so it may be stale.
    const unsigned size = settings.empty() ? 0 : settings[0];
    return store_shapeless(chunk, size == 1 || size == 2 || size == 8 ? static_cast<int>(size) : 4);
  }
  return encode_chunk(*format, chunk, state().history, state().origins);
}

size_t hand_over(ByteSpan output, size_t* capacity, void** buffer) {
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
}

size_t hand_over(const DecodedChunk& chunk, size_t* capacity, void** buffer) {
  void* shared = chunk.buffer_without_copy();
  if (shared == nullptr) return hand_over(chunk.values(), capacity, buffer);
  std::free(std::exchange(*buffer, shared));
  return *capacity = chunk.values().size();
}

// The host's error stack is out of reach, and it would only say that the filter failed.
void complain(const std::exception& error) {
  std::fprintf(stderr, "cubelet plugin: %s\n", error.what());
}

size_t run_filter(unsigned flags, size_t setting_count, const unsigned* settings, size_t size,
                  size_t* capacity, void** buffer) noexcept {
  try {
    const ByteSpan input(static_cast<const std::byte*>(*buffer), size);
    const std::span<const unsigned> values(settings, setting_count);
    return (flags & H5Z_FLAG_REVERSE) != 0 ? hand_over(*decode(values, input), capacity, buffer)
                                           : hand_over(encode(values, input), capacity, buffer);
  } catch (const std::exception& error) {
    complain(error);
    return 0;
  }
}

// The dataspace is only that of a chunk.
herr_t set_local(hid_t creation_list, hid_t type, hid_t /*space*/) noexcept {
  try {
    complete_filter_settings(__builtin_return_address(0), creation_list, type);
    return 0;
  } catch (const std::exception& error) {
    complain(error);
    return -1;
  }
}

const H5Z_class2_t kFilter = {H5Z_CLASS_T_VERS,   kCubeletFilter, 1,         1,
                              kCubeletFilterName, nullptr,        set_local, run_filter};

}  // namespace
}  // namespace cubelet::h5

H5PL_type_t H5PLget_plugin_type() { return H5PL_TYPE_FILTER; }

const void* H5PLget_plugin_info() { return &cubelet::h5::kFilter; }
