// Makes one tile of an extraction's result from slabs of the array.
#pragma once

#include <memory>

#include "pipeline/parts/extraction.hpp"

namespace cubelet::pipeline {

// For one thread. Means are summed in the order in which their values come.
class TileMaker {
 public:
  // The extraction must outlive the result.
  static std::unique_ptr<TileMaker> of(const Extraction& extraction, Type type, const Slab& tile);
  virtual ~TileMaker() = default;

  // Some of the tile's picks. Each comes once, unless its mean is put.
  virtual void add(const Slab& picks, const Strided& values) = 0;
  // A finished part of the tile, as a slab of the result.
  virtual void put(const Slab& part, const Strided& values) = 0;
  virtual void finish() = 0;
};

}  // namespace cubelet::pipeline
