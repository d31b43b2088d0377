#include "pipeline/value_source.hpp"

#include "pipeline/work_shapes.hpp"

namespace cubelet::pipeline {
namespace {

// Each scan on a GPU ends in a wait, so they are few.
constexpr uint64_t kGpuScanBytes = uint64_t{1} << 30;
// A crew's shares are about this large, so that sending one costs little beside doing it. Even a
// small volume makes several.
constexpr uint64_t kShareValues = uint64_t{1} << 24;
constexpr uint64_t kFewestShares = 8;

// Passes on the bricks of batches that end in any order, in the order of their positions.
class Reorderer {
 public:
  explicit Reorderer(const Source::Take& take) : take_(take) {}

  void add(const Batch& batch, std::vector<Box> boxes, std::vector<EncodedBrick> bricks) {
    for (const EncodedBrick& brick : bricks) waiting_bytes_ += brick.bytes.size();
    std::unique_lock lock(mutex_);
    waiting_[batch.position] = {std::move(boxes), std::move(bricks), batch.next_position};
    // `next_` moves on only after a batch is passed on, which keeps other threads out meanwhile.
    while (auto node = waiting_.extract(next_)) {
      lock.unlock();
      Entry& entry = node.mapped();
      for (size_t i = 0; i < entry.bricks.size(); ++i) {
        waiting_bytes_ -= entry.bricks[i].bytes.size();
        take_(entry.boxes[i], std::move(entry.bricks[i]));
      }
      lock.lock();
      next_ = entry.next;
    }
  }

  [[nodiscard]] uint64_t waiting_bytes() const { return waiting_bytes_; }

 private:
  struct Entry {
    std::vector<Box> boxes;
    std::vector<EncodedBrick> bricks;
    Batch::Position next;
  };

  const Source::Take& take_;
  std::mutex mutex_;
  std::map<Batch::Position, Entry> waiting_;
  Batch::Position next_;
  std::atomic<uint64_t> waiting_bytes_ = 0;
};

}  // namespace

BrickSet::BrickSet(const Layout& layout)
    : brick_(layout.brick),
      grid_(layout.bricks(layout.whole)),
      brick_count_(grid_.size()),
      value_count_(layout.whole.size()) {}

bool BrickSet::has(const Box& part) const {
  return absent_.empty() || !absent_[grid_.ordinal_of(part.start)];
}

std::vector<Box> BrickSet::parts_of(const Box& box) const {
  if (absent_.empty()) return {box};
  const Grid cuts(box, brick_);
  std::vector<Box> parts;
  for (uint64_t i = 0; i < cuts.size(); ++i) {
    if (has(cuts[i])) parts.push_back(cuts[i]);
  }
  return parts.size() == cuts.size() ? std::vector{box} : parts;
}

BrickSet BrickSet::where(const std::function<bool(const Box&)>& keep) const {
  BrickSet result = *this;
  for (uint64_t i = 0; i < grid_.size(); ++i) {
    const Box brick = grid_[i];
    if (!has(brick) || keep(brick)) continue;
    result.absent_.resize(grid_.size());
    result.absent_[i] = true;
    result.brick_count_ -= 1;
    result.value_count_ -= brick.size();
  }
  return result;
}

Source::Source(Job& job, const Layout& layout, const EncodeIo& io)
    : job_(job), layout_(layout), bricks_(layout), io_(&io) {
  if (io.has_brick) bricks_ = bricks_.where(io.has_brick);
}

Source::Source(Job& job, const Layout& layout, const DenseBox& volume)
    : job_(job), layout_(layout), bricks_(layout), volume_(volume) {}

void Source::read(Worker& worker, const DenseBox& slab, const Box& part) const {
  worker.fill(slab, part, [&](const DenseBox& dense) {
    if (volume_) return copy_on_host(*volume_, dense);
    io_->read(dense.box, dense.data);
  });
}

void Source::hand_to_crew(const BrickSet& chosen, const Share& model, const PlanesOf& planes_of,
                          const Crew::Take& take) {
  if (chosen.brick_count() == 0) return;
  const uint64_t budget_bytes = std::min(host_slab_budget(job_.context().memory_bytes()),
                                         layout_.bytes(layout_.whole.size()) / kFewestShares);
  const Grid boxes(layout_.whole, choose_slab(layout_, budget_bytes, kShareValues));
  uint64_t next_box = 0;
  const auto next = [&]() -> std::optional<Share> {
    while (next_box < boxes.size()) {
      Share share = model;
      share.box = boxes[next_box++];
      const Grid bricks = layout_.bricks(share.box);
      for (uint64_t i = 0; i < bricks.size(); ++i) share.wanted.push_back(chosen.has(bricks[i]));
      if (std::ranges::count(share.wanted, 1) == 0) continue;
      if (planes_of) share.planes = planes_of(share.box);
      return share;
    }
    return std::nullopt;
  };
  io_->crew->run_pass(next, [&](const Share& share, ShareResult&& result) {
    take(share, std::move(result));
    job_.progress().advance(static_cast<double>(share.box.size()) /
                            static_cast<double>(layout_.whole.size()));
  });
}

Extremes Source::scan(const Fills* fills) {
  Extremes total;
  if (has_crew()) {
    Share model;
    model.work = fills != nullptr ? Share::Work::kScan : Share::Work::kRead;
    if (fills != nullptr) model.settings.fills = *fills;
    hand_to_crew(bricks_, model, {}, [&](const Share&, ShareResult&& result) {
      total = merge(layout_.type, total, result.extremes);
    });
    return total;
  }
  Context& context = job_.context();
  const uint64_t size_bytes = layout_.bytes(layout_.whole.size());
  std::optional<DenseBox> keep;
  if (!volume_ && size_bytes > 0 && size_bytes <= host_slab_budget(context.memory_bytes())) {
    kept_values_ = context.cpu().borrow_memory(size_bytes);
    keep = {kept_values_.get(), layout_.type, layout_.whole};
    job_.held_bytes += size_bytes;
  }

  std::mutex mutex;
  const auto scan_part = [&](Worker& worker, const DenseBox& slab, const Box& part) {
    const Grid volumes = volumes_of(part);
    for (uint64_t i = 0; fills != nullptr && i < volumes.size(); ++i) {
      const Extremes found = worker.scan(slab.view(volumes[i]), *fills);
      const std::lock_guard lock(mutex);
      total = merge(layout_.type, total, found);
    }
  };
  const bool on_gpu = job_.values_on_gpu();
  const Grid pieces = cut_pieces(layout_, layout_.whole, on_gpu ? kGpuScanBytes : kPieceBytes);
  const int thread_count =
      on_gpu ? std::min(context.threads(), kMaxGpuThreads)
             : max_transfers(layout_, context.memory_bytes() / 8 * 7 - job_.held_bytes,
                             context.threads_for(bricks_.brick_count()));
  run_tasks(job_, on_gpu ? job_.backend() : context.cpu(), thread_count, pieces.size(),
            [&](Worker& worker, uint64_t task) {
              for (const Box& part : bricks_.parts_of(pieces[task])) {
                const auto read_and_scan = [&](const DenseBox& dense) {
                  io_->read(dense.box, dense.data);
                  scan_part(worker, dense, part);
                };
                if (volume_) {
                  scan_part(worker, *volume_, part);
                } else if (keep) {
                  worker.fill(*keep, part, read_and_scan);
                } else {
                  worker.with_buffer(layout_.type, part, read_and_scan);
                }
              }
              job_.progress().advance(1.0 / static_cast<double>(pieces.size()));
            });
  if (keep) {
    volume_ = keep;
    layout_.source_chunk = {1, 1, 1, 1};
  }
  return total;
}

void Source::encode(const BrickSet& chosen, const EncodeSettings& settings,
                    const PlanesOf& planes_of, const Take& take) {
  if (has_crew()) {
    Share model;
    model.work = Share::Work::kEncode;
    model.settings = settings;
    return hand_to_crew(chosen, model, planes_of, [&](const Share& share, ShareResult&& result) {
      const Grid bricks = layout_.bricks(share.box);
      for (uint64_t i = 0, taken = 0; i < bricks.size(); ++i) {
        if (share.wanted[i] != 0) take(bricks[i], std::move(result.bricks.at(taken++)));
      }
    });
  }
  Reorderer reorderer(take);
  Pass(job_, layout_, volume_ ? &*volume_ : nullptr)
      .read_then_code(
          [&](Worker& worker, const DenseBox& slab, const Box& piece) {
            for (const Box& part : chosen.parts_of(piece)) read(worker, slab, part);
          },
          [&](Worker& worker, const Batch& batch) {
            std::vector<Box> boxes;
            std::vector<EncodeJob> jobs;
            for (const Box& brick : batch.bricks) {
              if (!chosen.has(brick)) continue;
              boxes.push_back(brick);
              jobs.push_back(batch.slab.encode_job(brick));
            }
            std::vector<std::vector<PlaneBound>> planes(planes_of ? boxes.size() : 0);
            for (size_t i = 0; i < planes.size(); ++i) {
              jobs[i].planes = planes[i] = planes_of(boxes[i]);
            }
            reorderer.add(batch, std::move(boxes), worker.encode(jobs, settings));
          },
          [&] { return reorderer.waiting_bytes() > job_.context().memory_bytes() / 16; });
}

}  // namespace cubelet::pipeline
