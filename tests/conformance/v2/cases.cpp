#include "conformance/v2/cases.hpp"

#include <array>
#include <functional>

#include "base/fields.hpp"
#include "conformance/reseal.hpp"
#include "cpu/cpu_engine.hpp"

namespace conformance {
namespace {

using cubelet::ErrorMode;
using cubelet::Shape;
using cubelet::Speed;
using cubelet::Type;

struct Site {
  int frame, z, y, x;
  double noise;  // from 0 to 1
};

using Field = std::function<double(const Site&)>;

// These lie between 0 and 120.
double waves(const Site& p) {
  return 60 + 30 * std::sin(0.9 * p.x + 0.4 * p.y) * std::cos(0.7 * p.z + 0.2 * p.x) +
         20 * std::sin(0.3 * p.y - 0.5 * p.z) + p.noise / 64;
}
double distance(const Site& p) { return std::hypot(p.z - 3.3, p.y - 5.6, p.x - 7.2); }
double hill(const Site& p) { return 5 + 110 * std::exp(-distance(p) * distance(p) / 9); }
double cusp(const Site& p) { return 120 / (1 + distance(p)); }
// No other value is interpolated from these.
double specks(const Site& p) { return 5 + p.z + (p.z * p.y * p.x % 2 == 1 ? 80 * p.noise : 0); }
double slope(const Site& p) { return 10 + 0.7 * p.z + 0.9 * p.y + 0.6 * p.x + 3 * p.noise; }
double ripple(const Site& p) {
  return 60 + 40 * std::sin(0.02 * p.x * p.x + 0.3 * p.y + 0.004 * p.z * p.y * p.x) + p.noise / 4;
}
double terraces(const Site& p) { return 3.0 + 17 * ((p.x + p.y) / 9 % 3) + 41 * (distance(p) < 6); }
double static_noise(const Site& p) { return 120 * p.noise; }

// Each frame is the one before, moved a little.
Field drifting(const Field& field) {
  return [=](Site p) {
    const double here = field(p);
    ++p.x;
    return here + 0.2 * p.frame * (field(p) - here);
  };
}

constexpr double kFill = 125;

Field with_fill(const Field& field, const std::function<bool(const Site&)>& is_missing) {
  return [=](const Site& p) { return is_missing(p) ? kFill : field(p); };
}

struct Recipe {
  std::string name;
  Type type;
  Shape shape;
  Field field;
  double bound = 0;
  ErrorMode error_mode = ErrorMode::kAbsolute;
  int frame_count = 1;
  bool fast = false;
  bool keep_zeros = false;
  bool keep_extremes = false;
  bool by_plane = false;
  bool padded = false;  // in a larger chunk, of a big-endian file
};

cubelet::Bytes encode(cubelet::Coder& coder, const Recipe& recipe, std::mt19937& random) {
  using cubelet::test::bits_from;
  const Shape shape = recipe.shape;
  cubelet::test::Volume volume{recipe.type, {shape.z * recipe.frame_count, shape.y, shape.x}};
  for (int i = 0; i < volume.shape.count(); ++i) {
    const int plane = i / shape.x / shape.y;
    const Site site{plane / shape.z, plane % shape.z, i / shape.x % shape.y, i % shape.x,
                    static_cast<double>(random()) / 0x1p32};
    volume.set_bits(i, bits_from(recipe.type, recipe.field(site)));
  }
  cubelet::EncodeSettings settings;
  settings.error_mode = recipe.error_mode;
  settings.bound = recipe.bound;
  settings.speed = recipe.fast ? Speed::kFast : Speed::kDefault;
  settings.blocks_only = true;
  settings.keep_zeros = recipe.keep_zeros;
  settings.keep_extremes = recipe.keep_extremes;
  settings.fills = {1, {bits_from(recipe.type, kFill)}};
  settings.chunk = {shape, 0, false, recipe.frame_count};
  if (recipe.padded) {
    settings.chunk = {{shape.z + 1, shape.y + 2, shape.x + 3},
                      bits_from(recipe.type, 9),
                      true,
                      recipe.frame_count + 1,
                      shape.x + 3};
  }
  std::vector<cubelet::PlaneBound> planes;
  for (int z = 0; recipe.by_plane && z < volume.shape.z; ++z) {
    planes.push_back(
        {recipe.bound / (1 + z % 3), bits_from(recipe.type, z % 4), bits_from(recipe.type, 120)});
  }
  const cubelet::EncodeJob job{volume.view().window({}, shape), recipe.frame_count, shape.count(),
                               planes};
  return coder.encode({&job, 1}, settings).front().bytes;
}

void add_types(std::vector<Recipe>& all) {
  constexpr std::array kNames = {"i8",  "u8",  "i16", "u16", "i32", "u32",
                                 "i64", "u64", "f16", "f32", "f64"};
  for (int number = 0; number < cubelet::kTypeCount; ++number) {
    const auto type = static_cast<Type>(number);
    const std::string name = kNames[number];
    const double shift = is_float(type) || is_signed_integer(type) ? -50 : 0;
    const double gain = size_of(type) == 1 ? 1 : 100;
    const Field field = [=](const Site& p) { return (ripple(p) + shift) * gain; };
    const Shape shape{3, 5, 35};
    all.push_back({name + "_lossless", type, shape, field});
    all.push_back({name + "_absolute", type, shape, field, 3 * gain});
    all.push_back({name + "_pointwise", type, shape, field, 0.2, ErrorMode::kPointwise});
    all.push_back({name + "_average", type, shape, field, 3 * gain, ErrorMode::kAverage});
  }
}

// A bound this far below the values' range makes a brick wide.
Field far_apart(const Field& field) {
  return [=](const Site& p) { return p.x < 32 ? field(p) : 1e7; };
}

void add_modes(std::vector<Recipe>& all) {
  const std::vector<Recipe> lossy = {
      {"waves", Type::kF32, {32, 32, 32}, waves, 0.3},
      {"short_waves", Type::kF32, {13, 18, 32}, waves, 0.1},
      {"hill", Type::kF32, {17, 19, 32}, hill, 0.2},
      {"cusp", Type::kF32, {32, 32, 32}, cusp, 0.1},
      {"specks", Type::kF32, {9, 9, 32}, specks, 0.5},
      {"ripple", Type::kF32, {9, 14, 32}, ripple, 0.1},
      {"slope", Type::kF32, {6, 7, 32}, slope, 0.05},
      {.name = "fast",
       .type = Type::kF32,
       .shape = {32, 32, 32},
       .field = cusp,
       .bound = 0.5,
       .fast = true},
  };
  for (Recipe recipe : lossy) {
    all.push_back(recipe);
    recipe.name = "wide_" + recipe.name;
    recipe.type = Type::kF64;
    recipe.field = far_apart(recipe.field);
    ++recipe.shape.x;
    all.push_back(recipe);
  }
  all.push_back({"thin", Type::kF32, {40, 35, 2}, ripple, 0.5});
  all.push_back({"line", Type::kI16, {1, 1, 300}, [](const Site& p) { return 100 * waves(p); }});
  all.push_back(
      {"constant", Type::kI32, {33, 2, 70}, [](const Site& p) { return p.x < 64 ? 7 : -3; }});
  all.push_back({"labels", Type::kU16, {12, 20, 36}, terraces});
  all.push_back({"wide_labels",
                 Type::kI64,
                 {9, 10, 11},
                 [](const Site& p) { return terraces(p) * 1e12; },
                 0,
                 ErrorMode::kLossless,
                 1,
                 true});
  all.push_back({"verbatim", Type::kU8, {3, 4, 9}, [](const Site& p) { return 255 * p.noise; }});
  all.push_back({"large", Type::kF32, {32, 32, 34}, slope, 0.02});
}

void add_numberings(std::vector<Recipe>& all) {
  const Shape shape{4, 6, 14};
  for (const Type type : {Type::kF32, Type::kF64}) {
    const std::string name = type == Type::kF32 ? "f32_" : "f64_";
    const auto add = [&](const char* kind, const Field& field) {
      all.push_back({name + kind, type, shape, field});
    };
    add("ordered", [](const Site& p) { return std::exp(slope(p) * 2); });
    add("fixed_point", [](const Site& p) { return 0.1 * p.x - 0.23 * p.y + 1e-4 * p.noise; });
    add("binary", [](const Site& p) { return std::round((waves(p) - 60) * 64) / 64; });
    add("phased", [](const Site& p) {
      return static_cast<float>(270 + 0.377 * p.z) + std::round(waves(p) * 16) / 64;
    });
    add("decimal", [](const Site& p) { return std::round((waves(p) - 60) * 100) / 100; });
    add("palette", [](const Site& p) { return std::round(cusp(p) / 3) * 0.731 - 5; });
  }
  all.push_back({"widened", Type::kF64, shape,
                 [](const Site& p) { return static_cast<float>(std::pow(waves(p) - 60, 3)); }});
  all.push_back(
      {"i8_ordered", Type::kI8, {8, 12, 20}, [](const Site& p) { return slope(p) - 30; }});
  all.push_back({"f16_ordered", Type::kF16, {4, 8, 20}, slope});
  all.push_back({"u16_palette", Type::kU16, {8, 12, 20}, [](const Site& p) {
                   return 997 * std::round(slope(p));
                 }});
  all.push_back({"shifted", Type::kU16, shape,
                 [](const Site& p) { return 16 * std::round(20 * ripple(p)); }});
  all.push_back({"i16_palette", Type::kI16, shape,
                 [](const Site& p) { return std::pow(std::round(cusp(p) / 6) - 5, 3); }});
  all.push_back(
      {"learned_exact", Type::kI32, {12, 14, 20}, [](const Site& p) { return 100 * waves(p); }});
}

void add_masks(std::vector<Recipe>& all) {
  // One value, drawn out along the predictor's axes.
  for (int predictor = 0; predictor < 8; ++predictor) {
    const auto is_missing = [=](const Site& p) {
      const auto from = [&](int bit, int own, int start) {
        return (predictor & bit) != 0 ? own >= start : own == start;
      };
      return from(1, p.z, 2) && from(2, p.y, 3) && from(4, p.x, 4);
    };
    all.push_back({"predictor_" + std::to_string(predictor),
                   Type::kF32,
                   {7, 8, 9},
                   with_fill(predictor % 2 == 0 ? slope : waves, is_missing),
                   predictor < 6 ? 0.5 : 0});
  }
  const auto is_land = [](const Site& p) { return (p.x + 2 * p.y) % 23 < 6; };
  all.push_back({"coast",
                 Type::kF32,
                 {36, 6, 12},
                 with_fill(ripple, [](const Site& p) { return p.z % 32 < 3 && p.x < p.y; }),
                 0.5});
  all.push_back({"masked_ripple", Type::kF32, {9, 14, 32}, with_fill(ripple, is_land), 0.1});
  all.push_back({"masked_cusp", Type::kF32, {20, 20, 32}, with_fill(cusp, is_land), 0.1});
  const Field shells = [](const Site& p) {
    return 1 + std::fmod(37 * std::floor(distance(p) / 5), 101);
  };
  all.push_back({.name = "masked_labels",
                 .type = Type::kU16,
                 .shape = {12, 20, 32},
                 .field = with_fill(shells, is_land),
                 .fast = true});
  all.push_back({"ocean",
                 Type::kF32,
                 {5, 9, 34},
                 with_fill(drifting(ripple), is_land),
                 0.2,
                 ErrorMode::kAbsolute,
                 3});
  const Field gaps = [](const Site& p) {
    return p.noise < 0.03 ? NAN
                          : (p.noise < 0.06 ? -INFINITY : (p.noise < 0.07 ? INFINITY : slope(p)));
  };
  all.push_back({"three_patterns", Type::kF32, {5, 8, 20}, gaps, 0.5});
}

void add_lists(std::vector<Recipe>& all) {
  const Field spikes = [](const Site& p) { return p.noise < 0.004 ? 3000 : slope(p); };
  all.push_back({"spikes", Type::kI16, {8, 12, 20}, spikes});
  all.push_back({"lossy_spikes", Type::kF32, {8, 12, 20}, spikes, 1});
  all.push_back({"one_spike", Type::kI32, {10, 32, 32}, [](const Site& p) {
                   return p.z > 8 && p.noise < 0.02 ? 1e6 * p.noise
                                                    : 3 * p.x + p.y * p.y + (p.noise < 0.1);
                 }});
  all.push_back({"near_an_ulp", Type::kF32, {6, 8, 20}, waves, 2e-5});
  all.push_back({.name = "extremes",
                 .type = Type::kF32,
                 .shape = {8, 12, 20},
                 .field = waves,
                 .bound = 1,
                 .keep_extremes = true});
  const auto add_zeros = [&](const char* name, Type type, const Field& field) {
    all.push_back({.name = name,
                   .type = type,
                   .shape = {8, 12, 20},
                   .field = field,
                   .bound = 2,
                   .keep_zeros = true});
  };
  const Field rain = [](const Site& p) { return std::max(waves(p) - 50, 0.0); };
  add_zeros("rain", Type::kF32, rain);
  add_zeros("counts", Type::kU16, [=](const Site& p) { return 3 * rain(p); });
  add_zeros("drizzle", Type::kF32,
            [=](const Site& p) { return rain(p) + (p.noise < 0.7 ? 1.5 : 0); });
  add_zeros("gusts", Type::kF32, [=](const Site& p) { return p.x < 10 ? rain(p) : -rain(p); });
  add_zeros("few_zeros", Type::kF32,
            [](const Site& p) { return p.noise < 0.003 ? 0 : waves(p) - 60; });
}

void add_frames(std::vector<Recipe>& all) {
  const auto add = [&](const char* name, Type type, Shape shape, const Field& field, double bound,
                       int frame_count) -> Recipe& {
    return all.emplace_back(
        Recipe{name, type, shape, field, bound, ErrorMode::kAbsolute, frame_count});
  };
  const Field grain = [](Site p) {
    p.noise = std::fmod(1e4 * std::abs(std::sin(p.x + 41.0 * p.y + 977.0 * p.z)), 1);
    return static_noise(p);
  };
  const auto over_grain = [=](const Field& field) -> Field {
    return [=](const Site& p) { return p.frame == 0 ? terraces(p) : terraces(p) + field(p) / 8; };
  };
  add("series", Type::kF32, {4, 9, 34}, drifting(ripple), 0.2, 6);
  add("wide_series", Type::kF64, {4, 9, 33}, far_apart(drifting(ripple)), 0.2, 4);
  add("fast_series", Type::kF32, {4, 9, 12}, drifting(grain), 1, 5).fast = true;
  add(
      "film", Type::kI16, {3, 8, 12}, [=](const Site& p) { return 10 * drifting(grain)(p); }, 0, 5);
  add("wide_film", Type::kF64, {3, 5, 8}, drifting(grain), 0, 3);
  add(
      "label_film", Type::kU8, {8, 12, 20},
      [](const Site& p) { return terraces(p) + p.frame * (p.x > 14); }, 0, 3);
  add("waves_in_frames", Type::kF32, {16, 20, 32}, over_grain(waves), 0.05, 2);
  add("cusp_in_frames", Type::kF32, {16, 20, 32}, over_grain(cusp), 0.05, 2);
  add("specks_in_frames", Type::kF32, {9, 17, 32}, over_grain(specks), 0.1, 2);
  add("ripple_in_frames", Type::kF32, {9, 14, 32}, over_grain(ripple), 0.05, 2);
  add(
      "after_a_constant", Type::kF32, {4, 6, 12},
      [=](const Site& p) { return p.frame == 1 ? 4 : grain(p); }, 1, 4);
  add("levels", Type::kF32, {35, 5, 9}, ripple, 1, 1).by_plane = true;
  add("levels_in_frames", Type::kF32, {4, 6, 12}, drifting(ripple), 1, 3).by_plane = true;
  add("padded", Type::kI16, {3, 4, 20}, drifting(ripple), 2, 2).padded = true;
  add("padded_verbatim", Type::kF32, {1, 2, 3}, static_noise, 0, 2).padded = true;
}

}  // namespace

std::vector<Sample> encode_samples(uint32_t seed) {
  std::vector<Recipe> recipes;
  for (const auto add : {add_types, add_modes, add_numberings, add_masks, add_lists, add_frames})
    add(recipes);
  cubelet::cpu::CpuEngine engine;
  std::vector<Sample> samples;
  for (const Recipe& recipe : recipes) {
    std::mt19937 random(seed);
    samples.push_back({recipe.name, encode(engine, recipe, random)});
  }
  cubelet::Bytes bytes(301);
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<std::byte>(i % 4 == 0 ? i / 4 + seed : i % 4);
  samples.push_back({"shapeless", cubelet::store_shapeless(bytes, 4)});
  return samples;
}

cubelet::Bytes altered(cubelet::Bytes brick, size_t first, std::mt19937& random) {
  const size_t length = brick.size() - cubelet::kChecksumBytes - first;
  const size_t reach = random() % 3 == 0 ? length : std::min<size_t>(length, 80);
  const auto at = brick.begin() + static_cast<ptrdiff_t>(first + random() % reach);
  const auto way = random() % 16;
  const auto byte = static_cast<std::byte>(random());
  if (way < 8) *at ^= std::byte{1} << way;
  if (way >= 8 && way < 14) *at = byte;
  if (way == 14) brick.insert(at, byte);
  if (way == 15) brick.erase(at);
  reseal(brick);
  return brick;
}

}  // namespace conformance
