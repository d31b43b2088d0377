// How the CPU holds a turbo cell in vectors. The shared packer and unpacker give a cell to a lane,
// which suits a GPU, but has a CPU gather and scatter every word.
#if defined(CUBELET_CPU_CELL_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_CELL_VECTORS_INL
#undef CUBELET_CPU_CELL_VECTORS_INL
#else
#define CUBELET_CPU_CELL_VECTORS_INL
#endif

#include "codec/turbo/runs.hpp"
#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

inline constexpr int kTurboCellWidth = 8;
inline constexpr int kTurboCellValues = 32;
inline constexpr int kTurboCellGroups = kTurboCellValues / 4;
// No cell has as many planes of low bits.
inline constexpr int kMostPlanes = 16;

// Where value `i` of a cell lies in its plane.
constexpr int place_in_plane(int cell, int i) {
  return (cell / 4 * 4 + i / kTurboCellWidth) * kEdge + cell % 4 * kTurboCellWidth +
         i % kTurboCellWidth;
}

#if HWY_TARGET != HWY_SCALAR

// A vector takes a cell or half of one. Each of its 128-bit blocks has two rows as bytes, in their
// order, or one row as codes. Codes thus come in two vectors: the even rows, and the odd ones.
using CellBytes = hn::CappedTag<uint8_t, kTurboCellValues>;
using CellShorts = hn::Repartition<uint16_t, CellBytes>;
using CellWords = hn::Repartition<uint32_t, CellBytes>;
using CellLongs = hn::Repartition<uint64_t, CellBytes>;
inline constexpr int kCellValuesAtOnce = hn::MaxLanes(CellBytes());

#endif

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
