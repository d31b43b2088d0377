// The Team of core/team.hpp and core/block_encoder.hpp, on the CPU.
#if defined(CUBELET_CPU_TEAM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_TEAM_INL
#undef CUBELET_CPU_TEAM_INL
#else
#define CUBELET_CPU_TEAM_INL
#endif

#include "bitstream/v2/columns.hpp"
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

  explicit Team(Workspace& workspace) : workspace_(workspace), tiles_(workspace.tiles<Real>()) {}

  Real* tile() { return tiles_.tile + kTileMargin; }
  Real* spare(int which) { return tiles_.spares[which]; }
  BlockNotes& notes() { return workspace_.notes; }
  Desk& desk() { return workspace_.desk; }

  auto& front() { return tiles_.front; }
  Real* front_extra() { return tiles_.front_extra; }

  static void look_ahead() {}

  template <class Load, class Settle, class Store>
  void predict(Shape shape, const Taps* taps, Load load, Settle settle, Store store) {
    Real* values = tile();
    const uint32_t* mask = notes().mask;
    auto* front = &tiles_.front;
    auto* near = tiles_.near_taps;
    load_taps(shape, taps);
    walk_fronts<RowEnd<Real>>(
        *this, shape,
        [&](int row, int z, int y) {
          const int place = row_place(shape, z, y);
          alignas(64) Real guesses[kEdge];
          lanes(kEdge, [&](int x) {
            const auto weight = [first = tiles_.taps_by_x[place][0] + x](int k) {
              return first[k * kEdge];
            };
            FarGuess<Layout, Real> far;
            far.template add<false>(values + Layout::at(z, y, x), z, weight);
            far.template add<true>(values + Layout::at(z, y, x), z, weight);
            guesses[x] = far.total();
          });
          CUBELET_UNROLL
          for (int x = 0; x < kEdge; ++x) {
            front->far[x][row] = guesses[x];
            front->own[x][row] = load(z, y, x);
          }
          for (int i = 0; i < kPlacesX; ++i) {
            near[i][0][row] = tiles_.taps[place * kPlacesX + i][kLeftTap];
            near[i][1][row] = tiles_.taps[place * kPlacesX + i][kSecondLeftTap];
          }
          front->missing[row] = mask[z * kEdge + y];
        },
        [=](int row, int x, RowEnd<Real>& end) {
          const auto& weights = near[column_place(shape, x)];
          const Real decoded = settle(
              front->own[x][row], end.guess(front->far[x][row], weights[0][row], weights[1][row]),
              (front->missing[row] >> x & 1) != 0);
          front->far[x][row] = decoded;
          end = {decoded, end.left};
        },
        [&](int row, int z, int y) {
          lanes(shape.x, [&](int x) {
            values[Layout::at(z, y, x)] = front->far[x][row];
            if constexpr (!std::is_null_pointer_v<Store>) store(z, y, x, front->own[x][row]);
          });
        });
  }

  // Chains past the count are walked too, on whatever the front last held.
  template <class State, class Step>
  static void chains(int /*count*/, int length, Step step) {
    using Word = decltype(State::left);
    constexpr int kWords = sizeof(State) / sizeof(Word);
    alignas(64) Word states[3][kFrontRows] = {};
    rows(length, [&](int i) {
      lanes(kFrontRows, [&](int chain) {
        State state;
        if constexpr (kWords == 2) state = {states[0][chain], states[1][chain]};
        if constexpr (kWords == 3) state = {states[0][chain], states[1][chain], states[2][chain]};
        step(chain, i, state);
        if constexpr (kWords == 2) {
          states[1][chain] = state.second_left;
        } else {
          states[1][chain] = state.up;
          states[2][chain] = state.back;
        }
        states[0][chain] = state.left;
      });
    });
  }

  template <bool kInverse>
  void wavelet(Shape shape) {
    wavelet_pyramid<kInverse>(tile(), shape);
  }
  template <bool kInverse>
  void tensor(Shape shape, Shape used, BlockBases<Real> bases) {
    tensor_transform<kInverse>(tile(), tiles_.plane, shape, used, bases);
  }
  void gram(int axis, const float* weights, GramGroups& groups) {
    gram_products(tile(), axis, weights, groups);
  }

  HWY_NOINLINE bool pack(Shape shape, const CodeFor<Real>* codes, Real /*step*/, uint32_t* large) {
    CellPacker<Real> packer(workspace_.pack_buffers(), large);
    packer.pack(codes, shape, desk().code.classes);
    packer.move_to(desk().pool, desk().code);
    return packer.has_large();
  }
  int unpack(Shape shape, const BlockCode& code, Real step) {
    return CellUnpacker<Real>(code, step).unpack(tile(), shape, code.classes);
  }

 private:
  HWY_NOINLINE void load_taps(Shape shape, const Taps* taps) {
    if (taps == loaded_taps_ && shape.x == loaded_length_) return;
    loaded_taps_ = taps;
    loaded_length_ = shape.x;
    rows(kPlaces, [&](int place) {
      spread_taps(*this, taps == nullptr ? nullptr : taps + place, place, tiles_.taps[place]);
    });
    each({kRowPlaces, kMaxTaps, kEdge}, [&](int row, int k, int x) {
      tiles_.taps_by_x[row][k][x] =
          x < shape.x ? tiles_.taps[row * kPlacesX + column_place(shape, x)][k] : 0;
    });
  }

  Workspace& workspace_;
  Tiles<Real>& tiles_;
  const Taps* loaded_taps_ = nullptr;
  int loaded_length_ = 0;
};

template <Phase kPhase, class Real>
CUBELET_ENTRY_POINT void serve_queue(Workspace& workspace, const Batch& batch, Phase phase) {
  const int queue = queue_of(phase, sizeof(Real) == 8);
  if (batch.counters->queues[queue].count == 0) return;
  Team<Real> team(workspace);
  for (int i = 0; i < batch.counters->queues[queue].count; ++i) {
    serve_ticket<kPhase>(team, batch, batch.tickets_of(queue)[i], phase == Phase::kTrial);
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
