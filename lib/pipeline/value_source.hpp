// The values to be encoded: in the caller's memory, or behind its callbacks.
#pragma once

#include "guards/profiler.hpp"
#include "pipeline/worker.hpp"
#include "pipeline/worker_pool.hpp"

namespace cubelet::pipeline {

// Some of a layout's bricks.
class BrickSet {
 public:
  explicit BrickSet(const Layout& layout);  // all of them

  [[nodiscard]] uint64_t brick_count() const { return brick_count_; }
  [[nodiscard]] uint64_t value_count() const { return value_count_; }
  // `part` lies within one brick.
  [[nodiscard]] bool has(const Box& part) const;
  // The parts of a box that lie in these bricks: the box itself if all of it does.
  [[nodiscard]] std::vector<Box> parts_of(const Box& box) const;
  // `keep` is asked about each of these bricks once, in order.
  [[nodiscard]] BrickSet where(const std::function<bool(const Box&)>& keep) const;

 private:
  Index brick_;
  Grid grid_;
  std::vector<bool> absent_;  // empty if none is
  uint64_t brick_count_;
  uint64_t value_count_;
};

class Source {
 public:
  // The layout's corner lies at `origin` among the fold's axes. `array` must outlive this.
  Source(Job& job, const Layout& layout, const ArraySource& array, const Index& origin = {});

  [[nodiscard]] Job& job() const { return job_; }
  [[nodiscard]] const ArraySource& array() const { return array_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const BrickSet& bricks() const { return bricks_; }
  [[nodiscard]] bool is_in_memory() const { return volume_.has_value(); }

  // For values that all lie in the memory of the host or the job's GPU, and need no reading.
  void find_in(const DenseBox& volume) { volume_ = volume; }
  void keep_only(const std::function<bool(const Box&)>& keep) { bricks_ = bricks_.where(keep); }

  // A pass for a profile alone. It keeps the values for later passes if they fit in a slab or in a
  // quarter of what the GPU has free: on the job's GPU, if that has started, or else on the host.
  void scan(Profiler& profiler);
  [[nodiscard]] ScatteredRuns runs_of(Probe& probe) const;
  // Fills a probe of values that lie on a GPU. False if that has run out of memory.
  bool gather(Probe& probe);
  // Has the passes that encode feed a profiler too, until this comes again with none. They stop
  // once `doubts` is true, which they ask from many threads.
  void watch(Profiler* profiler, std::function<bool()> doubts = {});

  // A pass that hands `take` each chosen brick: one call at a time, in an order that threads do
  // not change. `planes_of` may be empty.
  using Take = std::function<void(const Box& brick, EncodedBrick&&)>;
  using PlanesOf = std::function<std::vector<PlaneBound>(const Box&)>;
  void encode(const BrickSet& chosen, const EncodeSettings& settings, const PlanesOf& planes_of,
              const Take& take);

  // Such passes then tell it what waits for `take`. It must outlive them.
  void announce_to(BrickSink& sink) { sink_ = &sink; }

  // Of the last such pass.
  [[nodiscard]] const std::vector<BrickRange>& brick_ranges() const { return brick_ranges_; }

  // Passes then leave the rest of their work undone, until `watch` comes again.
  void stop() { is_stopped_ = true; }
  [[nodiscard]] bool is_stopped() const { return is_stopped_; }
  [[nodiscard]] bool has_met_doubt() const { return has_met_doubt_; }

 private:
  // Reads a box into dense memory, unless it is there already, and shows it to `profiler`.
  void look_at(const DenseBox& dense, const Box& part, bool reads, Profiler* profiler);
  bool scan_on_gpu(Profiler& profiler);
  // False if the backend has no room for all the values.
  bool make_room_to_keep(Backend& backend);
  // Every item is like `model`, but for its box.
  void hand_to_pool(const BrickSet& chosen, BoxWork model, Profiler* profiler,
                    const PlanesOf& planes_of, const Take& take);

  Job& job_;
  Layout layout_;
  const ArraySource& array_;
  Index origin_;
  BrickSet bricks_;
  std::optional<DenseBox> volume_;
  DeviceMemory kept_values_;
  BrickSink* sink_ = nullptr;
  Profiler* watcher_ = nullptr;
  std::function<bool()> doubts_;
  std::vector<BrickRange> brick_ranges_;
  std::atomic<bool> is_stopped_ = false;
  std::atomic<bool> has_met_doubt_ = false;
};

}  // namespace cubelet::pipeline
