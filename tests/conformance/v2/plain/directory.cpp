// "The directory".
#include <utility>

#include "conformance/v2/plain/body.hpp"

namespace plain::v2 {
namespace {

class Directory {
 public:
  Directory(Reader& in, const Body& body, Features& used) : in_(in), body_(body), used_(used) {}

  void read_entry(Block& block) {
    read_style(block);
    if (block.mode == kConstant) {
      block.constant = repeated_value(constant_);
      return;
    }
    if (block.mode == kWavelet || block.mode == kBasis) {
      step_ += steps_.next_signed(in_);
      require(step_ <= 31, "a step is out of range");
      block.step = static_cast<int>(step_);
    }
    if (block.lossless()) read_numbering(block);
    const int kind = block.lossless() ? 1 : 0;
    block.level = level_[kind] += levels_[kind].next_signed(in_);
    if (block.masked) {
      block.patterns[0] = repeated_value(pattern_[0]);
      if (block.has_second) block.patterns[1] = repeated_value(pattern_[1]);
      if (block.mode == kPredict || block.mode == kExact) block.reach = u(6);
    }
    if (block.masked) read_mask(block, kMask);
    if (block.has_second) read_mask(block, kSecondMask);
    if (!block.lossless()) block.lists[kNudges].size = read_size(sizes_[kNudges], block);
    if (block.has_rare) {
      if (!block.lossless()) read_list(block, kCorrections);
      read_list(block, kValues);
      read_list(block, kCodes);
    }
    block.escape_bytes = read_size(escapes_, block);
    block.raw_bytes = raws_.next(in_);
    require(block.raw_bytes < 1 << 21, "a raw run is too long");
  }

 private:
  int u(int bits) { return static_cast<int>(in_.bits(bits)); }

  uint64_t repeated_value(uint64_t& last) {
    if (!in_.flag()) last = in_.bits(body_.type.bits);
    return last;
  }

  uint64_t read_size(Rice& rice, const Block& block) {
    const uint64_t size = rice.next(in_);
    require(size <= static_cast<uint64_t>(count_of(block.shape)), "a piece is too long");
    return size;
  }

  void read_style(Block& block) {
    if (!in_.flag()) other_ = std::exchange(style_, in_.flag() ? other_ : u(9));
    require(style_ == 0 || (style_ % 8 >= kWavelet && style_ % 8 <= kCopy), "a mode is unknown");
    block.mode = static_cast<Mode>(style_ % 8);
    int bit = 3;
    for (bool* flag : {&block.masked, &block.has_second, &block.snaps, &block.learned,
                       &block.from_frames, &block.has_rare}) {
      *flag = (style_ >> bit++ & 1) != 0;
    }
    require(style_ == 0 || block.lossless() || !body_.scales.empty(), "a lossy block has no scale");
    require(block.frame > 0 || !block.from_frames, "the first frame refers to an earlier one");
  }

  void read_numbering(Block& block) {
    if (!in_.flag()) {
      numbering_ = u(3);
      shift_ = u(6);
    }
    require(numbering_ <= kPhased, "a numbering is unknown");
    require(shift_ < body_.type.bits, "a shift is too large");
    require(numbering_ != kPalette || !body_.palette.empty(), "there is no palette");
    if (numbering_ != kOrdered && numbering_ != kPalette) {
      require(body_.type.kind == 'f' && body_.type.bits >= 32,
              "a numbering does not suit the type");
      exponent_ += exponents_.next_signed(in_);
      const auto exponent = static_cast<int64_t>(exponent_);
      require(exponent >= std::array{1, -1000, 1, 0, -1000}[numbering_ - 1] &&
                  exponent <= std::array{2200, 1000, 12, 0, 1000}[numbering_ - 1],
              "an exponent is out of range");
      block.exponent = static_cast<int>(exponent);
    }
    block.numbering = numbering_;
    block.shift = shift_;
  }

  void read_mask(Block& block, ListName name) {
    List& mask = block.lists[name];
    if (!in_.flag()) {
      mask.predictor = u(3);
      mask.size = read_size(sizes_[name], block);
      used_.insert("predictor " + std::to_string(mask.predictor));
      return;
    }
    const Point blocks = coarse(body_.shape, 32);
    const bool frame_back = in_.flag();
    mask.shared = frame_back ? count_of(blocks) : blocks[1] * blocks[2];
    require(mask.shared <= std::ssize(body_.blocks), "a mask lies before the first block");
    used_.insert(frame_back ? "mask a frame back" : "mask a layer back");
  }

  void read_list(Block& block, ListName name) {
    List& list = block.lists[name];
    list.size = read_size(sizes_[name], block);
    if (list.size == 0) return;
    list.gap_bits = in_.flag() ? std::max(width(count_of(block.shape) / list.size) - 5, 0) : u(4);
    if (name == kValues) list.number_bits = body_.type.bits;
    if (name == kCorrections) list.number_bits = u(5);
    if (name == kCodes) list.number_bits = u(7);
    require(list.gap_bits <= 11 && list.number_bits <= (name == kCorrections ? 16 : 64),
            "a list's fields are too wide");
  }

  Reader& in_;
  const Body& body_;
  Features& used_;

  int style_ = 0;
  int other_ = 0;
  int numbering_ = 0;
  int shift_ = 0;
  uint64_t constant_ = 0;
  uint64_t step_ = 4;
  uint64_t exponent_ = 0;
  std::array<uint64_t, 2> level_{};
  std::array<uint64_t, 2> pattern_{};
  Rice steps_, exponents_, escapes_;
  Rice raws_{1024};
  std::array<Rice, 2> levels_{Rice(64), Rice(64)};
  std::array<Rice, kListCount> sizes_{Rice(64), Rice(), Rice(), Rice(), Rice(64), Rice(64)};
};

}  // namespace

void read_directory(Reader& in, Body& body, Features& used) {
  Directory directory(in, body, used);
  for (int frame = 0; frame < body.frame_count; ++frame) {
    for (const Point& place : points_of(coarse(body.shape, 32))) {
      Block block;
      block.frame = frame;
      block.place = place;
      block.shape = cube_shape(body.shape, place, 32);
      directory.read_entry(block);
      body.blocks.push_back(block);
    }
  }
}

}  // namespace plain::v2
