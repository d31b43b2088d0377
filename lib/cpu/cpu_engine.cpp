#include "cpu/cpu_engine.hpp"

#include "codec/batch_run.hpp"
#include "codec/envelope.hpp"
#include "codec/turbo_plan.hpp"
#include "codec/v1/v1_decoder.hpp"
#include "codec/verbatim.hpp"
#include "codec/wanted_streams.hpp"
#include "cpu/kernels.hpp"
#include "cpu/turbo/turbo_coarse.hpp"

namespace cubelet::cpu {
namespace {

// A loan for as long as a call lasts.
class CallScratch {
 public:
  CallScratch(ScratchStore& store, ScratchStore::Loan*& place) : loan_(store), place_(place) {
    place_ = &loan_;
  }
  CallScratch(const CallScratch&) = delete;
  CallScratch& operator=(const CallScratch&) = delete;
  ~CallScratch() { place_ = nullptr; }

 private:
  ScratchStore::Loan loan_;
  ScratchStore::Loan*& place_;
};

}  // namespace

std::vector<EncodedBrick> CpuEngine::encode(std::span<const EncodeJob> bricks,
                                            const EncodeSettings& settings) {
  const CallScratch scratch(*store_, loan_);
  return Engine::encode(bricks, settings);
}

std::vector<PlacedBrick> CpuEngine::encode_into(std::span<const EncodeJob> bricks,
                                                const EncodeSettings& settings,
                                                std::span<std::byte> room) {
  const CallScratch scratch(*store_, loan_);
  return Engine::encode_into(bricks, settings, room);
}

std::vector<uint64_t> CpuEngine::estimate_sizes(std::span<const EncodeJob> bricks,
                                                const EncodeSettings& settings) {
  const CallScratch scratch(*store_, loan_);
  return Engine::estimate_sizes(bricks, settings);
}

void CpuEngine::decode(std::span<DecodeJob> jobs) {
  for (DecodeJob& job : jobs) {
    const CallScratch scratch(*store_, loan_);
    try {
      if (!like_gpu_ || claims_to_be_turbo(job.brick)) {
        decode_one(job);
      } else if (const char* fault = decode_by_steps({&job, 1}, Body::kBlocks, false)[0]) {
        if (decode_by_steps({&job, 1}, Body::kPyramid, false)[0] != nullptr) damaged(fault);
      }
    } catch (const Error& error) {
      if (error.fault() != Fault::kDamaged && error.fault() != Fault::kNewerFormat) throw;
      job.fault = std::current_exception();
    }
  }
}

void CpuEngine::decode_one(const DecodeJob& job) {
  OpenBrick brick = open_brick(job.brick);
  const BrickHeader& header = brick.header;
  const int factor = job.coarseness;
  check_argument(factor == 1 || (header.is_turbo && (factor == 2 || factor == 4 || factor == 8)),
                 "only a turbo brick has coarse levels, at 2, 4 and 8");
  require(!header.shapeless && header.type == job.target.type &&
              coarse_shape(header.shape, factor) == job.target.shape &&
              header.frame_count == job.frame_count,
          "its type or shape is not the volume's");
  if (header.is_turbo) {
    const StandardArithmetic standard;
    turbo_bricks().decode(job, header);
  } else if (brick.body == Body::kVerbatim) {
    const size_t frame_bytes = header.shape.count() * size_of(header.type);
    const VerbatimBody body(brick.rest, frame_bytes * job.frame_count);
    std::byte* values = reserve(kVerbatim, 2 * body.size_bytes());
    body.unpack(values, values + body.size_bytes(), sections_);
    const BrickJob target = brick_job(job.target, job.frame_count, job.frame_pitch);
    for (int frame = 0; frame < job.frame_count; ++frame) {
      copy_view(dense_view(values + frame * frame_bytes, header.type, header.shape),
                target.frame(frame));
    }
  } else if (header.format_version == 1) {
    const StandardArithmetic standard;
    v1::decode_blocks(header, brick.rest, job.target);
  } else if (const char* fault = decode_by_steps({&job, 1}, brick.body, true)[0]) {
    damaged(fault);
  }
}

TurboBricks& CpuEngine::turbo_bricks() {
  return turbo_bricks_ ? *turbo_bricks_ : turbo_bricks_.emplace();
}

std::optional<std::vector<PlacedBrick>> CpuEngine::encode_turbo(
    std::span<const turbo::TurboPlan> plans, const turbo::TurboRules& rules,
    std::span<std::byte> room) {
  std::vector<PlacedBrick> bricks;
  for (const turbo::TurboPlan& plan : plans) {
    const std::optional<PlacedBrick> brick = turbo_bricks().encode(plan, rules, room);
    if (!brick) return std::nullopt;
    room = room.subspan(bricks.emplace_back(*brick).size_bytes);
  }
  return bricks;
}

std::span<std::byte> CpuEngine::staging(size_t size_bytes) {
  return {staging_.room(size_bytes), size_bytes};
}

void CpuEngine::copy(const View& from, const View& to) { copy_view(from, to); }

std::byte* CpuEngine::reserve(Area area, size_t size_bytes) {
  static_assert(size_t{kAreas} == ScratchStore::kAreas);
  return loan_->reserve(area, size_bytes);
}

void CpuEngine::transfer(const void* from, void* to, size_t size_bytes) {
  std::memcpy(to, from, size_bytes);
}

void CpuEngine::run(std::span<const Step> steps, const Batch& batch) {
  for (const Step step : steps) {
    if (batch.pool.is_spent()) return;
    if (step == Step::kInflate && !like_gpu_) {
      inflate_wanted_streams(batch, sections_);
    } else if (step == Step::kDecodeBlocks) {
      decode_blocks(workspace_, batch);
    } else if (!plan(step, batch) && !work_on_streams(step, batch) &&
               !work_on_pyramids(step, batch)) {
      encode_blocks(workspace_, batch, phase_of(step));
    }
  }
}

void copy_view(const View& from, const View& to) {
  const size_t row_bytes = static_cast<size_t>(from.shape.x) * size_of(from.type);
  for (int z = 0; z < from.shape.z; ++z) {
    for (int y = 0; y < from.shape.y; ++y) {
      std::memcpy(to.window({z, y, 0}, {}).data, from.window({z, y, 0}, {}).data, row_bytes);
    }
  }
}

}  // namespace cubelet::cpu
