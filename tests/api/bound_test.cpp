// Seeded property tests: the promises hold on every kind of hard input.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <random>

#include "api/support.hpp"

namespace api_test {
namespace {

using Types = std::vector<cubelet_type>;
using Bounds = std::vector<cubelet_settings>;

// A sanitized build is some 30 times slower, and takes a share of the cases that others run.
#ifdef CUBELET_SANITIZED
constexpr int kStride = 11;
#else
constexpr int kStride = 1;
#endif

const Types kFloats = {CUBELET_FLOAT16, CUBELET_FLOAT32, CUBELET_FLOAT64};
const Types kIntegers = {CUBELET_INT8,  CUBELET_UINT8,  CUBELET_INT16, CUBELET_UINT16,
                         CUBELET_INT32, CUBELET_UINT32, CUBELET_INT64, CUBELET_UINT64};
const Types kAllTypes = [] {
  Types all = kIntegers;
  all.insert(all.end(), kFloats.begin(), kFloats.end());
  return all;
}();

// The step between 1 and the next value of a float type.
double epsilon_of(cubelet_type type) {
  if (type == CUBELET_FLOAT16) return 0x1p-10;
  return type == CUBELET_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
}

Bounds absolute(std::initializer_list<Number> values) {
  Bounds bounds;
  for (const Number value : values)
    bounds.push_back(bound(CUBELET_ABS, static_cast<double>(value)));
  return bounds;
}

// One bound of each hard kind, beside the given ones.
Bounds with_usual(Bounds bounds = {}) {
  bounds.insert(bounds.end(), {bound(CUBELET_LOSSLESS), bound(CUBELET_REL, 1e-3),
                               bound(CUBELET_REL, 0.1), bound(CUBELET_POINTWISE, 0.02)});
  return bounds;
}

class Bound : public OnEachDevice {
 protected:
  void TearDown() override {
    RecordProperty("cases", cases_);
    OnEachDevice::TearDown();
  }

  double noise() { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; }
  bool one_in(int n) { return random() % n == 0; }

  // One whole block and short ones, or only short ones.
  Extent any_shape() {
    if (one_in(3)) return {32 + random() % 2, 32 + random() % 2, 32 + random() % 4};
    return {1 + random() % 12, 5 + random() % 36, 5 + random() % 70};
  }

  void check(const Volume& volume, const Bounds& bounds, const std::vector<uint64_t>& fills = {}) {
    for (cubelet_settings settings : bounds) {
      for (const uint64_t fill : fills) settings.fill_bits[settings.fill_count++] = fill;
      for (settings.fast = 0; settings.fast < 2; ++settings.fast, ++cases_) {
        if (cases_ % kStride != 0) continue;
        EXPECT_TRUE(round_trips(context, volume, settings));
      }
    }
  }

  // Maps a smooth, a noisy and a stepped wave through `value`, so that each mode gets its turn.
  void check(cubelet_type type, const std::function<Number(double)>& value, const Bounds& bounds) {
    const auto noisy = [&](double wave) { return value(0.8 * wave + 0.2 * noise()); };
    const auto stepped = [&](double wave) { return value(std::round(3 * wave) / 3); };
    check(make_volume(type, any_shape(), value), bounds);
    check(make_volume(type, any_shape(), noisy), bounds);
    check(make_volume(type, any_shape(), stepped), bounds);
  }

  std::mt19937_64 random{20240607};

 private:
  int cases_ = 0;
};
RUN_ON_EACH_DEVICE(Bound);

TEST_P(Bound, holds_after_rounding_to_the_stored_type) {
  for (const cubelet_type type : kFloats) {
    const double ulp = 1024 * epsilon_of(type);  // above 1024; half of it below
    check(
        type, [&](double wave) { return 1024 + 300 * ulp * wave; },
        absolute({1.4 * ulp, 1.6 * ulp, 2.51 * ulp, 7.9 * ulp}));
  }
  for (const cubelet_type type : kIntegers) {
    check(
        type, [](double wave) { return 60 + 60 * wave; }, absolute({0.99, 1, 1.5, 2.999}));
  }
}

TEST_P(Bound, holds_near_and_below_one_ulp) {
  for (const cubelet_type type : kFloats) {
    const double ulp = epsilon_of(type);
    Bounds bounds = absolute({ulp / 1000, ulp / 2, std::nextafter(ulp, 0.0), ulp, 1.01 * ulp});
    bounds.insert(bounds.end(), {bound(CUBELET_POINTWISE, ulp / 2), bound(CUBELET_POINTWISE, ulp),
                                 bound(CUBELET_POINTWISE, 3 * ulp)});
    check(
        type, [](double wave) { return 1.5 + wave; }, bounds);
  }
}

TEST_P(Bound, holds_where_value_over_bound_overflows_the_quantiser) {
  for (const cubelet_type type : kFloats) {
    check(
        type, [](double wave) { return 3e4 * wave; },
        absolute({1e-3, 3e4 / 0x1p31, 1e-9, 3e4 / 0x1p63, 1e-40, DBL_TRUE_MIN}));
    check(
        type, [&](double wave) { return one_in(500) ? highest_of(type) * noise() : wave; },
        absolute({1e-2, 1e-5}));
  }
}

TEST_P(Bound, holds_for_subnormal_values) {
  for (const cubelet_type type : kFloats) {
    Volume least{type, {1, 1, 1}, Buffer(8)};
    least.set_bits(0, 1);
    const Number step = least.number(0);
    check(
        type, [&](double wave) { return 900 * step * wave; },
        with_usual(absolute({step, 2.5 * step, 40 * step})));
  }
}

TEST_P(Bound, holds_near_the_largest_value_and_where_the_range_overflows) {
  for (const cubelet_type type : kFloats) {
    const Number top = highest_of(type);
    Bounds bounds = with_usual(absolute({1, top / 1000, top, DBL_MAX}));
    bounds.push_back(bound(CUBELET_REL, 0.999));
    check(
        type, [&](double wave) { return top * 1.2 * wave; }, bounds);
    check(
        type, [&](double wave) { return top * (0.99 + 0.02 * wave); }, bounds);
  }
}

TEST_P(Bound, holds_for_integers_past_two_to_the_53) {
  for (const cubelet_type type : {CUBELET_INT64, CUBELET_UINT64}) {
    const Bounds bounds = with_usual(absolute({1, 100, 0x1p53, 0x1p62}));
    for (const Number middle : {0x1p53L, highest_of(type) - 3001, lowest_of(type) + 3001}) {
      check(
          type, [&](double wave) { return middle + std::round(3000 * wave); }, bounds);
    }
    check(
        type, [&](double wave) { return 0x1p62L + 0x1p62L * wave + random() % 4096; }, bounds);
  }
}

TEST_P(Bound, integers_at_the_ends_of_their_range_do_not_wrap) {
  for (const cubelet_type type : kIntegers) {
    const Number half = (highest_of(type) - lowest_of(type)) / 2;
    const Bounds bounds = with_usual(absolute({3, 4 * half}));
    check(
        type, [&](double wave) { return lowest_of(type) + half + 1.5 * half * wave; }, bounds);
    check(make_volume(type, any_shape(),
                      [&](double) { return one_in(2) ? lowest_of(type) : highest_of(type); }),
          bounds);
  }
}

TEST_P(Bound, nan_payloads_infinities_and_zeros_of_both_signs_survive) {
  for (const cubelet_type type : kFloats) {
    const uint64_t infinity = bits_of(type, highest_of(type)) + 1;
    const uint64_t sign = bits_of(type, -0.0L);
    for (const int rarity : {1000, 10, 2}) {
      Volume volume = wave_volume(type, any_shape());
      for (uint64_t i = 0; i < volume.count(); ++i) {
        const uint64_t odd = one_in(3) ? 0 : infinity | (one_in(2) ? 0 : random() % sign);
        if (one_in(rarity)) volume.set_bits(i, odd | (one_in(2) ? sign : 0));
      }
      check(volume, with_usual(absolute({0, 0.3})));
    }
  }
}

TEST_P(Bound, a_volume_with_every_value_missing_survives) {
  for (const cubelet_type type : kAllTypes) {
    Bounds bounds = with_usual(absolute({5}));
    bounds.push_back(bound(CUBELET_PSNR, 40));
    Volume volume = make_volume(type, any_shape(), [&](double) { return one_in(2) ? 7 : 9; });
    check(volume, bounds, {bits_of(type, 7), bits_of(type, 9)});
    if (type < CUBELET_FLOAT16) continue;
    std::fill(volume.bytes.begin(), volume.bytes.end(), std::byte{0xff});
    check(volume, bounds);
  }
}

TEST_P(Bound, a_fill_value_inside_the_range_is_neither_lost_nor_made) {
  for (const cubelet_type type : kAllTypes) {
    Bounds bounds = with_usual(absolute({1, 4}));
    bounds.push_back(bound(CUBELET_PSNR, 30));
    for (const Number fill : {0, 50}) {
      const auto value = [&](double wave) { return one_in(20) ? fill : fill + 9 * wave; };
      check(make_volume(type, any_shape(), value), bounds,
            {bits_of(type, fill), bits_of(type, fill + 1)});
    }
  }
}

TEST_P(Bound, constant_data_is_exact_under_a_relative_bound) {
  for (const cubelet_type type : kAllTypes) {
    for (const Number value : {0.0L, 0.1L, lowest_of(type), highest_of(type)}) {
      const Volume volume = make_volume(type, any_shape(), [&](double) { return value; });
      const Encoded encoded = encode(context, volume, bound(CUBELET_REL, 0.5));
      EXPECT_EQ(encoded.report.error_limit, 0);
      EXPECT_TRUE(decode(context, encoded.bytes).bytes == volume.bytes);
      check(volume, {bound(CUBELET_REL, 1e-3), bound(CUBELET_ABS, 2)});
    }
  }
}

TEST_P(Bound, pure_noise_grows_by_two_percent_at_most) {
  for (const cubelet_type type : kAllTypes) {
    Volume volume = wave_volume(type, {33, 33, 36});
    for (uint64_t i = 0; i < volume.count(); ++i) volume.set_bits(i, random());
    Bounds bounds = absolute({0, 1e-30, 1});
    bounds.push_back(bound(CUBELET_POINTWISE, 1e-7));
    check(volume, bounds);
    for (cubelet_settings settings : bounds) {
      for (settings.fast = 0; settings.fast < 2; ++settings.fast) {
        EXPECT_LE(encode(context, volume, settings).bytes.size(), volume.bytes.size() * 102 / 100)
            << "type " << type << ", bound " << settings.value << ", fast " << settings.fast;
      }
    }
  }
}

TEST_P(Bound, pointwise_holds_over_many_orders_of_magnitude) {
  for (const cubelet_type type : kAllTypes) {
    const Number octaves = std::log2(highest_of(type));
    check(type, [&](double wave) { return std::exp2(octaves * wave) * (one_in(9) ? -1 : 1); },
          {bound(CUBELET_POINTWISE, 1e-5), bound(CUBELET_POINTWISE, 0.3),
           bound(CUBELET_POINTWISE, 0.999)});
  }
}

TEST_P(Bound, holds_for_axes_of_awkward_lengths) {
  constexpr std::array<uint64_t, 6> kLengths = {0, 1, 2, 31, 33, 129};
  const Bounds bounds = with_usual(absolute({1.5}));
  for (const uint64_t z : kLengths) {
    for (const uint64_t y : kLengths) {
      for (const uint64_t x : kLengths) {
        if (z * y * x > 33 * 33 * 129) continue;
        check(wave_volume(kAllTypes[random() % kAllTypes.size()], {z, y, x}),
              {bounds[random() % bounds.size()]});
      }
    }
  }
  check(wave_volume(CUBELET_FLOAT32, {129, 129, 129}), {bound(CUBELET_REL, 1e-2)});
}

}  // namespace
}  // namespace api_test
