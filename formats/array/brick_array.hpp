// Arrays that are stored as bricks, in an HDF5 dataset or as the bytes of `encode`.
#pragma once

#include <mutex>

#include "base/array.hpp"
#include "base/bytes.hpp"
#include "base/observer.hpp"
#include "base/request.hpp"

namespace cubelet {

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

class BrickArray : public ArrayReader {
 public:
  explicit BrickArray(size_t value_size) : value_size_(value_size) {}

  [[nodiscard]] std::string device() const final;
  void read(const Slab& slab, const Strided& values) final;

  [[nodiscard]] virtual uint64_t stored_bytes() const = 0;
  // The region is as for Damage. A chunk that another program has stored without the filter is not
  // a brick.
  using VisitChunk = std::function<void(ByteSpan bytes, const Slab& region, bool is_brick)>;
  virtual void for_each_chunk(const VisitChunk& visit) const = 0;
  // True if other programs have written it, chunk by chunk.
  [[nodiscard]] virtual bool is_by_filter() const { return false; }
  // Reads only the bricks that the region touches.
  virtual CodecReport decode(const Slab& region, const DecodeOptions& options) const = 0;

 protected:
  // Throws Failure unless the options let the damage be listed.
  static void require_listing(const DecodeOptions& options, const Damage& damage, Fault fault);

 private:
  size_t value_size_;
  mutable std::mutex device_mutex_;
  std::string device_;
};

}  // namespace cubelet
