// What earlier rows add to the predictor's guesses, for whole rows at a time.
#if defined(CUBELET_CPU_FAR_GUESS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_FAR_GUESS_INL
#undef CUBELET_CPU_FAR_GUESS_INL
#else
#define CUBELET_CPU_FAR_GUESS_INL
#endif

#include "cpu/entry_point.hpp"
#include "cpu/vector-inl.hpp"
#include "cpu/workspace.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// Two vectors of each of a few rows. To FarGuess they are one number.
template <class Real, int kRows>
struct RowParts {
  using D = hn::CappedTag<Real, kEdge / 2>;
  static constexpr int kLanes = hn::MaxLanes(D());

  // From vector(row, which).
  template <class Vector>
  static RowParts of_each(Vector vector) {
    RowParts parts;
    CUBELET_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) parts.of[i / 2][i % 2] = vector(i / 2, i % 2);
    return parts;
  }
  friend RowParts fma(const RowParts& a, const RowParts& b, const RowParts& c) {
    return of_each([&](int i, int j)
                       HWY_ATTR { return fma_lanes(D(), a.of[i][j], b.of[i][j], c.of[i][j]); });
  }
  friend RowParts operator+(const RowParts& a, const RowParts& b) {
    return of_each([&](int i, int j) HWY_ATTR { return hn::Add(a.of[i][j], b.of[i][j]); });
  }

  hn::Vec<D> of[kRows][2];
};

// For kRows rows of a wavefront that have the same weights, which are by tap and then by x. The
// first row is at `values`, in plane z.
template <int kRows, class Real>
CUBELET_ENTRY_POINT void guess_far(const Real* values, int z, const Real* weights,
                                   Real (*guesses)[kEdge]) {
  using Parts = RowParts<Real, kRows>;
  constexpr typename Parts::D d;
  constexpr int kLanes = Parts::kLanes;
  constexpr int kNextRow = WorkspaceLayout::at(1, -2, 0);
  // A plane that is absent weighs 0, and another stands in for it.
  const Real* planes[] = {values, values - min(z, 1) * WorkspaceLayout::kPlanePitch,
                          values - min(z, 2) * WorkspaceLayout::kPlanePitch};
  for (int first = 0; first < kEdge; first += 2 * kLanes) {
    const auto weight = [&](int k) HWY_ATTR {
      return Parts::of_each([&](int, int which) HWY_ATTR {
        return hn::Load(d, weights + k * kEdge + first + which * kLanes);
      });
    };
    const auto value = [&](Shape step) HWY_ATTR {
      return Parts::of_each([&](int row, int which) HWY_ATTR {
        const Real* from = planes[-step.z] + row * kNextRow + step.y * kEdge;
        return load_beside(d, from, first + which * kLanes, step.x);
      });
    };
    FarGuess<WorkspaceLayout, Parts> far;
    far.template add<false>(value, weight);
    far.template add<true>(value, weight);
    const Parts total = far.total();
    CUBELET_UNROLL
    for (int i = 0; i < 2 * kRows; ++i)
      hn::Store(total.of[i / 2][i % 2], d, guesses[i / 2] + first + i % 2 * kLanes);
  }
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
