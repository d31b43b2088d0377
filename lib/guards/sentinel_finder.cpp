#include "guards/sentinel_finder.hpp"

#include <cmath>

#include "base/number.hpp"
#include "guards/range_bound.hpp"

namespace cubelet {
namespace {

// Among so few distinct values, a wide gap is usual: classes and levels are often spaced by
// factors.
constexpr size_t kFewValues = 8;
constexpr long double kGapAmongFewValues = 8;
// Extremes that differ by a share this small are the peaks of a symmetric calculation, unless they
// are so many gaps out that they must be one code in two precisions.
constexpr long double kRoundingNoise = 1e-6;
constexpr long double kFarthestPeak = 1000;

}  // namespace

long double SentinelFinder::distance(uint64_t low_key, uint64_t high_key) const {
  return number_of(type_, bits_of_key(type_, high_key)) -
         number_of(type_, bits_of_key(type_, low_key));
}

void SentinelFinder::add(uint64_t key) {
  if (ordinary_.holds(key)) return;
  const auto [place, is_new] = outside_.try_emplace(key, false);
  place->second = !is_new;
  if (is_new) grow_ordinary();
}

bool SentinelFinder::absorb(const KeyInterval& keys) {
  if (ordinary_.holds(keys)) return true;
  if (ordinary_.empty()) return false;
  const long double span = distance(ordinary_.lowest, ordinary_.highest);
  if (distance(keys.lowest, ordinary_.lowest) > span ||
      distance(ordinary_.highest, keys.highest) > span) {
    return false;
  }
  widen_ordinary(keys);
  return true;
}

void SentinelFinder::add(const std::vector<SeenKey>& keys) {
  for (const SeenKey& seen : keys) add(seen.key);
}

SentinelFinder::Known SentinelFinder::known() const {
  Known known{ordinary_, {}};
  for (const auto& [key, repeated] : outside_) known.outside.push_back({key, repeated ? 2U : 1U});
  return known;
}

void SentinelFinder::merge(const Known& other) {
  for (const auto& [key, count] : other.outside) {
    const auto [place, is_new] = outside_.try_emplace(key, count > 1);
    if (!is_new) place->second = true;
  }
  widen_ordinary(other.ordinary);
}

void SentinelFinder::widen_ordinary(const KeyInterval& keys) {
  ordinary_.add(keys);
  std::erase_if(outside_, [&](const auto& entry) { return ordinary_.holds(entry.first); });
  grow_ordinary();
}

SentinelFinder SentinelFinder::branch() const {
  SentinelFinder copy = *this;
  std::erase_if(copy.outside_, [](const auto& entry) { return !entry.second; });
  return copy;
}

std::vector<uint64_t> SentinelFinder::repeated_keys() const {
  std::vector<uint64_t> keys;
  for (const auto& [key, repeated] : outside_) {
    if (repeated) keys.push_back(key);
  }
  return keys;
}

long double SentinelFinder::least_gap() const {
  if (!ordinary_.empty() || outside_.size() < 2) return 0;
  long double least = HUGE_VALL;
  for (auto high = std::next(outside_.begin()); high != outside_.end(); ++high) {
    // The two zeros are one value.
    const long double gap = distance(std::prev(high)->first, high->first);
    if (gap > 0) least = std::min(least, gap);
  }
  return least;
}

// A key is ordinary if too many lie beyond it, or if it is no further from ordinary keys than those
// span. Later values can undo neither.
void SentinelFinder::grow_ordinary() {
  const auto take = [&](auto place) {
    ordinary_.add({place->first, place->first});
    outside_.erase(place);
  };
  if (ordinary_.empty()) {
    if (outside_.size() <= 2 * kMaxSentinelsEachEnd) return;
    take(std::next(outside_.begin(), kMaxSentinelsEachEnd));
  }
  for (;;) {
    const long double span = distance(ordinary_.lowest, ordinary_.highest);
    const auto above = outside_.upper_bound(ordinary_.highest);
    const auto below_count = static_cast<size_t>(std::distance(outside_.begin(), above));
    if (above != outside_.end() && (outside_.size() - below_count > kMaxSentinelsEachEnd ||
                                    distance(ordinary_.highest, above->first) <= span)) {
      take(above);
    } else if (below_count > kMaxSentinelsEachEnd ||
               (below_count > 0 && distance(std::prev(above)->first, ordinary_.lowest) <= span)) {
      take(std::prev(above));
    } else {
      return;
    }
  }
}

// `beyond` runs outward from `edge`, the last key of the rest.
bool SentinelFinder::are_codes(std::span<const Seen> beyond, uint64_t edge, long double gap) const {
  if (beyond.empty()) return true;
  const auto& [nearest, repeated] = beyond.front();
  const long double out = std::abs(distance(edge, nearest));
  const auto twins = [&](const Seen& one, const Seen& next) {
    const long double value = number_of(type_, bits_of_key(type_, one.first));
    return std::abs(distance(one.first, next.first)) < kRoundingNoise * std::abs(value);
  };
  const bool computed = is_float(type_) && out < kFarthestPeak * gap &&
                        std::ranges::adjacent_find(beyond, twins) != beyond.end();
  return repeated && out > gap && !computed;
}

// Of the ways to cut keys off both ends, the one that cuts most. What lies beyond a sentinel is
// one.
SentinelFinder::Verdict SentinelFinder::verdict() const {
  std::map<uint64_t, bool> all = outside_;
  if (!ordinary_.empty()) all[ordinary_.lowest] = all[ordinary_.highest] = false;
  if (all.empty()) return {};
  const std::vector<Seen> rising(all.begin(), all.end());
  const std::vector<Seen> falling(all.rbegin(), all.rend());
  const size_t count = rising.size();
  const bool few = ordinary_.empty() && count <= kFewValues;
  Verdict best{{}, {rising.front().first, rising.back().first}};
  for (size_t low = 0; low <= kMaxSentinelsEachEnd; ++low) {
    for (size_t high = 0; high <= kMaxSentinelsEachEnd && low + high < count; ++high) {
      const KeyInterval rest{rising[low].first, falling[high].first};
      const bool is_most = ordinary_.empty() ? 2 * (low + high) <= count : rest.holds(ordinary_);
      const long double span = distance(rest.lowest, rest.highest);
      const long double gap = span * (few ? kGapAmongFewValues : 1);
      if (low + high <= best.sentinels.size() || !is_most || span == 0 ||
          !are_codes(std::span(falling).last(low), rest.lowest, gap) ||
          !are_codes(std::span(rising).last(high), rest.highest, gap)) {
        continue;
      }
      best = {{}, rest};
      for (const auto& [key, repeated] : rising) {
        if (!rest.holds(key)) best.sentinels.push_back(key);
      }
    }
  }
  return best;
}

}  // namespace cubelet
