// --remove: deletes each input once its output is proved and no link needs it.
#pragma once

#include "app/batch.hpp"
#include "formats/archive/removal.hpp"

namespace cubelet::app {

// A report waits for the fate of its input, and so for the files that are linked with that.
class Remover {
 public:
  // Opens every input, those of other shards too, to learn of its links.
  Remover(const Arguments& arguments, const JobList& list, Batch& batch);

  // Comes for each job, in order.
  void finish(Finished finished);
  // For a batch that ends early: the inputs that are still in doubt stay.
  void report_the_rest();

 private:
  struct Waiting {
    Finished finished;
    bool decided = false;
  };

  Batch& batch_;
  formats::Removal removal_;
  size_t finished_count_ = 0;
  std::map<size_t, Waiting> waiting_;
};

}  // namespace cubelet::app
