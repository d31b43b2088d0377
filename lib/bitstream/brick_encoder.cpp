#include "bitstream/brick_encoder.hpp"

#include <algorithm>

#include "bitstream/learn.hpp"
#include "bitstream/verbatim.hpp"

namespace cubelet {
namespace {

constexpr int kBases = BlockGrid::kBases;

bool learns(const ValueMap& map) { return map.unit > 0 && !map.fast; }

// Blocks spread evenly over the brick, and a few for each basis that those would miss.
std::vector<int> choose_sample(const BlockGrid& grid, const std::vector<int>& blocks) {
  // Of 64 blocks, each four more gain about 0.3% and add 3% to the time.
  constexpr int kSampleBlocks = 16;
  constexpr int kLeastForBasis = 4;
  if (std::ssize(blocks) <= kSampleBlocks) return blocks;
  // Multiples of the golden ratio fall in no step with the rows and planes of the grid.
  std::vector<std::pair<uint32_t, int>> order;
  order.reserve(blocks.size());
  for (const int block : blocks) order.emplace_back((block + 1) * 0x9e3779b9U, block);
  std::ranges::sort(order);
  std::vector<int> sample;
  std::array<int, kBases> sampled{};
  for (const auto& [rank, block] : order) {
    const Shape shape = grid.shape(block);
    bool wanted = std::ssize(sample) < kSampleBlocks;
    for (int axis = 0; axis < 3; ++axis) {
      wanted |= sampled[BlockGrid::basis_slot(axis, shape)] < kLeastForBasis;
    }
    if (!wanted) continue;
    sample.push_back(block);
    for (int axis = 0; axis < 3; ++axis) ++sampled[BlockGrid::basis_slot(axis, shape)];
  }
  return sample;
}

std::array<double, kBases> values_by_basis(const BlockGrid& grid, const std::vector<int>& blocks) {
  std::array<double, kBases> values{};
  for (const int block : blocks) {
    const Shape shape = grid.shape(block);
    for (int axis = 0; axis < 3; ++axis) {
      values[BlockGrid::basis_slot(axis, shape)] += static_cast<double>(shape.count());
    }
  }
  return values;
}

void check_arguments(const View& brick, const EncodeSettings& settings) {
  const Shape chunk = settings.chunk.shape;
  if (!is_valid_brick_shape(brick.shape) || !is_valid_brick_shape(chunk) ||
      brick.shape.z > chunk.z || brick.shape.y > chunk.y || brick.shape.x > chunk.x) {
    throw Error(Fault::kInvalidArgument, "a brick is empty, or larger than its chunk or the limit");
  }
  if (!(settings.bound >= 0) || !std::isfinite(settings.bound)) {
    throw Error(Fault::kInvalidArgument, "the bound is negative or not finite");
  }
}

}  // namespace

std::vector<EncodedBrick> BrickEncoder::encode(std::span<const View> bricks,
                                               const EncodeSettings& settings) {
  std::vector<Work> works = plan(bricks, settings);
  for (const bool wide : {false, true}) {
    std::vector<Work*> group;
    for (Work& work : works) {
      if (work.plan.map.wide == wide) group.push_back(&work);
    }
    if (group.empty()) continue;
    learn(group);
    code_blocks(group);
  }
  std::vector<EncodedBrick> results;
  results.reserve(works.size());
  for (Work& work : works) {
    try_verbatim(work);
    seal_brick(work.result.bytes);
    results.push_back(std::move(work.result));
  }
  return results;
}

std::vector<BrickEncoder::Work> BrickEncoder::plan(std::span<const View> bricks,
                                                   const EncodeSettings& settings) {
  std::vector<View> blocks;
  for (const View& brick : bricks) {
    check_arguments(brick, settings);
    const BlockGrid grid(brick.shape);
    for (int64_t i = 0; i < grid.count(); ++i) blocks.push_back(grid.block(brick, i));
  }
  std::span<const BlockSurvey> surveys = engine_.survey(blocks, missing_rule(settings));
  std::vector<Work> works;
  for (const View& brick : bricks) {
    Work& work = works.emplace_back();
    work.values = brick;
    work.plan = plan_brick(brick, surveys, settings);
    surveys = surveys.subspan(work.plan.blocks.size());
    work.header = {.type = brick.type,
                   .shape = brick.shape,
                   .chunk = settings.chunk,
                   .error_mode = work.plan.map.error_mode,
                   .bound = work.plan.map.bound};
    for (int i = 0; i < std::ssize(work.plan.blocks); ++i) {
      if (work.plan.blocks[i].start.mode != Mode::kConstant) work.coded.push_back(i);
    }
  }
  return works;
}

void BrickEncoder::add_jobs(const Work& work, std::span<const int> blocks) {
  const BlockGrid grid(work.values.shape);
  BatchBases bases(batch_, grid, work.rotations);
  for (const int block : blocks) {
    const BlockPlan& plan = work.plan.blocks[block];
    BlockJob& job = batch_.jobs.emplace_back();
    job.values = grid.block(work.values, block);
    job.map_index = static_cast<int>(batch_.maps.size());
    job.start = plan.start;
    job.try_exact = plan.try_exact;
    job.mixed_missing = plan.mixed_missing;
    if (learns(work.plan.map)) bases.assign(job);
  }
  batch_.maps.push_back(work.plan.map);
}

void BrickEncoder::learn(std::span<Work* const> group) {
  batch_.reset(group.front()->plan.map.wide);
  std::vector<int> targets;
  std::vector<std::array<double, kBases>> sampled(group.size());
  for (size_t i = 0; i < group.size(); ++i) {
    const Work& work = *group[i];
    if (!learns(work.plan.map)) continue;
    const BlockGrid grid(work.values.shape);
    const std::vector<int> sample = choose_sample(grid, work.coded);
    sampled[i] = values_by_basis(grid, sample);
    add_jobs(work, sample);
    for (const int block : sample) {
      for (int axis = 0; axis < 3; ++axis) {
        targets.push_back(static_cast<int>(i) * kBases +
                          BlockGrid::basis_slot(axis, grid.shape(block)));
      }
    }
  }
  if (batch_.jobs.empty()) return;
  const auto grams = engine_.sample(batch_, targets, static_cast<int>(group.size()) * kBases);
  for (size_t i = 0; i < group.size(); ++i) {
    const BlockGrid grid(group[i]->values.shape);
    const auto users = values_by_basis(grid, group[i]->coded);
    for (int slot = 0; slot < kBases; ++slot) {
      if (sampled[i][slot] == 0) continue;
      group[i]->rotations[slot] = learn_rotation(grams[i * kBases + slot], grid.basis_order(slot),
                                                 users[slot] / sampled[i][slot]);
    }
  }
}

void BrickEncoder::code_blocks(std::span<Work* const> group) {
  batch_.reset(group.front()->plan.map.wide);
  for (const Work* work : group) add_jobs(*work, work->coded);
  const CodedBlocks coded = batch_.jobs.empty() ? CodedBlocks{} : engine_.encode(batch_);
  auto next = coded.codes.begin();
  for (Work* work : group) {
    EncodedBrick& result = work->result;
    codes_.clear();
    for (const BlockPlan& plan : work->plan.blocks) {
      if (plan.start.mode == Mode::kConstant) {
        codes_.emplace_back().header.pattern = plan.start.pattern;
        continue;
      }
      const BlockCode& code = codes_.emplace_back(*next++);
      result.relative_squared_error += code.relative_squared_error;
      result.worst_error = std::max(result.worst_error, code.worst_error);
    }
    BrickCode code{work->plan.map, std::move(work->rotations), codes_};
    result.bytes = begin_brick(work->header, Body::kBlocks);
    writer_.put(result.bytes, BlockGrid(work->values.shape), code, coded.pieces);
  }
}

// Only matches find repeats, and they matter only where blocks gain little.
void BrickEncoder::try_verbatim(Work& work) {
  const ValueMap& map = work.plan.map;
  const size_t raw_bytes = work.values.shape.count() * size_of(map.type);
  const size_t worth_trying =
      map.error_mode == ErrorMode::kLossless && !map.fast ? raw_bytes / 64 : raw_bytes / 2;
  if (work.coded.empty() || work.result.bytes.size() < worth_trying) return;
  Bytes values(raw_bytes);
  engine_.copy(work.values, dense_view(values.data(), map.type, work.values.shape));
  Bytes brick = begin_brick(work.header, Body::kVerbatim);
  put_verbatim(brick, values, size_of(map.type), writer_.sections());
  if (brick.size() < work.result.bytes.size()) work.result = {std::move(brick)};
}

}  // namespace cubelet
