// What the parts of a body say of the brick and its blocks.
#pragma once

#include "conformance/plain/reader.hpp"
#include "conformance/plain/transforms.hpp"
#include "conformance/plain/values.hpp"

namespace plain::v2 {

class Rice {
 public:
  explicit Rice(uint64_t m = 0) : s_(4 * m) {}

  uint64_t next(Reader& in) {
    const int k = width(s_ >> 3);
    uint64_t h = 0;
    while (h < 10 && !in.flag()) ++h;
    const int w = h < 10 ? k : static_cast<int>(in.bits(6));
    const uint64_t n = ((h < 10 ? h : 1) << w) + in.bits(w);
    s_ += std::min(n, uint64_t{1} << 60) - (s_ >> 2);
    return n;
  }
  int64_t next_signed(Reader& in) { return static_cast<int64_t>(unzigzag(next(in))); }

 private:
  uint64_t s_;
};

// Each tap over 2^precision.
using Taps = std::vector<double>;

enum Mode { kConstant, kWavelet, kBasis, kInterpolate, kPredict, kExact, kCopy };
enum Numbering { kOrdered, kFixedPoint, kBinary, kDecimal, kPalette, kPhased };
enum ListName { kNudges, kCorrections, kValues, kCodes, kMask, kSecondMask, kListCount };

struct List {
  uint64_t size = 0;
  int gap_bits = 0;
  int number_bits = 0;
  int predictor = 0;  // of a mask
  int shared = 0;     // how many blocks back a mask is
  Bytes gaps;
};

struct Block {
  int frame = 0;
  Point place{};  // among the blocks of its frame
  Point shape{};

  Mode mode = kConstant;
  bool masked = false;
  bool has_second = false;
  bool snaps = false;
  bool learned = false;
  bool from_frames = false;
  bool has_rare = false;

  uint64_t constant = 0;
  int step = 0;
  int numbering = kOrdered;
  int shift = 0;
  int exponent = 0;
  uint64_t level = 0;
  std::array<uint64_t, 2> patterns{};
  int reach = 0;
  std::array<List, kListCount> lists;
  uint64_t escape_bytes = 0;
  uint64_t raw_bytes = 0;

  [[nodiscard]] bool lossless() const { return mode >= kExact; }
  [[nodiscard]] int depth() const { return std::min(frame, 3); }
};

struct Model {
  std::array<Taps, 60> taps;
  std::array<std::vector<Reflection>, 6> slots;
};

struct Body : Description {
  bool wide = false;
  std::vector<Scale> scales;  // for each plane of each frame; none unless the map is lossy
  Values palette;
  std::array<Model, 2> models;
  std::vector<Block> blocks;

  Reader raw;
  std::array<Reader, 7> symbols;
  Reader escapes;
  std::array<Reader, kListCount> gaps;

  [[nodiscard]] int word_bits() const { return wide ? 64 : 32; }
};

struct Entry {
  int index;
  uint64_t number;
};

// A block's pieces, decoded.
struct Pieces {
  Point corner{};  // of cells: the smallest that holds all whose class is not 0
  Values codes;    // only their low W bits count
  std::array<std::vector<Entry>, kMask> lists;
  std::array<std::vector<bool>, 2> masks;
  Taps frame_taps;
  Reader tails;
};

Body read_parts(Reader& in, const Description& brick, Features& used);
void read_map(Reader& in, Body& body, Features& used);
Taps read_taps(Reader& in);
void read_directory(Reader& in, Body& body, Features& used);
// By cell, in raster order. It moves `run` past them.
std::vector<int> read_classes(Reader& run, const Body& body, const Block& block, Features& used);
Pieces read_pieces(Body& body, int block_index, Features& used);
uint64_t value_of_number(const Body& body, const Block& block, int64_t n, uint64_t phase,
                         Reader& tails);

}  // namespace plain::v2
