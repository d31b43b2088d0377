// Arrays, however they are stored. Values in memory are in native byte order.
#pragma once

#include <string>

#include "base/element.hpp"

namespace cubelet {

class Array {
 public:
  virtual ~Array() = default;
  // How values are stored, or all 1: slabs of whole chunks are the cheapest to move.
  [[nodiscard]] virtual Dims chunk() const = 0;
};

// Every call is safe from many threads at once.
class ArrayReader : public Array {
 public:
  virtual void read(const Slab& slab, const Strided& values) = 0;
  // The chunk, or a part of one that can be read without the rest.
  [[nodiscard]] virtual Dims grain() const { return chunk(); }
  // False if nothing in the slab was ever written, so that it all reads as the fill value.
  [[nodiscard]] virtual bool holds_data(const Slab& /*slab*/) const { return true; }
  // The device that last decoded values for this reader, if any has.
  [[nodiscard]] virtual std::string device() const { return {}; }
  // True if any part of the array was never written.
  [[nodiscard]] virtual bool has_holes() const { return false; }
};

// Many threads may write slabs that do not overlap.
class ArrayWriter : public Array {
 public:
  virtual void write(const Slab& slab, const Strided& values) = 0;
};

// Values that lie in host memory, which must outlive this.
class MemoryReader : public ArrayReader {
 public:
  MemoryReader(Strided values, size_t value_size) : values_(std::move(values)), size_(value_size) {}

  [[nodiscard]] Dims chunk() const override { return filled_like(values_.pitch_bytes, 1); }
  void read(const Slab& slab, const Strided& to) override {
    copy_values(to, values_.at(slab, Dims(slab.rank())), slab.count, size_, /*swap_bytes=*/false);
  }

 protected:
  Strided values_;
  size_t size_;
};

// Likewise.
class MemoryWriter final : public ArrayWriter {
 public:
  MemoryWriter(Strided values, size_t value_size) : values_(std::move(values)), size_(value_size) {}

  [[nodiscard]] Dims chunk() const override { return filled_like(values_.pitch_bytes, 1); }
  void write(const Slab& slab, const Strided& from) override {
    copy_values(values_.at(slab, Dims(slab.rank())), from, slab.count, size_, /*swap_bytes=*/false);
  }

 private:
  Strided values_;
  size_t size_;
};

}  // namespace cubelet
