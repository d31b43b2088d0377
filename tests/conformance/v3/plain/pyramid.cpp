// "The head", "Levels and bands" and "Decoding a band".
#include "conformance/v3/plain/pyramid.hpp"

#include <cmath>
#include <sstream>

#include "conformance/v2/plain/body.hpp"

namespace plain::v3 {
namespace {

struct Place {
  float w = 0;
  int m = 0;
  int gap = 0;
};

struct PlainLevel {
  Point shape{};
  int halved = 0;
  std::vector<Place> places{};

  [[nodiscard]] int stride(int a) const { return 1 + (halved >> a & 1); }
  [[nodiscard]] int margin(int a) const { return shape[a] >= 32 ? 5 : std::min(shape[a] / 2, 3); }
  [[nodiscard]] int parity(const Point& p) const {
    return ((p[0] & 1) | (p[1] & 1) << 1 | (p[2] & 1) << 2) & halved;
  }
  [[nodiscard]] std::vector<Point> band(int wanted) const {
    std::vector<Point> points = points_of(shape);
    std::erase_if(points, [&](const Point& p) { return parity(p) != wanted; });
    return points;
  }
  // NOLINTNEXTLINE(misc-no-recursion): once for each axis
  [[nodiscard]] Place at(const Point& p) const {
    for (int a = 0; a < 3; ++a) {
      if (p[a] >= 0 && p[a] < shape[a]) continue;
      Point centre = p, mirror = p;
      centre[a] = p[a] < 0 ? 0 : (shape[a] - 1) / stride(a) * stride(a);
      mirror[a] = 2 * centre[a] - p[a];
      while (mirror[a] < 0) mirror[a] += stride(a);
      while (mirror[a] >= shape[a]) mirror[a] -= stride(a);
      const Place far = at(mirror);
      return {2 * at(centre).w - far.w, far.m, far.gap};
    }
    return places[index_of(p, shape)];
  }
};

struct PlainBand {
  int level;
  int parity;
  int known;  // a bit for each parity before it
  float step;
  int gain = 28;
  int shift = 0;
  v2::Taps taps{};
};

struct Pair {
  Point d;
  float weight;
  int nearness;
};

std::vector<Pair> pairs_of(const PlainLevel& level, const PlainBand& band) {
  std::istringstream rings(
      "001 010 100 002 020 200 011 101 110 003 030 300 111 012 021 102 120 201 210 004 040 400 "
      "022 202 220 112 121 211 005 013 031 050 103 130 301 310 500 023 032 203 230 302 320 "
      "014 041 104 140 401 410 033 303 330 034 043 304 340 403 430");
  std::vector<Pair> pairs;
  size_t r = 0;
  for (std::string ring; r < 16 && rings >> ring;) {
    const Point d{ring[0] - '0', ring[1] - '0', ring[2] - '0'};
    const int first = d[0] > 0 ? 0 : (d[1] > 0 ? 1 : 2);
    const int s = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
    const float nearest = level.margin(first) < 3 ? 0.5F : 0.5625F;
    float weight = (s == 1 ? nearest : (s == 9 && d[first] == 3 ? -0.0625F : 0)) /
                   static_cast<float>(std::popcount<unsigned>(band.parity));
    if (r > 0 && r <= band.taps.size()) weight += static_cast<float>(band.taps[r - 1]);
    std::vector<Pair> own;
    for (const auto& [y, x] : {std::pair{1, 1}, {-1, 1}, {1, -1}, {-1, -1}}) {
      const Point e{d[0], y * d[1], x * d[2]};
      if (e[first] > 0 && (y > 0 || d[1] > 0) && (x > 0 || d[2] > 0))
        own.push_back({e, weight, s == 1 ? 4 : (s <= 3 ? 3 : 2)});
    }
    if (d[0] > level.margin(0) || d[1] > level.margin(1) || d[2] > level.margin(2) ||
        (band.known >> (band.parity ^ level.parity(d)) & 1) == 0 ||
        pairs.size() + own.size() > 20) {
      continue;
    }
    pairs.insert(pairs.end(), own.begin(), own.end());
    ++r;
  }
  pairs.resize(20, {pairs[0].d, 0, 0});
  pairs[0].weight = 0.5F;
  for (int k = 1; k < 20; ++k) pairs[0].weight -= pairs[k].weight;
  return pairs;
}

void decode_band(PlainLevel& level, const PlainBand& band, bool counts, bool has_gaps,
                 SymbolReader& symbols, Features& used) {
  const std::vector<Pair> pairs = pairs_of(level, band);
  const std::vector<Point> points = level.band(band.parity);
  std::vector<SymbolReader::Hint> ids, hints;
  std::vector<float> guesses;
  for (const Point& p : points) {
    std::array<float, 2> sum{};
    std::array<int, 20> g{};
    int unrest = 0;
    for (int k = 0; k < 20; ++k) {
      const auto [z, y, x] = pairs[k].d;
      const Place a = level.at({p[0] + z, p[1] + y, p[2] + x});
      const Place b = level.at({p[0] - z, p[1] - y, p[2] - x});
      sum[k % 2] = std::fma(pairs[k].weight, a.w + b.w, sum[k % 2]);
      g[k] = std::min(a.gap, 1) + std::min(b.gap, 1);
      unrest += k < 6 ? pairs[k].nearness * (a.m + b.m) : 0;
    }
    const int far = g[3] + g[4] + g[5];
    const bool likely = 2 * (g[0] + g[1] + g[2]) + far > 9;
    const int id = 27 * g[0] + 9 * g[1] + 3 * g[2] + (far + 4) / 5;
    ids.push_back({likely ? 80 - id : id, likely});
    hints.push_back(
        {std::min((unrest >> 5) * (4 + band.gain % 4) << band.gain / 4 >> 9, 32767), false});
    guesses.push_back(counts ? 0 : clamp(sum[0] + sum[1], -0x1p18F, 0x1p18F));
  }
  if (has_gaps) {
    const std::vector<int> bits = symbols.read(ids, {true, counts, band.level}, used);
    for (size_t i = 0; i < points.size(); ++i) {
      if ((bits[i] != 0) != ids[i].is_gap) hints[i] = {0, true};
    }
  }
  const std::vector<int> codes = symbols.read(hints, {false, counts, band.level}, used);
  for (size_t i = 0; i < points.size(); ++i) {
    const int code = hints[i].is_gap ? 0 : codes[i];
    level.places[index_of(points[i], level.shape)] = {
        std::fma(static_cast<float>(code), band.step,
                 guesses[i] + static_cast<float>(band.shift) / 32),
        64 * std::min(std::abs(code), 511), hints[i].is_gap ? 1 + codes[i] : 0};
  }
}

std::vector<PlainLevel> read_levels(Reader& in, const Description& brick, Features& used) {
  const uint64_t count = static_cast<uint64_t>(count_of(brick.shape)) * brick.frame_count;
  const uint64_t z = in.varint();
  const uint64_t y = in.varint();
  require(count <= 1 << 22 && z > 0 && y > 0 && z <= count && y <= count && count % (z * y) == 0 &&
              count / (z * y) % brick.shape[2] == 0,
          "the box is not the brick's");
  std::vector<PlainLevel> levels{
      {{static_cast<int>(z), static_cast<int>(y), static_cast<int>(count / (z * y))}}};
  if (levels[0].shape != brick.shape) used.insert("unfolded");
  while (count_of(levels.back().shape) > 1) {
    PlainLevel& level = levels.back();
    level.halved = static_cast<int>(in.bits(3));
    Point next{};
    for (int a = 0; a < 3; ++a) {
      require(level.halved != 0 && level.shape[a] >= level.stride(a), "an axis cannot be halved");
      next[a] = (level.shape[a] + level.stride(a) - 1) / level.stride(a);
    }
    used.insert("halving " + std::to_string(level.halved));
    levels.push_back({next});
  }
  return levels;
}

std::vector<PlainBand> read_bands(Reader& in, const std::vector<PlainLevel>& levels, bool counts,
                                  Features& used) {
  const uint64_t first = in.bits(8), per_halving = in.bits(5), per_axis = in.bits(5),
                 most = in.bits(9);
  v2::Rice gains(2), shifts;
  uint64_t last = 28;
  std::vector<PlainBand> bands;
  for (int l = static_cast<int>(levels.size()) - 2; l >= 0; --l) {
    int h = 0;
    for (int finer = 0; finer < l; ++finer) h += std::popcount<unsigned>(levels[finer].halved);
    int known = 1;
    for (const int parity : {4, 2, 1, 6, 5, 3, 7}) {
      if ((parity & ~levels[l].halved) != 0) continue;
      const int e = std::popcount<unsigned>(levels[l].halved & ~parity);
      const auto down =
          static_cast<uint32_t>(std::min(first + per_halving * h + per_axis * e, most));
      bands.push_back(
          {l, parity, known, std::bit_cast<float>(std::bit_cast<uint32_t>(4.0F) - (down << 17))});
      known |= 1 << parity;
      if (levels[l].band(parity).size() < 64) continue;
      last += gains.next_signed(in);
      require(last < 48, "a gain is out of range");
      bands.back().gain = static_cast<int>(last);
      if (counts) continue;
      const int64_t shift = shifts.next_signed(in);
      require(shift >= -32 && shift <= 32, "a shift is out of range");
      bands.back().shift = static_cast<int>(shift);
      if (in.flag()) bands.back().taps = v2::read_taps(in);
      if (shift != 0) used.insert("shift");
      if (!bands.back().taps.empty()) used.insert("band taps");
    }
  }
  return bands;
}

}  // namespace

Values read_pyramid(Reader& in, const Description& brick, Features& used) {
  const bool counts = in.flag();
  v2::Body map;
  static_cast<Description&>(map) = brick;
  if (counts) map.error_mode = 1, used.insert("counts");
  v2::read_map(in, map, used);
  require(!map.scales.empty() && !map.wide && !map.pointwise(), "the map is of another kind");
  std::vector<PlainLevel> levels = read_levels(in, brick, used);
  const bool has_gaps = in.flag();
  std::array<uint64_t, 2> pattern{};
  Place root;
  if (has_gaps) {
    pattern[0] = in.bits(brick.type.bits);
    pattern[1] = in.flag() ? in.bits(brick.type.bits) : pattern[0];
    root.gap = static_cast<int>(in.bits(2));
    require(root.gap < 3, "the root's gap is unknown");
    if (root.gap > 0) used.insert("root in a gap");
  }
  root.w = static_cast<float>(static_cast<int64_t>(unzigzag(in.bits(21)))) / 8;
  levels.back().places = {root};
  const std::vector<PlainBand> bands = read_bands(in, levels, counts, used);
  SymbolReader symbols(in, has_gaps);
  const uint64_t exact_count = in.varint();
  in.skip_padding();
  symbols.take_words(in);

  for (const PlainBand& band : bands) {
    PlainLevel& level = levels[band.level];
    if (level.places.empty()) {
      level.places.resize(count_of(level.shape));
      auto from = levels[band.level + 1].places.begin();
      for (const Point& p : level.band(0)) {
        const auto [w, m, gap] = *from++;
        level.places[index_of(p, level.shape)] = {w, 3 * m / 8, gap};
      }
    }
    decode_band(level, band, counts, has_gaps, symbols, used);
  }
  symbols.finish();

  Values values;
  for (const auto& [w, m, gap] : levels[0].places) {
    const Scale& scale = map.scales[values.size() / brick.shape[1] / brick.shape[2]];
    values.push_back(gap > 0 ? pattern[gap - 1] : value_of_work(scale, w, false));
    if (gap == 2) used.insert("second pattern");
  }
  for (uint64_t i = 0, least = 0; i < exact_count; ++i) {
    const uint64_t place = in.bits(24);
    require(place >= least && place < values.size(), "an exact value is out of place");
    values[place] = in.bits(brick.type.bits);
    least = place + 1;
    used.insert("exact value");
  }
  return values;
}

}  // namespace plain::v3
