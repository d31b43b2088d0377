// From tests of a plane's values to a mask for each row.
#if defined(CUBELET_CPU_MARKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_MARKS_INL
#undef CUBELET_CPU_MARKS_INL
#else
#define CUBELET_CPU_MARKS_INL
#endif

#include "cpu/loops.hpp"
#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// A word of flags for each value of a plane.
class PlaneFlags {
 public:
  template <class Fetch, class Test>
  PlaneFlags(View values, int z, Fetch fetch, Test test) {
    if (values.shape.x < kEdge) std::memset(flags_, 0, sizeof flags_);
    CpuLoops::plane(values, z, fetch,
                    [&](int y, int x, auto fetched) { flags_[y][x] = test(y, x, fetched); });
  }

  // Bit x is set where value (y, x) has the flag.
  [[nodiscard]] uint32_t row(int y, uint32_t flag) const {
    const hn::CappedTag<uint32_t, kEdge / 2> d;
    uint32_t bits = 0;
    CUBELET_UNROLL
    for (size_t x = 0; x < kEdge; x += hn::MaxLanes(d)) {
      uint8_t part[8] = {};
      hn::StoreMaskBits(d, hn::TestBit(hn::Load(d, flags_[y] + x), hn::Set(d, flag)), part);
      uint16_t own = 0;
      std::memcpy(&own, part, sizeof own);
      bits |= uint32_t{own} << x;
    }
    return bits;
  }

 private:
  alignas(64) uint32_t flags_[kEdge][kEdge];
};

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
