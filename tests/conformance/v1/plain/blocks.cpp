// The sections of a body, and each block from its codes to its values.
#include "conformance/v1/plain/blocks.hpp"

#include <optional>

#include "conformance/v1/plain/transforms.hpp"

namespace plain::v1 {
namespace {

constexpr std::array kModeNames = {"constant", "wavelet", "basis", "interpolate", "difference"};

// Masks, or negatives.
class Planes {
 public:
  void read(Reader& in, Features& used) {
    predictor_ = in.u8();
    require(predictor_ <= 3, "a predictor is unknown");
    used.insert("predictor " + std::to_string(predictor_));
    rows_ = in.section();
  }

  std::vector<bool> next(bool present, const Point& shape) {
    std::vector<bool> bits(count_of(shape));
    if (!present) return bits;
    std::array<std::array<uint64_t, 33>, 33> rows{};  // with a border of zeros
    for (int z = 1; z <= shape[0]; ++z) {
      for (int y = 1; y <= shape[1]; ++y) {
        rows[z][y] = rows_.bits(32) ^ (predictor_ % 2 == 1 ? rows[z - 1][y] : 0) ^
                     (predictor_ >= 2 ? rows[z][y - 1] : 0) ^
                     (predictor_ == 3 ? rows[z - 1][y - 1] : 0);
        for (int x = 0; x < shape[2]; ++x) {
          bits[index_of({z - 1, y - 1, x}, shape)] = (rows[z][y] >> x & 1) != 0;
        }
      }
    }
    return bits;
  }

  void finish() const { rows_.finish(); }

 private:
  uint64_t predictor_ = 0;
  Reader rows_;
};

class BlockDecoder {
 public:
  BlockDecoder(Reader& in, Body& body, Features& used) : body_(body), used_(used) {
    const auto any = [&](auto has) { return std::ranges::any_of(body.blocks, has); };
    if (!any([](const Block& block) { return block.mode != kConstant; })) return;
    if (body.has_class_lists) read_class_lists(in, body);
    for (Reader& section : sections_) section = in.section();
    if (any(&Block::masked)) masks_.read(in, used);
    if (any(&Block::signs)) negatives_.read(in, used);
  }

  Values decode(const Block& block) {
    used_.insert(std::string(body_.wide ? "wide " : "") +
                 (block.exact ? "exact" : kModeNames[block.mode]));
    if (block.mode == kConstant) return Values(count_of(block.shape), block.value);
    return body_.wide ? decode_as<double, int64_t>(block) : decode_as<float, int32_t>(block);
  }

  void finish() const {
    for (const Reader& section : sections_) section.finish();
    masks_.finish();
    negatives_.finish();
    require(!small_before_large_, "a large correction is left over");
  }

 private:
  // Sections 0 to 6 hold symbols.
  enum Section {
    kSigns = 7,
    kLowBits,
    kEscapes,
    kGaps,
    kCorrectionBits,
    kLargeCorrections,
    kExactPlaces,
    kExactValues,
    kSectionCount
  };

  void read_class_lists(Reader& in, Body& body) {
    used_.insert("class lists");
    std::array lists = {in.section(), in.section(), in.section()};
    for (Block& block : body.blocks) {
      const uint64_t listed = block.mode == kConstant ? 0 : lists[0].bits(64);
      for (int cell = 0; cell < 512; ++cell) {
        if ((listed >> cell / 8 & 1) == 0) continue;
        uint64_t value = lists[1].bits(4);
        if (value == 15) value += lists[2].u8();
        block.classes[cell] = static_cast<int>(value);
        require(block.classes[cell] < body.class_limit(), "a class is out of range");
      }
    }
    for (const Reader& list : lists) list.finish();
  }

  Values read_cell(int cell_class, int count) {
    const int dense = cell_class - 6;
    const int symbol_bits = dense < 0 ? std::array{1, 2, 2, 4, 4}[cell_class - 1] : 8;
    Reader& symbols = sections_[dense < 0 ? cell_class - 1 : 5 + dense % 2];
    used_.insert(dense < 2 ? "class " + std::to_string(cell_class) : "low bits");
    Values codes(count);
    for (uint64_t& m : codes) {
      m = symbols.bits(symbol_bits);
      if (cell_class == 1 || m + 1 < 1U << symbol_bits) continue;
      m += sections_[kEscapes].varint();
      used_.insert(dense < 0 ? "sparse escape" : "dense escape");
    }
    symbols.skip_padding();
    if (dense < 0) {
      for (uint64_t& m : codes) m = m != 0 && sections_[kSigns].bits(1) == 1 ? 0 - m : m;
      return codes;
    }
    for (uint64_t& m : codes) m <<= dense / 2;
    for (int plane = 0; plane < dense / 2; ++plane) {
      for (uint64_t& m : codes) m |= sections_[kLowBits].bits(1) << plane;
      sections_[kLowBits].skip_padding();
    }
    for (uint64_t& m : codes) m = unzigzag(body_.wide ? m : m & UINT32_MAX);
    return codes;
  }

  template <class Code>
  std::vector<Code> read_codes(const Block& block) {
    std::vector<Code> codes(count_of(block.shape));
    for (const Point& cell : points_of({8, 8, 8})) {
      const int cell_class = block.classes[index_of(cell, {8, 8, 8})];
      if (cell_class == 0) continue;
      const int count = count_of(cube_shape(block.shape, cell, 4));
      require(count > 0, "a cell outside the block has a class");
      put_cube(read_cell(cell_class, count), cell, 4, block.shape, codes.begin());
    }
    sections_[kSigns].skip_padding();
    return codes;
  }

  int next_correction_size() {
    Reader& large = sections_[kLargeCorrections];
    if (!small_before_large_ && !large.ended()) small_before_large_ = large.varint();
    if (!small_before_large_ || (*small_before_large_)-- > 0) return 1;
    small_before_large_.reset();
    used_.insert("large correction");
    const uint64_t size_less_two = large.varint();
    require(size_less_two <= 32765, "a correction is too large");
    return static_cast<int>(size_less_two) + 2;
  }

  template <class Real>
  void correct(std::vector<Real>& work, uint64_t count) {
    uint64_t index = 0;
    for (uint64_t i = 0; i < count; ++i, ++index) {
      used_.insert("correction");
      const int k = std::max(width(work.size() / count) - 5, 0);
      uint64_t high = 0;
      for (uint64_t byte = 255; byte == 255; high += byte) byte = sections_[kGaps].u8();
      const int sign = sections_[kCorrectionBits].bits(1) == 1 ? -1 : 1;
      index += high << k | sections_[kCorrectionBits].bits(k);
      require(index < work.size(), "a correction lies outside its block");
      work[index] =
          std::fma(Real{2}, static_cast<Real>(sign * next_correction_size()), work[index]);
    }
  }

  template <class Real, class Code>
  std::vector<Real> work_values(const Block& block, const std::vector<Code>& codes) {
    std::vector<Real> work(codes.begin(), codes.end());
    if (block.mode == kInterpolate) {
      work = undo_interpolation(work, block.shape);
    } else {
      const Real step = block.mode == kDifference ? 2 : static_cast<Real>(block.step + 12) / 8;
      for (Real& value : work) value *= step;
      if (block.mode == kWavelet) undo_wavelet(work, block.shape);
      if (block.mode == kBasis) {
        undo_basis(work, block.shape,
                   [&](int slot, int n) { return synthesis(n, body_.slots[slot]); });
      }
    }
    correct(work, block.correction_count);
    return work;
  }

  template <class Real, class Code>
  Values decode_as(const Block& block) {
    const std::vector<bool> missing = masks_.next(block.masked, block.shape);
    const std::vector<bool> negative = negatives_.next(block.signs, block.shape);
    if (block.masked) used_.insert("mask");
    if (block.signs) used_.insert("negatives");
    if (block.shift > 0) used_.insert("shift");
    if (block.taps[0][1] != 0 || block.taps[1][1] != 0 || block.taps[2][1] != 0)
      used_.insert("second tap");
    std::vector<Code> codes = read_codes<Code>(block);
    if (block.mode == kDifference) undo_difference(codes, block, missing);

    Values values(codes.size());
    const auto work = block.exact ? std::vector<Real>() : work_values<Real>(block, codes);
    for (size_t i = 0; i < values.size(); ++i) {
      if (missing[i]) {
        values[i] = block.missing;
      } else if (block.exact) {
        const auto n = static_cast<int64_t>(static_cast<uint64_t>(codes[i]) + block.level);
        values[i] = ordered_value(body_.type, body_.type.bits == 64 ? n : static_cast<int32_t>(n),
                                  block.shift);
      } else {
        values[i] = value_of_work(body_, work[i] + static_cast<Real>(block.level), negative[i]);
      }
    }
    uint64_t index = 0;
    for (uint64_t i = 0; i < block.exact_count; ++i, ++index) {
      used_.insert("exact value");
      const uint64_t skip = sections_[kExactPlaces].varint();
      require(skip < values.size() - index, "an exact value lies outside its block");
      index += skip;
      values[index] = sections_[kExactValues].bits(body_.type.bits);
    }
    return values;
  }

  const Body& body_;
  Features& used_;
  std::array<Reader, kSectionCount> sections_;
  Planes masks_;
  Planes negatives_;
  std::optional<uint64_t> small_before_large_;
};

}  // namespace

Values read_blocks(Reader& in, const Description& brick, Features& used) {
  Body body;
  body.type = brick.type;
  body.pointwise = brick.pointwise();
  body.shape = brick.shape;
  const uint64_t flags = in.u8();
  require(flags < 8, "a body's flag is unknown");
  body.wide = (flags & 1) != 0;
  body.has_unit = (flags & 2) != 0;
  body.has_class_lists = (flags & 4) != 0;
  if (body.has_unit) {
    body.unit = in.f64();
    body.lowest = in.bits(body.type.bits);
    body.highest = in.bits(body.type.bits);
    require(is_sound(body), "the unit or the range is impossible");
    const uint64_t log_base = body.pointwise ? in.varint() : 0;
    require(log_base <= 2200, "the logarithm's base is out of range");
    body.log_base = static_cast<int>(unzigzag(log_base));
  }
  read_side_information(in.take(in.varint()), body);
  for (const auto& slot : body.slots) {
    if (!slot.empty()) used.insert("rotation");
  }

  BlockDecoder decoder(in, body, used);
  Values values(count_of(body.shape));
  for (const Block& block : body.blocks) {
    put_cube(decoder.decode(block), block.place, 32, body.shape, values.begin());
  }
  decoder.finish();
  return values;
}

}  // namespace plain::v1
