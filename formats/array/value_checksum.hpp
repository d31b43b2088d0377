// A checksum of an array's values that does not depend on their order, or on how they are stored.
#pragma once

#include <atomic>

#include "base/array.hpp"

namespace cubelet {

// Safe from many threads.
class ValueChecksum {
 public:
  // `blank_bits` is what the values read as that are never added.
  ValueChecksum(Element element, const Dims& shape, uint64_t blank_bits)
      : element_(element), value_count_(product(shape)), blank_bits_(blank_bits) {}

  void add(const Dims& count, const Strided& values);
  [[nodiscard]] uint64_t sum() const;

 private:
  Element element_;
  uint64_t value_count_;
  uint64_t blank_bits_;
  std::atomic<uint64_t> added_count_ = 0;
  std::atomic<uint64_t> sum_ = 0;
};

// Passes values on, and adds them to a checksum. Both must outlive it.
class SummingWriter final : public ArrayWriter {
 public:
  SummingWriter(ArrayWriter& next, ValueChecksum& checksum) : next_(next), checksum_(checksum) {}

  [[nodiscard]] Dims chunk() const override { return next_.chunk(); }
  void write(const Slab& slab, const Strided& values) override {
    checksum_.add(slab.count, values);
    next_.write(slab, values);
  }

 private:
  ArrayWriter& next_;
  ValueChecksum& checksum_;
};

}  // namespace cubelet
