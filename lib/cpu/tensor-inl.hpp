// The tensor transform and the Gram matrices of a tile, as products of 32-wide matrices.
#if defined(CUBELET_CPU_TENSOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_TENSOR_INL
#undef CUBELET_CPU_TENSOR_INL
#else
#define CUBELET_CPU_TENSOR_INL
#endif

#include "codec/blocks/gram.hpp"
#include "cpu/loops.hpp"
#include "cpu/vector-inl.hpp"
#include "cpu/workspace.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// c[i][x] = sum of a[j][i] * b[j][x] (or a[i][j], unless kTransposed) for j from 0 to `depth`, in
// that order. Rows of `a` and `b` are 32 apart. `rows` is rounded up to a multiple of 4. With
// kTriangle, it goes on from what `c` holds, and only as far as the diagonal.
template <class Real, bool kTransposed = false, bool kTriangle = false>
CUBELET_ENTRY_POINT void multiply(const Real* a, const Real* b, Real* c, ptrdiff_t c_pitch,
                                  int rows, int depth) {
  const hn::CappedTag<Real, 16> d;
  constexpr int kLanes = hn::MaxLanes(decltype(d)());
  constexpr int kRows = 4;
  for (int i = 0; i < rows; i += kRows) {
    for (int x = 0; x < (kTriangle ? i + kRows : kEdge); x += 2 * kLanes) {
      Real* out = c + i * c_pitch + x;
      decltype(hn::Zero(d)) sums[kRows][2];
      CUBELET_UNROLL
      for (int k = 0; k < 2 * kRows; ++k) {
        sums[k / 2][k % 2] =
            kTriangle ? hn::Load(d, out + k / 2 * c_pitch + k % 2 * kLanes) : hn::Zero(d);
      }
      const Real* factors = a + (kTransposed ? i : i * kEdge);
      const Real* row = b + x;
      for (int j = 0; j < depth; ++j, row += kEdge, factors += kTransposed ? kEdge : 1) {
        const auto low = hn::Load(d, row);
        const auto high = hn::Load(d, row + kLanes);
        CUBELET_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const auto factor = hn::Set(d, factors[kTransposed ? r : r * kEdge]);
          sums[r][0] = fma_lanes(d, factor, low, sums[r][0]);
          sums[r][1] = fma_lanes(d, factor, high, sums[r][1]);
        }
      }
      CUBELET_UNROLL
      for (int k = 0; k < 2 * kRows; ++k) {
        hn::Store(sums[k / 2][k % 2], d, out + k / 2 * c_pitch + k % 2 * kLanes);
      }
    }
  }
}

// Along x, then y, then z. `plane` is scratch.
template <bool kInverse, class Real>
void tensor_transform(Real* tile, Real* plane, Shape shape, Shape used, BlockBases<Real> bases) {
  for (int z = 0; z < used.z; ++z) {
    Real* layer = tile + WorkspaceLayout::at(z, 0, 0);
    multiply(layer, bases.template matrix<kInverse>(2), plane, kEdge, used.y, used.x);
    multiply<Real, true>(bases.template matrix<kInverse>(1), plane, layer, kEdge, shape.y, used.y);
  }
  for (int y = 0; y < shape.y; ++y) {
    Real* layer = tile + WorkspaceLayout::at(0, y, 0);
    for (int z = 0; z < used.z; ++z) {
      std::memcpy(plane + z * kEdge, layer + WorkspaceLayout::at(z, 0, 0), kEdge * sizeof(Real));
    }
    multiply<Real, true>(bases.template matrix<kInverse>(0), plane, layer,
                         WorkspaceLayout::kPlanePitch, shape.z, used.z);
  }
}

// Fills the lower triangles of `parts`.
template <class Real>
void gram_products(const Real* tile, int axis, const float* weights, GramGroups& parts) {
  alignas(64) float layer[kEdge][kEdge];
  alignas(64) float lines[kEdge][kEdge];
  std::memset(parts.products[axis], 0, sizeof parts.products[axis]);
  for (int a = 0; a < kGramLines / kEdge; ++a) {
    const Real* first = tile + gram_layer_start<WorkspaceLayout>(axis, a);
    const float* weight = weights + a * kEdge;
    if (axis == 2) {
      CpuLoops::each({1, kEdge, kEdge}, [&](int, int b, int i) {
        lines[b][i] = static_cast<float>(first[b * kEdge + i]) * weight[b];
      });
    } else {
      CpuLoops::each({1, kEdge, kEdge}, [&](int, int i, int b) {
        layer[i][b] = static_cast<float>(first[i * WorkspaceLayout::pitch(axis) + b]) * weight[b];
      });
      transpose(layer[0], lines[0]);
    }
    multiply<float, true, true>(lines[0], lines[0],
                                parts.products[axis][a * kEdge / kGramGroupLines][0], kEdge, kEdge,
                                kEdge);
  }
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
