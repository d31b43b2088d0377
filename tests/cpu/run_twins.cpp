// Built once for each instruction set, by Highway.
#include "cpu/run_twins.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/run_twins.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/turbo/cell_packer-inl.hpp"
#include "cpu/turbo/cell_unpacker-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::test::HWY_NAMESPACE {

PackedRun pack_plane(const Plane& plane) {
  std::vector<uint32_t> room(turbo::kRawRunWords + cpu::HWY_NAMESPACE::kMostPlanes, 0x5a5a5a5a);
  const turbo::RunEntry entry = cpu::HWY_NAMESPACE::pack_cells(plane.data(), room.data());
  return {entry, {room.begin(), room.begin() + entry.words()}};
}

bool unpack_plane(const PackedRun& run, Plane& plane) {
  return cpu::HWY_NAMESPACE::unpack_cells(run.entry, run.words.data(), plane.data());
}

}  // namespace cubelet::test::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::test {

HWY_EXPORT(pack_plane);
HWY_EXPORT(unpack_plane);

PackedRun packed_on_the_cpu(const Plane& plane) { return HWY_DYNAMIC_DISPATCH(pack_plane)(plane); }

bool unpack_on_the_cpu(const PackedRun& run, Plane& plane) {
  return HWY_DYNAMIC_DISPATCH(unpack_plane)(run, plane);
}

}  // namespace cubelet::test
#endif
