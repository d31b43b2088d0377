#include "formats/hdf5/brick_writer.hpp"

#include "formats/array/fold.hpp"

namespace cubelet::formats::h5 {

Storage brick_storage(const Dims& chunk, Element element) {
  const Filter filter{
      kCubeletFilter, H5Z_FLAG_OPTIONAL, {static_cast<unsigned>(element.size())}, {}};
  return {H5D_CHUNKED, chunk, {filter}, H5D_ALLOC_TIME_INCR};
}

std::optional<CodecReport> encode_bricks(const Codec& codec, const Settings& settings,
                                         ArrayReader& values, Target& target, const Dataset& bricks,
                                         uint64_t max_bytes, const Progress& progress) {
  const Fold fold(*bricks.element, bricks.shape, bricks.storage.chunk);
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
  try {
    return codec.encode_bricks(layout, settings, io);
  } catch (const Error& error) {
    if (error.fault() != Fault::kStopped || encoded_bytes <= max_bytes) throw;
    return std::nullopt;
  }
}

}  // namespace cubelet::formats::h5
