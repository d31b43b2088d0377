#include "pipeline/value_source.hpp"

#include <deque>
#include <map>
#include <numeric>
#include <utility>

#include "base/wire.hpp"
#include "pipeline/bricks/work_shapes.hpp"
#include "pipeline/pass.hpp"

namespace cubelet::pipeline {
namespace {

// A worker pool's boxes are about this large, so that sending one costs little beside doing it.
// Even a small volume makes several.
constexpr uint64_t kBoxValues = uint64_t{1} << 24;
constexpr uint64_t kFewestBoxes = 8;

// Passes on the bricks of batches that end in any order, in the order of their positions.
class Reorderer final : public Outbox {
 public:
  Reorderer(const Source::Take& take, uint64_t most_bytes) : take_(take), most_bytes_(most_bytes) {}

  void add(const SlabBatch& batch, std::vector<Box> boxes, std::vector<EncodedBrick> bricks) {
    for (const EncodedBrick& brick : bricks) waiting_bytes_ += brick.bytes.size();
    const std::lock_guard lock(mutex_);
    waiting_[batch.position] = {std::move(boxes), std::move(bricks), batch.next_position};
  }

  bool send_one() override {
    std::unique_lock lock(mutex_);
    // `next_` moves on only after a batch is passed on, which keeps other threads out meanwhile.
    auto node = waiting_.extract(next_);
    if (!node) return false;
    lock.unlock();
    Entry& entry = node.mapped();
    for (size_t i = 0; i < entry.bricks.size(); ++i) {
      waiting_bytes_ -= entry.bricks[i].bytes.size();
      take_(entry.boxes[i], std::move(entry.bricks[i]));
    }
    lock.lock();
    next_ = entry.next;
    return true;
  }

  [[nodiscard]] uint64_t waiting_bytes() const { return waiting_bytes_; }
  [[nodiscard]] bool is_full() const override { return waiting_bytes_ > most_bytes_; }

 private:
  struct Entry {
    std::vector<Box> boxes;
    std::vector<EncodedBrick> bricks;
    SlabBatch::Position next;
  };

  const Source::Take& take_;
  uint64_t most_bytes_;
  std::mutex mutex_;
  std::map<SlabBatch::Position, Entry> waiting_;
  SlabBatch::Position next_;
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

Source::Source(Job& job, const Layout& layout, const ArraySource& array, const Index& origin)
    : job_(job), layout_(layout), array_(array), origin_(origin), bricks_(layout) {}

void Source::watch(Profiler* profiler, std::function<bool()> doubts) {
  watcher_ = profiler;
  doubts_ = std::move(doubts);
  is_stopped_ = false;
}

void Source::look_at(const DenseBox& dense, const Box& part, bool reads, Profiler* profiler) {
  Box place = part;
  for (int axis = 0; axis < kRank; ++axis) place.start[axis] += origin_[axis];
  for (const auto& [slab, values] : array_.fold.pieces(place, dense.strided(part))) {
    if (reads) array_.values.read(slab, values);
    if (profiler != nullptr) profiler->add(slab, values);
  }
  if (doubts_ && doubts_()) is_stopped_ = has_met_doubt_ = true;
}

void Source::hand_to_pool(const BrickSet& chosen, BoxWork model, Profiler* profiler,
                          const PlanesOf& planes_of, const Take& take) {
  if (chosen.brick_count() == 0) return;
  if (profiler != nullptr) model.terms = profiler->terms();
  model.layout.pad_bits = array_.pad_bits;
  const uint64_t budget_bytes = std::min(host_slab_budget(job_.context().memory_bytes()),
                                         layout_.bytes(layout_.whole.size()) / kFewestBoxes);
  const Grid boxes(layout_.whole, choose_slab(layout_, budget_bytes, kBoxValues));
  uint64_t next_box = 0;
  std::deque<Box> unanswered;
  const auto next = [&]() -> std::optional<Bytes> {
    while (next_box < boxes.size() && !is_stopped_) {
      BoxWork work = model;
      work.box = boxes[next_box++];
      const Grid bricks = layout_.bricks(work.box);
      for (uint64_t i = 0; i < bricks.size(); ++i) work.wanted.push_back(chosen.has(bricks[i]));
      if (std::ranges::count(work.wanted, 1) == 0) continue;
      if (planes_of) work.planes = planes_of(work.box);
      unanswered.push_back(work.box);
      return to_wire(work);
    }
    return std::nullopt;
  };
  array_.workers->run_pass(next, [&](ByteSpan bytes) {
    auto result = WireReader(bytes).take<BoxResult>();
    const Grid bricks = layout_.bricks(unanswered.at(0));
    job_.progress().advance(static_cast<double>(unanswered[0].size()) /
                            static_cast<double>(layout_.whole.size()));
    unanswered.pop_front();
    job_.credit_elsewhere(result.device, result.note);
    if (profiler != nullptr) profiler->add_findings(result.findings);
    if (doubts_ && doubts_()) is_stopped_ = has_met_doubt_ = true;
    for (uint64_t i = 0, taken = 0; take && i < bricks.size() && !is_stopped_; ++i) {
      if (chosen.has(bricks[i])) take(bricks[i], std::move(result.bricks.at(taken++)));
    }
  });
}

ScatteredRuns Source::runs_of(Probe& probe) const {
  const ProbePlaces& places = probe.places;
  const Dims codec_pitch = volume_->strided(layout_.whole).pitch_bytes;
  Dims pitch_bytes(places.shape().size());
  for (size_t role = 0; role < kRank; ++role) {
    if (const auto axis = array_.fold.axis_of(role)) pitch_bytes[*axis] = codec_pitch[role];
  }
  ScatteredRuns runs{volume_->data,       {},
                     places.run_length(), pitch_bytes[places.run_axis()],
                     size_of(probe.type), probe.values.data()};
  runs.offset_bytes.reserve(places.run_count());
  for (size_t run = 0; run < places.run_count(); ++run) {
    const std::span<const uint64_t> corner = places.corner(run);
    runs.offset_bytes.push_back(
        std::inner_product(corner.begin(), corner.end(), pitch_bytes.begin(), uint64_t{0}));
  }
  return runs;
}

bool Source::gather(Probe& probe) {
  return probe.places.run_count() == 0 || fits_device(job_.may_use_cpu(), [&] {
           job_.borrow_coder(job_.backend())->gather(runs_of(probe));
           std::ranges::fill(probe.seen, 1);
         });
}

bool Source::scan_on_gpu(Profiler& profiler) {
  const Index& count = layout_.whole.count;
  const EncodeJob all = volume_->encode_job(layout_.whole);
  const KeyScan whole{all.values.data,
                      layout_.type,
                      {count[0], count[1], count[2], count[3]},
                      {all.frame_pitch, all.values.plane_pitch, all.values.row_pitch}};
  return profiler.add_probe(std::bind_front(&Source::gather, this)) &&
         fits_device(job_.may_use_cpu(),
                     [&] { profiler.add(*job_.borrow_coder(job_.backend()), whole, array_.fold); });
}

bool Source::make_room_to_keep(Backend& backend) {
  const uint64_t size_bytes = layout_.bytes(layout_.whole.size());
  Device& device = backend.device();
  const bool is_slab = size_bytes <= host_slab_budget(job_.context().memory_bytes());
  if (!is_slab && (!device.is_gpu() || size_bytes > device.free_bytes() / 4)) return false;
  if (!device.is_gpu()) job_.held_bytes += size_bytes;
  return fits_device(true, [&] {
    // Once the values are on a GPU, the job cannot leave it for want of a coder.
    if (device.is_gpu()) job_.borrow_coder(backend);
    kept_values_ =
        is_slab ? backend.borrow_memory(size_bytes) : device.allocate_scratch(size_bytes);
  });
}

void Source::scan(Profiler& profiler) {
  const Fold& fold = array_.fold;
  if (layout_.whole.empty()) return;
  if (array_.workers != nullptr) {
    return hand_to_pool(bricks_, {fold.chunk(), fold.layout(array_.values.chunk())}, &profiler, {},
                        {});
  }
  // Values that were read may have more axes than a GPU's scan knows of, and bricks left out.
  if (job_.values_on_gpu() && !job_.keeps_values() && scan_on_gpu(profiler)) return;

  Context& context = job_.context();
  const Grid pieces = cut_pieces(layout_, layout_.whole, kPieceBytes);
  std::vector<uint8_t> is_seen(pieces.size());
  // Calls bring(worker, part, look) for the parts of each piece that is_wanted(piece).
  const auto sweep = [&](Backend& backend, const auto& is_wanted, const auto& bring) {
    const int thread_count =
        max_readers(layout_.source_chunk_bytes(), context.memory_bytes(), job_.held_bytes,
                    std::min(context.threads_for(bricks_.brick_count()),
                             backend.device().is_gpu() ? kMaxGpuThreads : INT32_MAX));
    run_tasks(job_, backend, thread_count, pieces.size(), [&](Worker& worker, uint64_t task) {
      if (!is_wanted(task)) return;
      const bool is_new = std::exchange(is_seen[task], 1) == 0;
      for (const Box& part : bricks_.parts_of(pieces[task])) {
        bring(worker, part, [&](const DenseBox& dense) {
          look_at(dense, part, !volume_, is_new ? &profiler : nullptr);
        });
      }
      if (is_new) job_.progress().advance(1.0 / static_cast<double>(pieces.size()));
    });
  };
  const auto all = [](uint64_t) { return true; };
  const auto pass_through = [&](Worker& worker, const Box& part, const Worker::HostAction& look) {
    if (job_.values_on_gpu()) return worker.drain(*volume_, part, look);
    volume_ ? look(*volume_) : worker.with_buffer(layout_.type, part, look);
  };
  const auto keep_on = [&](Backend& backend) {
    if (!make_room_to_keep(backend)) return false;
    const DenseBox kept{kept_values_.get(), layout_.type, layout_.whole};
    sweep(backend, all, [&](Worker& worker, const Box& part, const Worker::HostAction& look) {
      worker.fill(kept, part, look);
    });
    volume_ = kept;
    layout_.source_chunk = {1, 1, 1, 1};
    return true;
  };
  if (volume_)
    return sweep(job_.values_on_gpu() ? job_.backend() : context.cpu(), all, pass_through);
  const auto keep_on_gpu = [&] {
    if (!job_.backend().device().is_gpu() || !keep_on(job_.backend())) return false;
    job_.keep_on_gpu();
    return true;
  };
  if ((!job_.awaits_gpu() && keep_on_gpu()) || keep_on(context.cpu())) return;

  // What is read while CUDA starts must be read again to be kept, which pays while much is left.
  sweep(
      context.cpu(), [&](uint64_t) { return job_.awaits_gpu(); }, pass_through);
  const auto left = static_cast<uint64_t>(std::ranges::count(is_seen, 0));
  if (4 * left >= pieces.size() && keep_on_gpu()) return;
  sweep(
      context.cpu(), [&](uint64_t task) { return is_seen[task] == 0; }, pass_through);
}

void Source::encode(const BrickSet& chosen, const EncodeSettings& settings,
                    const PlanesOf& planes_of, const Take& take) {
  if (array_.workers != nullptr) {
    const Fold& fold = array_.fold;
    return hand_to_pool(chosen, {fold.chunk(), fold.layout(array_.values.chunk()), {}, settings},
                        watcher_, planes_of, take);
  }
  brick_ranges_.clear();
  const Take take_with_range = [&](const Box& box, EncodedBrick&& brick) {
    if (job_.values_on_gpu()) brick_ranges_.push_back(brick.range);
    take(box, std::move(brick));
  };
  Reorderer reorderer(take_with_range, job_.context().memory_bytes() / 16);
  Pass(job_, layout_, volume_ ? &*volume_ : nullptr)
      .read_then_code(
          [&](Worker& worker, const DenseBox& slab, const Box& piece) {
            for (const Box& part : chosen.parts_of(piece)) {
              if (is_stopped_) return;
              worker.fill(slab, part, [&](const DenseBox& dense) {
                volume_ ? copy_on_host(*volume_, dense) : look_at(dense, part, true, watcher_);
              });
            }
          },
          [&](Worker& worker, const SlabBatch& batch) {
            if (is_stopped_) return;
            std::vector<Box> boxes;
            std::vector<EncodeJob> jobs;
            boxes.reserve(batch.bricks.size());
            jobs.reserve(batch.bricks.size());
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
            if (sink_ != nullptr) sink_->expect(reorderer.waiting_bytes());
          },
          reorderer);
}

}  // namespace cubelet::pipeline
