#include "stream/fixes.hpp"

#include <array>
#include <utility>

namespace cubelet {
namespace {

constexpr int kLongGap = 255;

// Gaps count the block's own values; positions count a whole tile's.
int index_of(Shape shape, int position) {
  return ((position >> 10) * shape.y + (position >> 5 & 31)) * shape.x + (position & 31);
}

int position_of(Shape shape, uint64_t index) {
  require(index < static_cast<uint64_t>(shape.count()), "a fix lies outside its block");
  const auto i = static_cast<int>(index);
  if (shape.y == kEdge && shape.x == kEdge) return i;
  const int row = i / shape.x;
  return (row / shape.y * kEdge + row % shape.y) * kEdge + i % shape.x;
}

// The low bits of gaps are kept raw, so that what is left has about one size in every block.
int gap_shift(Shape shape, int count) {
  const auto mean_gap = static_cast<unsigned>(shape.count() / std::max(count, 1));
  return std::max(static_cast<int>(std::bit_width(mean_gap)) - 5, 0);
}

}  // namespace

void FixWriter::add(Shape shape, const BlockCode& block, const std::byte* pieces, int value_size) {
  const PieceView<Correction> corrections(pieces, block.pieces[kCorrectionPiece]);
  const int shift = gap_shift(shape, corrections.count);
  int next = 0;
  // Gaps add up to less than a block, which limits the bytes that long ones take.
  const size_t gaps_before = gaps_.size();
  gaps_.resize(gaps_before + corrections.count + (kBlockValues >> shift) / kLongGap);
  std::byte* gap_byte = gaps_.data() + gaps_before;
  for (const Correction& correction : std::span(corrections.entries, corrections.count)) {
    const int index = index_of(shape, correction.position);
    const int gap = index - next;
    next = index + 1;
    int high = gap >> shift;
    for (; high >= kLongGap; high -= kLongGap) *gap_byte++ = std::byte{kLongGap};
    *gap_byte++ = static_cast<std::byte>(high);
    bit_writer_.put((gap & ((1 << shift) - 1)) * 2 + (correction.steps < 0 ? 1 : 0), shift + 1);
    if (std::abs(correction.steps) == 1) {
      ++small_run_;
    } else {
      put_varint(large_, std::exchange(small_run_, 0));
      put_varint(large_, std::abs(correction.steps) - 2);
    }
  }
  gaps_.resize(gap_byte - gaps_.data());
  const PieceView<ExactValue> exact(pieces, block.pieces[kExactPiece]);
  next = 0;
  for (const ExactValue& value : std::span(exact.entries, exact.count)) {
    const int index = index_of(shape, static_cast<int>(value.position));
    put_varint(places_, index - next);
    put_fixed(values_, value.bits, value_size);
    next = index + 1;
  }
}

void FixWriter::finish(Bytes& out, SectionWriter& sections) {
  bit_writer_.finish();
  sections.put(out, gaps_, Effort::kEntropy);
  sections.put(out, bits_, Effort::kNone);
  sections.put(out, large_, Effort::kEntropy);
  sections.put(out, places_, Effort::kMatches);
  sections.put(out, values_, Effort::kMatches);
}

FixReader::FixReader(ByteReader& in, int64_t value_count, SectionReader& sections, Arena& scratch) {
  std::array<Extent, 5> parts;
  for (Extent& part : parts) part = sections.get(in, 8 * value_count, scratch);
  gaps_ = ByteReader(scratch.bytes(parts[0]));
  bits_ = BitReader(scratch.bytes(parts[1]));
  large_ = ByteReader(scratch.bytes(parts[2]));
  places_ = ByteReader(scratch.bytes(parts[3]));
  values_ = ByteReader(scratch.bytes(parts[4]));
  start_run();
}

void FixReader::start_run() { small_run_ = large_.at_end() ? ~uint64_t{0} : large_.varint(); }

int FixReader::next_size() {
  if (small_run_-- > 0) return 1;
  const uint64_t extra = large_.varint();
  require(extra <= 32765, "a correction is out of range");
  start_run();
  return static_cast<int>(extra) + 2;
}

void FixReader::take(Shape shape, BlockCode& block, Arena& pieces, int value_size) {
  Extent& corrections = block.pieces[kCorrectionPiece];
  corrections = pieces.allocate(corrections.size_bytes);
  const auto count = static_cast<int>(corrections.size_bytes / sizeof(Correction));
  const int shift = gap_shift(shape, count);
  uint64_t next = 0;
  for (Correction& correction :
       std::span(reinterpret_cast<Correction*>(pieces.data() + corrections.start), count)) {
    uint64_t high = 0;
    for (int part = kLongGap; part == kLongGap; high += part) part = gaps_.byte();
    const uint32_t low = bits_.get(shift + 1);
    next += high << shift | low >> 1;
    const int size = next_size();
    correction = {static_cast<uint16_t>(position_of(shape, next++)),
                  static_cast<int16_t>((low & 1) != 0 ? -size : size)};
  }

  Extent& exact = block.pieces[kExactPiece];
  exact = pieces.allocate(exact.size_bytes);
  next = 0;
  for (ExactValue& value : std::span(reinterpret_cast<ExactValue*>(pieces.data() + exact.start),
                                     exact.size_bytes / sizeof(ExactValue))) {
    next += std::min<uint64_t>(places_.varint(), kBlockValues);
    value = {static_cast<uint64_t>(position_of(shape, next++)), values_.fixed(value_size)};
  }
}

bool FixReader::at_end() const {
  return gaps_.at_end() && bits_.at_end() && large_.at_end() && places_.at_end() &&
         values_.at_end();
}

}  // namespace cubelet
