#include "pipeline/volume_decoder.hpp"

#include "pipeline/brick_decoder.hpp"

namespace cubelet::pipeline {

uint64_t decode_volume(Job& job, const Layout& layout, const DecodeIo& io, const DenseBox* volume) {
  BrickDecoder decoder(job, layout, io);
  const Worker::HostAction write = [&](const DenseBox& dense) {
    if (volume != nullptr) return copy_on_host(dense, *volume);
    io.write(dense.box, dense.data);
  };
  Pass::Transfer drain;
  if (volume != nullptr || io.write) {
    drain = [&](Worker& worker, const DenseBox& slab, const Box& piece) {
      worker.drain(slab, piece, write);
    };
  }
  job.progress().begin_pass(1);
  Pass(job, layout, volume)
      .code_then_write(
          [&](Worker& worker, const SlabBatch& batch) { decoder.decode(worker, batch); }, drain);
  return decoder.fetched_bytes();
}

bool decode_in_one_call(Job& job, const Layout& layout, const DenseBox& volume,
                        const std::function<ByteSpan(uint64_t ordinal)>& brick) {
  const Grid all = layout.bricks(layout.whole);
  const Grid touched = layout.bricks(layout.cover());
  std::vector<DecodeJob> jobs;
  jobs.reserve(touched.size());
  for (uint64_t i = 0, count = touched.size(); i < count; ++i) {
    const Box box = touched[i];
    jobs.push_back(decode_job_for(layout, volume, box, box.meet(layout.region),
                                  brick(all.ordinal_of(box.start)),
                                  reshape(layout.chunk.shape, shape_of(box.count))));
  }
  Worker(job, job.backend()).decode(jobs);
  return std::ranges::none_of(jobs, [](const DecodeJob& one) { return bool{one.fault}; });
}

}  // namespace cubelet::pipeline
