// The sums of codec/blocks/row_products.hpp, on the CPU.
#if defined(CUBELET_CPU_PRODUCTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_PRODUCTS_INL
#undef CUBELET_CPU_PRODUCTS_INL
#else
#define CUBELET_CPU_PRODUCTS_INL
#endif

#include "codec/blocks/row_products.hpp"
#include "cpu/tensor-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// Puts a bundle's weighed rows in the order in which they are added.
template <int kTerms>
CUBELET_ENTRY_POINT void weigh_bundle(WeighedBundle from, double (*rows)[kMaxTaps]) {
  alignas(64) float by_term[kMaxTaps][kBundleRows];
  alignas(64) float by_row[kBundleRows][kMaxTaps];
  CpuLoops::each({1, kMaxTaps, kBundleRows}, [&](int, int k, int n) {
    by_term[k][n] = k < kTerms ? from.rows->terms[k][n] * from.weights[n] : 0;
  });
  transpose<kMaxTaps, kBundleRows>(by_term[0], by_row[0]);
  CpuLoops::each({1, kBundleRows, kMaxTaps},
                 [&](int, int turn, int k) { rows[turn][k] = by_row[row_in_turn(turn)][k]; });
}

struct FittingLoops : CpuLoops {
  template <int kTerms, class BundleOf>
  static void sum_products(int count, BundleOf bundle_of, Square& products) {
    constexpr int kRoom = 4 * kBundleRows;
    std::memset(products, 0, sizeof products);
    for (int group = 0; group < kProductGroups; ++group) {
      alignas(64) Square sums = {};
      for (int next = group; next < count;) {
        alignas(64) double rows[kRoom][kMaxTaps];
        int taken = 0;
        for (; taken < kRoom && next < count; next += kProductGroups, taken += kBundleRows)
          weigh_bundle<kTerms>(bundle_of(next), rows + taken);
        multiply<double, true, true>(rows[0], rows[0], sums[0], kMaxTaps, kTerms, taken);
      }
      each({1, kTerms, kTerms}, [&](int, int i, int j) { products[i][j] += sums[i][j]; });
    }
    for (int i = 0; i < kTerms; ++i) tasks(i, [&](int j) { products[j][i] = products[i][j]; });
  }
};

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
