// Built once for each instruction set, by Highway. The compiler turns the loop into vector code.
#include "cpu/key_ranges.hpp"

#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/key_ranges.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// Unused places among the excluded keys repeat a used one, so that the loop has no branch.
template <class Key, size_t kExcluded>
uint64_t key_ranges_as(const Rows& rows, const KeyFilter& filter, KeyInterval* of_rows,
                       Key* __restrict column_lowest, Key* __restrict column_highest) {
  constexpr auto kAll = static_cast<Key>(~Key{0});
  constexpr int kSignBit = 8 * sizeof(Key) - 1;
  const bool has_sign = is_float(rows.type) || is_signed_integer(rows.type);
  const auto flip = static_cast<Key>(has_sign ? Key{1} << kSignBit : 0);
  const Key flip_if_negative = is_float(rows.type) ? kAll : 0;
  const auto first = static_cast<Key>(filter.within.lowest);
  const auto width = static_cast<Key>(filter.within.highest - filter.within.lowest);
  const Key any_excluded = filter.excluded.empty() ? 0 : kAll;
  Key excluded[kExcluded] = {};
  for (size_t i = 0; i < kExcluded && any_excluded != 0; ++i) {
    excluded[i] = static_cast<Key>(filter.excluded[i < filter.excluded.size() ? i : 0]);
  }
  const size_t length = rows.length;
  uint64_t passed = length * rows.count;
  for (size_t row = 0; row < rows.count; ++row) {
    const Key* __restrict bits = reinterpret_cast<const Key*>(rows.data + row * rows.pitch_bytes);
    Key lowest = kAll;
    Key highest = 0;
    std::conditional_t<sizeof(Key) == 1, uint16_t, Key> hidden = 0;  // rows are short
    for (size_t x = 0; x < length; ++x) {
      const auto negative =
          static_cast<Key>(static_cast<std::make_signed_t<Key>>(bits[x]) >> kSignBit);
      const auto key = static_cast<Key>(bits[x] ^ (flip | (negative & flip_if_negative)));
      Key hide = 0;
#pragma GCC unroll 32
      for (size_t i = 0; i < kExcluded; ++i) hide |= key == excluded[i] ? any_excluded : 0;
      hide |= static_cast<Key>(key - first) > width ? kAll : 0;
      hidden += hide & 1;
      const auto as_low = static_cast<Key>(key | hide);
      const auto as_high = static_cast<Key>(key & ~hide);
      lowest = as_low < lowest ? as_low : lowest;
      highest = as_high > highest ? as_high : highest;
      column_lowest[x] = as_low < column_lowest[x] ? as_low : column_lowest[x];
      column_highest[x] = as_high > column_highest[x] ? as_high : column_highest[x];
    }
    of_rows[row] = {lowest, highest};
    passed -= hidden;
  }
  return passed;
}

template <class Key>
uint64_t key_ranges_of(const Rows& rows, const KeyFilter& filter, KeyInterval* of_rows,
                       const ColumnKeys& columns) {
  auto* run = key_ranges_as<Key, kMaxExcludedKeys>;
  if (filter.excluded.size() <= 6) run = key_ranges_as<Key, 6>;
  if (filter.excluded.size() <= 1) run = key_ranges_as<Key, 1>;
  return run(rows, filter, of_rows, reinterpret_cast<Key*>(columns.lowest),
             reinterpret_cast<Key*>(columns.highest));
}

uint64_t run_key_ranges(const Rows& rows, const KeyFilter& filter, KeyInterval* of_rows,
                        const ColumnKeys& columns) {
  auto* run = key_ranges_of<uint8_t>;
  if (size_of(rows.type) == 2) run = key_ranges_of<uint16_t>;
  if (size_of(rows.type) == 4) run = key_ranges_of<uint32_t>;
  if (size_of(rows.type) == 8) run = key_ranges_of<uint64_t>;
  return run(rows, filter, of_rows, columns);
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::cpu {

HWY_EXPORT(run_key_ranges);

uint64_t find_key_ranges(const Rows& rows, const KeyFilter& filter, KeyInterval* of_rows,
                         const ColumnKeys& columns) {
  if (!filter.within.empty())
    return HWY_DYNAMIC_DISPATCH(run_key_ranges)(rows, filter, of_rows, columns);
  std::fill_n(of_rows, rows.count, KeyInterval{});
  return 0;
}

}  // namespace cubelet::cpu
#endif
