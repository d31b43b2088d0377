// The Team of core/team.hpp and core/block_encoder.hpp, on the CPU.
#if defined(CUBELET_CPU_TEAM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_TEAM_INL
#undef CUBELET_CPU_TEAM_INL
#else
#define CUBELET_CPU_TEAM_INL
#endif

#include "cpu/packing-inl.hpp"
#include "cpu/tensor-inl.hpp"
#include "cpu/wavelet-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

template <class RealType>
class Team : public Loops {
 public:
  using Real = RealType;
  using Layout = cpu::Layout;

  explicit Team(Workspace& workspace)
      : workspace_(workspace),
        tiles_(workspace.tiles<Real>()),
        tile_(tiles_.tiles[0].values),
        spare_(tiles_.tiles[1].values) {}

  Real* tile() { return tile_; }
  Real* spare() { return spare_; }
  Real* stash() { return tiles_.tiles[2].values; }
  BlockNotes& notes() { return workspace_.notes; }

  void set_aside() { std::swap(tile_, spare_); }
  bool take_back() {
    std::swap(tile_, spare_);
    return true;
  }

  template <bool kInverse>
  void wavelet(Shape shape) {
    wavelet_pyramid<kInverse>(tile_, shape);
  }
  template <bool kInverse>
  void tensor(Shape shape, Shape used, BlockBases<Real> bases) {
    tensor_transform<kInverse>(tile_, tiles_.plane, shape, used, bases);
  }
  void gram(int axis, const float* weights, GramParts& parts) {
    gram_products(tile_, axis, weights, parts);
  }

  HWY_NOINLINE Extent allocate(size_t size_bytes) { return workspace_.arena.allocate(size_bytes); }
  std::byte* address(Extent extent) { return workspace_.arena.data() + extent.start; }

  HWY_NOINLINE void pack(Shape shape) {
    CellPacker<Real> packer(workspace_.pack_buffers());
    packer.pack(tile_, shape, notes().classes);
    for (int i = 0; i < kCorrectionPiece; ++i)
      packed_[i] = workspace_.arena.append(packer.piece(i));
  }
  [[nodiscard]] Extent packed(int piece) const { return packed_[piece]; }

  void unpack(Shape shape, const BlockCode& code, const std::byte* arena) {
    CellUnpacker<Real>(code, arena).unpack(tile_, shape, notes().classes);
  }

 private:
  Workspace& workspace_;
  Tiles<Real>& tiles_;
  Real* tile_;
  Real* spare_;
  Extent packed_[kCorrectionPiece];
};

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
