// Any bytes are refused or unpacked within bounds, and any bytes survive being packed.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "formats/hdf5/library/packers.hpp"
#include "formats/io/failure.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cubelet::h5;
  constexpr std::array kIds{kLzf, kBlosc, kLz4, kBitshuffle, kZstd};
  constexpr size_t kSettingCount = 7;
  constexpr size_t kMostBytes = 1 << 16;
  if (size <= 1 + kSettingCount) return 0;
  const Packer& packer = *packer_of(kIds.at(data[0] % kIds.size()));
  std::vector<unsigned> values(data + 1, data + 1 + kSettingCount);
  for (unsigned& value : values) value %= 9;  // higher levels only take longer
  const auto bytes = std::as_bytes(std::span(data, size)).subspan(1 + kSettingCount);
  try {
    std::vector<std::byte> room(std::min(packer.unpacked_limit(values, bytes), kMostBytes));
    if (packer.unpack(values, bytes, room) > room.size()) std::abort();
  } catch (const cubelet::Error&) {
    // They are no such chunk, and serve as values below.
  }
  std::vector<std::byte> packed(packed_limit(bytes.size()));
  try {
    packed.resize(packer.pack(values, bytes, packed));
  } catch (const cubelet::Error&) {
    return 0;
  }
  std::vector<std::byte> back(packer.unpacked_limit(values, packed));
  back.resize(packer.unpack(values, packed, back));
  if (!std::ranges::equal(back, bytes)) std::abort();
  return 0;
}
