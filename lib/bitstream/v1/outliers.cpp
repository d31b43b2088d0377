#include "bitstream/v1/outliers.hpp"

#include <array>
#include <utility>

#include "bitstream/bits.hpp"

namespace cubelet {
namespace {

constexpr int kLongGap = 255;

// Gaps count the block's own values; positions count a whole tile's.
int index_of(Shape shape, int position) {
  if (shape.y == kEdge && shape.x == kEdge) return position;
  const auto [z, y, x] = place_of(position);
  return (z * shape.y + y) * shape.x + x;
}

int position_of(Shape shape, uint64_t index) {
  require(index < static_cast<uint64_t>(shape.count()), "an outlier lies outside its block");
  const auto i = static_cast<int>(index);
  if (shape.y == kEdge && shape.x == kEdge) return i;
  const int row = i / shape.x;
  return (row / shape.y * kEdge + row % shape.y) * kEdge + i % shape.x;
}

// The low bits of gaps are kept raw, so that what is left has about one size in every block.
int gap_shift(Shape shape, size_t count) {
  const auto mean_gap = static_cast<unsigned>(shape.count() / std::max<size_t>(count, 1));
  return std::max(static_cast<int>(std::bit_width(mean_gap)) - 5, 0);
}

}  // namespace

// Gaps add up to less than a block, which limits the bytes that long ones take.
void OutlierWriter::add_high_parts(std::span<const uint16_t> gaps, int shift) {
  std::byte* out = gaps_.room(gaps.size() + (kBlockValues >> shift) / kLongGap);
  for (const uint16_t gap : gaps) {
    int high = gap >> shift;
    for (; high >= kLongGap; high -= kLongGap) *out++ = std::byte{kLongGap};
    *out++ = static_cast<std::byte>(high);
  }
  gaps_.set_size(out - gaps_.data());
}

// Four at a time.
void OutlierWriter::add_low_parts(std::span<const uint16_t> fields, int width) {
  bits_.room(fields.size_bytes());
  BitWriter bits(bits_.data(), bit_count_);
  for (; fields.size() >= 4; fields = fields.subspan(4)) {
    constexpr uint64_t kEven = 0x0000ffff0000ffff;
    const uint64_t four = load_word(fields.data());
    const uint64_t pairs = (four & kEven) | (four >> 16 & kEven) << width;
    bits.put((pairs & 0xffffffff) | (pairs >> 32) << 2 * width, 4 * width);
  }
  for (const uint16_t field : fields) bits.put(field, width);
  bits_.set_size(bits.size_bytes());
  bit_count_ = bits.size_bits();
}

// With --fast on a GPU this is the host's largest task after zstd. So it is done in simple passes,
// most of which become SIMD code.
void OutlierWriter::add_corrections(Shape shape, std::span<const Correction> corrections) {
  const size_t count = corrections.size();
  if (count == 0) return;
  const int shift = gap_shift(shape, count);
  scratch_.resize(std::max(scratch_.size(), 2 * count + 1));
  uint16_t* ends = scratch_.data();  // of each gap and its correction, after a 0
  uint16_t* fields = ends + count + 1;
  uint16_t large = 0;
  ends[0] = 0;
  for (size_t i = 0; i < count; ++i) {
    ends[i + 1] = static_cast<uint16_t>(index_of(shape, corrections[i].position) + 1);
    large |= static_cast<uint16_t>((corrections[i].steps + 1) & ~2);
  }
  for (size_t i = 0; i < count; ++i) fields[i] = static_cast<uint16_t>(ends[i + 1] - ends[i] - 1);
  add_high_parts({fields, count}, shift);
  const auto low_mask = static_cast<uint16_t>((1 << shift) - 1);
  for (size_t i = 0; i < count; ++i) {
    fields[i] = static_cast<uint16_t>((fields[i] & low_mask) * 2 + (corrections[i].steps < 0));
  }
  add_low_parts({fields, count}, shift + 1);
  if (large != 0) return add_large_steps(corrections);
  small_run_ += count;
}

void OutlierWriter::add_large_steps(std::span<const Correction> corrections) {
  uint64_t run = small_run_;
  for (const Correction correction : corrections) {
    ++run;
    if (std::abs(correction.steps) == 1) continue;
    put_varint(large_, std::exchange(run, 0) - 1);
    put_varint(large_, std::abs(correction.steps) - 2);
  }
  small_run_ = run;
}

void OutlierWriter::add(Shape shape, const BlockCode& block, const std::byte* pieces,
                        int value_size) {
  const PieceView<Correction> corrections(pieces, block.pieces[kCorrectionPiece]);
  add_corrections(shape, std::span(corrections.entries, corrections.count));

  const PieceView<ExactValue> exact(pieces, block.pieces[kExactPiece]);
  int next = 0;
  for (const ExactValue& value : std::span(exact.entries, exact.count)) {
    const int index = index_of(shape, static_cast<int>(value.position));
    put_varint(places_, index - next);
    put_fixed(values_, value.bits, value_size);
    next = index + 1;
  }
}

void OutlierWriter::finish(Bytes& out, SectionWriter& sections) {
  sections.put(out, gaps_.bytes(), Effort::kEntropy);
  sections.put(out, bits_.bytes(), Effort::kNone);
  sections.put(out, large_, Effort::kEntropy);
  sections.put(out, places_, Effort::kMatches);
  sections.put(out, values_, Effort::kMatches);
}

OutlierReader::OutlierReader(ByteReader& in, int64_t value_count, SectionReader& sections,
                             Arena& scratch) {
  std::array<Extent, 5> parts;
  for (Extent& part : parts) part = sections.get(in, 8 * value_count, scratch);
  gaps_ = ByteReader(scratch.bytes(parts[0]));
  bits_ = scratch.bytes(parts[1]);
  large_ = ByteReader(scratch.bytes(parts[2]));
  places_ = ByteReader(scratch.bytes(parts[3]));
  values_ = ByteReader(scratch.bytes(parts[4]));
  start_run();
}

void OutlierReader::start_run() { small_run_ = large_.at_end() ? ~uint64_t{0} : large_.varint(); }

int OutlierReader::large_size() {
  const uint64_t extra = large_.varint();
  require(extra <= 32765, "a correction is out of range");
  start_run();
  return static_cast<int>(extra) + 2;
}

void OutlierReader::take_corrections(Shape shape, std::span<Correction> corrections) {
  const int shift = gap_shift(shape, corrections.size());
  uint64_t bit = std::exchange(bit_index_, bit_index_ + corrections.size() * (shift + 1));
  require(bit_index_ <= 8 * bits_.size(), "a part of it ends early");
  uint64_t next = 0;
  for (Correction& correction : corrections) {
    uint64_t high = 0;
    for (int part = kLongGap; part == kLongGap; high += part) part = gaps_.byte();
    const uint64_t low = bits_at(bits_.data(), bit) & ((2U << shift) - 1);
    bit += shift + 1;
    next += high << shift | low >> 1;
    const int size = small_run_-- > 0 ? 1 : large_size();
    correction = {static_cast<uint16_t>(position_of(shape, next++)),
                  static_cast<int16_t>(size - 2 * size * static_cast<int>(low & 1))};
  }
}

void OutlierReader::take(Shape shape, BlockCode& block, Arena& pieces, int value_size) {
  Extent& corrections = block.pieces[kCorrectionPiece];
  corrections = pieces.allocate(corrections.size_bytes);
  take_corrections(shape, pieces.entries<Correction>(corrections));

  Extent& exact = block.pieces[kExactPiece];
  exact = pieces.allocate(exact.size_bytes);
  uint64_t next = 0;
  for (ExactValue& value : pieces.entries<ExactValue>(exact)) {
    next += std::min<uint64_t>(places_.varint(), kBlockValues);
    value = {static_cast<uint64_t>(position_of(shape, next++)), values_.fixed(value_size)};
  }
}

bool OutlierReader::at_end() const {
  return gaps_.at_end() && bit_index_ + 8 > 8 * bits_.size() && large_.at_end() &&
         places_.at_end() && values_.at_end();
}

}  // namespace cubelet
