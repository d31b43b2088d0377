#include "codec/v1/v1_outliers.hpp"

#include "codec/v1/v1_bits.hpp"

namespace cubelet::v1 {
namespace {

constexpr int kLongGap = 255;

// Indices count the block's own values.
Shape place_of_index(Shape block, uint64_t index) {
  require(index < static_cast<uint64_t>(block.count()), "an outlier lies outside its block");
  const auto i = static_cast<int>(index);
  if (block.y == kEdge && block.x == kEdge) return {i >> 10, i >> 5 & 31, i & 31};
  return {i / block.x / block.y, i / block.x % block.y, i % block.x};
}

}  // namespace

OutlierSections::OutlierSections(ByteReader& body, int64_t value_count, SectionReader& sections) {
  for (V1Section* part : {&gaps_, &bits_, &large_, &places_, &values_}) {
    part->load(body, 8 * value_count, sections);
  }
  start_run();
}

void OutlierSections::start_run() { small_run_ = large_.at_end() ? ~uint64_t{0} : large_.varint(); }

int OutlierSections::next_size() {
  if (small_run_-- > 0) return 1;
  const uint64_t extra = large_.varint();
  require(extra <= 32765, "a correction is out of range");
  start_run();
  return static_cast<int>(extra) + 2;
}

template <class Real>
void OutlierSections::correct(const V1Block& block, Real* work) {
  if (block.correction_count == 0) return;
  const auto mean_gap = static_cast<unsigned>(block.shape.count() / block.correction_count);
  const int shift = max(static_cast<int>(std::bit_width(mean_gap)) - 5, 0);
  uint64_t bit = bit_count_;
  bit_count_ += static_cast<uint64_t>(block.correction_count) * (shift + 1);
  require(bit_count_ <= 8 * bits_.rest().size(), "a part of it ends early");
  for (uint64_t next = 0; bit < bit_count_; bit += shift + 1) {
    uint64_t high = 0;
    for (int part = kLongGap; part == kLongGap; high += part) part = gaps_.byte();
    const uint64_t low = bits_at(bits_.rest().data(), bit) & ((2U << shift) - 1);
    next += high << shift | low >> 1;
    const int steps = next_size() * (1 - 2 * static_cast<int>(low & 1));
    const auto [z, y, x] = place_of_index(block.shape, next++);
    work[tile_place(z, y, x)] += static_cast<Real>(2 * steps);  // the product is exact
  }
}

template void OutlierSections::correct(const V1Block&, float*);
template void OutlierSections::correct(const V1Block&, double*);

void OutlierSections::write_exact_values(const V1Block& block, const View& values) {
  const int value_size = size_of(values.type);
  uint64_t next = 0;
  for (int i = 0; i < block.exact_count; ++i) {
    next += min<uint64_t>(places_.varint(), block.shape.count());
    const Shape place = place_of_index(block.shape, next++);
    std::memcpy(values.window(place, {}).data, values_.bytes(value_size).data(), value_size);
  }
}

bool OutlierSections::at_end() const {
  return gaps_.at_end() && bit_count_ + 8 > 8 * bits_.rest().size() && large_.at_end() &&
         places_.at_end() && values_.at_end();
}

BitSection::BitSection(ByteReader& body, std::span<const V1Block> blocks, bool V1Block::*flag,
                       SectionReader& sections) {
  uint64_t size_bytes = 0;
  for (const V1Block& block : blocks) {
    if (block.*flag) size_bytes += sizeof(uint32_t) * block.shape.z * block.shape.y;
  }
  if (size_bytes == 0) return;
  predictor_ = body.byte();
  rows_.load(body, size_bytes, sections);
  require(predictor_ < 4 && rows_.rest().size() == size_bytes, "a mask is malformed");
}

void BitSection::take(Shape block, BitRows& rows) {
  for (int z = 0; z < block.z; ++z) {
    for (int y = 0; y < block.y; ++y) {
      const bool back = (predictor_ & 1) != 0 && z > 0;
      const bool up = (predictor_ & 2) != 0 && y > 0;
      uint32_t* row = &rows[z * kEdge + y];
      *row = static_cast<uint32_t>(rows_.fixed(sizeof *row)) ^ (back ? row[-kEdge] : 0) ^
             (up ? row[-1] : 0) ^ (back && up ? row[-kEdge - 1] : 0);
    }
  }
}

}  // namespace cubelet::v1
