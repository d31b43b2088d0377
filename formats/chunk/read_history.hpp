// HDF5 and Zarr change a chunk by decoding it and encoding it again, and do not say which values
// are the old ones. Those must lose nothing more, so this remembers what was decoded.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <unordered_set>

#include "formats/chunk/lattice.hpp"

namespace cubelet {

// Safe from many threads.
class ReadHistory {
 public:
  // What a chunk that is about to be encoded may have kept from decoded ones.
  struct Carried {
    bool anything = false;        // any value: there was too much to remember
    bool lattice_points = false;  // any value that lies on the lattice
    std::vector<bool> places;     // the values here; empty if there are none
  };

  explicit ReadHistory(uint64_t budget_bytes) : budget_bytes_(budget_bytes) {}

  // `chunk` is in the format's byte order, and was decoded from `brick`.
  void note_decoded(const ChunkFormat& format, ByteSpan chunk, ByteSpan brick);
  // `values` are in native byte order.
  [[nodiscard]] Carried carried_by(const ChunkFormat& format, ByteSpan values) const;

 private:
  struct Decoded {
    ChunkFormat format;
    Bytes values;
  };
  using Kept = std::shared_ptr<const Decoded>;

  [[nodiscard]] std::pair<Carried, std::vector<Kept>> known_of(uint32_t lineage) const;

  void keep(const ChunkFormat& format, ByteSpan chunk);
  // False unless the values lie on the lattice, but for a few strays that there is room for.
  bool keep_as_lattice(const ChunkFormat& format, const Lattice& lattice, ByteSpan values);
  void mark_strays(const ChunkFormat& format, const Lattice& lattice, ByteSpan values,
                   Carried& carried) const;

  uint64_t budget_bytes_;
  std::set<std::pair<uint32_t, uint64_t>> noted_;  // lineages and hashes of recent bricks
  uint64_t kept_bytes_ = 0;
  std::list<Kept> kept_;               // oldest first
  std::map<uint32_t, Carried> floor_;  // by lineage: what holds for every chunk from now on
  // By lineage, the bits of old values beside the lattice, such as extremes and marks. They count
  // as carried wherever they are.
  std::map<uint32_t, std::unordered_set<uint64_t>> strays_;
  size_t stray_count_ = 0;
};

}  // namespace cubelet
