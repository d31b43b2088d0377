// A part of an array: evenly spaced values, or the means of small boxes of them.
#pragma once

#include "base/element.hpp"

namespace cubelet {

// Along each axis it picks `count` values, `step` apart. Picks are numbered from 0, and each run of
// `factor` of them makes one value of the result. The last run may be shorter.
struct Selection {
  Dims start;
  Dims count;
  Dims step;
  Dims factor;

  static Selection of(const Slab& slab);
  // Throws Error (kInvalidArgument) unless the picks lie in the shape and `coarseness` is 1, 2, 4
  // or 8. That is the factor of the last three axes. If there are more, and the last is no longer
  // than 4, it counts components and the three before it are taken.
  static Selection within(const Dims& shape, Dims start, Dims count, Dims step, int coarseness);

  // From the user's axes to ours.
  [[nodiscard]] Selection with_parts(Element element) const;

  // Of the result.
  [[nodiscard]] Dims shape() const { return grid_of(count, factor); }
  [[nodiscard]] bool averages() const { return product(factor) > 1; }
  [[nodiscard]] bool is_slab() const { return !averages() && step == filled_like(step, 1); }
  // The smallest slab of the array that holds all picks.
  [[nodiscard]] Slab hull() const;
  // The picks that lie in a slab of the array.
  [[nodiscard]] Slab picks_in(const Slab& slab) const;
  // Some of the picks, as they are.
  [[nodiscard]] Selection only(const Slab& picks) const;
  // Where the picks lie among the values of a slab that starts at `origin`, and holds them all.
  [[nodiscard]] Strided among(const Strided& values, const Dims& origin) const;
};

// A selection's result, cut so that the values of each tile start in one cell of the array.
class SelectionTiles {
 public:
  SelectionTiles(Selection selection, Dims cell);

  [[nodiscard]] uint64_t size() const { return product(tiles_); }
  // A slab of the result. They are in C order.
  Slab operator[](uint64_t ordinal) const;

 private:
  Selection selection_;
  Dims cell_;
  Dims tiles_;  // along each axis
};

}  // namespace cubelet
