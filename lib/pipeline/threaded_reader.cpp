#include "pipeline/threaded_reader.hpp"

#include "pipeline/sweep.hpp"

namespace cubelet::pipeline {

void ThreadedReader::read(const Slab& slab, const Strided& to) {
  constexpr uint64_t kBytesForEachThread = 4 * kPieceBytes;
  const Dims cell = grain();
  const uint64_t cell_bytes = product(cell, size_of(type_));
  const uint64_t touched_bytes = GridOf<Dims>(slab, cell).size() * cell_bytes;
  const int thread_count = max_transfers(cell_bytes, context_.memory_bytes() / 2,
                                         context_.threads_for(touched_bytes / kBytesForEachThread));
  if (thread_count == 1 || touched_bytes < 2 * kBytesForEachThread) return values_.read(slab, to);
  const GridOf<Dims> parts(slab, tile_shape(slab.count, cell, kPieceBytes / size_of(type_)));
  Job job(context_, 0, nullptr);
  run_tasks(job, context_.cpu(), thread_count, parts.size(),
            [&](Worker&, uint64_t i) { values_.read(parts[i], to.at(parts[i], slab.start)); });
}

}  // namespace cubelet::pipeline
