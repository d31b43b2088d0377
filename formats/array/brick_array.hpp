// Arrays that are stored as bricks, in an HDF5 dataset or as the bytes of `encode`.
#pragma once

#include <mutex>

#include "formats/array/array.hpp"
#include "formats/array/observer.hpp"
#include "pipeline/request.hpp"

namespace cubelet::formats {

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

}  // namespace cubelet::formats
