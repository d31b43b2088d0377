#include "formats/hdf5/brick_writer.hpp"

namespace cubelet::formats::h5 {

std::optional<CodecReport> encode_bricks(const Codec& codec, const Settings& settings,
                                         ArrayReader& values, Target& target, const Dataset& bricks,
                                         uint64_t max_bytes, const Progress& progress,
                                         const std::optional<cluster::Assignment>& elsewhere) {
  const Fold fold = fold_of(bricks);
  BrickLayout layout = fold.layout(values.chunk());
  layout.pad_bits = bricks.blank_bits();

  uint64_t encoded_bytes = 0;
  EncodeIo io;
  io.read = [&](const Box& box, std::byte* dense) {
    for (const auto& piece : fold.pieces(box, dense)) values.read(piece.slab, piece.values);
  };
  io.put_brick = [&](const Box& brick, std::vector<std::byte>&& bytes) {
    encoded_bytes += bytes.size();
    if (encoded_bytes > max_bytes) throw Error(Fault::kStopped, "the bricks are too large");
    target.put_chunk(bricks, fold.chunk_corner(brick.start), bytes);
  };
  if (values.has_holes()) {
    io.has_brick = [&](const Box& brick) {
      const Slab chunk{fold.chunk_corner(brick.start), bricks.storage.chunk};
      return values.holds_data(chunk.meet(Slab::whole(bricks.shape)));
    };
  }
  io.progress = progress;
  std::optional<cluster::RemoteCrew> crew;
  if (elsewhere) {
    io.crew = &crew.emplace(*elsewhere, BrickChunk{bricks.storage.chunk, fold.frame_axis()}, layout,
                            values);
  }
  try {
    CodecReport report = codec.encode_bricks(layout, settings, io);
    if (crew) crew->amend(report);
    return report;
  } catch (const Error& error) {
    if (error.fault() != Fault::kStopped || encoded_bytes <= max_bytes) throw;
    return std::nullopt;
  }
}

}  // namespace cubelet::formats::h5
