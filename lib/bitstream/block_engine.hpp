// What a back end does with blocks. All that concerns whole bricks is common to the back ends.
#pragma once

#include <tuple>

#include "bitstream/coder.hpp"
#include "bitstream/v1/side_info.hpp"
#include "core/gram.hpp"
#include "core/survey.hpp"

namespace cubelet {

// Blocks of one precision, from one brick or from several.
struct Batch {
  bool wide = false;
  std::vector<ValueMap> maps;
  std::tuple<std::vector<Basis<float>>, std::vector<Basis<double>>> bases;
  std::vector<BlockJob> jobs;

  template <class Real>
  [[nodiscard]] const std::vector<Basis<Real>>& bases_of() const {
    return std::get<std::vector<Basis<Real>>>(bases);
  }

  // Calls `action` with a float or a double.
  template <class Action>
  auto with_real(Action action) const {
    return wide ? action(double{}) : action(float{});
  }

  void reset(bool is_wide) {
    wide = is_wide;
    maps.clear();
    jobs.clear();
    std::apply([](auto&... tables) { (tables.clear(), ...); }, bases);
  }

  // Returns its index.
  int add_basis(int order, const Rotation& rotation) {
    return with_real([&]<class Real>(Real) {
      auto& table = std::get<std::vector<Basis<Real>>>(bases);
      build_basis(order, rotation, table.emplace_back());
      return static_cast<int>(table.size()) - 1;
    });
  }
};

// Adds a brick's bases to a batch as its blocks need them.
class BatchBases {
 public:
  BatchBases(Batch& batch, const BlockGrid& grid, const Rotations& rotations)
      : batch_(batch), grid_(grid), rotations_(rotations) {
    index_.fill(-1);
  }

  void assign(BlockJob& job) {
    for (int axis = 0; axis < 3; ++axis) {
      const int slot = BlockGrid::basis_slot(axis, job.values.shape);
      if (index_[slot] < 0) {
        index_[slot] = batch_.add_basis(grid_.basis_order(slot), rotations_[slot]);
      }
      job.basis_index[axis] = index_[slot];
    }
  }

 private:
  Batch& batch_;
  const BlockGrid& grid_;
  const Rotations& rotations_;
  std::array<int, BlockGrid::kBases> index_{};
};

struct CodedBlocks {
  std::span<const BlockCode> codes;  // one for each job
  const std::byte* pieces = nullptr;
};

// Results last until the next call. Views are in the device's memory; all else is in the host's.
class BlockEngine {
 public:
  BlockEngine() = default;
  BlockEngine(const BlockEngine&) = delete;
  BlockEngine& operator=(const BlockEngine&) = delete;
  virtual ~BlockEngine() = default;

  virtual std::span<const BlockSurvey> survey(std::span<const View> blocks,
                                              const MissingRule& rule) = 0;
  virtual std::span<const KeyRange> keys_between(std::span<const View> blocks,
                                                 const MissingRule& rule, KeyRange outer) = 0;
  // Job j adds, for each axis a, to Gram number targets[3 * j + a]; in the order of the jobs.
  virtual std::span<const Gram> sample(const Batch& batch, std::span<const int> targets,
                                       int gram_count) = 0;
  virtual CodedBlocks encode(const Batch& batch) = 0;
  // Arena::kSlack bytes past the end of `pieces` can be read.
  virtual void decode(const Batch& batch, std::span<const BlockCode> codes, ByteSpan pieces) = 0;

  // As for a Coder.
  virtual std::span<std::byte> staging(size_t size_bytes) = 0;
  virtual void copy(const View& from, const View& to) = 0;
};

// The blocks of a volume of float32 or float64, with DCT bases.
inline Batch stage_batch(const View& values) {
  Batch batch;
  batch.reset(values.type == Type::kF64);
  const BlockGrid grid(values.shape);
  const Rotations none;
  BatchBases bases(batch, grid, none);
  for (int64_t i = 0; i < grid.count(); ++i) {
    batch.jobs.emplace_back().values = grid.block(values, i);
    bases.assign(batch.jobs.back());
  }
  return batch;
}

std::unique_ptr<Coder> make_coder(std::unique_ptr<BlockEngine> engine);

}  // namespace cubelet
