// Arrays that are stored as bricks, in an HDF5 dataset or as the bytes of `encode`.
#pragma once

#include <mutex>

#include "api/cubelet.hpp"

namespace cubelet {

struct DecodeOptions {
  // Gets the values, with the region's corner as its origin. Without it, a slab's are dropped.
  ArrayWriter* writer = nullptr;
  // With it, bad bricks are listed here and read as `lost_bits`; without it, the first is fatal.
  std::vector<Damage>* damage = nullptr;
  // Lets large parts without any brick stay unwritten.
  bool skip_holes = false;
  Progress progress = [](double) {};
  uint64_t lost_bits = 0;
  LeftOut left_out{};
};

class BrickArray : public ArrayReader {
 public:
  // The codec must outlive this.
  BrickArray(Fold fold, const Codec& codec) : fold_(std::move(fold)), codec_(codec) {}

  [[nodiscard]] std::string device() const final;
  void read(const Slab& slab, const Strided& values) final;

  [[nodiscard]] virtual uint64_t stored_bytes() const = 0;
  // The region is as for Damage. A chunk that another program has stored without the filter is not
  // a brick.
  using VisitChunk = std::function<void(ByteSpan bytes, const Slab& region, bool is_brick)>;
  virtual void for_each_chunk(const VisitChunk& visit) const = 0;
  // True if other programs have written it, chunk by chunk.
  [[nodiscard]] virtual bool is_by_filter() const { return false; }
  // These read only the bricks that they need, and decode only those blocks.
  CodecReport decode(const Slab& region, const DecodeOptions& options) const;
  CodecReport decode(const Selection& selection, const DecodeOptions& options) const;

 protected:
  // Adds what the fold does not tell.
  virtual void complete(BrickLayout& layout) const = 0;
  [[nodiscard]] virtual StoredBrick fetch(const Box& brick, const DecodeIo::Room& room) const = 0;
  // True if all of it has been written.
  [[nodiscard]] virtual bool is_full(const Slab& /*slab*/) const { return true; }

  Fold fold_;

 private:
  struct Decoding;
  void add_occupied(const Slab& slab, const Dims& source_chunk, std::vector<Slab>& parts) const;

  const Codec& codec_;
  mutable std::mutex device_mutex_;
  std::string device_;
};

}  // namespace cubelet
