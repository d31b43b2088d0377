// --verify and --remove: reports each file once its proof is complete and its input's fate is
// known.
#pragma once

#include "app/archive/settlement.hpp"
#include "app/commands/batch.hpp"

namespace cubelet::app {

// A report waits for the files that are linked with its input.
class Settler {
 public:
  Settler(Settlement settlement, bool removes, FileBatch& batch)
      : batch_(batch), settlement_(std::move(settlement)), removes_(removes) {}

  // Comes for each job, in order.
  void finish(Finished finished);
  // For a batch that ends early: the inputs that are still in doubt stay.
  void report_the_rest();

 private:
  struct Waiting {
    Finished finished;
    bool decided = false;
  };

  void apply(const Settlement::Verdict& verdict, Finished& finished) const;

  FileBatch& batch_;
  Settlement settlement_;
  bool removes_;
  size_t finished_count_ = 0;
  std::map<size_t, Waiting> waiting_;
};

}  // namespace cubelet::app
