#include "formats/array/brick_array.hpp"

#include "formats/io/failure.hpp"

namespace cubelet {

void BrickArray::read(const Slab& slab, const Strided& values) {
  MemoryWriter writer(values, fold_.element().size());
  const CodecReport report = decode(slab, {.writer = &writer});
  const std::lock_guard lock(device_mutex_);
  device_ = report.device;
}

std::string BrickArray::device() const {
  const std::lock_guard lock(device_mutex_);
  return device_;
}

// The callbacks of one call to `decode`.
struct BrickArray::Decoding {
  const BrickArray& decoder;
  const DecodeOptions& options;
  const Slab& region;
  Slab part = region;  // what the codec is working on
  std::mutex damage_mutex{};

  [[nodiscard]] DecodeIo io() {
    DecodeIo callbacks;
    callbacks.fetch = std::bind_front(&Decoding::fetch, this);
    callbacks.damaged = std::bind_front(&Decoding::damaged, this);
    callbacks.progress = options.progress;
    return callbacks;
  }

  void sort_damage() const {
    if (options.damage == nullptr) return;
    std::ranges::sort(*options.damage, {}, [](const Damage& one) { return one.region.start; });
  }

  [[nodiscard]] StoredBrick fetch(const Box& brick, const DecodeIo::Room& room) const {
    try {
      return decoder.fetch(brick, room);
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
      const Slab lost = decoder.fold_.element().with_parts(damage.region).meet(piece.slab);
      if (lost.empty()) continue;
      fill_values(piece.values.at(lost, piece.slab.start), lost.count, decoder.fold_.element(),
                  options.lost_bits);
    }
  }

  void damaged(const Box& brick, const Error& cause) {
    const Damage damage{decoder.fold_.element().without_parts(decoder.fold_.hull(brick).meet(part)),
                        cause.what()};
    if (cause.fault() == Fault::kNewerFormat) throw Failure("{}", damage.text());
    if (options.damage == nullptr)
      throw Failure("{}; decompress --salvage recovers the rest", damage.text());
    const std::lock_guard lock(damage_mutex);
    options.damage->push_back(damage);
  }
};

// Halves the slab between bricks, where that also lies between source chunks, until each part is
// full, empty or too small to cut.
void BrickArray::add_occupied(const Slab& slab, const Dims& source_chunk,
                              std::vector<Slab>& parts) const {
  if (!holds_data(slab)) return;
  if (is_full(slab)) return parts.push_back(slab);
  for (size_t i = 0; i < slab.rank(); ++i) {
    const uint64_t step = (chunk()[i] + source_chunk[i] - 1) / source_chunk[i] * source_chunk[i];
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

CodecReport BrickArray::decode(const Slab& region, const DecodeOptions& options) const {
  const Dims source_chunk = options.writer != nullptr ? options.writer->chunk() : this->chunk();
  BrickLayout layout = fold_.layout(source_chunk);
  complete(layout);
  std::vector<Slab> parts;
  options.skip_holes ? add_occupied(region, source_chunk, parts) : parts.push_back(region);

  Decoding job{*this, options, region};
  DecodeIo io = job.io();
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
  job.sort_damage();
  return report;
}

CodecReport BrickArray::decode(const Selection& selection, const DecodeOptions& options) const {
  const Slab hull = selection.hull();
  if (selection.is_slab()) return decode(hull, options);
  BrickLayout layout = fold_.layout(chunk());
  complete(layout);
  Decoding job{*this, options, hull};
  CodecReport report = codec_.extract(
      layout, fold_, job.io(), {selection, *options.writer, options.left_out, options.lost_bits});
  job.sort_damage();
  return report;
}

}  // namespace cubelet
