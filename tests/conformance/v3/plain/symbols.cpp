// "Symbols" and "The tables".
#include <numeric>

#include "conformance/v2/plain/body.hpp"
#include "conformance/v3/plain/pyramid.hpp"

namespace plain::v3 {
namespace {

std::vector<uint32_t> sizes_of(const std::vector<int>& rarities) {
  const auto least = std::min_element(rarities.begin(), rarities.end());
  std::vector<uint32_t> sizes;
  for (const int rarity : rarities) {
    const int q = std::min(rarity - *least, 63);
    sizes.push_back(std::array{128, 108, 91, 76}[q % 4] << 11 >> q / 4);
  }
  const uint64_t total = std::reduce(sizes.begin(), sizes.end());
  for (uint32_t& size : sizes) size = 1 + size * (8192 - sizes.size()) / total;
  sizes[least - rarities.begin()] += 8192 - std::reduce(sizes.begin(), sizes.end());
  return sizes;
}

}  // namespace

SymbolReader::SymbolReader(Reader& in, bool has_gaps) {
  v2::Rice counts, changes(4), lengths(128);
  uint64_t count = 1;
  uint64_t opening = 0;
  for (int t = 0; t < (has_gaps ? 212 : 48); ++t) {
    count = t < 34 ? count + counts.next_signed(in) : 1 + in.bits(1);
    require(count >= 1 && count <= 34, "a table has too many symbols");
    std::vector<int> rarities{63};
    for (uint64_t s = 1, change = opening; s < count; ++s) {
      change += changes.next_signed(in);
      if (s == 1) opening = change;
      require(rarities.back() + change <= 126, "a rarity is out of range");
      rarities.push_back(static_cast<int>(rarities.back() + change));
    }
    sizes_.push_back(sizes_of(rarities));
  }
  lanes_.resize(in.bits(9) + 1);
  for (Lane& lane : lanes_) {
    lane.words = lengths.next(in);
    require(lane.words >= 2 && lane.words < 1 << 24, "a lane's length is out of range");
  }
}

void SymbolReader::take_words(Reader& in) {
  for (Lane& lane : lanes_) {
    lane.in = Reader(in.take(2 * lane.words));
    lane.x = lane.in.bits(16) << 16;
    lane.x += lane.in.bits(16);
  }
}

int SymbolReader::symbol(Lane& lane, int table) const {
  uint32_t point = lane.x % 8192;
  int s = 0;
  while (point >= sizes_[table][s]) point -= sizes_[table][s++];
  lane.x = sizes_[table][s] * (lane.x / 8192) + point;
  lane.refill();
  return s;
}

std::vector<int> SymbolReader::read(const std::vector<Hint>& hints, Kind kind, Features& used) {
  const size_t count = hints.size();
  const size_t runs = std::max<size_t>(((count + 15) / 16 + lanes_.size() - 1) / lanes_.size(), 4);
  std::vector<int> found(count);
  int recent = 0;
  int last = 0;
  for (size_t first = 0; first < count; first += 16) {
    Lane& lane = lanes_[first / 16 / runs];
    if (first / 16 >= runs) used.insert("several lanes");
    if (first / 16 % runs == 0) recent = kind.gaps ? 0 : hints[first].prior, last = 0;
    const size_t end = std::min(first + 16, count);
    int sum = 4 * recent + 512 * last;
    for (size_t i = first; i < end; ++i) sum += hints[i].prior;
    bool waiting = sum < (kind.gaps ? 1 : 16);
    if (waiting &&
        symbol(lane, kind.gaps ? 48 : 36 + 4 * std::min(kind.level, 2) + width(sum >> 1)) == 0) {
      used.insert(kind.gaps ? "empty run of gaps" : "empty run");
      recent = last = 0;
      continue;
    }
    for (size_t i = first; i < end; waiting = waiting && found[i] == 0, ++i) {
      const auto [prior, is_gap] = hints[i];
      if (kind.gaps || is_gap) {
        found[i] = last =
            symbol(lane, !kind.gaps ? 34 + last : (waiting ? 49 : 50 + 2 * prior + last));
        continue;
      }
      const int v = (3 * prior + recent) / 4 + 1;
      const int t = 2 * width(v >> 2) + (v >> width(v >> 2)) - 1;
      const int s = symbol(lane, waiting ? 30 + std::min(t, 3) : t);
      const int b = std::max(s / 2 - 1, 0);
      const int is_signed = s > 0 && !kind.counts ? 1 : 0;
      const auto rest = static_cast<int>(lane.x % (1 << (b + is_signed)));
      lane.x >>= b + is_signed;
      lane.refill();
      const int n = (s - 2 * b) << b | rest >> is_signed;
      found[i] = (rest & is_signed) != 0 ? -n : n;
      recent += (64 * std::min(n, 511) - recent) >> 2;
      if (n > 511) used.insert("large code");
    }
  }
  return found;
}

void SymbolReader::finish() const {
  for (const Lane& lane : lanes_)
    require(lane.x == 1 << 16 && lane.in.ended(), "a lane ends badly");
}

}  // namespace plain::v3
