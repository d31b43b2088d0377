// Fetches bricks and puts their values in place, however each is stored.
#pragma once

#include "guards/missing_set.hpp"
#include "pipeline/bricks/reshape.hpp"
#include "pipeline/pass.hpp"

namespace cubelet::pipeline {

// For a brick that is stored in these shapes. `wanted` lies in the brick, and that in the slab.
DecodeJob decode_job_for(const Layout& layout, const DenseBox& slab, const Box& brick,
                         const Box& wanted, ByteSpan bytes, const Reshaped& stored);

// The lengths of a brick's coarse view, which keeps every frame.
inline Index coarse_count(const Index& count, uint64_t coarseness) {
  return grid_of(count, {1, coarseness, coarseness, coarseness});
}

// Safe from many threads. Of a brick, the values that are not wanted may be left as they were.
class BrickDecoder {
 public:
  BrickDecoder(Job& job, const Layout& layout, const DecodeIo& io)
      : job_(job), layout_(layout), io_(io) {}

  // The layout's region is wanted.
  void decode(Worker& worker, const SlabBatch& batch);

  enum class Result { kWhole, kCoarse, kLost };
  // One brick, on the CPU. If `coarseness` is above 1 and the brick has such a view that leaves out
  // what is `missing`, that lies densely at the start of its memory instead.
  Result decode_alone(Worker& worker, const DenseBox& brick, const Box& wanted, int coarseness,
                      const MissingValues& missing);

  [[nodiscard]] uint64_t fetched_bytes() const { return fetched_bytes_; }

 private:
  struct Place {
    const DenseBox& slab;
    Box brick;
    Box wanted;
  };

  // Nothing if it has put the values in place itself.
  std::optional<DecodeJob> fetch(Worker& worker, const Place& place, Bytes& storage);
  // False if the action met damage.
  template <class Action>
  bool mend_on_damage(Worker& worker, const Place& place, const Action& action);
  [[nodiscard]] std::optional<DecodeJob> job_for(ByteSpan bytes, const Place& place) const;
  [[nodiscard]] bool has_volumes_type(const BrickHeader& header) const;
  void check_stored_size(uint64_t size_bytes) const;
  void check_chunk_size(uint64_t size_bytes) const;
  void put_chunk(Worker& worker, ByteSpan chunk, const Place& place) const;
  void pad(Worker& worker, const Place& place) const;

  Job& job_;
  const Layout& layout_;
  const DecodeIo& io_;
  std::mutex damage_mutex_;
  std::atomic<uint64_t> fetched_bytes_ = 0;
};

}  // namespace cubelet::pipeline
