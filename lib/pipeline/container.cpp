#include "pipeline/container.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "pipeline/sweep.hpp"

namespace cubelet::pipeline {
namespace {

constexpr std::array<char, 4> kMagic = {'C', 'B', 'L', 'V'};
constexpr uint32_t kVersion = 1;

// Every version keeps the first two fields, and the checksum where it is.
struct Header {
  std::array<char, 4> magic;
  uint32_t version;
  uint64_t shape[3];
  uint32_t brick[3];
  uint32_t type;
  uint64_t index_checksum;
  uint64_t checksum;
};
static_assert(sizeof(Header) == 64 && std::endian::native == std::endian::little);

using BrickSize = uint32_t;

uint64_t checksum_of(const Header& header) {
  return XXH3_64bits(&header, offsetof(Header, checksum));
}

void expect(bool condition, const char* complaint) {
  if (!condition) throw Error(Fault::kDamaged, complaint);
}

Header read_header(ByteSpan bytes) {
  Header header{};
  expect(bytes.size() >= sizeof header, "the bytes are too few to be a cubelet volume");
  std::memcpy(&header, bytes.data(), sizeof header);
  expect(header.magic == kMagic, "the bytes are not a cubelet volume");
  expect(header.checksum == checksum_of(header), "the header does not match its checksum");
  if (header.version > kVersion) {
    throw Error(Fault::kNewerFormat,
                fmt::format("the volume has format version {}; upgrade cubelet to read it",
                            header.version));
  }
  expect(header.version == kVersion && header.type < kTypeCount, "the header is malformed");
  return header;
}

Layout layout_of(const Header& header) {
  const BrickLayout layout{static_cast<Type>(header.type),
                           {1, header.shape[0], header.shape[1], header.shape[2]},
                           {1, header.brick[0], header.brick[1], header.brick[2]}};
  try {
    return checked_layout(layout);
  } catch (const Error& error) {
    throw Error(Fault::kDamaged, fmt::format("the header is malformed: {}", error.what()));
  }
}

}  // namespace

uint64_t index_size_bytes(const Layout& layout) {
  return sizeof(Header) + layout.bricks(layout.whole).size() * sizeof(BrickSize);
}

ContainerWriter::ContainerWriter(const Layout& layout, ResultBytes memory)
    : layout_(layout),
      bytes_(std::move(memory)),
      waiting_(layout.bricks(layout.whole).size()),
      offsets_{index_size_bytes(layout)} {}

void ContainerWriter::add(const Box& box, Bytes&& brick) {
  const uint64_t ordinal = layout_.bricks(layout_.whole).ordinal_of(box.start);
  const uint64_t end = offsets_.back() + brick.size();
  waiting_[ordinal] = std::move(brick);
  if (ordinal + 1 != offsets_.size() || end > capacity_of(bytes_)) return;
  offsets_.push_back(end);
  place(ordinal);
}

void ContainerWriter::place(uint64_t ordinal) {
  const Bytes brick = std::move(waiting_[ordinal]);
  const auto size = static_cast<BrickSize>(brick.size());
  std::memcpy(bytes_.get() + sizeof(Header) + ordinal * sizeof size, &size, sizeof size);
  std::memcpy(bytes_.get() + offsets_[ordinal], brick.data(), size);
}

void ContainerWriter::fit(uint64_t size_bytes) {
  if (size_bytes <= capacity_of(bytes_) && size_bytes >= capacity_of(bytes_) / 2) return;
  // The margin lets a slightly larger container use this memory later.
  set_capacity(bytes_, size_bytes + size_bytes / 8);
}

ResultBytes ContainerWriter::finish(Job& job) {
  const uint64_t placed = offsets_.size() - 1;
  for (uint64_t i = placed; i < waiting_.size(); ++i) {
    offsets_.push_back(offsets_.back() + waiting_[i].size());
  }
  fit(offsets_.back());
  const uint64_t mebibytes = (offsets_.back() - offsets_[placed]) >> 20;
  run_tasks(job, job.context().cpu(),
            static_cast<int>(std::min<uint64_t>(job.context().threads(), 1 + mebibytes)),
            waiting_.size() - placed, [&](Worker&, uint64_t i) { place(placed + i); });

  Header header{};
  header.magic = kMagic;
  header.version = kVersion;
  std::copy_n(layout_.whole.count.begin() + 1, 3, header.shape);
  std::copy_n(layout_.brick.begin() + 1, 3, header.brick);
  header.type = static_cast<uint32_t>(layout_.type);
  header.index_checksum = XXH3_64bits(bytes_.get() + sizeof header, offsets_[0] - sizeof header);
  header.checksum = checksum_of(header);
  std::memcpy(bytes_.get(), &header, sizeof header);
  return std::move(bytes_);
}

ContainerReader::ContainerReader(ByteSpan bytes) : bytes_(bytes) {
  const Header header = read_header(bytes);
  layout_ = layout_of(header);
  offsets_ = {index_size_bytes(layout_)};
  expect(offsets_[0] <= bytes.size(), "the index is cut short");
  const ByteSpan sizes = bytes.first(offsets_[0]).subspan(sizeof header);
  expect(header.index_checksum == XXH3_64bits(sizes.data(), sizes.size()),
         "the index does not match its checksum");
  for (size_t at = 0; at < sizes.size(); at += sizeof(BrickSize)) {
    BrickSize size = 0;
    std::memcpy(&size, &sizes[at], sizeof size);
    offsets_.push_back(offsets_.back() + size);
    expect(offsets_.back() <= bytes.size(), "the bricks are cut short");
  }
  expect(offsets_.back() == bytes.size(), "other bytes follow the last brick");
}

ByteSpan ContainerReader::brick(const Box& box) const {
  const uint64_t i = layout_.bricks(layout_.whole).ordinal_of(box.start);
  return bytes_.subspan(offsets_[i], offsets_[i + 1] - offsets_[i]);
}

}  // namespace cubelet::pipeline
