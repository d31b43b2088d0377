// A block's raw run, "Lists" and "Codes".
#include "conformance/v2/plain/body.hpp"

namespace plain::v2 {
namespace {

constexpr std::array kListNames = {"nudges", "corrections", "values",
                                   "codes",  "mask",        "second mask"};

class PieceReader {
 public:
  PieceReader(Body& body, int index, Features& used)
      : body_(body),
        index_(index),
        block_(body.blocks[index]),
        used_(used),
        run_(body.raw.take(block_.raw_bytes)),
        escapes_(body.escapes.take(block_.escape_bytes)) {}

  Pieces read() {
    Pieces pieces;
    const std::vector<int> classes = read_classes(run_, body_, block_, used_);
    const Point cells = coarse(block_.shape, 4);
    std::vector<Values> codes;
    for (const Point& cell : points_of(cells)) {
      const int own = classes[index_of(cell, cells)];
      codes.push_back(read_cell(own, count_of(cube_shape(block_.shape, cell, 4))));
      for (int a = 0; a < 3 && own > 0; ++a)
        pieces.corner[a] = std::max(pieces.corner[a], cell[a] + 1);
    }
    escapes_.finish();
    for (int name = kCorrections; name < kMask; ++name) pieces.lists[name] = read_list(name);
    for (int i = 0; i < 2; ++i) pieces.masks[i] = read_mask(kMask + i);
    if (block_.from_frames) {
      pieces.frame_taps = read_taps(run_);
      run_.skip_padding();
      require(!pieces.frame_taps.empty() && std::ssize(pieces.frame_taps) <= 7 * block_.depth(),
              "a block has too few or too many taps");
    }
    pieces.codes.resize(count_of(block_.shape));
    for (const Point& cell : points_of(cells)) {
      const int i = index_of(cell, cells);
      for (uint64_t& m : codes[i]) m = classes[i] <= 5 && m != 0 && run_.flag() ? 0 - m : m;
      put_cube(codes[i], cell, 4, block_.shape, pieces.codes.begin());
    }
    run_.skip_padding();
    for (const auto& [i, number] : pieces.lists[kCodes]) pieces.codes[i] = unzigzag(number);
    pieces.lists[kNudges] = read_nudges();
    pieces.tails = run_;
    return pieces;
  }

 private:
  // The codes of a sparse cell still lack their signs.
  Values read_cell(int cell_class, int count) {
    Values codes(count);
    if (cell_class == 0) return codes;
    const int d = cell_class - 6;
    const int symbol_bits = d < 0 ? std::array{1, 2, 2, 4, 4}[cell_class - 1] : 8;
    Reader& symbols = body_.symbols[d < 0 ? cell_class - 1 : 5 + d % 2];
    used_.insert(d < 2 ? "class " + std::to_string(cell_class)
                       : (d < 18 ? "one slice" : "several slices"));
    for (uint64_t& m : codes) {
      m = symbols.bits(symbol_bits);
      if (cell_class == 1 || m != (d < 0 ? (cell_class < 4 ? 3U : 7U) : 47U)) continue;
      m += escapes_.u8();
      used_.insert(d < 0 ? "sparse escape" : "dense escape");
    }
    symbols.skip_padding();
    if (d < 0) return codes;
    const int low = d / 2;
    for (uint64_t& m : codes) m <<= low;
    for (int done = 0; done < low; done += 8) {
      for (uint64_t& m : codes) m |= run_.bits(std::min(low - done, 8)) << done;
      run_.skip_padding();
    }
    for (uint64_t& m : codes) m = unzigzag(body_.wide ? m : m & UINT32_MAX);
    return codes;
  }

  std::vector<Entry> read_list(int name) {
    List& list = block_.lists[name];
    if (list.shared == 0) {
      list.gaps = body_.gaps[name].take(list.size);
    } else {
      list = body_.blocks[index_ - list.shared].lists[name];
    }
    std::vector<Entry> entries;
    int at = 0;
    for (const std::byte byte : list.gaps) {
      const auto high = static_cast<int>(byte);
      const auto low = static_cast<int>(run_.bits(list.gap_bits));
      const uint64_t number = run_.bits(list.number_bits);
      at += high << list.gap_bits;
      if (high < 255) {
        at += low;
        entries.push_back({at++, number});
      } else {
        used_.insert(name < kMask ? "long gap" : "long gap in a mask");
      }
      require(at <= count_of(block_.shape), "a list runs past its block");
    }
    run_.skip_padding();
    if (!entries.empty()) used_.insert(kListNames[name]);
    return entries;
  }

  std::vector<Entry> read_nudges() {
    std::vector<Entry> entries;
    int at = 0;
    uint64_t down = 0;
    for (const std::byte byte : body_.gaps[kNudges].take(block_.lists[kNudges].size)) {
      const int b = static_cast<int>(byte) / 2;
      require(b < 62, "a nudge's gap is too long");
      down ^= static_cast<uint64_t>(byte) % 2;
      const int w = (b - 34) / 2;
      at += b < 36 ? b : 32 + ((2 + b % 2) << w) + static_cast<int>(run_.bits(w));
      entries.push_back({at++, down});
      require(at <= count_of(block_.shape), "a list runs past its block");
      used_.insert(b < 36 ? "nudges" : "far nudges");
    }
    return entries;
  }

  std::vector<bool> read_mask(int name) {
    const Point& shape = block_.shape;
    std::vector<bool> bits(count_of(shape));
    for (const Entry& entry : read_list(name)) bits[entry.index] = true;
    for (int axis = 0; axis < 3; ++axis) {
      if ((block_.lists[name].predictor >> axis & 1) == 0) continue;
      change_lines(bits, shape, shape, axis, [](std::vector<bool>& line, const auto&) {
        for (size_t i = 1; i < line.size(); ++i) line[i] = line[i] != line[i - 1];
      });
    }
    return bits;
  }

  Body& body_;
  int index_;
  Block& block_;
  Features& used_;
  Reader run_;
  Reader escapes_;
};

}  // namespace

Pieces read_pieces(Body& body, int block_index, Features& used) {
  return PieceReader(body, block_index, used).read();
}

}  // namespace plain::v2
