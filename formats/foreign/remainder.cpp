#include "formats/foreign/remainder.hpp"

#include <zstd.h>

#include "base/buffer.hpp"
#include "base/shuffle.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

constexpr std::string_view kRemainderMark = "CBLREST1";
enum RemainderBlock : uint64_t { kEndBlock, kPlanBlock, kBytesBlock, kWordsBlock };
constexpr uint64_t kRemainderBlockBytes = 1 << 20;
constexpr uint64_t kLongestPeriodBytes = 1 << 16;

[[noreturn]] void refuse_remainder() {
  throw Failure("what it keeps of the original's headers is damaged");
}

// Whatever is wrong in it, ByteReader would speak of a brick.
template <class Parse>
auto parsing_remainder(Parse parse) {
  try {
    return parse();
  } catch (const Error&) {
    refuse_remainder();
  }
}

// Each byte less the one a period before it, and then those of one phase together. A counter in
// trace headers so becomes a constant.
Bytes by_phase(Bytes bytes, uint64_t period) {
  if (period == 1) return bytes;
  auto* data = reinterpret_cast<uint8_t*>(bytes.data());
  for (size_t i = bytes.size(); i-- > period;) data[i] -= data[i - period];
  Bytes sorted(bytes.size());
  shuffle_bytes(sorted.data(), bytes, period, /*undo=*/false);
  return sorted;
}

Bytes from_phases(Bytes sorted, uint64_t period) {
  if (period == 1) return sorted;
  Bytes bytes(sorted.size());
  shuffle_bytes(bytes.data(), sorted, period, /*undo=*/true);
  auto* data = reinterpret_cast<uint8_t*>(bytes.data());
  for (size_t i = period; i < bytes.size(); ++i) data[i] += data[i - period];
  return bytes;
}

class PlanWriter {
 public:
  static Bytes bytes_of(const Skeleton& skeleton, uint64_t period) {
    PlanWriter plan;
    plan.put(skeleton.format_name);
    plan.put({skeleton.file_bytes, period, skeleton.gzip_header ? 1U : 0U});
    plan.put(skeleton.gzip_header.value_or(""));
    plan.put_extents(skeleton.anatomy.derived);
    plan.put({skeleton.anatomy.directory_digest});
    for (const PlacedArray& array : skeleton.anatomy.arrays) {
      if (!array.is_text) plan.put_array(array.name, array.placement);
    }
    return std::move(plan.bytes_);
  }

 private:
  void put(std::initializer_list<uint64_t> numbers) {
    for (const uint64_t number : numbers) put_varint(bytes_, number);
  }
  void put(const std::string& text) {
    put({text.size()});
    put_bytes(bytes_, std::as_bytes(std::span(text)));
  }
  void put_list(const Dims& numbers) {
    put({numbers.size()});
    for (const uint64_t number : numbers) put({number});
  }
  void put_extents(const std::vector<Extent>& extents) {
    put({extents.size()});
    uint64_t end = 0;
    for (const Extent& extent : extents) {
      put({extent.offset - std::exchange(end, extent.offset + extent.size), extent.size});
    }
  }
  void put_array(const std::string& name, const Placement& array) {
    put(name);
    put({static_cast<uint64_t>(array.element.type), array.element.big_endian, array.element.complex,
         static_cast<uint64_t>(array.coding)});
    for (const Dims* list : {&array.shape, &array.cell, &array.notes}) put_list(*list);
    put({array.runs.size()});
    for (const CellRun& run : array.runs) put({run.offset, run.count, run.stride_bytes});
    put_extents(array.packed_cells);
  }

  Bytes bytes_;
};

class PlanReader {
 public:
  explicit PlanReader(ByteSpan bytes) : plan_(bytes) {}

  void fill(Skeleton& skeleton) {
    skeleton.format_name = text();
    skeleton.file_bytes = number(INT64_MAX);
    skeleton.anatomy.period_bytes = std::max<uint64_t>(number(kLongestPeriodBytes), 1);
    const bool is_gzip = number(1) == 1;
    if (std::string header = text(); is_gzip) skeleton.gzip_header = std::move(header);
    skeleton.anatomy.derived = extents();
    skeleton.anatomy.directory_digest = number();
    while (!plan_.at_end()) {
      if (skeleton.anatomy.arrays.size() > UINT16_MAX) refuse_remainder();
      skeleton.anatomy.arrays.push_back({text(), placement()});
    }
    skeleton.anatomy.require_within(skeleton.file_bytes);
  }

 private:
  uint64_t number(uint64_t most = UINT64_MAX) {
    const uint64_t value = plan_.varint();
    if (value > most) refuse_remainder();
    return value;
  }
  uint64_t length() { return number(std::min<uint64_t>(plan_.rest().size(), 1 << 23)); }
  std::string text() {
    const ByteSpan bytes = plan_.bytes(length());
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  Dims list() {
    Dims numbers(length());
    for (uint64_t& one : numbers) one = number();
    return numbers;
  }
  std::vector<Extent> extents() {
    std::vector<Extent> found(length());
    uint64_t end = 0;
    for (Extent& extent : found) {
      extent = {end + number(), number(INT64_MAX)};
      end = extent.offset + extent.size;
    }
    return found;
  }
  Placement placement() {
    Placement array{{static_cast<Type>(number(kTypeCount - 1)), number(1) == 1, number(1) == 1}};
    array.coding = static_cast<ValueCoding>(number(static_cast<uint64_t>(ValueCoding::kPacked)));
    for (Dims* numbers : {&array.shape, &array.cell, &array.notes}) *numbers = list();
    array.runs.resize(length());
    for (CellRun& run : array.runs) run = {number(), number(), number()};
    array.packed_cells = extents();
    return array;
  }

  ByteReader plan_;
};

}  // namespace

void write_remainder(const Skeleton& skeleton, File& to) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!zstd) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  const auto add = [&](ByteSpan bytes) { to.write(to.size(), bytes); };
  const auto add_block = [&](RemainderBlock kind, const Bytes& plain) {
    if (plain.empty()) return;
    Bytes packed(ZSTD_compressBound(plain.size()));
    const size_t size =
        ZSTD_compress2(zstd.get(), packed.data(), packed.size(), plain.data(), plain.size());
    if (ZSTD_isError(size) != 0) throw WriteFailure(ZSTD_getErrorName(size));
    const uint64_t head[] = {kind, size};
    add(std::as_bytes(std::span(head)));
    add(ByteSpan(packed).first(size));
  };
  const uint64_t stated = skeleton.anatomy.period_bytes;
  const uint64_t period = stated <= kLongestPeriodBytes ? stated : 1;
  add(std::as_bytes(std::span(kRemainderMark)));
  add_block(kPlanBlock, PlanWriter::bytes_of(skeleton, period));
  Bytes block;
  skeleton.for_each_piece([&](uint64_t, ByteSpan bytes) {
    put_bytes(block, bytes);
    if (block.size() >= kRemainderBlockBytes)
      add_block(kBytesBlock, by_phase(std::exchange(block, {}), period));
  });
  add_block(kBytesBlock, by_phase(std::exchange(block, {}), period));
  uint64_t last_offset = 0;
  skeleton.for_each_odd_word([&](uint64_t offset, uint32_t word) {
    put_varint(block, offset - std::exchange(last_offset, offset));
    put_fixed(block, word, sizeof word);
    if (block.size() >= kRemainderBlockBytes) add_block(kWordsBlock, std::exchange(block, {}));
  });
  add_block(kWordsBlock, block);
  const uint64_t end[] = {kEndBlock, 0};
  add(std::as_bytes(std::span(end)));
}

std::unique_ptr<Skeleton> stored_skeleton_of(const Container& archive) {
  const std::optional<Remainder> remainder = archive.remainder();
  if (!remainder || remainder->size_bytes < kRemainderMark.size()) return nullptr;
  std::string mark(kRemainderMark.size(), 0);
  remainder->read(0, std::as_writable_bytes(std::span(mark)));
  if (mark == kRemainderMark) return std::make_unique<StoredSkeleton>(*remainder);
  if (!mark.starts_with("CBLREST")) return nullptr;
  throw Failure("it keeps the original's headers in a form that is unknown; upgrade cubelet");
}

StoredSkeleton::StoredSkeleton(Remainder remainder)
    : read_(std::move(remainder.read)), size_bytes_(remainder.size_bytes) {
  if (size_bytes_ < kRemainderMark.size()) refuse_remainder();
  uint64_t place = kRemainderMark.size();
  const Bytes plan = next_block(place, kPlanBlock);
  parsing_remainder([&] { PlanReader(plan).fill(*this); });
}

Bytes StoredSkeleton::next_block(uint64_t& place, uint64_t kind) const {
  const uint64_t most_bytes = kind == kPlanBlock ? uint64_t{256} << 20 : 4 * kRemainderBlockBytes;
  for (uint64_t head[2] = {};; place += head[1]) {
    if (size_bytes_ - place < sizeof head) refuse_remainder();
    read_(place, std::as_writable_bytes(std::span(head)));
    if (head[0] == kEndBlock) return {};
    place += sizeof head;
    if (head[0] > kWordsBlock || head[1] > size_bytes_ - place) refuse_remainder();
    if (head[0] != kind) continue;
    if (head[1] > ZSTD_compressBound(most_bytes)) refuse_remainder();
    Bytes packed(head[1]);
    read_(std::exchange(place, place + head[1]), packed);
    const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
    if (size == 0 || size > most_bytes) refuse_remainder();
    Buffer buffer;  // which costs nothing if the size is a lie
    const auto plain = buffer.take(size);
    if (ZSTD_decompress(plain.data(), size, packed.data(), packed.size()) != size)
      refuse_remainder();
    return {plain.begin(), plain.end()};
  }
}

void StoredSkeleton::for_each_piece(const VisitBytes& visit) const {
  uint64_t place = kRemainderMark.size();
  Bytes block;
  ByteSpan left;
  for_each_gap(anatomy.placements(), file_bytes, [&](Extent gap) {
    while (gap.size > 0) {
      if (left.empty())
        left = block = from_phases(next_block(place, kBytesBlock), anatomy.period_bytes);
      if (left.empty()) refuse_remainder();
      const uint64_t size = std::min<uint64_t>(gap.size, left.size());
      visit(gap.offset, left.first(size));
      gap = {gap.offset + size, gap.size - size};
      left = left.subspan(size);
    }
  });
  if (!left.empty() || !next_block(place, kBytesBlock).empty()) refuse_remainder();
}

void StoredSkeleton::for_each_odd_word(const VisitWord& visit) const {
  uint64_t place = kRemainderMark.size();
  uint64_t offset = 0;
  for (Bytes block; !(block = next_block(place, kWordsBlock)).empty();) {
    for (ByteReader words(block); !words.at_end();) {
      const auto word = parsing_remainder([&] {
        offset += words.varint();
        require_in_file({offset, sizeof(uint32_t)}, file_bytes, "a value");
        return static_cast<uint32_t>(words.fixed(sizeof(uint32_t)));
      });
      visit(offset, word);
    }
  }
}

}  // namespace cubelet
