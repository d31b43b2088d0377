// Random volumes and settings, most of which are smallest as pyramids.
#pragma once

#include "base/fields.hpp"

namespace cubelet::test {

class PyramidCaseMaker {
 public:
  PyramidCaseMaker(uint32_t seed, int64_t most_values) : random_(seed) {
    const auto type = static_cast<Type>(pick(2) == 0 ? pick(kTypeCount) : 8 + pick(3));
    do {
      const int kind = pick(4);
      box_ = {kind == 0 ? 2 + pick(40) : 1 + pick(2) * pick(6), kind == 1 ? 1 : 1 + pick(300),
              2 * (1 + pick(kind == 1 ? 5000 : 150))};
    } while (box_.count() > most_values || box_.count() < most_values / 8);
    const bool folds = pick(3) == 0;
    const Shape stored = folds ? Shape{box_.y, 2, box_.x / 2} : box_;
    const int frame_count = folds ? box_.z : 1;
    made_ = {
        "seed " + std::to_string(seed), {type, {stored.z * frame_count, stored.y, stored.x}}, {}};
    made_.own_width = folds ? box_.x : 0;
    made_.settings.chunk = {stored, 0, false, frame_count};
    made_.settings.keep_zeros = true;
    made_.settings.keep_extremes = pick(5) == 0;
    pick(8) == 0 ? make_counts() : make_field();
    if (pick(3) == 0) add_gaps();
  }

  Case take() { return std::move(made_); }

 private:
  int pick(int count) { return static_cast<int>(random_() % count); }
  double fraction() { return static_cast<double>(random_()) / 0x1p32; }

  void make_counts() {
    const int rarity = 4 + pick(30);
    for (int64_t i = 0; i < box_.count(); ++i)
      made_.volume.set_bits(i,
                            bits_from(made_.volume.type, pick(rarity) == 0 ? 1 + pick(9) / 7 : 0));
  }

  void make_field() {
    const Type type = made_.volume.type;
    const double top = size_of(type) == 1 ? 60 : 1000;
    const int kind = pick(5);
    const double waves[] = {0.8 * fraction() * fraction(), 0.3 * fraction(),
                            0.3 * fraction() * fraction()};
    const double bound = top * std::ldexp(1 + fraction(), -4 - pick(is_float(type) ? 11 : 2));
    const bool has_signs = is_float(type) || is_signed_integer(type);
    for (int64_t i = 0; i < box_.count(); ++i) {
      const int64_t z = i / box_.x / box_.y, y = i / box_.x % box_.y, x = i % box_.x;
      double value = std::cos(waves[0] * static_cast<double>(z)) *
                     std::sin(1 + waves[1] * static_cast<double>(y) +
                              3 * std::sin(waves[2] * static_cast<double>(x)));
      if (kind == 0) value = std::max(value, 0.0);
      if (kind == 1) value = std::exp(14 * value - 14);
      if (kind > 1 && !has_signs) value += 1;
      made_.volume.set_bits(
          i, bits_from(type, top * value + (kind == 2 ? 3 * bound * fraction() : 0)));
    }
    made_.settings.error_mode = pick(5) == 0 ? ErrorMode::kAverage : ErrorMode::kAbsolute;
    made_.settings.bound = bound;
    for (int z = 0; kind == 4 && has_signs && z < made_.volume.shape.z; ++z)
      made_.planes.push_back(
          {bound * (z == 0 ? 0.9 : 1), bits_from(type, -top), bits_from(type, top)});
  }

  void add_gaps() {
    Volume& volume = made_.volume;
    Fills& fills = made_.settings.fills;
    fills = {
        3, {bits_from(volume.type, 126), bits_from(volume.type, 127), bits_from(volume.type, 125)}};
    const int phase = pick(90);
    for (int64_t i = 0; i < box_.count(); ++i) {
      const int64_t place = (i % box_.x + i / box_.x % box_.y / 2 + phase) % 97;
      if (place < 30) volume.set_bits(i, fills.bits[place < 8 && phase % 2 == 0 ? 1 : 0]);
      if (phase % 3 == 0 && i % 1999 == 7) volume.set_bits(i, fills.bits[2]);
    }
  }

  std::mt19937 random_;
  Shape box_;
  Case made_{{}, {Type::kU8, {}}, {}};
};

inline Case pyramid_case(uint32_t seed, int64_t most_values) {
  return PyramidCaseMaker(seed, most_values).take();
}

}  // namespace cubelet::test
