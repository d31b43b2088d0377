// The memory in which one thread codes blocks.
#pragma once

#include <algorithm>
#include <memory>
#include <tuple>

#include "codec/blocks/predictor.hpp"
#include "codec/blocks/shared_state.hpp"

namespace cubelet::cpu {

// The extra row keeps a line along z out of a single cache set.
using WorkspaceLayout = TileLayout<kEdge, (kEdge + 1) * kEdge>;

template <class Real>
struct Tiles {
  Tiles() {}  // NOLINT(modernize-use-equals-default): pages that no block needs stay untouched

  alignas(64) Real tile[kTileMargin + WorkspaceLayout::kSize] = {};
  alignas(64) Real plane[kBlockRows];
  Wavefront<Real, kWavefrontRows> wavefront = {};
  alignas(64) Real wavefront_extra[kEdge * kWavefrontRows] = {};
  alignas(64) Real far_rows[kWavefrontRows][kEdge] = {};  // as the wavefront's, with x last
  alignas(64) Real own_rows[kWavefrontRows][kEdge] = {};
  alignas(64) Real back_rows[kWavefrontRows][kEdge] = {};
  alignas(64) Real near_taps[kPlacesX][2][kWavefrontRows] = {};
  alignas(64) float taps[kPlaces][kMaxTaps];
  alignas(64) Real taps_by_x[kRowPlaces][kMaxTaps][kEdge];
  alignas(64) Real spares[kSpareCountWithFrames][kBlockValues + 80];
};

// One block's pieces while they are being packed, with room to write whole words past their ends.
struct PackBuffers {
  alignas(64) uint8_t streams[kClassStreams + 2][kBlockValues + 192];  // then escapes and signs
  alignas(64) uint8_t low[kBlockValues * 8 + 64];
};

class Workspace {
 public:
  BlockNotes notes{};
  SharedState shared_state;

  template <class Real>
  Tiles<Real>& tiles() {
    return made(std::get<std::unique_ptr<Tiles<Real>>>(tiles_));
  }
  PackBuffers& pack_buffers() { return made(pack_buffers_); }

 private:
  template <class T>
  __attribute__((noinline)) static T& made(std::unique_ptr<T>& part) {
    if (!part) part = std::make_unique_for_overwrite<T>();
    return *part;
  }

  std::tuple<std::unique_ptr<Tiles<float>>, std::unique_ptr<Tiles<double>>> tiles_;
  std::unique_ptr<PackBuffers> pack_buffers_;
};

}  // namespace cubelet::cpu
