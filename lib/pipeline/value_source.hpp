// The values to be encoded: in the caller's memory, or behind its callbacks.
#pragma once

#include "pipeline/crew.hpp"
#include "pipeline/pass.hpp"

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
  Source(Job& job, const Layout& layout, const EncodeIo& io);
  Source(Job& job, const Layout& layout, const DenseBox& volume);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const BrickSet& bricks() const { return bricks_; }

  // A pass that finds the range. It keeps the values for later passes if they fit in memory, and
  // leaves the GPU alone unless they are there already, so that CUDA starts meanwhile.
  // Without `fills`, it only reads the values.
  Extremes scan(const Fills* fills);

  // A pass that hands `take` each chosen brick: one call at a time, in an order that threads do
  // not change. `planes_of` may be empty.
  using Take = std::function<void(const Box& brick, EncodedBrick&&)>;
  using PlanesOf = std::function<std::vector<PlaneBound>(const Box&)>;
  void encode(const BrickSet& chosen, const EncodeSettings& settings, const PlanesOf& planes_of,
              const Take& take);

 private:
  void read(Worker& worker, const DenseBox& slab, const Box& part) const;
  [[nodiscard]] bool has_crew() const { return io_ != nullptr && io_->crew != nullptr; }
  // Every share is like `model`, but for its box.
  void hand_to_crew(const BrickSet& chosen, const Share& model, const PlanesOf& planes_of,
                    const Crew::Take& take);

  Job& job_;
  Layout layout_;
  BrickSet bricks_;
  const EncodeIo* io_ = nullptr;
  std::optional<DenseBox> volume_;
  DeviceMemory kept_values_;
};

}  // namespace cubelet::pipeline
