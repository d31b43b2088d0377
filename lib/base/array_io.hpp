// Where an array's values come from, and where its bricks go.
#pragma once

#include "base/array.hpp"
#include "base/bytes.hpp"
#include "base/fold.hpp"

namespace cubelet {

struct Decision;

// Other processes, which each read and code some bricks. Doing a work item changes nothing, so it
// may be done twice.
class WorkerPool {
 public:
  virtual ~WorkerPool() = default;

  // Calls both on this thread. `next` gives nothing once the pass has no more items, and `take`
  // gets the results in the order of their items.
  virtual void run_pass(const std::function<std::optional<Bytes>()>& next,
                        const std::function<void(ByteSpan result)>& take) = 0;
};

struct ArraySource {
  ArrayReader& values;
  Fold fold;
  uint64_t pad_bits = 0;          // what a reader of whole bricks sees past the array's edge
  WorkerPool* workers = nullptr;  // with it, only samples are read here
  Progress progress{};
};

// Gets one call at a time, but for `expect`.
class BrickSink {
 public:
  virtual ~BrickSink() = default;

  // Comes before the bricks. If it comes again, those that came before are to be dropped.
  virtual void begin(const Decision& /*decision*/) {}
  // Takes each brick once, in an order that threads do not change. False gives the array up.
  virtual bool put(const Dims& corner, Bytes&& brick) = 0;
  // So many bytes of bricks wait for their turn, and may be put. It comes from the threads that
  // made them, at any time, so that they can get room ready while one thread writes.
  virtual void expect(uint64_t /*size_bytes*/) {}

  // If not, the work takes more passes, so that `begin` comes once.
  [[nodiscard]] virtual bool can_begin_again() const { return true; }
  // What it adds to the bricks. That counts toward a ratio.
  [[nodiscard]] virtual uint64_t overhead_bytes() const { return 0; }
};

struct DiscardingSink final : BrickSink {
  bool put(const Dims&, Bytes&&) override { return true; }
};

}  // namespace cubelet
