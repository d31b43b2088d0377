// Arrays in files, however they are stored. Values in memory are in native byte order.
#pragma once

#include <memory>
#include <string>

#include "formats/array/element.hpp"

namespace cubelet::pipeline {
class Profile;
}

namespace cubelet::formats {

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
  // False if nothing in the slab was ever written, so that it all reads as the fill value.
  [[nodiscard]] virtual bool holds_data(const Slab& /*slab*/) const { return true; }
  // The device that last decoded values for this reader, if any has.
  [[nodiscard]] virtual std::string device() const { return {}; }
  // True if any part of the array was never written.
  [[nodiscard]] virtual bool has_holes() const { return false; }

  // Null unless what is read next goes into a profile. A process that reads in this reader's place
  // must then make one on the same terms, and have its findings added.
  [[nodiscard]] virtual const pipeline::Profile* profile() const { return nullptr; }
  virtual void add_findings(std::span<const std::byte> /*findings*/) {}
};

// Many threads may write slabs that do not overlap.
class ArrayWriter : public Array {
 public:
  virtual void write(const Slab& slab, const Strided& values) = 0;
};

}  // namespace cubelet::formats
