#include "pipeline/worker_pool.hpp"

#include <map>

#include "pipeline/value_source.hpp"

namespace cubelet::pipeline {

// The box is coded as a volume of its own, so the cost does not grow with the whole.
BoxResult do_box_work(Context& context, const BoxWork& work, ArrayReader& values, Element element,
                      const Dims& shape) {
  const Box& box = work.box;
  const Layout whole = checked_layout(work.layout, &box);
  BrickLayout own = work.layout;
  own.shape = box.count;
  const Layout part = checked_layout(own);
  const Grid bricks = part.bricks(part.whole);
  check_argument(whole.cover() == box && work.wanted.size() == bricks.size() &&
                     work.chunk.lengths.size() == shape.size() &&
                     (work.planes.empty() || work.planes.size() == box.count[0] * box.count[1]),
                 "the task does not fit the volume's bricks");
  Job job(context, work.settings ? whole.whole.size() : 0, nullptr);
  const ArraySource array{values, Fold(element, shape, work.chunk)};
  Source source(job, part, array, box.start);
  source.keep_only(
      [&](const Box& brick) { return work.wanted[bricks.ordinal_of(brick.start)] != 0; });
  std::optional<Profiler> profiler;
  if (work.terms) profiler.emplace(element.type, shape, *work.terms);
  if (!work.settings) {
    source.scan(profiler.value());
    return {profiler->findings(), {}, {}, {}};
  }
  const auto planes_of = [&](const Box& brick) {
    std::vector<PlaneBound> planes;
    for (uint64_t frame = brick.start[0]; frame < brick.start[0] + brick.count[0]; ++frame) {
      const PlaneBound* first = &work.planes[frame * box.count[1] + brick.start[1]];
      planes.insert(planes.end(), first, first + brick.count[1]);
    }
    return planes;
  };
  std::map<Index, EncodedBrick> by_corner;
  source.watch(profiler ? &*profiler : nullptr);
  source.encode(
      source.bricks(), *work.settings, work.planes.empty() ? Source::PlanesOf() : planes_of,
      [&](const Box& brick, EncodedBrick&& coded) { by_corner[brick.start] = std::move(coded); });
  const CodecReport report = job.finish({});
  BoxResult result{profiler ? profiler->findings() : Bytes{}, {}, report.device, report.note};
  for (auto& [corner, coded] : by_corner) result.bricks.push_back(std::move(coded));
  return result;
}

}  // namespace cubelet::pipeline
