// From the bricks of a dataset to its values.
#pragma once

#include "base/fold.hpp"
#include "formats/array/brick_array.hpp"
#include "formats/hdf5/values/chunks.hpp"
#include "formats/hdf5_filter/filter_settings.hpp"

namespace cubelet::h5 {

class BrickDecoder final : public BrickArray {
 public:
  // The source and the codec must outlive this.
  BrickDecoder(const SourceFile& source, Dataset bricks, const Codec& codec);

  [[nodiscard]] Dims chunk() const override { return bricks_.storage.chunk; }
  [[nodiscard]] bool has_holes() const override { return chunks_.has_holes(); }
  [[nodiscard]] bool holds_data(const Slab& slab) const override {
    return chunks_.any_written(slab);
  }
  [[nodiscard]] uint64_t stored_bytes() const override { return chunks_.stored_bytes(); }
  void for_each_chunk(const VisitChunk& visit) const override;
  [[nodiscard]] bool is_by_filter() const override {
    return bricks_.storage.filters.back().values.size() == kMostFilterValues;
  }
  CodecReport decode(const Slab& region, const DecodeOptions& options) const override;

 private:
  struct Decoding;

  void add_occupied(const Slab& slab, const Dims& source_chunk, std::vector<Slab>& parts) const;

  Dataset bricks_;
  const Codec& codec_;
  Chunks chunks_;
  Fold fold_;
  uint64_t blank_bits_;
};

}  // namespace cubelet::h5
