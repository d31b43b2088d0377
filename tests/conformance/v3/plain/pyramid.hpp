// docs/format-pyramid.md.
#pragma once

#include "conformance/plain/reader.hpp"
#include "conformance/plain/values.hpp"

namespace plain::v3 {

Values read_pyramid(Reader& in, const Description& brick, Features& used);

// "Symbols".
class SymbolReader {
 public:
  struct Hint {
    int prior;
    bool is_gap;
  };
  struct Kind {
    bool gaps;
    bool counts;
    int level;
  };

  // From the tables to the lanes' lengths.
  SymbolReader(Reader& in, bool has_gaps);
  void take_words(Reader& in);
  // A bit or a code for each hint.
  std::vector<int> read(const std::vector<Hint>& hints, Kind kind, Features& used);
  void finish() const;

 private:
  struct Lane {
    uint64_t words = 0;
    Reader in;
    uint32_t x = 0;

    void refill() { x = x < 1 << 16 ? x << 16 | in.bits(16) : x; }
  };

  int symbol(Lane& lane, int table) const;

  std::vector<std::vector<uint32_t>> sizes_;
  std::vector<Lane> lanes_;
};

}  // namespace plain::v3
