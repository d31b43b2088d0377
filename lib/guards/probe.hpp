// A few thousand of an array's values, from places that depend on its shape alone. All that the
// guards know of how often values occur comes from these, so every way in decides alike.
#pragma once

#include <span>

#include "base/bytes.hpp"
#include "base/element.hpp"

namespace cubelet {

// Short runs along one axis. They cover a small array, and are spread evenly over a large one.
class ProbePlaces {
 public:
  // Two runs, of which the second lies one step further along `axis`.
  struct Neighbours {
    uint32_t before;
    uint32_t after;
    uint32_t axis;
  };

  ProbePlaces() = default;
  explicit ProbePlaces(Dims shape);

  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] size_t run_axis() const { return run_axis_; }
  [[nodiscard]] size_t run_length() const { return run_length_; }
  [[nodiscard]] size_t run_count() const { return run_count_; }
  [[nodiscard]] size_t value_count() const { return run_count_ * run_length_; }
  // The coordinates of a run's first value.
  [[nodiscard]] std::span<const uint64_t> corner(size_t run) const {
    return std::span(corners_).subspan(run * shape_.size(), shape_.size());
  }
  // The last run of a row is moved back to fit, so this many of its first values are another's.
  [[nodiscard]] size_t overlap(size_t run) const {
    const uint64_t start = corner(run)[run_axis_];
    return start + run_length_ == shape_[run_axis_] ? last_overlap_ : 0;
  }
  [[nodiscard]] const std::vector<Neighbours>& neighbours() const { return neighbours_; }

 private:
  void cover(const Dims& grid, const std::vector<uint32_t>& other_axes);
  void spread(const Dims& grid, const std::vector<uint32_t>& other_axes);
  void add_run(const Dims& cell);

  Dims shape_;
  size_t run_axis_ = 0;
  size_t run_length_ = 0;
  size_t run_count_ = 0;
  size_t last_overlap_ = 0;
  std::vector<uint64_t> corners_;
  std::vector<Neighbours> neighbours_;
};

struct Probe {
  Probe() = default;
  Probe(Type value_type, const Dims& shape);

  // Those of its values that lie in a slab, which is in host memory.
  void take(const Slab& slab, const Strided& from);
  [[nodiscard]] uint64_t bits(size_t index) const {
    return Element{type}.load_bits(&values[index * size_of(type)]);
  }

  Type type = Type::kU8;
  ProbePlaces places;
  Bytes values;               // run after run, in native byte order
  std::vector<uint8_t> seen;  // for each value, 0 until it is taken
};

}  // namespace cubelet
