// Random volumes and settings, which between them take every path of the turbo coder.
#pragma once

#include "base/fields.hpp"

namespace cubelet::test {

class TurboCaseMaker {
 public:
  TurboCaseMaker(uint32_t seed, int64_t most_values) : random_(seed) {
    const auto type = static_cast<Type>(pick(2) == 0 ? pick(kTypeCount) : 8 + pick(3));
    const int frame_count = pick(5) == 0 ? 2 : 1;
    Shape shape;
    do {
      shape = {length(), length(), length()};
    } while (shape.count() * frame_count > most_values);
    made_ = {"seed " + std::to_string(seed), {type, {shape.z * frame_count, shape.y, shape.x}}, {}};
    made_.settings.speed = Speed::kTurbo;
    made_.settings.chunk = {shape, 0, false, frame_count};
    made_.settings.fixed_lattice = pick(6) == 0;
    made_.settings.keep_extremes = pick(8) == 0;
    made_.own_width = pick(6) == 0 ? shape.x : 0;
    make_values();
    choose_bound();
    if (pick(2) == 0) add_missing();
    if (made_.settings.error_mode != ErrorMode::kPointwise && pick(5) == 0) bound_planes();
  }

  Case take() { return std::move(made_); }

 private:
  int pick(int count) { return static_cast<int>(random_() % count); }
  double fraction() { return static_cast<double>(random_()) / 0x1p32; }
  int length() { return pick(3) == 0 ? 32 : 1 + pick(pick(2) == 0 ? 9 : 70); }
  uint64_t any_bits() {
    return low_bits(uint64_t{random_()} << 32 ^ random_(), 8 * size_of(made_.volume.type));
  }

  [[nodiscard]] uint64_t nearest_bits(double value) const {
    const Type type = made_.volume.type;
    const double top =
        is_float(type)
            ? (type == Type::kF16 ? 65504 : (type == Type::kF32 ? 3e38 : 1e308))
            : std::min(std::ldexp(1, 8 * size_of(type) - is_signed_integer(type)) - 1, 9e18);
    return bits_from(
        type, std::clamp(value, is_float(type) || is_signed_integer(type) ? -top - 1 : 0, top));
  }

  void make_values() {
    Volume& volume = made_.volume;
    const int bits = 8 * size_of(volume.type);
    scale_ = is_float(volume.type)
                 ? std::ldexp(1, pick(4) == 0 ? pick(bits * bits / 5) - bits * bits / 10 : pick(8))
                 : std::ldexp(1, 2 + pick(bits - 2));
    const int kind = pick(8);
    const double offset = pick(2) == 0 ? 0 : std::ldexp(1, pick(12) - 2);
    const double noise = pick(3) == 0 ? 0 : std::ldexp(1, -pick(20));
    const double wavenumber = 0.4 * fraction() * fraction();
    const int dropped = pick(8) == 0 ? pick(bits / 2) : 0;
    const Shape shape = volume.shape;
    for (int64_t i = 0; i < shape.count(); ++i) {
      const int64_t z = i / shape.x / shape.y, y = i / shape.x % shape.y, x = i % shape.x;
      double value = std::sin(wavenumber * static_cast<double>(x + z)) *
                         std::cos(wavenumber * static_cast<double>(y - z)) +
                     noise * fraction();
      if (kind == 0) value = std::max(value, 0.0);
      if (kind == 1) value = std::exp(12 * value - 12);
      if (kind == 2) value = pick(300) == 0 ? 500 * value : value / 500;
      if (kind == 3) value = x < 32 ? 0.3 + value / 1e4 : value;
      volume.set_bits(
          i, (kind == 4 && y < 32 ? any_bits() : nearest_bits(scale_ * (offset + value))) >>
                 dropped << dropped);
    }
  }

  void choose_bound() {
    EncodeSettings& settings = made_.settings;
    settings.error_mode = static_cast<ErrorMode>(pick(2) == 0 ? 1 : pick(4));
    const double share =
        std::ldexp(pick(4) == 0 ? 1 : 0.5 + fraction() / 2,
                   -1 - pick(pick(3) == 0 ? 6 * size_of(made_.volume.type) + 4 : 10));
    settings.bound = settings.error_mode == ErrorMode::kLossless
                         ? 0
                         : share * (settings.error_mode == ErrorMode::kPointwise ? 1 : scale_);
  }

  void add_missing() {
    Volume& volume = made_.volume;
    Fills& fills = made_.settings.fills;
    fills.count = 1 + pick(pick(3) == 0 ? kMaxFills : 1);
    for (uint64_t& bits : std::span(fills.bits, fills.count))
      bits = pick(3) == 0 ? 0 : nearest_bits(scale_ * (pick(2) == 0 ? -99 : fraction()));
    if (pick(6) == 0) fills.valid_highest_key = key_of(volume.type, nearest_bits(scale_ * 0.7));
    const int slope = pick(3);
    const int rarity = 1 << pick(14);
    const int width = pick(60);
    for (int64_t i = 0; i < volume.shape.count(); ++i) {
      const int64_t z = i / volume.shape.x / volume.shape.y;
      if ((i % volume.shape.x + i / volume.shape.x % volume.shape.y / 2 + slope * z) % 64 < width)
        volume.set_bits(i, fills.bits[0]);
      if (rarity > 8 && pick(rarity) == 0)
        volume.set_bits(i, pick(2) == 0 ? fills.bits[pick(fills.count)] : any_bits());
    }
  }

  void bound_planes() {
    Volume& volume = made_.volume;
    const int64_t plane = int64_t{volume.shape.y} * volume.shape.x;
    for (int z = 0; z < volume.shape.z && made_.settings.bound > 0; ++z) {
      KeyInterval keys;
      for (int64_t i = z * plane; i < (z + 1) * plane; ++i) {
        if (z == 2) volume.set_bits(i, volume.bits(z * plane));
        const uint64_t key = key_of(volume.type, volume.bits(i));
        if (!is_missing({made_.settings.fills}, volume.type, volume.bits(i))) keys.add({key, key});
      }
      if (keys.empty()) keys = {key_of(volume.type, 0), key_of(volume.type, 0)};
      made_.planes.push_back({z == 2 ? 0 : made_.settings.bound / (1 + z % 3),
                              bits_of_key(volume.type, keys.lowest),
                              bits_of_key(volume.type, keys.highest)});
    }
  }

  std::mt19937 random_;
  Case made_{{}, {Type::kU8, {}}, {}};
  double scale_ = 1;
};

inline Case turbo_case(uint32_t seed, int64_t most_values = 100'000) {
  return TurboCaseMaker(seed, most_values).take();
}

}  // namespace cubelet::test
