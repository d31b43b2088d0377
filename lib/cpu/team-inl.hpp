// The team of codec/blocks/team.hpp and codec/blocks/block_encoder.hpp, on the CPU.
#if defined(CUBELET_CPU_TEAM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_TEAM_INL
#undef CUBELET_CPU_TEAM_INL
#else
#define CUBELET_CPU_TEAM_INL
#endif

#include "codec/blocks/body/columns.hpp"
#include "cpu/frame_guess-inl.hpp"
#include "cpu/nudge_list.hpp"
#include "cpu/nudges-inl.hpp"
#include "cpu/packing-inl.hpp"
#include "cpu/predict-inl.hpp"
#include "cpu/products-inl.hpp"
#include "cpu/tails.hpp"
#include "cpu/tensor-inl.hpp"
#include "cpu/wavelet-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

template <class RealType>
class CpuTeam : public FittingLoops {
 public:
  using Real = RealType;
  using Layout = cpu::WorkspaceLayout;

  explicit CpuTeam(Workspace& workspace) : workspace_(workspace), tiles_(workspace.tiles<Real>()) {}

  Real* tile() { return tiles_.tile + kTileMargin; }
  Real* spare(int which) { return tiles_.spares[which]; }
  BlockNotes& notes() { return workspace_.notes; }
  SharedState& shared_state() { return workspace_.shared_state; }

  auto& wavefront() { return tiles_.wavefront; }
  Real* wavefront_extra() { return tiles_.wavefront_extra; }

  static void look_ahead() {}

  template <auto kStage, class... Arguments>
  CUBELET_ENTRY_POINT auto call(Arguments... arguments) {
    return kStage(*this, arguments...);
  }

  template <class Fetch, class Test>
  static void mark(View values, int z, Fetch fetch, Test test, uint32_t* marks) {
    const PlaneFlags flags(values, z, fetch, test);
    rows(values.shape.y, [&](int y) { marks[y] = flags.row(y, 1); });
  }

  template <class Converter>
  bool nudge(int z, Converter converter, uint32_t* failed, uint32_t* nudged) {
    if constexpr (Converter::kLinear && sizeof(Real) == 4) {
      // In other modes few values fail.
      if (!is_transform(shared_state().trial.mode) || shared_state().plan.masked ||
          shared_state().map.error_mode == ErrorMode::kAverage)
        return false;
      nudge_plane(shared_state(), notes(), tile(), z, converter, failed, nudged);
      return true;
    }
    return false;
  }
  CUBELET_ENTRY_POINT static int put_nudges(Shape shape, const uint32_t* rows,
                                            const uint32_t* falling, uint8_t* bytes,
                                            uint32_t* lows) {
    return list_nudges(shape, rows, falling, bytes, lows);
  }

  // As mark. With a palette, the test gets each value's rank in place of its bits.
  template <class Test>
  static void mark_bits(View values, int z, const Palette* palette, Test test, uint32_t* marks) {
    PlaneBits plane;
    palette == nullptr ? plane.read(values, z) : plane.read_ranks(values, z, *palette);
    mark(
        values, z, [&](int y, int x) { return plane.bits[y][x]; }, test, marks);
  }
  template <class BitsAt>
  static void store_bits(View values, int z, BitsAt bits_at) {
    PlaneBits plane;
    rows(values.shape.y,
         [&](int y) { lanes(values.shape.x, [&](int x) { plane.bits[y][x] = bits_at(y, x); }); });
    plane.write(values, z);
  }
  void put_tails(View values, const Numberer& numberer, uint32_t* fields) {
    cpu::put_tails(values, numberer, notes().mask, fields);
  }
  template <class Number>
  bool store_with_tails(View values, const Numberer& numberer, Span fields, Number number) {
    return cpu::store_with_tails(values, numberer, notes().mask, fields, number);
  }

  template <class Load, class Settle, class Store>
  void predict(Shape shape, const Taps* taps, Load load, Settle settle, Store store) {
    predictor_.run(shape, taps, notes().mask, load, settle, store);
  }
  template <class Use>
  void guess_all(Shape shape, const Taps* taps, Use use) {
    predictor_.guess_all(shape, taps, use);
  }
  static void guess_frames(const History<Real>& history, Shape shape, const Real* weights,
                           Real* guess) {
    guess_by_rows(history, shape, weights, guess);
  }
  template <class State, class Step>
  void walk_copies(Shape shape, CodeFor<Real>* words, Step step) {
    predictor_.template walk_copies<State>(shape, notes().mask, words, step);
  }

  template <bool kInverse>
  void wavelet(Shape shape) {
    wavelet_pyramid<kInverse>(tile(), shape);
  }
  template <bool kInverse>
  void tensor(Shape shape, Shape used, BlockBases<Real> bases) {
    tensor_transform<kInverse>(tile(), tiles_.plane, shape, used, bases);
  }
  void gram(const GramWeights& weights, GramGroups& groups) {
    for (int axis = 0; axis < 3; ++axis) gram_products(tile(), axis, weights[axis], groups);
  }

  HWY_NOINLINE bool pack(Shape shape, const CodeFor<Real>* codes, Real /*step*/, uint32_t* large) {
    CellPacker<Real> packer(workspace_.pack_buffers(), large);
    packer.pack(codes, shape, shared_state().code.classes);
    packer.move_to(shared_state().pool, shared_state().code);
    return packer.has_large();
  }
  int unpack(Shape shape, const BlockCode& code, Real step) {
    return CellUnpacker<Real>(code, step).unpack(tile(), shape, code.classes);
  }

 private:
  Workspace& workspace_;
  Tiles<Real>& tiles_;
  CpuPredictor<Real> predictor_{tiles_};
};

template <Phase kPhase, class Real>
CUBELET_ENTRY_POINT void serve_queue(Workspace& workspace, const Batch& batch, Phase phase) {
  const int queue = queue_of(phase, sizeof(Real) == 8);
  if (batch.counters->queues[queue].count == 0) return;
  CpuTeam<Real> team(workspace);
  for (int i = 0; i < batch.counters->queues[queue].count; ++i) {
    serve_work_item<kPhase>(team, batch, batch.work_items_of(queue)[i],
                            phase == Phase::kTrial ? Extent::kTrial : Extent::kColumn);
  }
}

template <Phase kPhase>
void serve_queues(Workspace& workspace, const Batch& batch, Phase phase) {
  serve_queue<kPhase, float>(workspace, batch, phase);
  serve_queue<kPhase, double>(workspace, batch, phase);
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
