// Vector operations that give the same bits on every instruction set.
#if defined(CUBELET_CPU_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_VECTOR_INL
#undef CUBELET_CPU_VECTOR_INL
#else
#define CUBELET_CPU_VECTOR_INL
#endif

#include <hwy/highway.h>

#include "codec/blocks/block.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Highway's MulAdd rounds twice where the processor has no FMA, so libm stands in there.
template <class D, class V>
V fma_lanes(D d, V a, V b, V c) {
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)
  (void)d;
  return hn::MulAdd(a, b, c);
#else
  hn::TFromD<D> parts[3][hn::MaxLanes(D())];
  hn::StoreU(a, d, parts[0]);
  hn::StoreU(b, d, parts[1]);
  hn::StoreU(c, d, parts[2]);
  for (size_t i = 0; i < hn::Lanes(d); ++i)
    parts[0][i] = fma(parts[0][i], parts[1][i], parts[2][i]);
  return hn::LoadU(d, parts[0]);
#endif
}

// The values of an aligned row of a tile from x + step on, where `x` starts a vector and `step` is
// from -2 to 2. Those past the row's ends are other values of the tile.
template <class D, class Real>
hn::Vec<D> load_beside(D d, const Real* row, int x, int step) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // A load that is not aligned would take two cache lines, and twice the time.
  constexpr int kLanes = hn::MaxLanes(D());
  constexpr int kWords = sizeof(Real) / 4;
  const auto words = [&](int from)
                         HWY_ATTR { return _mm512_load_si512(row + (from & (kEdge - 1))); };
  __m512i moved = words(x);
  if (step == -2) moved = _mm512_alignr_epi32(moved, words(x - kLanes), 16 - 2 * kWords);
  if (step == -1) moved = _mm512_alignr_epi32(moved, words(x - kLanes), 16 - kWords);
  if (step == 1) moved = _mm512_alignr_epi32(words(x + kLanes), moved, kWords);
  if (step == 2) moved = _mm512_alignr_epi32(words(x + kLanes), moved, 2 * kWords);
  return hn::BitCast(d, hn::Vec512<uint32_t>{moved});
#else
  return hn::LoadU(d, row + x + step);
#endif
}

// These two move a vector whose 128-bit blocks lie `pitch` values apart.
template <class D>
hn::Vec<D> load_blocks(D d, const hn::TFromD<D>* first, [[maybe_unused]] ptrdiff_t pitch) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (constexpr int kBlocks = hn::MaxLanes(D()) * sizeof *first / 16; kBlocks > 1) {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, first + kBlocks / 2 * pitch, pitch),
                       load_blocks(half, first, pitch));
  }
#endif
  return hn::LoadU(d, first);
}

template <class D>
void store_blocks(D d, hn::Vec<D> v, hn::TFromD<D>* first, [[maybe_unused]] ptrdiff_t pitch) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (constexpr int kBlocks = hn::MaxLanes(D()) * sizeof *first / 16; kBlocks > 1) {
    const hn::Half<D> half;
    store_blocks(half, hn::LowerHalf(half, v), first, pitch);
    store_blocks(half, hn::UpperHalf(half, v), first + kBlocks / 2 * pitch, pitch);
    return;
  }
#endif
  hn::StoreU(v, d, first);
}

// Reads and writes a strip of as many rows as a vector has lanes, one vector for each column.
template <class D>
class Strip {
 public:
  using Real = hn::TFromD<D>;
  using V = hn::Vec<D>;
  // Columns move in groups that fill a 128-bit block.
  static constexpr int kGroup = HWY_MIN(hn::MaxLanes(D()), 16 / sizeof(Real));

  static void load(const Real* rows, ptrdiff_t pitch, V* columns) {
    CUBELET_UNROLL
    for (int i = 0; i < kGroup; ++i)
      columns[i] = load_blocks(D(), rows + i * pitch, kGroup * pitch);
    turn_blocks(columns);
  }

  static void store(const V* columns, Real* rows, ptrdiff_t pitch) {
    V turned[kGroup];
    CUBELET_UNROLL
    for (int i = 0; i < kGroup; ++i) turned[i] = columns[i];
    turn_blocks(turned);
    CUBELET_UNROLL
    for (int i = 0; i < kGroup; ++i) store_blocks(D(), turned[i], rows + i * pitch, kGroup * pitch);
  }

 private:
  // Transposes the square that each 128-bit block of the group's vectors makes.
  static void turn_blocks([[maybe_unused]] V* v) {
#if HWY_TARGET != HWY_SCALAR
    CUBELET_UNROLL
    for (int span = 1; span < kGroup; span *= 2) {
      V mixed[kGroup];
      CUBELET_UNROLL
      for (int i = 0; i < kGroup / 2; ++i) {
        mixed[2 * i] = hn::InterleaveLower(D(), v[i], v[i + kGroup / 2]);
        mixed[2 * i + 1] = hn::InterleaveUpper(D(), v[i], v[i + kGroup / 2]);
      }
      CUBELET_UNROLL
      for (int i = 0; i < kGroup; ++i) v[i] = mixed[i];
    }
#endif
  }
};

template <int kRows = kEdge, int kColumns = kEdge, class Real>
void transpose(const Real* from, Real* to) {
  using D = hn::CappedTag<Real, kEdge / 2>;
  for (size_t row = 0; row < kRows; row += hn::MaxLanes(D())) {
    for (int x = 0; x < kColumns; x += Strip<D>::kGroup) {
      hn::Vec<D> columns[Strip<D>::kGroup];
      Strip<D>::load(from + row * kColumns + x, kColumns, columns);
      for (int k = 0; k < Strip<D>::kGroup; ++k)
        hn::Store(columns[k], D(), to + (x + k) * kRows + row);
    }
  }
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
