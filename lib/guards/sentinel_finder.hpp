// Finds undeclared fill values: repeated extremes that lie further from the rest than the rest
// span.
#pragma once

#include <map>
#include <span>
#include <tuple>

#include "base/keys.hpp"

namespace cubelet {

inline constexpr size_t kMaxSentinelsEachEnd = 8;

// Keeps an interval of keys that are surely ordinary data, and the few distinct keys outside it.
// What it finds does not depend on the order in which it is shown the values.
class SentinelFinder {
 public:
  explicit SentinelFinder(Type type) : type_(type) {}

  // Takes the key of one value that is not missing.
  void add(uint64_t key);
  // Takes values of which only the ends are known, if those show them all to be ordinary.
  bool absorb(const KeyInterval& keys);
  void add(const std::vector<SeenKey>& keys);

  struct Known {
    KeyInterval ordinary;
    std::vector<SeenKey> outside;

    static auto parts(auto& self) { return std::tie(self.ordinary, self.outside); }
  };
  [[nodiscard]] Known known() const;
  void merge(const Known& other);
  [[nodiscard]] KeyInterval ordinary() const { return ordinary_; }

  // A finder for further values, to be merged into this one. It starts with what need not be seen
  // again.
  [[nodiscard]] SentinelFinder branch() const;
  // Values with these keys change nothing any more.
  [[nodiscard]] std::vector<uint64_t> repeated_keys() const;

  struct Verdict {
    std::vector<uint64_t> sentinels;  // their keys, in order
    KeyInterval rest;
  };
  [[nodiscard]] Verdict verdict() const;
  // Between two distinct values, while there are so few that all are known. After that it is 0.
  [[nodiscard]] long double least_gap() const;

 private:
  using Seen = std::pair<uint64_t, bool>;  // as in `outside_`

  [[nodiscard]] bool are_codes(std::span<const Seen> beyond, uint64_t edge, long double gap) const;
  [[nodiscard]] long double distance(uint64_t low_key, uint64_t high_key) const;
  void widen_ordinary(const KeyInterval& keys);
  void grow_ordinary();

  Type type_;
  KeyInterval ordinary_;
  std::map<uint64_t, bool> outside_;  // true for a key that came more than once
};

}  // namespace cubelet
