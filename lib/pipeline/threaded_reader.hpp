// Spreads each read over threads. A small sample may touch many source chunks, and a part of one
// costs as much as the whole.
#pragma once

#include "base/array.hpp"
#include "pipeline/context.hpp"

namespace cubelet::pipeline {

class ThreadedReader final : public ArrayReader {
 public:
  // Both must outlive this.
  ThreadedReader(Context& context, ArrayReader& values, Type type)
      : context_(context), values_(values), type_(type) {}

  [[nodiscard]] Dims chunk() const override { return values_.chunk(); }
  [[nodiscard]] Dims grain() const override { return values_.grain(); }
  [[nodiscard]] bool holds_data(const Slab& slab) const override {
    return values_.holds_data(slab);
  }
  [[nodiscard]] bool has_holes() const override { return values_.has_holes(); }
  void read(const Slab& slab, const Strided& to) override;

 private:
  Context& context_;
  ArrayReader& values_;
  Type type_;
};

}  // namespace cubelet::pipeline
