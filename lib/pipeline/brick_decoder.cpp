#include "pipeline/brick_decoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/strided.hpp"
#include "codec/envelope.hpp"
#include "cpu/cpu_device.hpp"
#include "guards/range_bound.hpp"
#include "pipeline/bricks/work_shapes.hpp"

namespace cubelet::pipeline {
namespace {

static_assert(std::endian::native == std::endian::little);

Error in_brick(const Box& brick, const Error& error) {
  return {error.fault(), fmt::format("brick {}: {}", describe(brick), error.what())};
}

// Folding keeps the order of values. So a box lies between its first and its last value, and axes
// that are not cut anew keep their range.
std::pair<Shape, Shape> folded_box(Shape own, Shape stored, Shape corner, Shape extent) {
  if (stored == own) return {corner, extent};
  const auto refolded = [&](int y, int x) {
    const int place = y * own.x + x;
    return Shape{place / stored.x / stored.y, place / stored.x % stored.y, place % stored.x};
  };
  Shape first = refolded(corner.y, corner.x);
  Shape last = refolded(corner.y + extent.y - 1, corner.x + extent.x - 1);
  const bool planes_are_rows = stored.y * stored.x == own.x;
  if (first.z != last.z && !planes_are_rows) std::tie(first.y, last.y) = std::pair(0, stored.y - 1);
  if (stored.x != own.x) std::tie(first.x, last.x) = std::pair(0, stored.x - 1);
  return {first, {last.z - first.z + 1, last.y - first.y + 1, last.x - first.x + 1}};
}

// A folded brick's boxes are not the array's, and a lossless one need not mark what is missing.
bool has_coarse_view(const DecodeJob& job, Shape own, const MissingValues& missing) {
  const std::optional<BrickHeader> header = peek_brick_header(job.brick);
  return header && header->is_turbo && header->shape == own && missing.fills.size() <= kMaxFills &&
         (header->error_mode != ErrorMode::kLossless || missing == MissingValues{});
}

}  // namespace

DecodeJob decode_job_for(const Layout& layout, const DenseBox& slab, const Box& brick,
                         const Box& wanted, ByteSpan bytes, const Reshaped& stored) {
  DecodeJob job = slab.decode_job(brick, bytes);
  if (wanted != brick) {
    const Box part = wanted.relative_to(brick.start);
    std::tie(job.wanted_corner, job.wanted_shape) =
        folded_box(job.target.shape, stored.brick, shape_of(part.start), shape_of(part.count));
    job.wanted_frames = static_cast<int>(part.start[0] + part.count[0]);
  }
  job.target = folded_view(job.target, layout.chunk.shape, stored);
  return job;
}

template <class Action>
bool BrickDecoder::mend_on_damage(Worker& worker, const Place& place, const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.fault() != Fault::kDamaged && error.fault() != Fault::kNewerFormat) throw;
    if (!io_.damaged) throw in_brick(place.brick, error);
    pad(worker, place);
    const std::lock_guard lock(damage_mutex_);
    io_.damaged(place.brick, error);
    return false;
  }
}

void BrickDecoder::decode(Worker& worker, const SlabBatch& batch) {
  std::vector<Bytes> storage(batch.bricks.size());
  std::vector<DecodeJob> jobs;
  std::vector<Place> places;
  for (size_t i = 0; i < batch.bricks.size(); ++i) {
    const Place place{batch.slab, batch.bricks[i], batch.bricks[i].meet(layout_.region)};
    mend_on_damage(worker, place, [&] {
      if (const std::optional<DecodeJob> job = fetch(worker, place, storage[i])) {
        jobs.push_back(*job);
        places.push_back(place);
      }
    });
  }
  worker.decode(jobs);
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (jobs[i].fault)
      mend_on_damage(worker, places[i], [&] { std::rethrow_exception(jobs[i].fault); });
  }
}

BrickDecoder::Result BrickDecoder::decode_alone(Worker& worker, const DenseBox& brick,
                                                const Box& wanted, int coarseness,
                                                const MissingValues& missing) {
  const Place place{brick, brick.box, wanted};
  Result result = Result::kWhole;
  const bool is_sound = mend_on_damage(worker, place, [&] {
    Bytes storage;
    std::optional<DecodeJob> job = fetch(worker, place, storage);
    if (!job) return;
    if (coarseness > 1 && has_coarse_view(*job, shape_of(brick.box.count), missing)) {
      job->coarseness = coarseness;
      job->missing = fills_of(missing, brick.type);
      job->target =
          dense_view(brick.data, brick.type, shape_of(coarse_count(brick.box.count, coarseness)));
      job->frame_pitch = job->target.shape.count();
      result = Result::kCoarse;
    }
    worker.decode({&*job, 1});
    if (job->fault) std::rethrow_exception(job->fault);
  });
  return is_sound ? result : Result::kLost;
}

std::optional<DecodeJob> BrickDecoder::fetch(Worker& worker, const Place& place, Bytes& storage) {
  const StoredBrick stored = io_.fetch(place.brick, [&](uint64_t size_bytes) {
    check_stored_size(size_bytes);
    storage.resize(size_bytes);
    return std::span(storage);
  });
  fetched_bytes_ += stored.bytes.size();
  if (stored.form == BrickForm::kAbsent) {
    pad(worker, place);
  } else if (stored.form == BrickForm::kPlain) {
    check_chunk_size(stored.bytes.size());
    put_chunk(worker, stored.bytes, place);
  } else if (std::optional<DecodeJob> job = job_for(stored.bytes, place)) {
    return job;
  } else {
    const BrickHeader header = read_brick_header(stored.bytes);
    if (!header.shapeless && !has_volumes_type(header))
      throw Error(Fault::kDamaged, "its value type is not the volume's");
    check_chunk_size(header.size_bytes);
    put_chunk(worker, cpu::decode_chunk(stored.bytes), place);
    job_.credit(job_.context().cpu().device());
  }
  return std::nullopt;
}

bool BrickDecoder::has_volumes_type(const BrickHeader& header) const {
  return header.type == layout_.type &&
         (size_of(header.type) == 1 || header.chunk.big_endian == layout_.chunk.big_endian);
}

// Nothing for a brick that another program wrote, or whose volume it has since resized, nor for
// some that are damaged. The coder finds the others by their checksum.
std::optional<DecodeJob> BrickDecoder::job_for(ByteSpan bytes, const Place& place) const {
  const std::optional<BrickHeader> header = peek_brick_header(bytes);
  const Chunk& chunk = layout_.chunk;
  if (!header || header->shapeless || !has_volumes_type(*header) ||
      header->frame_count != static_cast<int>(place.brick.count[0]) ||
      header->chunk.frame_count != chunk.frame_count ||
      header->chunk.frame_run != chunk.frame_run) {
    return std::nullopt;
  }
  const Reshaped stored{header->chunk.shape, header->shape};
  if (!is_folding({chunk.shape, shape_of(place.brick.count)}, stored)) return std::nullopt;
  return decode_job_for(layout_, place.slab, place.brick, place.wanted, bytes, stored);
}

void BrickDecoder::check_stored_size(uint64_t size_bytes) const {
  if (size_bytes <= 4 * layout_.bytes(product(layout_.brick)) + (uint64_t{1} << 20)) return;
  throw Error(Fault::kDamaged,
              fmt::format("its stored size of {} bytes is impossible", size_bytes));
}

void BrickDecoder::check_chunk_size(uint64_t size_bytes) const {
  const uint64_t expected = layout_.bytes(product(layout_.brick));
  if (size_bytes == expected) return;
  throw Error(Fault::kDamaged,
              fmt::format("it holds {} bytes of values where {} belong", size_bytes, expected));
}

// From a whole chunk, in the layout's order of bytes and frames.
void BrickDecoder::put_chunk(Worker& worker, ByteSpan chunk, const Place& place) const {
  const uint64_t value_size = layout_.bytes(1);
  const uint64_t frames = layout_.brick[0];
  const uint64_t frame_values = layout_.chunk.shape.count();
  const uint64_t run = layout_.chunk.frame_run > 0 ? layout_.chunk.frame_run : frame_values;
  const Dims count = {frames, frame_values / run, run};
  const Strided in_turns{const_cast<std::byte*>(chunk.data()),
                         {run * value_size, frames * run * value_size, value_size}};
  Bytes values(chunk.size());
  copy_values(Strided::dense(values.data(), count, value_size), in_turns, count, value_size,
              layout_.chunk.big_endian);
  worker.copy({values.data(), layout_.type, {place.brick.start, layout_.brick}}, place.slab,
              place.wanted);
}

void BrickDecoder::pad(Worker& worker, const Place& place) const {
  Layout plain = layout_;
  plain.source_chunk = {1, 1, 1, 1};
  const Grid pieces = cut_pieces(plain, place.wanted, kPieceBytes);
  for (uint64_t i = 0; i < pieces.size(); ++i) {
    worker.fill(place.slab, pieces[i], [&](const DenseBox& dense) {
      const uint64_t size_bytes = layout_.bytes(dense.box.size());
      std::memcpy(dense.data, &layout_.chunk.pad_bits, layout_.bytes(1));
      for (uint64_t done = layout_.bytes(1); done < size_bytes; done *= 2) {
        std::memcpy(dense.data + done, dense.data, std::min(done, size_bytes - done));
      }
    });
  }
}

}  // namespace cubelet::pipeline
