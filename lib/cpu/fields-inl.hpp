// Between a cell's numbers and fields of 1 to 8 bits that lie end to end, low bit first.
#if defined(CUBELET_CPU_FIELDS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_FIELDS_INL
#undef CUBELET_CPU_FIELDS_INL
#else
#define CUBELET_CPU_FIELDS_INL
#endif

#include <array>

#include "codec/blocks/cells.hpp"
#include "codec/blocks/pool.hpp"
#include "cpu/loops.hpp"
#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// Takes the low bits of each byte. Eight bytes past the fields may be overwritten.
inline void squeeze(const uint8_t* bytes, int width, uint8_t* out) {
  constexpr int kWords = kCellValues / 8;
  const uint64_t kept = uint64_t{0x0101010101010101} * ((1U << width) - 1);
  alignas(64) uint64_t words[kWords];
  const hn::CappedTag<uint64_t, kWords> d;
  std::memcpy(words, bytes, sizeof words);
  for (size_t i = 0; i < kWords; i += hn::Lanes(d)) {
    auto fields = hn::And(hn::Load(d, words + i), hn::Set(d, kept));
    int gap = 8 - width;
    CUBELET_UNROLL
    for (const uint64_t lower : {0x00ff00ff00ff00ffU, 0x0000ffff0000ffffU, 0x00000000ffffffffUL}) {
      fields = hn::Or(hn::And(hn::Set(d, lower), fields),
                      hn::ShiftRightSame(hn::AndNot(hn::Set(d, lower), fields), gap));
      gap *= 2;
    }
    hn::Store(fields, d, words + i);
  }
  CUBELET_UNROLL
  for (int i = 0; i < kWords; ++i, out += width) std::memcpy(out, words + i, sizeof *words);
}

// Sixteen fields fill whole bytes, and at most one vector block.
inline constexpr int kFieldGroup = 16;

struct alignas(64) FieldPlaces {
  uint32_t bytes[kFieldGroup];  // the indices of the two that may hold a part of each field
  uint32_t shifts[kFieldGroup];
};

inline constexpr auto kPlacesByWidth = [] {
  std::array<FieldPlaces, 9> table{};
  for (int width = 1; width <= 8; ++width) {
    for (int i = 0; i < kFieldGroup; ++i) {
      table[width].bytes[i] = i * width / 8 | (i * width + width - 1) / 8 << 8;
      table[width].shifts[i] = i * width % 8;
    }
  }
  return table;
}();

// It may read 16 bytes past the fields.
inline void unsqueeze(const uint8_t* in, int width, uint32_t* numbers) {
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < kCellValues; ++i) numbers[i] = get_field(in, i * width, width);
#else
  const hn::CappedTag<uint32_t, kFieldGroup> d;
  const hn::Repartition<uint8_t, decltype(d)> d8;
  constexpr int kLanes = hn::MaxLanes(d);
  const FieldPlaces& places = kPlacesByWidth[width];
  CUBELET_UNROLL
  for (int i = 0; i < kCellValues; i += kLanes) {
    const auto group = hn::LoadDup128(d8, in + i / kFieldGroup * (kFieldGroup / 8) * width);
    const auto pairs = hn::TableLookupBytes(group, hn::Load(d, places.bytes + i % kFieldGroup));
    const auto fields = hn::Shr(pairs, hn::Load(d, places.shifts + i % kFieldGroup));
    hn::Store(hn::And(fields, hn::Set(d, (1U << width) - 1)), d, numbers + i);
  }
#endif
}

// A bit for each of a cell's numbers, from the masks that test(d, vector) gives.
template <class Number, class Test>
uint64_t where(const Number* numbers, Test test) {
  const hn::CappedTag<Number, kCellValues> d;
  uint64_t bits = 0;
  CUBELET_UNROLL
  for (size_t i = 0; i < kCellValues; i += hn::MaxLanes(d)) {
    uint8_t part[8] = {};
    hn::StoreMaskBits(d, test(d, hn::Load(d, numbers + i)), part);
    bits |= load_eight(part) << i;
  }
  return bits;
}

template <class Number>
uint64_t where_equal(const Number* numbers, int value) {
  return where(numbers, [=](auto d, auto vector) HWY_ATTR {
    return hn::Eq(vector, hn::Set(d, static_cast<Number>(value)));
  });
}

template <class Number>
uint64_t where_negative(const Number* numbers) {
  return where(numbers, [](auto d, auto vector) HWY_ATTR { return hn::Lt(vector, hn::Zero(d)); });
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
