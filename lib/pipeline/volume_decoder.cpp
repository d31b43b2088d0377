#include "pipeline/volume_decoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/strided.hpp"
#include "cpu/cpu_device.hpp"
#include "pipeline/bricks/reshape.hpp"
#include "pipeline/bricks/work_shapes.hpp"

namespace cubelet::pipeline {
namespace {

static_assert(std::endian::native == std::endian::little);

Error in_brick(const Box& brick, const Error& error) {
  return {error.fault(), fmt::format("brick {}: {}", describe(brick), error.what())};
}

class Decoder {
 public:
  Decoder(Job& job, const Layout& layout, const DecodeIo& io)
      : job_(job), layout_(layout), io_(io) {}

  void decode(Worker& worker, const SlabBatch& batch) {
    std::vector<Bytes> storage(batch.bricks.size());
    std::vector<DecodeJob> jobs;
    std::vector<Box> job_boxes;
    for (size_t i = 0; i < batch.bricks.size(); ++i) {
      const Box& brick = batch.bricks[i];
      mend_on_damage(worker, batch.slab, brick, [&] {
        const StoredBrick stored = io_.fetch(brick, [&](uint64_t size_bytes) {
          check_stored_size(size_bytes);
          storage[i].resize(size_bytes);
          return std::span(storage[i]);
        });
        fetched_bytes_ += stored.bytes.size();
        if (stored.form == BrickForm::kAbsent) {
          pad(worker, batch.slab, brick);
        } else if (stored.form == BrickForm::kPlain) {
          check_chunk_size(stored.bytes.size());
          place(worker, stored.bytes, batch.slab, brick);
        } else if (const auto job = job_for(stored.bytes, batch.slab, brick)) {
          jobs.push_back(*job);
          job_boxes.push_back(brick);
        } else {
          place(worker, cpu::decode_chunk(stored.bytes), batch.slab, brick);
          job_.credit(job_.context().cpu().device());
        }
      });
    }
    worker.decode(jobs);
    for (size_t i = 0; i < jobs.size(); ++i) {
      if (!jobs[i].fault) continue;
      mend_on_damage(worker, batch.slab, job_boxes[i],
                     [&] { std::rethrow_exception(jobs[i].fault); });
    }
  }

  [[nodiscard]] uint64_t fetched_bytes() const { return fetched_bytes_; }

 private:
  template <class Action>
  void mend_on_damage(Worker& worker, const DenseBox& slab, const Box& brick,
                      const Action& action) {
    try {
      action();
    } catch (const Error& error) {
      if (error.fault() != Fault::kDamaged && error.fault() != Fault::kNewerFormat) throw;
      if (!io_.damaged) throw in_brick(brick, error);
      pad(worker, slab, brick);
      const std::lock_guard lock(damage_mutex_);
      io_.damaged(brick, error);
    }
  }

  void check_stored_size(uint64_t size_bytes) const {
    if (size_bytes <= 4 * layout_.bytes(product(layout_.brick)) + (uint64_t{1} << 20)) return;
    throw Error(Fault::kDamaged,
                fmt::format("its stored size of {} bytes is impossible", size_bytes));
  }

  void check_chunk_size(uint64_t size_bytes) const {
    const uint64_t expected = layout_.bytes(product(layout_.brick));
    if (size_bytes == expected) return;
    throw Error(Fault::kDamaged,
                fmt::format("it holds {} bytes of values where {} belong", size_bytes, expected));
  }

  // Nothing for a sound brick that another program wrote, or whose volume it has since resized.
  [[nodiscard]] std::optional<DecodeJob> job_for(ByteSpan bytes, const DenseBox& slab,
                                                 const Box& brick) const {
    const BrickHeader header = read_brick_header(bytes);
    if (!header.shapeless &&
        (header.type != layout_.type ||
         (size_of(header.type) > 1 && header.chunk.big_endian != layout_.chunk.big_endian))) {
      throw Error(Fault::kDamaged, "its value type is not the volume's");
    }
    check_chunk_size(header.size_bytes);
    const Chunk& chunk = layout_.chunk;
    DecodeJob job = slab.decode_job(brick, bytes);
    if (header.shapeless || header.frame_count != job.frame_count ||
        header.chunk.frame_count != chunk.frame_count ||
        header.chunk.frame_run != chunk.frame_run) {
      return std::nullopt;
    }
    const Reshaped stored{header.chunk.shape, header.shape};
    if (!is_folding({chunk.shape, job.target.shape}, stored)) return std::nullopt;
    job.target = folded_view(job.target, chunk.shape, stored);
    return job;
  }

  // Puts the first corner of a whole chunk, in the layout's order of bytes and frames, into the
  // slab.
  void place(Worker& worker, ByteSpan chunk, const DenseBox& slab, const Box& brick) const {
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
    worker.copy({values.data(), layout_.type, {brick.start, layout_.brick}}, slab, brick);
  }

  void pad(Worker& worker, const DenseBox& slab, const Box& brick) const {
    Layout plain = layout_;
    plain.source_chunk = {1, 1, 1, 1};
    const Grid pieces = cut_pieces(plain, brick, kPieceBytes);
    for (uint64_t i = 0; i < pieces.size(); ++i) {
      worker.fill(slab, pieces[i], [&](const DenseBox& dense) {
        const uint64_t size_bytes = layout_.bytes(dense.box.size());
        std::memcpy(dense.data, &layout_.chunk.pad_bits, layout_.bytes(1));
        for (uint64_t done = layout_.bytes(1); done < size_bytes; done *= 2) {
          std::memcpy(dense.data + done, dense.data, std::min(done, size_bytes - done));
        }
      });
    }
  }

  Job& job_;
  const Layout& layout_;
  const DecodeIo& io_;
  std::mutex damage_mutex_;
  std::atomic<uint64_t> fetched_bytes_ = 0;
};

}  // namespace

uint64_t decode_volume(Job& job, const Layout& layout, const DecodeIo& io, const DenseBox* volume) {
  Decoder decoder(job, layout, io);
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
  const Grid grid = layout.bricks(layout.whole);
  const Shape chunk = layout.chunk.shape;
  std::vector<DecodeJob> jobs;
  jobs.reserve(grid.size());
  for (uint64_t i = 0; i < grid.size(); ++i) {
    View& target = jobs.emplace_back(volume.decode_job(grid[i], brick(i))).target;
    target = folded_view(target, chunk, reshape(chunk, target.shape));
  }
  Worker(job, job.backend()).decode(jobs);
  return std::ranges::none_of(jobs, [](const DecodeJob& one) { return bool{one.fault}; });
}

}  // namespace cubelet::pipeline
