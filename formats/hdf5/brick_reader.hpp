// From the bricks of a dataset to its values.
#pragma once

#include "formats/array/array.hpp"
#include "formats/array/fold.hpp"
#include "formats/array/observer.hpp"
#include "formats/hdf5/chunks.hpp"

namespace cubelet::formats::h5 {

struct DecodeOptions {
  // Gets the values, with the region's corner as its origin. Without it they are dropped.
  ArrayWriter* writer = nullptr;
  // With it, bad bricks are listed here and read as `lost_bits`; without it, the first is fatal.
  std::vector<Damage>* damage = nullptr;
  // Lets large parts without any brick stay unwritten.
  bool skip_holes = false;
  Progress progress = [](double) {};
  uint64_t lost_bits = 0;
};

class BrickDecoder final : public ArrayReader {
 public:
  // The source and the codec must outlive this.
  BrickDecoder(const Source& source, Dataset bricks, const Codec& codec);

  [[nodiscard]] Dims chunk() const override { return bricks_.storage.chunk; }
  [[nodiscard]] bool has_holes() const override { return chunks_.has_holes(); }
  [[nodiscard]] bool holds_data(const Slab& slab) const override {
    return chunks_.any_written(slab);
  }
  [[nodiscard]] std::string device() const override;
  void read(const Slab& slab, const Strided& values) override;

  [[nodiscard]] uint64_t stored_bytes() const { return chunks_.stored_bytes(); }
  // Reads only the bricks that the region touches.
  CodecReport decode(const Slab& region, const DecodeOptions& options) const;

 private:
  struct Decoding;

  void add_occupied(const Slab& slab, const Dims& source_chunk, std::vector<Slab>& parts) const;

  Dataset bricks_;
  const Codec& codec_;
  Chunks chunks_;
  Fold fold_;
  uint64_t blank_bits_;
  mutable std::mutex device_mutex_;
  std::string device_;
};

}  // namespace cubelet::formats::h5
