// Boxes, and the points in them.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

namespace plain {

using Point = std::array<int, 3>;  // z, y, x

inline int count_of(const Point& shape) { return shape[0] * shape[1] * shape[2]; }
inline int index_of(const Point& p, const Point& shape) {
  return (p[0] * shape[1] + p[1]) * shape[2] + p[2];
}

// Every point of a box, in raster order.
inline std::vector<Point> points_of(const Point& shape) {
  std::vector<Point> points;
  for (int z = 0; z < shape[0]; ++z) {
    for (int y = 0; y < shape[1]; ++y) {
      for (int x = 0; x < shape[2]; ++x) points.push_back({z, y, x});
    }
  }
  return points;
}

// The shape over `step`, rounded up.
inline Point coarse(const Point& shape, int step) {
  return {(shape[0] + step - 1) / step, (shape[1] + step - 1) / step, (shape[2] + step - 1) / step};
}

// The lengths of cube number `place`, where a box is cut into cubes of this edge.
inline Point cube_shape(const Point& shape, const Point& place, int edge) {
  Point lengths;
  for (int a = 0; a < 3; ++a) lengths[a] = std::clamp(shape[a] - edge * place[a], 0, edge);
  return lengths;
}

// Copies the values of that cube into those of the box.
template <class From, class To>
void put_cube(const From& cube, const Point& place, int edge, const Point& shape, To box) {
  const Point lengths = cube_shape(shape, place, edge);
  for (const Point& p : points_of(lengths)) {
    const Point at = {edge * place[0] + p[0], edge * place[1] + p[1], edge * place[2] + p[2]};
    box[index_of(at, shape)] = cube[index_of(p, lengths)];
  }
}

}  // namespace plain
