#include "pipeline/arrays/array_parts.hpp"

#include <fmt/format.h>

#include "base/buffer.hpp"
#include "pipeline/arrays/array_coding.hpp"
#include "pipeline/parts/extractor.hpp"
#include "pipeline/volume_decoder.hpp"

namespace cubelet::pipeline {
namespace {

// Of the bricks that a GPU decodes in one call.
constexpr uint64_t kGpuTileBytes = uint64_t{1} << 30;

// Between two places in a GPU's memory, of any rank.
void copy_on_gpu(Coder& coder, const Strided& to, const Strided& from, const Dims& count,
                 Type type) {
  const size_t rank = count.size();
  Dims cell = count;
  std::fill_n(cell.begin(), rank - std::min<size_t>(rank, kRank), 1);
  for_each_cell(Slab::whole(count), cell, [&](const Slab& part) {
    StridedArray source{from.at(part, Dims(rank)).data, {}};
    StridedArray target{to.at(part, Dims(rank)).data, {}};
    Index lengths{1, 1, 1, 1};
    for (size_t back = 1; back <= std::min<size_t>(rank, kRank); ++back) {
      lengths[kRank - back] = count[rank - back];
      source.stride_bytes[kRank - back] = static_cast<int64_t>(from.pitch_bytes[rank - back]);
      target.stride_bytes[kRank - back] = static_cast<int64_t>(to.pitch_bytes[rank - back]);
    }
    coder.copy_strided(source, target, lengths, size_of(type));
  });
}

class PartDecoder {
 public:
  PartDecoder(Context& context, const ArrayBytes& array, const Dims& shape,
              const Selection& selection)
      : context_(context),
        array_(array),
        layout_(array.layout().bricks),
        grid_(layout_.bricks(layout_.whole)),
        fold_({layout_.type}, shape, array.layout().axes, layout_.brick),
        selection_(selection) {}

  // False if that needs the CPU, for a mean or to tell what is wrong with a brick.
  bool decode_on_gpu(Job& job, const Strided& target) const {
    if (selection_.averages() || layout_.decodes_on_cpu) return false;
    const SelectionTiles tiles(selection_, tile_shape(fold_.shape(), brick_cell(layout_, fold_),
                                                      kGpuTileBytes / layout_.bytes(1)));
    for (uint64_t i = 0; i < tiles.size(); ++i) {
      const Slab tile = tiles[i];
      for (const Box& box : fold_.cover(selection_.only(tile).hull())) {
        if (!decode_box_on_gpu(job, box, tile, target)) return false;
      }
    }
    return true;
  }

  // Only the bricks that are needed cross to the host.
  [[nodiscard]] CodecReport decode_on_host(const Strided& target, const LeftOut& left_out) const {
    const std::shared_ptr<Coder> gpu = coder_holding(context_, array_.bytes(), {});
    std::mutex gpu_mutex;
    DecodeIo io;
    io.fetch = [&](const Box& box, const DecodeIo::Room& room) -> StoredBrick {
      const ByteSpan brick = array_.brick(grid_.ordinal_of(box.start));
      if (!gpu || brick.empty()) return {BrickForm::kEncoded, brick};
      const std::span<std::byte> copy = room(brick.size());
      const std::lock_guard lock(gpu_mutex);
      gpu->copy_bytes(brick.data(), copy.data(), copy.size());
      return {BrickForm::kEncoded, copy};
    };
    MemoryWriter writer(target, layout_.bytes(1));
    return extract_from_bricks(context_, layout_, fold_, io, {selection_, writer, left_out});
  }

  CodecReport decode_through_host(Job& job, const Strided& target, const LeftOut& left_out) const {
    const Dims shape = selection_.shape();
    Buffer buffer;
    const std::span<std::byte> values = buffer.take(layout_.bytes(product(shape)));
    Strided dense = Strided::dense(values.data(), shape, layout_.bytes(1));
    CodecReport report = decode_on_host(dense, left_out);
    const DeviceMemory memory = job.backend().borrow_memory(values.size());
    const std::shared_ptr<Coder> coder = job.borrow_coder(job.backend());
    dense.data = memory.get();
    coder->copy_bytes(values.data(), dense.data, values.size());
    copy_on_gpu(*coder, target, dense, shape, layout_.type);
    return report;
  }

 private:
  bool decode_box_on_gpu(Job& job, const Box& box, const Slab& tile, const Strided& target) const {
    Layout layout = layout_;
    layout.region = box;
    const Box cover = layout.cover();
    const DeviceMemory memory = job.backend().borrow_memory(layout.bytes(cover.size()));
    const DenseBox bricks{memory.get(), layout.type, cover};
    if (!decode_in_one_call(job, layout, bricks, std::bind_front(&ArrayBytes::brick, &array_)))
      return false;
    const std::shared_ptr<Coder> coder = job.borrow_coder(job.backend());
    for (const Fold::Piece& piece : fold_.pieces(box, bricks.strided(box))) {
      const Slab picks = selection_.picks_in(piece.slab).meet(tile);
      if (picks.empty()) continue;
      copy_on_gpu(*coder, target.at(picks, Dims(picks.rank())),
                  selection_.only(picks).among(piece.values, piece.slab.start), picks.count,
                  layout.type);
    }
    return true;
  }

  Context& context_;
  const ArrayBytes& array_;
  const Layout& layout_;
  Grid grid_;
  Fold fold_;
  const Selection& selection_;
};

}  // namespace

CodecReport decode_array_part(Context& context, const ArrayBytes& array, const Dims& shape,
                              const Selection& selection, const std::vector<uint64_t>& more_fills,
                              const ArrayView& target, Stream stream) {
  check_argument(target.type == array.layout().bricks.type,
                 "the array's type is not that of the encoded values");
  if (target.shape != selection.shape()) {
    throw Error(Fault::kInvalidArgument,
                fmt::format("the array's shape is {}, but that of the region is {}",
                            shape_text(target.shape), shape_text(selection.shape())));
  }
  const Strided values = checked_strides(target);
  require_distinct(values, target.shape, target.type);
  require_one_gpu(context, target.data, array.bytes().data());
  LeftOut left_out{array.layout().missing};
  for (const uint64_t bits : more_fills) {
    if (std::ranges::count(left_out.missing.fills, bits) > 0) continue;
    left_out.missing.fills.push_back(bits);
    left_out.is_more_than_coded = true;
  }

  const PartDecoder decoder(context, array, shape, selection);
  Job job(context, 0, target.data);
  job.set_stream(stream);
  CodecReport report;
  if (!job.values_on_gpu() || product(target.shape) == 0) {
    report = decoder.decode_on_host(values, left_out);
  } else if (decoder.decode_on_gpu(job, values)) {
    report = job.finish(report);
  } else {
    report = decoder.decode_through_host(job, values, left_out);
  }
  report.encoded_bytes = array.bytes().size();
  return report;
}

}  // namespace cubelet::pipeline
