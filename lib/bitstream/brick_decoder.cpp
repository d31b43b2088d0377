#include "bitstream/brick_decoder.hpp"

#include "bitstream/verbatim.hpp"

namespace cubelet {

void BrickDecoder::decode(std::span<DecodeJob> jobs) {
  pieces_.set_size(0);
  pieces_.allocate(0);  // so that its slack exists
  for (const bool wide : {false, true}) {
    queues_[wide].batch.reset(wide);
    queues_[wide].codes.clear();
  }
  for (DecodeJob& job : jobs) {
    const size_t before = pieces_.size();
    try {
      read(job);
    } catch (const Error& error) {
      if (error.fault() != Fault::kDamaged && error.fault() != Fault::kNewerFormat) throw;
      job.fault = std::current_exception();
      pieces_.set_size(before);
    }
  }
  for (const Queue& queue : queues_) {
    if (queue.codes.empty()) continue;
    engine_.decode(queue.batch, queue.codes, pieces_.bytes());
  }
}

void BrickDecoder::read(const DecodeJob& job) {
  OpenBrick brick = open_brick(job.brick);
  const View& target = job.target;
  require(!brick.header.shapeless && brick.header.type == target.type &&
              brick.header.shape == target.shape,
          "its type or shape is not the volume's");
  if (brick.body == Body::kVerbatim) {
    Bytes values =
        get_verbatim(brick.rest, target.shape.count() * size_of(target.type), reader_.sections());
    engine_.copy(dense_view(values.data(), target.type, target.shape), target);
    return;
  }
  const BlockGrid grid(target.shape);
  codes_.assign(grid.count(), {});
  BrickCode code{{}, {}, codes_};
  reader_.get(brick, code, pieces_);

  auto& [batch, queued] = queues_[code.map.wide];
  BatchBases bases(batch, grid, code.rotations);
  for (int64_t i = 0; i < grid.count(); ++i) {
    BlockJob& block = batch.jobs.emplace_back();
    block.values = grid.block(target, i);
    block.map_index = static_cast<int>(batch.maps.size());
    if (codes_[i].header.mode == Mode::kBasis) bases.assign(block);
  }
  batch.maps.push_back(code.map);
  queued.insert(queued.end(), codes_.begin(), codes_.end());
}

}  // namespace cubelet
