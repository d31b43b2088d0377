#include "pipeline/crew.hpp"

#include "pipeline/value_source.hpp"

namespace cubelet::pipeline {

// The box is coded as a volume of its own, so the cost does not grow with the whole.
std::pair<ShareResult, CodecReport> do_share(Context& context, const BrickLayout& layout,
                                             const Share& share, const MoveValues& read) {
  const Box& box = share.box;
  const Layout whole = checked_layout(layout, &box);
  BrickLayout own = layout;
  own.shape = box.count;
  const Layout part = checked_layout(own);
  const Grid bricks = part.bricks(part.whole);
  check_argument(whole.cover() == box && share.wanted.size() == bricks.size() &&
                     (share.planes.empty() || share.planes.size() == box.count[0] * box.count[1]),
                 "the task does not fit the volume's bricks");

  EncodeIo io;
  io.read = [&](Box piece, std::byte* values) {
    for (int axis = 0; axis < kRank; ++axis) piece.start[axis] += box.start[axis];
    read(piece, values);
  };
  io.has_brick = [&](const Box& brick) {
    return share.wanted[bricks.ordinal_of(brick.start)] != 0;
  };
  const bool encodes = share.work == Share::Work::kEncode;
  Job job(context, encodes ? whole.whole.size() : 0, nullptr);
  Source source(job, part, io);
  ShareResult result;
  if (!encodes) {
    result.extremes =
        source.scan(share.work == Share::Work::kScan ? &share.settings.fills : nullptr);
    return {std::move(result), CodecReport{}};
  }

  const auto planes_of = [&](const Box& brick) {
    std::vector<PlaneBound> planes;
    for (uint64_t frame = brick.start[0]; frame < brick.start[0] + brick.count[0]; ++frame) {
      const PlaneBound* first = &share.planes[frame * box.count[1] + brick.start[1]];
      planes.insert(planes.end(), first, first + brick.count[1]);
    }
    return planes;
  };
  std::map<Index, EncodedBrick> by_corner;
  source.encode(
      source.bricks(), share.settings, share.planes.empty() ? Source::PlanesOf() : planes_of,
      [&](const Box& brick, EncodedBrick&& coded) { by_corner[brick.start] = std::move(coded); });
  for (auto& [corner, coded] : by_corner) result.bricks.push_back(std::move(coded));
  return {std::move(result), job.finish({})};
}

}  // namespace cubelet::pipeline
