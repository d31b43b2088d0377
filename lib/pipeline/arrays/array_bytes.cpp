#include "pipeline/arrays/array_bytes.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "codec/envelope.hpp"
#include "pipeline/sweep.hpp"

namespace cubelet::pipeline {
namespace {

constexpr uint64_t kMagic = 0x564c4243;  // "CBLV"
// An array with no missing values to list is stamped with the version before.
constexpr uint64_t kVersion = 3;
// Every version keeps the magic, the version and the two checksums where they are.
constexpr size_t kIndexChecksumAt = 48;
constexpr size_t kChecksumAt = 56;
constexpr size_t kHeaderBytes = 64;
constexpr int kFieldBytes = 4;  // of a brick's size, or of one of its lengths
constexpr size_t kBrickShapeBytes = size_t{kRank} * kFieldBytes;
constexpr size_t kValueBytes = 8;
constexpr size_t kMissingCountsAt = 46;
// Enough for the index of most arrays, so that one copy fetches it from a GPU.
constexpr size_t kFirstFetchBytes = 8192;

uint64_t hash_of(ByteSpan bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

uint64_t word_at(ByteSpan bytes, size_t offset) {
  return ByteReader(bytes.subspan(offset)).fixed(8);
}

void expect(bool condition, const char* complaint) {
  if (!condition) throw Error(Fault::kDamaged, complaint);
}

uint64_t read_version(ByteSpan head) {
  expect(head.size() >= kHeaderBytes, "the bytes are too few to be a cubelet volume");
  ByteReader in(head);
  expect(in.fixed(4) == kMagic, "the bytes are not a cubelet volume");
  expect(word_at(head, kChecksumAt) == hash_of(head.first(kChecksumAt)),
         "the header does not match its checksum");
  const uint64_t version = in.fixed(4);
  if (version > kVersion) {
    throw Error(
        Fault::kNewerFormat,
        fmt::format("the volume has format version {}; upgrade cubelet to read it", version));
  }
  expect(version > 0, "the header is malformed");
  return version;
}

Type type_numbered(uint64_t number) {
  check_argument(number < kTypeCount, "the value type is unknown");
  return static_cast<Type>(number);
}

ArrayLayout read_layout_v1(ByteSpan head) {
  ByteReader in(head.subspan(8));
  BrickLayout bricks{Type::kU8, {1}, {1}};
  for (int axis = 1; axis < kRank; ++axis) bricks.shape[axis] = in.fixed(8);
  for (int axis = 1; axis < kRank; ++axis) bricks.brick[axis] = in.fixed(kFieldBytes);
  bricks.type = type_numbered(in.fixed(4));
  bricks.decodes_on_cpu = true;
  return {{bricks.shape.begin() + 1, bricks.shape.end()}, {0, 1, 2, 3}, checked_layout(bricks)};
}

ArrayLayout read_layout_v2(ByteSpan head) {
  check_argument(head.size() >= kHeaderBytes + kBrickShapeBytes, "it is cut short");
  ByteReader in(head.subspan(8));
  Index lengths;
  for (uint64_t& length : lengths) length = in.fixed(8);
  BrickLayout bricks{type_numbered(in.byte())};
  const int rank = in.byte();
  check_argument(rank >= 1 && rank <= kRank, "the rank is not from 1 to 4");
  ArrayLayout layout;
  layout.shape.assign(lengths.end() - rank, lengths.end());
  for (uint8_t& axis : layout.axes) axis = in.byte();
  check_argument(std::ranges::is_permutation(layout.axes, ArrayLayout{}.axes),
                 "the axes are not each named once");
  bricks.shape = layout.in_codec_order<uint64_t>(layout.shape, 1);
  in = ByteReader(head.subspan(kHeaderBytes));
  for (uint64_t& length : bricks.brick) length = in.fixed(kFieldBytes);
  layout.bricks = checked_layout(bricks);
  return layout;
}

// Makes room for them. They follow the bricks' sizes.
MissingValues count_missing(ByteSpan head) {
  ByteReader in(head.subspan(kMissingCountsAt));
  MissingValues missing{std::vector<uint64_t>(in.byte())};
  const int range_count = in.byte();
  check_argument(missing.fills.size() <= kMaxFills && range_count <= 1,
                 "it lists too many missing values");
  if (range_count > 0) missing.valid.emplace();
  return missing;
}

uint64_t missing_size_bytes(const MissingValues& missing) {
  return (missing.fills.size() + (missing.valid ? 2 : 0)) * kValueBytes;
}

uint64_t sizes_end(const Layout& layout) {
  return kHeaderBytes + kBrickShapeBytes + layout.bricks(layout.whole).size() * kFieldBytes;
}

}  // namespace

uint64_t index_size_bytes(const ArrayLayout& layout) {
  return sizes_end(layout.bricks) + missing_size_bytes(layout.missing);
}

uint64_t max_array_bytes(const Layout& layout) {
  // Folding a brick makes no more blocks, and one scale for each plane at most.
  const Grid bricks = layout.bricks(layout.whole);
  uint64_t overhead_bytes = 0;
  if (bricks.size() > 0) {
    const uint64_t blocks = block_count(bricks[0].count);
    const uint64_t planes =
        layout.brick[1] > 1 ? bricks[0].count[0] * bricks[0].count[1] : kBlockEdge * blocks;
    overhead_bytes = max_turbo_bytes(0, blocks, planes);
  }
  return sizes_end(layout) + (kMaxFills + 2) * kValueBytes + layout.bytes(layout.whole.size()) +
         bricks.size() * overhead_bytes;
}

Bytes make_index(const ArrayLayout& layout, std::span<const uint64_t> brick_sizes) {
  Bytes index;
  for (const uint64_t length : layout.bricks.brick) put_fixed(index, length, kFieldBytes);
  for (const uint64_t size : brick_sizes) put_fixed(index, size, kFieldBytes);
  const MissingValues& missing = layout.missing;
  for (const uint64_t bits : missing.fills) put_fixed(index, bits, kValueBytes);
  if (missing.valid) {
    put_fixed(index, missing.valid->lowest, kValueBytes);
    put_fixed(index, missing.valid->highest, kValueBytes);
  }

  Bytes out;
  put_fixed(out, kMagic, 4);
  put_fixed(out, missing_size_bytes(missing) > 0 ? kVersion : kVersion - 1, 4);
  for (size_t axis = layout.shape.size(); axis < kRank; ++axis) put_fixed(out, 1, 8);
  for (const uint64_t length : layout.shape) put_fixed(out, length, 8);
  put_byte(out, static_cast<uint64_t>(layout.bricks.type));
  put_byte(out, layout.shape.size());
  for (const uint8_t axis : layout.axes) put_byte(out, axis);
  put_byte(out, missing.fills.size());
  put_byte(out, missing.valid ? 1 : 0);
  put_fixed(out, hash_of(index), 8);
  put_fixed(out, hash_of(out), 8);
  put_bytes(out, index);
  return out;
}

void fit_result(ResultBytes& result, uint64_t size_bytes) {
  if (size_bytes <= capacity_of(result) && size_bytes >= capacity_of(result) / 2) return;
  // The margin lets a slightly larger container use this memory later.
  set_capacity(result, size_bytes + size_bytes / 8);
}

ArrayBytesWriter::ArrayBytesWriter(const ArrayLayout& layout, ResultBytes memory)
    : layout_(layout),
      grid_(layout.bricks.bricks(layout.bricks.whole)),
      bytes_(std::move(memory)),
      waiting_(grid_.size()),
      sizes_(grid_.size()),
      offsets_{index_size_bytes(layout)} {}

void ArrayBytesWriter::add(const Dims& corner, Bytes&& brick) {
  const uint64_t ordinal = grid_.ordinal_of(layout_.in_codec_order<uint64_t>(corner, 0));
  const uint64_t end = offsets_.back() + brick.size();
  sizes_[ordinal] = brick.size();
  waiting_[ordinal] = std::move(brick);
  if (ordinal + 1 != offsets_.size() || end > capacity_of(bytes_)) return;
  offsets_.push_back(end);
  place(ordinal);
}

void ArrayBytesWriter::place(uint64_t ordinal) {
  const Bytes brick = std::move(waiting_[ordinal]);
  std::ranges::copy(brick, bytes_.get() + offsets_[ordinal]);
}

ResultBytes ArrayBytesWriter::finish(Job& job) {
  const uint64_t placed = offsets_.size() - 1;
  for (uint64_t i = placed; i < sizes_.size(); ++i) offsets_.push_back(offsets_.back() + sizes_[i]);
  fit_result(bytes_, offsets_.back());
  const uint64_t mebibytes = (offsets_.back() - offsets_[placed]) >> 20;
  run_tasks(job, job.context().cpu(),
            static_cast<int>(std::min<uint64_t>(job.context().threads(), 1 + mebibytes)),
            waiting_.size() - placed, [&](Worker&, uint64_t i) { place(placed + i); });
  std::ranges::copy(make_index(layout_, sizes_), bytes_.get());
  return std::move(bytes_);
}

ArrayBytes::ArrayBytes(ByteSpan bytes, Coder* gpu) : bytes_(bytes) {
  Bytes fetched;
  const auto first_bytes = [&](size_t count) -> ByteSpan {
    if (gpu == nullptr) return bytes.first(count);
    if (count > fetched.size()) {
      fetched.resize(count);
      gpu->copy_bytes(bytes.data(), fetched.data(), count);
    }
    return {fetched.data(), count};
  };
  const ByteSpan head = first_bytes(std::min(bytes.size(), kFirstFetchBytes));
  const uint64_t version = read_version(head);
  try {
    layout_ = version == 1 ? read_layout_v1(head) : read_layout_v2(head);
    if (version > 2) layout_.missing = count_missing(head);
  } catch (const Error& error) {
    throw Error(Fault::kDamaged, fmt::format("the header is malformed: {}", error.what()));
  }
  const size_t shape_bytes = version == 1 ? 0 : kBrickShapeBytes;
  offsets_ = {index_size_bytes(layout_) - kBrickShapeBytes + shape_bytes};
  expect(offsets_[0] <= bytes.size(), "the index is cut short");
  const ByteSpan index = first_bytes(offsets_[0]);
  expect(word_at(index, kIndexChecksumAt) == hash_of(index.subspan(kHeaderBytes)),
         "the index does not match its checksum");
  ByteReader in(index.subspan(kHeaderBytes + shape_bytes));
  MissingValues& missing = layout_.missing;
  while (in.rest().size() > missing_size_bytes(missing)) {
    offsets_.push_back(offsets_.back() + in.fixed(kFieldBytes));
    expect(offsets_.back() <= bytes.size(), "the bricks are cut short");
  }
  for (uint64_t& bits : missing.fills) bits = in.fixed(kValueBytes);
  if (missing.valid) missing.valid = {in.fixed(kValueBytes), in.fixed(kValueBytes)};
  expect(offsets_.back() == bytes.size(), "other bytes follow the last brick");
}

}  // namespace cubelet::pipeline
