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

  // Lines along x are turned first, so that they too lie side by side.
  template <int kAxis, class Word, int kWords, class Step>
  void along(Shape shape, Step step) {
    const uint32_t* mask = notes().mask;
    for (int a = 0; a < (kAxis == 0 ? shape.y : shape.z); ++a) {
      Real* layer = tile_ + line_start<Layout>(kAxis, a, 0);
      if (kAxis == 2) transpose(layer, tiles_.plane);
      alignas(64) Word states[kWords][kEdge] = {};
      for (int i = 0; i < shape[kAxis]; ++i) {
        Real* row = kAxis == 2 ? tiles_.plane + i * kEdge : layer + i * Layout::pitch(kAxis);
        const uint32_t missing = mask[kAxis == 0 ? i * kEdge + a : a * kEdge + i];
        lanes(kEdge, [&](int b) {
          Word state[kWords];
          CUBELET_UNROLL
          for (int k = 0; k < kWords; ++k) state[k] = states[k][b];
          step(row[b], (kAxis == 2 ? mask[a * kEdge + b] >> i : missing >> b) & 1, state);
          CUBELET_UNROLL
          for (int k = 0; k < kWords; ++k) states[k][b] = state[k];
        });
      }
      if (kAxis == 2) transpose(tiles_.plane, layer);
    }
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
