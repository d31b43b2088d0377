#include "formats/hdf5/values/brick_storage.hpp"
#include "base/buffer.hpp"
#include "formats/hdf5/values/chunks.hpp"
#include "formats/hdf5_filter/filter_settings.hpp"

namespace cubelet::h5 {
namespace {

// Of the filter's settings. It holds the frames' axis counted from 1, or 0. Release 0.1 has only
// the one before it.
constexpr size_t kFrameSetting = 1;

class BrickReader final : public BrickArray {
 public:
  BrickReader(const SourceFile& source, Dataset bricks, const Codec& codec)
      : BrickArray(fold_of(bricks), codec),
        bricks_(std::move(bricks)),
        chunks_(source, bricks_),
        blank_bits_(bricks_.blank_bits()) {
    product(bricks_.shape, bricks_.element->size());  // refuses a size that overflows
  }

  [[nodiscard]] Dims chunk() const override { return bricks_.storage.chunk; }
  [[nodiscard]] bool has_holes() const override { return chunks_.has_holes(); }
  [[nodiscard]] bool holds_data(const Slab& slab) const override {
    return chunks_.any_written(slab);
  }
  [[nodiscard]] uint64_t stored_bytes() const override { return chunks_.stored_bytes(); }
  [[nodiscard]] bool is_by_filter() const override {
    return bricks_.storage.filters.back().values.size() == kMostFilterValues;
  }
  void for_each_chunk(const VisitChunk& visit) const override {
    Buffer buffer;
    chunks_.for_each_written([&](const Slab& cell) {
      const auto bytes = buffer.take(chunks_.stored_size(cell.start));
      const bool is_brick = chunks_.read(cell.start, bytes) == 0;
      visit(bytes, bricks_.element->without_parts(cell.meet(Slab::whole(bricks_.shape))), is_brick);
    });
  }

 private:
  void complete(BrickLayout& layout) const override {
    layout.pad_bits = blank_bits_;
    layout.decodes_on_cpu = bricks_.storage.filters.back().values.size() <= kFrameSetting;
  }
  [[nodiscard]] bool is_full(const Slab& slab) const override { return chunks_.all_written(slab); }
  [[nodiscard]] StoredBrick fetch(const Box& brick, const DecodeIo::Room& room) const override {
    const Dims corner = fold_.chunk_corner(brick.start);
    if (!chunks_.written(corner)) return {BrickForm::kAbsent, {}};
    const auto bytes = room(chunks_.stored_size(corner));
    const bool skipped_filter = chunks_.read(corner, bytes) != 0;
    const bool plain = skipped_filter && bytes.size() == product(chunk(), bricks_.element->size());
    return {plain ? BrickForm::kPlain : BrickForm::kEncoded, bytes};
  }

  Dataset bricks_;
  Chunks chunks_;
  uint64_t blank_bits_;
};

}  // namespace

DatasetStorage brick_storage(const BrickChunk& chunk, Element element) {
  const auto frames = static_cast<unsigned>(chunk.frame_axis ? *chunk.frame_axis + 1 : 0);
  const Filter filter{
      kCubeletFilter, H5Z_FLAG_OPTIONAL, {static_cast<unsigned>(element.size()), frames}, {}};
  return {H5D_CHUNKED, chunk.lengths, {filter}, H5D_ALLOC_TIME_INCR};
}

DatasetStorage deflated_storage(const Dims& chunk, Element element) {
  const auto size = static_cast<unsigned>(element.stored_size());
  return {H5D_CHUNKED,
          chunk,
          {{H5Z_FILTER_SHUFFLE, H5Z_FLAG_OPTIONAL, {size}, {}},
           {H5Z_FILTER_DEFLATE, H5Z_FLAG_OPTIONAL, {kDeflateLevel}, {}}},
          H5D_ALLOC_TIME_INCR};
}

Fold fold_of(const Dataset& bricks) {
  const std::vector<unsigned>& settings = bricks.storage.filters.back().values;
  const size_t frames = settings.size() > kFrameSetting ? settings[kFrameSetting] : 0;
  BrickChunk chunk{bricks.storage.chunk};
  if (frames > 0) chunk.frame_axis = frames - 1;
  return Fold::as_read(*bricks.element, bricks.shape, chunk);
}

std::unique_ptr<BrickArray> open_bricks(const SourceFile& source, Dataset bricks,
                                        const Codec& codec) {
  return std::make_unique<BrickReader>(source, std::move(bricks), codec);
}

}  // namespace cubelet::h5
