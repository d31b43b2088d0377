#include "formats/hdf5/values/brick_reader.hpp"

#include <algorithm>

#include "base/buffer.hpp"
#include "formats/hdf5/values/brick_storage.hpp"

namespace cubelet::h5 {

// The callbacks of one call to `decode`.
struct BrickDecoder::Decoding {
  const BrickDecoder& decoder;
  const DecodeOptions& options;
  const Slab& region;
  Slab part{};  // of the region: what the codec is working on
  std::mutex damage_mutex{};

  [[nodiscard]] StoredBrick fetch(const Box& brick, const DecodeIo::Room& room) const {
    const Dims corner = decoder.fold_.chunk_corner(brick.start);
    const Chunks& chunks = decoder.chunks_;
    if (!chunks.written(corner)) return {BrickForm::kAbsent, {}};
    try {
      const auto bytes = room(chunks.stored_size(corner));
      const bool skipped_filter = chunks.read(corner, bytes) != 0;
      const bool plain = skipped_filter &&
                         bytes.size() == product(decoder.chunk(), decoder.bricks_.element->size());
      return {plain ? BrickForm::kPlain : BrickForm::kEncoded, bytes};
    } catch (const Error& error) {
      // When damage is being listed, a brick that cannot be fetched is one more bad brick.
      if (options.damage == nullptr) throw;
      throw Error(Fault::kDamaged, error.what());
    }
  }

  void write(const Box& box, std::byte* values) {
    for (const auto& piece : decoder.fold_.pieces(box, values)) {
      const Slab wanted = piece.slab.meet(part);
      if (wanted.empty()) continue;
      if (options.damage != nullptr) mark_damage(piece);
      options.writer->write(wanted.relative_to(region.start),
                            piece.values.at(wanted, piece.slab.start));
    }
  }

  // The codec reports a bad brick before it hands over any values that stand in for it.
  void mark_damage(const Fold::Piece& piece) {
    const std::lock_guard lock(damage_mutex);
    for (const Damage& damage : *options.damage) {
      const Slab lost = decoder.bricks_.element->with_parts(damage.region).meet(piece.slab);
      if (lost.empty()) continue;
      fill_values(piece.values.at(lost, piece.slab.start), lost.count, *decoder.bricks_.element,
                  options.lost_bits);
    }
  }

  void damaged(const Box& brick, const Error& cause) {
    const Damage damage{
        decoder.bricks_.element->without_parts(decoder.fold_.hull(brick).meet(part)), cause.what()};
    require_listing(options, damage, cause.fault());
    const std::lock_guard lock(damage_mutex);
    options.damage->push_back(damage);
  }
};

BrickDecoder::BrickDecoder(const SourceFile& source, Dataset bricks, const Codec& codec)
    : BrickArray(bricks.element->size()),
      bricks_(std::move(bricks)),
      codec_(codec),
      chunks_(source, bricks_),
      fold_(fold_of(bricks_)),
      blank_bits_(bricks_.blank_bits()) {
  product(bricks_.shape, bricks_.element->size());  // refuses a size that overflows
}

void BrickDecoder::for_each_chunk(const VisitChunk& visit) const {
  Buffer buffer;
  chunks_.for_each_written([&](const Slab& cell) {
    const auto bytes = buffer.take(chunks_.stored_size(cell.start));
    const bool is_brick = chunks_.read(cell.start, bytes) == 0;
    visit(bytes, bricks_.element->without_parts(cell.meet(Slab::whole(bricks_.shape))), is_brick);
  });
}

// Halves the slab between bricks, where that also lies between source chunks, until each part is
// full, empty or too small to cut.
void BrickDecoder::add_occupied(const Slab& slab, const Dims& source_chunk,
                                std::vector<Slab>& parts) const {
  if (!chunks_.any_written(slab)) return;
  if (chunks_.all_written(slab)) return parts.push_back(slab);
  for (size_t i = 0; i < slab.rank(); ++i) {
    const uint64_t step =
        (bricks_.storage.chunk[i] + source_chunk[i] - 1) / source_chunk[i] * source_chunk[i];
    if (slab.count[i] <= step) continue;
    Slab half = slab;
    half.count[i] = (slab.count[i] + step - 1) / step / 2 * step;
    add_occupied(half, source_chunk, parts);
    half.start[i] += half.count[i];
    half.count[i] = slab.count[i] - half.count[i];
    return add_occupied(half, source_chunk, parts);
  }
  parts.push_back(slab);
}

CodecReport BrickDecoder::decode(const Slab& region, const DecodeOptions& options) const {
  const Dims source_chunk = options.writer != nullptr ? options.writer->chunk() : this->chunk();
  BrickLayout layout = fold_.layout(source_chunk);
  layout.pad_bits = blank_bits_;
  layout.decodes_on_cpu = decodes_on_cpu(bricks_);
  std::vector<Slab> parts;
  options.skip_holes ? add_occupied(region, source_chunk, parts) : parts.push_back(region);

  Decoding job{*this, options, region};
  DecodeIo io;
  io.fetch = std::bind_front(&Decoding::fetch, &job);
  io.damaged = std::bind_front(&Decoding::damaged, &job);
  if (options.writer != nullptr) io.write = std::bind_front(&Decoding::write, &job);
  double total = 0;
  for (const Slab& part : parts) {
    for (const Box& box : fold_.cover(part)) total += static_cast<double>(box.size());
  }
  Steps steps(options.progress, total);
  CodecReport report{};
  for (const Slab& part : parts) {
    job.part = part;
    for (const Box& box : fold_.cover(part)) {
      io.progress = steps.next(static_cast<double>(box.size()));
      report = codec_.decode_bricks(layout, box, io);
    }
  }
  if (options.damage != nullptr) {
    std::ranges::sort(*options.damage, {}, [](const Damage& one) { return one.region.start; });
  }
  return report;
}

}  // namespace cubelet::h5
