// Counts a brick's blocks by mode, whatever its version.
#include "codec/block_counts.hpp"

#include "codec/blocks/body/body_reader.hpp"
#include "codec/envelope.hpp"
#include "codec/v1/v1_decoder.hpp"

namespace cubelet {

std::array<uint64_t, kModeCount> count_blocks_by_mode(ByteSpan bytes) {
  const OpenBrick open = open_brick(bytes);
  const BrickHeader& header = open.header;
  std::array<uint64_t, kModeCount> counts{};
  BrickJob job;
  job.values = dense_view(nullptr, header.type, header.shape);
  job.frame_count = header.frame_count;
  if (open.body != Body::kBlocks) {
    counts[kBlockModes + std::max(static_cast<int>(open.body) - static_cast<int>(Body::kShapeless),
                                  0)] = header.shapeless ? 1 : job.block_count();
    return counts;
  }
  if (header.format_version == 1) {  // whose `difference` counts as `predict`
    std::ranges::copy(v1::count_blocks_by_mode(header, open.rest), counts.begin());
    return counts;
  }

  job.bytes = reinterpret_cast<uint8_t*>(const_cast<std::byte*>(bytes.data()));
  job.size_bytes = bytes.size();
  // Room for a palette, and for as many planes' scales as the bytes could hold.
  std::vector<uint64_t> memory(
      kMaxPalette +
      std::min<uint64_t>(bytes.size(), sizeof(Scale) * job.frame_count * header.shape.z) + 8);
  Pool::Counter used = 0;
  Brick brick;
  const char* fault = OpenStep::open(
      {reinterpret_cast<uint8_t*>(memory.data()), 8 * memory.size(), &used}, job, brick, brick.map);
  require(fault == nullptr, fault);
  BitReader in(brick.sections[kDirectoryPart].content);
  DirectoryCoder directory(in, job, brick.map);
  for (int i = 0; i < job.block_count(); ++i) {
    BlockEntry entry;
    directory.code(i, job.shape_of(i), entry);
    require(in.fault() == nullptr, in.fault());
    ++counts[static_cast<size_t>(entry.mode)];
  }
  return counts;
}

}  // namespace cubelet
