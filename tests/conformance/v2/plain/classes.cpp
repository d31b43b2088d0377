// "Classes".
#include <fstream>
#include <map>

#include "conformance/checkout.hpp"
#include "conformance/v2/plain/body.hpp"

namespace plain::v2 {
namespace {

using Context = std::array<int, 4>;  // family, band, thirds mod 3, kind
using Odds = std::array<int, 6>;

std::map<Context, Odds> load_odds() {
  std::ifstream table(in_checkout("docs/format-odds.tsv"));
  std::string heading;
  if (!std::getline(table, heading)) throw std::runtime_error("docs/format-odds.tsv is not there");
  std::map<Context, Odds> odds;
  for (Context context; table >> context[0] >> context[1] >> context[2] >> context[3];) {
    for (int& p : odds[context]) table >> p;
  }
  return odds;
}

class RangeDecoder {
 public:
  explicit RangeDecoder(Reader run) : run_(std::move(run)) {
    for (int i = 0; i < 4; ++i) take_byte();
  }

  bool bit(uint32_t p) {
    const uint32_t split = (range_ >> 8) * p;
    const bool b = code_ < split;
    if (b) {
      range_ = split;
    } else {
      code_ -= split;
      range_ -= split;
    }
    if (range_ < 1 << 24) {
      take_byte();
      range_ <<= 8;
      ++shifts_;
    }
    return b;
  }

  int bits(int n) {
    int value = 0;
    for (int i = 0; i < n; ++i) value = 2 * value + (bit(128) ? 1 : 0);
    return value;
  }

  int golomb(int n) {
    int base = 0;
    for (; n < 8 && bit(128); ++n) base += 1 << n;
    return base + bits(n);
  }

  [[nodiscard]] int size() const { return shifts_ + (range_ >= 1 << 25 ? 1 : 2); }

 private:
  void take_byte() { code_ = code_ << 8 | static_cast<uint32_t>(run_.ended() ? 0 : run_.u8()); }

  Reader run_;
  uint32_t range_ = UINT32_MAX;
  uint32_t code_ = 0;
  int shifts_ = 0;
};

Point read_corner(RangeDecoder& in, const Point& cells, Features& used) {
  if (in.bit(128)) {
    used.insert("all cells");
    return cells;
  }
  Point corner{};
  const bool empty = in.bit(32);
  used.insert(empty ? "no cells" : "a corner of cells");
  for (int a = 0; a < 3 && !empty; ++a) {
    corner[a] = in.bits(width(cells[a] - 1)) + 1;
    require(corner[a] <= cells[a], "coded cells lie outside the block");
  }
  return corner;
}

int read_class(RangeDecoder& in, int family, const Point& cell, const Point& cells,
               const std::vector<int>& classes) {
  int w = 0;
  int sum = 0;
  int largest = 0;
  for (int a = 0; a < 3; ++a) {
    const int i = cell[a];
    if (i == 0) continue;
    Point before = cell;
    --before[a];
    const int neighbour = classes[index_of(before, cells)];
    const int weight = family == 0 && (i == 1 || i == 2 || i == 4) ? 1 : 4;
    w += weight;
    sum += weight * neighbour;
    largest = std::max(largest, neighbour);
  }
  if (w == 0) return in.golomb(3);
  const int thirds = (6 * sum + 3 * w) / (2 * w);
  const int centre = thirds / 3;
  const int band = centre < 3 ? centre : (centre < 6 ? 3 : 4);
  const int kind = w < 8 ? 2 : (largest > centre ? 1 : 0);
  static const std::map<Context, Odds> kOdds = load_odds();
  const Odds& p = kOdds.at({family, band, thirds % 3, kind});
  if (in.bit(p[0])) return centre;
  const bool above = centre == 0 || in.bit(p[1]);
  int d = 1;
  while (d < 3 && (above || d < centre) && in.bit(p[2 * d + (above ? 1 : 0)])) ++d;
  if (d == 3) d += in.golomb(0);
  return above ? centre + d : centre - d;
}

}  // namespace

std::vector<int> read_classes(Reader& run, const Body& body, const Block& block, Features& used) {
  const int family =
      block.mode == kWavelet || block.mode == kInterpolate ? 0 : (block.mode == kBasis ? 1 : 2);
  const Point cells = coarse(block.shape, 4);
  std::vector<int> classes(count_of(cells));
  RangeDecoder in(run);
  for (const Point& cell : points_of(read_corner(in, cells, used))) {
    const int own = read_class(in, family, cell, cells, classes);
    require(own >= 0 && own <= 5 + 2 * body.word_bits(), "a class is out of range");
    classes[index_of(cell, cells)] = own;
  }
  run.take(in.size());
  return classes;
}

}  // namespace plain::v2
