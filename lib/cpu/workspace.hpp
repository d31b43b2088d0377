// The memory in which one thread codes blocks.
#pragma once

#include "bitstream/arena.hpp"
#include "core/team.hpp"

namespace cubelet::cpu {

// The extra row keeps a line along z out of a single cache set.
using Layout = TileLayout<kEdge, (kEdge + 1) * kEdge>;

template <class Real>
struct Tiles {
  struct Tile {
    alignas(64) Real margin[16] = {};
    alignas(64) Real values[Layout::kSize];
  };
  Tile tiles[3];
  alignas(64) Real plane[kBlockRows];
};

// One block's pieces while they are being packed, with room to write whole words past their ends.
struct PackBuffers {
  alignas(64) std::byte streams[kSignPiece + 1][kBlockValues + 64];
  alignas(64) std::byte low[kBlockValues * 8 + 64];
  alignas(64) std::byte escapes[kBlockValues * 8];
};

class Workspace {
 public:
  BlockNotes notes{};
  Arena arena;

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
