#include "cpu/turbo/turbo_bricks.hpp"

#include <algorithm>

#include "codec/envelope.hpp"
#include "codec/turbo_plan.hpp"
#include "cpu/turbo/turbo_coarse.hpp"

namespace cubelet::cpu {
namespace {

bool is_wanted(const DecodeJob& job, Shape corner) {
  for (int axis = 0; axis < 3 && job.wanted_shape.count() > 0; ++axis) {
    const int first = job.wanted_corner[axis];
    if (corner[axis] + kEdge <= first || corner[axis] >= first + job.wanted_shape[axis])
      return false;
  }
  return true;
}

}  // namespace

TurboBricks::TurboBricks() : workspace_(std::make_unique<TurboWorkspace>()) {}
TurboBricks::~TurboBricks() = default;

std::optional<PlacedBrick> TurboBricks::encode(const turbo::TurboPlan& plan,
                                               const turbo::TurboRules& rules,
                                               std::span<std::byte> room) {
  const std::span words(reinterpret_cast<uint32_t*>(room.data()), room.size() / 4);
  const turbo::TurboTask task = plan.task(plan.head().data(), plan.per_bound().data());
  const int block_count = task.brick.block_count();
  const size_t first_record = plan.head().size() + block_count;
  if (first_record + turbo::kChecksumWords > words.size()) return std::nullopt;
  const std::span records =
      words.subspan(first_record, words.size() - first_record - turbo::kChecksumWords);
  turbo::TurboTally all{};
  uint32_t end = 0;
  for (int i = 0; i < block_count; ++i) {
    const turbo::TurboBlock block(task.brick, i);
    end += encode_turbo_block(*workspace_, task, block, rules, records.subspan(end));
    if (end > records.size()) return std::nullopt;
    words[plan.head().size() + i] = end;
    const turbo::TurboTally own = turbo::tally_of(workspace_->state, block.values.shape.z);
    all = {std::max(all.not_lowest, own.not_lowest), std::max(all.highest, own.highest),
           std::max(all.worst, own.worst), all.squares + own.squares, all.findings | own.findings};
  }
  std::ranges::copy(plan.head(), words.begin());
  turbo::write_range(task.brick, all, &words[plan.first_scale_word()]);
  const size_t size_bytes = 4 * (first_record + end);
  turbo::write_words(checksum_of(room.first(size_bytes)), turbo::kChecksumWords,
                     &words[size_bytes / 4]);
  return plan.outcome(size_bytes + kChecksumBytes, all);
}

void TurboBricks::decode(const DecodeJob& job, const BrickHeader& header) {
  ByteSpan bytes = job.brick;
  if (reinterpret_cast<uintptr_t>(bytes.data()) % 4 != 0) {
    aligned_brick_.set_size(0);
    bytes = aligned_brick_.bytes(aligned_brick_.append(bytes));
  }
  turbo::TurboBody body{{job.target, job.frame_pitch, job.frame_count}};
  body.brick.values.shape = header.shape;
  const char* fault =
      turbo::open_body(reinterpret_cast<const uint32_t*>(bytes.data()), bytes.size(), body);
  require(fault == nullptr, fault);
  require(turbo::has_sound_scales(body.brick, 0, 1), "a scale is out of range");
  const int factor = job.coarseness;
  if (factor > 1) {
    // Each block is decoded to one place, and its coarse view is made from there.
    body.brick.values.data = block_values_.room(size_t{kBlockValues} * size_of(header.type));
    body.brick.values.row_pitch = body.brick.values.plane_pitch = body.brick.frame_pitch = 0;
  }
  const BlockGrid grid(header.shape);
  for (int i = 0, count = body.brick.block_count(); i < count; ++i) {
    const Shape corner = grid.corner(static_cast<int>(i % grid.count()));
    if (!is_wanted(job, corner)) continue;
    const turbo::TurboRecord record = body.record(i);
    require(record.size > 0, "its index is wrong");
    turbo::TurboBlock block(body.brick, i);
    if (factor == 1) {
      require(decode_turbo_block(*workspace_, block, record), "a block's record is malformed");
      continue;
    }
    const Shape shape = block.values.shape;
    block.values = dense_view(body.brick.values.data, header.type, shape);
    View view = job.target.window({corner.z / factor, corner.y / factor, corner.x / factor},
                                  coarse_shape(shape, factor));
    view.data += i / grid.count() * job.frame_pitch * size_of(header.type);
    require(decode_coarse_block(*workspace_, block, record, factor, job.missing, view),
            "a block's record is malformed");
  }
}

}  // namespace cubelet::cpu
