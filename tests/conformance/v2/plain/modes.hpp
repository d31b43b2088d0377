// The matrix of the basis mode, the guess of "Predict", "Copy", and the forecast of "Frames".
#pragma once

#include <deque>

#include "conformance/v2/plain/body.hpp"

namespace plain::v2 {

inline double cosine(int a, int b) {
  a %= 2 * b;
  if (a > b) a = 2 * b - a;
  const bool obtuse = 2 * a > b;
  if (obtuse) a = b - a;
  const double x = (3.141592653589793 * a) / b;
  double s = 1;
  for (int k = 24; k >= 2; k -= 2) s = 1 - (s * (x * x)) * (1.0 / (k * (k - 1)));
  return obtuse ? -s : s;
}

inline Matrix synthesis(int n, const std::vector<Reflection>& reflections) {
  Matrix s{};
  for (int k = 0; k < n; ++k) {
    for (int i = 0; i < n; ++i) {
      s[k][i] = std::sqrt((k > 0 ? 2.0 : 1.0) / n) * cosine(k * (2 * i + 1), 2 * n);
    }
  }
  for (const auto& [first, v] : reflections) {
    double norm = 0;
    for (int j = first; j < n; ++j) norm += v[j] * v[j];
    for (int i = 0; i < n; ++i) {
      double sum = 0;
      for (int j = first; j < n; ++j) sum += v[j] * s[j][i];
      const double t = sum * (2 / norm);
      for (int j = first; j < n; ++j) s[j][i] -= v[j] * t;
    }
  }
  return s;
}

inline Point moved(const Point& p, const Point& by) {
  return {p[0] + by[0], p[1] + by[1], p[2] + by[2]};
}

inline bool is_inside(const Point& p, const Point& shape) {
  return p[0] >= 0 && p[1] >= 0 && p[2] >= 0 && p[0] < shape[0] && p[1] < shape[1] &&
         p[2] < shape[2];
}

class Predictor {
 public:
  Predictor(const Model& model, const Block& block) : shape_(block.shape) {
    for (const Point& place : points_of(kPlaces)) {
      const Taps taps = block.learned ? model.taps[index_of(place, kPlaces)] : Taps();
      std::vector<int> own;
      for (int k = 0; k < 32; ++k) {
        if (is_inside(moved(place, kOffsets[k]), kPlaces)) own.push_back(k);
      }
      std::array<float, 32>& weights = weights_.emplace_back();
      double sum = 0;
      for (size_t i = 1; i < own.size(); ++i) {
        const int k = own[i];
        const double lorenzo = k <= 3 ? 1 : (k >= 5 && k <= 7 ? -1 : 0);
        const double weight = taps.empty() ? lorenzo : (i <= taps.size() ? taps[i - 1] : 0);
        weights[k] = static_cast<float>(weight);
        sum += weight;
      }
      if (!own.empty()) weights[own[0]] = static_cast<float>(1 - sum);
    }
  }

  template <class Real>
  [[nodiscard]] Real guess(const std::vector<Real>& work, const Point& p) const {
    const auto [z, y, x] = p;
    const Point place = {std::min(z, 2), y < 2 ? y : (y < shape_[1] - 1 ? 2 : 3),
                         x < 2 ? x : std::max(x + 5 - shape_[2], 2)};
    const std::array<float, 32>& weights = weights_[index_of(place, kPlaces)];
    const auto add = [&](int k, Real sum) {
      const Point at = moved(p, kOffsets[k]);
      const Real v = is_inside(at, shape_) ? work[index_of(at, shape_)] : 0;
      return std::fma(static_cast<Real>(weights[k]), v, sum);
    };
    std::array<Real, 2> sum{};
    for (const bool late : {false, true}) {
      for (int k = 0; k < 32; ++k) {
        const int lag = kOffsets[k][1] + 2 * kOffsets[k][0];
        if (late ? lag == -1 : lag < -1) sum[k % 2] = add(k, sum[k % 2]);
      }
    }
    return add(0, add(4, sum[0] + sum[1]));
  }

 private:
  static constexpr Point kPlaces = {3, 4, 5};
  static constexpr std::array<Point, 32> kOffsets = {{
      {0, 0, -1},   {0, -1, 0},  {-1, 0, 0},   {-1, -1, -1}, {0, 0, -2},  {0, -1, -1}, {-1, -1, 0},
      {-1, 0, -1},  {0, -1, -2}, {0, -2, 0},   {-1, 1, 0},   {-2, 0, 0},  {0, -1, 1},  {0, -2, 1},
      {-2, 0, -1},  {-2, -1, 0}, {-2, 1, -1},  {0, -2, -2},  {0, -2, -1}, {0, -1, 2},  {-1, 1, -1},
      {-1, -1, 1},  {-1, 0, -2}, {-1, -2, -2}, {-1, 0, 1},   {-2, 1, 1},  {-1, -2, 0}, {-1, 1, 1},
      {-1, -2, -1}, {-2, 0, -2}, {-2, -1, 1},  {-1, 1, -2},
  }};

  Point shape_;
  std::vector<std::array<float, 32>> weights_;
};

// Word is unsigned, so that it wraps round.
template <class Word>
Word copied(const std::vector<Word>& words, const Point& shape, const Point& p, Word code) {
  const auto up_and_back = [&](int x) -> std::array<Word, 2> {
    const auto [z, y] = std::pair(p[0], p[1]);
    if (x < 0 || (z == 0 && y == 0)) return {0, 0};
    const Point up = {z, y - 1, x};
    const Point back = {z - 1, y, x};
    return {words[index_of(y > 0 ? up : back, shape)], words[index_of(z > 0 ? back : up, shape)]};
  };
  const auto [up, back] = up_and_back(p[2]);
  const auto [up_left, back_left] = up_and_back(p[2] - 1);
  const Word left = p[2] > 0 ? words[index_of(p, shape) - 1] : 0;
  Word first = left;
  if (up != up_left && (left == up_left || up == back)) {
    first = up;
  } else if (back != back_left && (left == back_left || up == back)) {
    first = back;
  }
  const auto first_but = [](std::array<Word, 4> choices, Word a, Word b) {
    return *std::ranges::find_if(choices, [=](Word choice) { return choice != a && choice != b; });
  };
  const Word second = first_but({left, up, back, first + 1}, first, first);
  const Word third = first_but({up, back, first - 1, first + 1}, first, second);
  const auto exchanged = [](Word d, Word a, Word b) { return d == a ? b : (d == b ? a : d); };
  const auto a = [&](Word d) { return exchanged(d, 1, second - first); };
  return first + a(exchanged(code, ~Word{0}, a(third - first)));
}

// The latest frame's comes first.
template <class Real>
using History = std::deque<std::vector<Real>>;

template <class Real>
std::vector<Real> forecast_of(const Block& block, const Taps& taps, const History<Real>& history) {
  constexpr std::array<Point, 6> kSides = {
      {{0, 0, -1}, {0, 0, 1}, {0, -1, 0}, {0, 1, 0}, {-1, 0, 0}, {1, 0, 0}}};
  const int depth = block.depth();
  std::vector<Real> forecasts;
  for (const Point& p : points_of(block.shape)) {
    Real forecast = 0;
    for (int k = 0; k < std::ssize(taps); ++k) {
      const std::vector<Real>& frame = history[k < depth ? k : (k - depth) / 6];
      const Point at = k < depth ? p : moved(p, kSides[(k - depth) % 6]);
      const Real h = frame[index_of(is_inside(at, block.shape) ? at : p, block.shape)];
      forecast = std::fma(static_cast<Real>(taps[k]), h, forecast);
    }
    forecasts.push_back(forecast);
  }
  return forecasts;
}

}  // namespace plain::v2
