// The wavefronts of codec/blocks/predictor.hpp and copy_mode.hpp, on the CPU. Vectors run along x
// while earlier rows are summed, and across a wavefront's rows while it is walked.
#if defined(CUBELET_CPU_PREDICT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_PREDICT_INL
#undef CUBELET_CPU_PREDICT_INL
#else
#define CUBELET_CPU_PREDICT_INL
#endif

#include <utility>

#include "codec/blocks/copy_mode.hpp"
#include "cpu/far_guess-inl.hpp"
#include "cpu/loops.hpp"
#include "cpu/vector-inl.hpp"
#include "cpu/workspace.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// Calls step(chain, i, state) for every chain of a wavefront, also those past its count. Between
// steps the states are held as vectors: left in arrays, each step would wait for the last one's
// stores.
template <class State, class Step>
void walk_chains(int length, Step step) {
  using Word = decltype(State::left);
  using D = hn::CappedTag<Word, kWavefrontRows>;
  constexpr int kWords = sizeof(State) / sizeof(Word);
  constexpr int kLanes = hn::MaxLanes(D());
  hn::Vec<D> held[kWords * kWavefrontRows / kLanes];
  const auto each_held = [&](auto body) {
    CUBELET_UNROLL
    for (int i = 0; i < kWords * kWavefrontRows / kLanes; ++i) body(held[i], i * kLanes);
  };
  each_held([](auto& vector, int) { vector = hn::Zero(D()); });
  CpuLoops::rows(length, [&](int i) {
    alignas(64) Word states[kWords * kWavefrontRows];
    each_held([&](auto& vector, int at) { hn::Store(vector, D(), states + at); });
    CpuLoops::lanes(kWavefrontRows, [&](int chain) {
      const auto word = [&](int which) -> Word& { return states[which * kWavefrontRows + chain]; };
      State state;
      if constexpr (kWords == 2) state = {word(0), word(1)};
      if constexpr (kWords == 3) state = {word(0), word(1), word(2)};
      step(chain, i, state);
      if constexpr (kWords == 2) {
        word(1) = state.second_left;
      } else {
        word(1) = state.up;
        word(2) = state.back;
      }
      word(0) = state.left;
    });
    each_held([&](auto& vector, int at) { vector = hn::Load(D(), states + at); });
  });
}

template <class Real>
class CpuPredictor {
 public:
  explicit CpuPredictor(Tiles<Real>& tiles) : tiles_(tiles) {}

  template <class Load, class Settle, class Store>
  void run(Shape shape, const Taps* taps, const uint32_t* mask, Load load, Settle settle,
           Store store) {
    auto* wavefront = &tiles_.wavefront;
    auto* near = tiles_.near_taps;
    auto* far_rows = tiles_.far_rows;
    auto* own_rows = tiles_.own_rows;
    load_taps(shape, taps);
    CpuLoops::rows(wavefront_count(shape), [&](int index) {
      const WavefrontRows rows(shape, index);
      uint32_t any_missing = 0;
      CpuLoops::rows(rows.count, [&](int row) {
        const int z = rows.z(row);
        const int y = rows.y(row);
        set_near_taps(row, row_place(shape, z, y));
        CpuLoops::lanes(kEdge, [&](int x) { own_rows[row][x] = load(z, y, x); });
        wavefront->missing[row] = mask[z * kEdge + y];
        any_missing |= wavefront->missing[row];
      });
      guess_wavefront(rows);
      turn<kWavefrontRows, kEdge>(own_rows[0], wavefront->own[0]);
      turn<kWavefrontRows, kEdge>(far_rows[0], wavefront->far[0]);
      const auto walk = [&](auto is_missing) {
        walk_chains<RowEnd<Real>>(shape.x, [=](int row, int x, RowEnd<Real>& end) {
          const auto& weights = near[column_place(shape, x)];
          const Guess<Real> guess =
              end.guess(wavefront->far[x][row], weights[0][row], weights[1][row]);
          const Real decoded = settle(wavefront->own[x][row], guess, is_missing(row, x));
          wavefront->far[x][row] = decoded;
          end = {decoded, end.left};
        });
      };
      if (any_missing == 0) {
        walk([](int, int) { return false; });
      } else {
        walk([=](int row, int x) { return has_bit(wavefront->missing[row], x); });
      }
      put_back(shape, rows, store);
    });
  }

  template <class Use>
  void guess_all(Shape shape, const Taps* taps, Use use) {
    load_taps(shape, taps);
    CpuLoops::rows(shape.z * shape.y, [&](int row) {
      const int z = row / shape.y;
      const int y = row % shape.y;
      const Real* values = tiles_.tile + kTileMargin + WorkspaceLayout::at(z, y, 0);
      const auto& weights = tiles_.taps_by_x[row_place(shape, z, y)];
      Real* far = tiles_.far_rows[0];
      guess_far<1>(values, z, weights[0], tiles_.far_rows);
      CpuLoops::row(shape.x, [&](int x) {
        const RowEnd<Real> end{values[x - 1], values[x - 2]};
        use(z, y, x, end.guess(far[x], weights[kLeftTap][x], weights[kSecondLeftTap][x]));
      });
    });
  }

  template <class State, class Step>
  void walk_copies(Shape shape, const uint32_t* mask, CodeFor<Real>* words, Step step) {
    Real* values = tiles_.tile + kTileMargin;
    auto* wavefront = &tiles_.wavefront;
    auto* far_rows = tiles_.far_rows;
    auto* own_rows = tiles_.own_rows;
    auto* back_rows = tiles_.back_rows;
    CpuLoops::rows(wavefront_count(shape), [&](int index) {
      const WavefrontRows rows(shape, index);
      CpuLoops::rows(rows.count, [&](int row) {
        const int z = rows.z(row);
        const int y = rows.y(row);
        const CopySteps<WorkspaceLayout> steps(z, y);
        const Real* here = values + WorkspaceLayout::at(z, y, 0);
        std::memcpy(far_rows[row], here - steps.up, sizeof *far_rows);
        std::memcpy(back_rows[row], here - steps.back, sizeof *back_rows);
        std::memcpy(own_rows[row], words + PlainLayout::at(z, y, 0), sizeof *own_rows);
        wavefront->missing[row] = mask[z * kEdge + y];
      });
      turn<kWavefrontRows, kEdge>(far_rows[0], wavefront->far[0]);
      turn<kWavefrontRows, kEdge>(back_rows[0], tiles_.wavefront_extra);
      turn<kWavefrontRows, kEdge>(own_rows[0], wavefront->own[0]);
      walk_chains<State>(shape.x, step);
      put_back(shape, rows, [=](int z, int y, int x, Real own) {
        words[PlainLayout::at(z, y, x)] = as_code(own);
      });
    });
  }

 private:
  template <int kRows, int kColumns>
  CUBELET_ENTRY_POINT static void turn(const Real* from, Real* to) {
    transpose<kRows, kColumns>(from, to);
  }

  // After a wavefront's walk.
  template <class Store>
  void put_back(Shape shape, const WavefrontRows& rows, Store store) {
    Real* values = tiles_.tile + kTileMargin;
    auto* far_rows = tiles_.far_rows;
    auto* own_rows = tiles_.own_rows;
    turn<kEdge, kWavefrontRows>(tiles_.wavefront.far[0], far_rows[0]);
    if constexpr (!std::is_null_pointer_v<Store>)
      turn<kEdge, kWavefrontRows>(tiles_.wavefront.own[0], own_rows[0]);
    CpuLoops::rows(rows.count, [&](int row) {
      const int z = rows.z(row);
      const int y = rows.y(row);
      CpuLoops::row(shape.x, [&](int x) {
        values[WorkspaceLayout::at(z, y, x)] = far_rows[row][x];
        if constexpr (!std::is_null_pointer_v<Store>) store(z, y, x, own_rows[row][x]);
      });
    });
  }

  // It follows set_near_taps. Two rows that are in the same place load their weights once.
  void guess_wavefront(const WavefrontRows& rows) {
    for (int row = 0; row < rows.count;) {
      const bool is_pair = row + 1 < rows.count && places_[row] == places_[row + 1];
      (is_pair ? guess_far<2, Real>
               : guess_far<1, Real>)(tiles_.tile + kTileMargin +
                                         WorkspaceLayout::at(rows.z(row), rows.y(row), 0),
                                     rows.z(row), tiles_.taps_by_x[places_[row]][0],
                                     tiles_.far_rows + row);
      row += is_pair ? 2 : 1;
    }
  }

  void set_near_taps(int row, int place) {
    if (std::exchange(places_[row], place) == place) return;
    for (int i = 0; i < kPlacesX; ++i) {
      tiles_.near_taps[i][0][row] = tiles_.taps[place * kPlacesX + i][kLeftTap];
      tiles_.near_taps[i][1][row] = tiles_.taps[place * kPlacesX + i][kSecondLeftTap];
    }
  }

  HWY_NOINLINE void load_taps(Shape shape, const Taps* taps) {
    if (taps == loaded_taps_ && shape.x == loaded_length_) return;
    loaded_taps_ = taps;
    loaded_length_ = shape.x;
    std::fill_n(places_, kWavefrontRows, -1);
    CpuLoops loops;
    CpuLoops::rows(kPlaces, [&](int place) {
      spread_taps(loops, taps == nullptr ? nullptr : taps + place, place, tiles_.taps[place]);
    });
    CpuLoops::rows(kRowPlaces * kMaxTaps, [&](int i) {
      const auto weight_at = [&](int place) {
        return tiles_.taps[i / kMaxTaps * kPlacesX + place][i % kMaxTaps];
      };
      const float inner = weight_at(2);
      Real* by_x = tiles_.taps_by_x[i / kMaxTaps][i % kMaxTaps];
      CpuLoops::lanes(kEdge, [&](int x) { by_x[x] = x < shape.x ? inner : 0; });
      for (const int x : {0, 1, shape.x - 2, shape.x - 1}) {
        if (x >= 0 && x < shape.x) by_x[x] = weight_at(column_place(shape, x));
      }
    });
  }

  Tiles<Real>& tiles_;
  const Taps* loaded_taps_ = nullptr;
  int loaded_length_ = 0;
  int places_[kWavefrontRows] = {};  // whose taps near_taps holds
};

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
