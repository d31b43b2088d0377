#include "base/fold.hpp"

#include <algorithm>

namespace cubelet {
namespace {

// The most values that are moved together because they alternate in a file.
constexpr uint64_t kMostAlternating = 4096;

}  // namespace

Fold::Fold(Element element, Dims shape, BrickChunk chunk)
    : element_(element), shape_(std::move(shape)), chunk_(std::move(chunk.lengths)) {
  if (chunk.frame_axis && chunk_.at(*chunk.frame_axis) > 1) frame_axis_ = chunk.frame_axis;
  const Dims grid = grid_of(shape_, chunk_);
  auto long_axes = std::ranges::count_if(chunk_, [](uint64_t length) { return length > 1; });
  if (frame_axis_) --long_axes;
  for (size_t i = 0; i < shape_.size(); ++i) {
    if (i == frame_axis_) continue;
    const bool in_brick = chunk_[i] > 1;
    const size_t role = in_brick ? std::max<int64_t>(1, 4 - long_axes--) : 0;
    if (in_brick && digits_.at(role).empty()) {
      digits_.at(role).push_back({i, shape_[i], 1});
      continue;
    }
    if (in_brick) digits_[1].push_back({i, chunk_[i], 1});
    if (grid[i] != 1) digits_[0].push_back({i, grid[i], chunk_[i]});
  }
  if (!frame_axis_) return;
  // No brick may run on from the last frame of one volume to the first of the next.
  const size_t axis = *frame_axis_;
  digits_[0].push_back({axis, digits_[0].empty() ? shape_[axis] : grid[axis] * chunk_[axis], 1});
}

Fold::Fold(Element element, Dims shape, const std::array<uint8_t, kRank>& axes, const Index& brick)
    : element_(element), shape_(std::move(shape)), chunk_(shape_.size(), 1) {
  for (size_t role = 0; role < kRank; ++role) {
    if (axes[role] + shape_.size() < kRank) continue;
    const size_t axis = axes[role] + shape_.size() - kRank;
    for (size_t i = axes[role] == 0 ? 0 : axis; i <= axis; ++i)
      digits_[role].push_back({i, shape_[i], 1});
    chunk_[axis] = brick[role];
    if (role == 0 && brick[0] > 1) frame_axis_ = axis;
  }
}

// Another program may have copied the settings to a dataset of other shapes.
Fold Fold::as_read(Element element, const Dims& shape, const BrickChunk& chunk) {
  if (chunk.frame_axis && *chunk.frame_axis < shape.size()) {
    Fold fold(element, shape, chunk);
    if (fold.is_legal()) return fold;
  }
  return {element, shape, {chunk.lengths}};
}

bool Fold::is_tight() const { return product(layout(chunk_).shape) == product(shape_); }

bool Fold::is_legal() const { return block_count(layout(chunk_).brick) <= kMaxBrickBlocks; }

uint64_t Fold::length_of(std::span<const Digit> digits) {
  uint64_t length = 1;
  for (const Digit& digit : digits) length *= digit.length;
  return length;
}

// The shortest period of the coordinate that never cuts a cell.
uint64_t Fold::chunk_of(std::span<const Digit> digits, const Dims& source_chunk) const {
  for (size_t i = 0; i < digits.size(); ++i) {
    const Digit& digit = digits[i];
    uint64_t cell = std::min(source_chunk[digit.axis] / digit.scale, digit.length);
    if (cell <= 1) continue;
    if (i > 0 && digit.length % cell != 0) cell = digit.length;
    return cell * length_of(digits.subspan(i + 1));
  }
  return 1;
}

BrickLayout Fold::layout(const Dims& source_chunk) const {
  // The axes after x alternate in the file, so they are moved together even if it has no cells.
  Dims cell = source_chunk;
  const size_t after_x = digits_[3].empty() ? cell.size() : digits_[3][0].axis + 1;
  for (size_t i = cell.size(); product(source_chunk) == 1 && i-- > after_x;) {
    cell[i] = std::clamp<uint64_t>(shape_[i], 1, kMostAlternating / product(cell));
    if (cell[i] < shape_[i]) break;
  }
  BrickLayout layout{};
  layout.type = element_.type;
  layout.big_endian = element_.big_endian;
  for (size_t role = 0; role < digits_.size(); ++role) {
    layout.shape[role] = length_of(digits_.at(role));
    layout.source_chunk[role] = chunk_of(digits_.at(role), cell);
    layout.brick[role] = 1;
    if (role == 0) continue;
    for (const Digit& digit : digits_.at(role)) layout.brick[role] *= chunk_[digit.axis];
  }
  if (frame_axis_) {
    layout.brick[0] = chunk_[*frame_axis_];
    layout.frame_run = 1;
    for (size_t i = *frame_axis_ + 1; i < chunk_.size(); ++i) layout.frame_run *= chunk_[i];
  }
  return layout;
}

Dims Fold::chunk_corner(const Index& brick_corner) const {
  Dims corner(shape_.size());
  for (size_t role = 0; role < digits_.size(); ++role) {
    uint64_t rest = brick_corner[role];
    for (size_t i = digits_.at(role).size(); i-- > 0;) {
      const Digit& digit = digits_.at(role)[i];
      corner[digit.axis] += rest % digit.length * digit.scale;
      rest /= digit.length;
    }
  }
  return corner;
}

// Cuts the range [first, end) of one coordinate into runs that are boxes in its digits. `part`
// stands at `first`, and a step of the coordinate is `pitch_bytes` in the buffer.
void Fold::split(const Part& part, std::span<const Digit> digits, uint64_t first, uint64_t end,
                 uint64_t pitch_bytes, std::vector<Part>& parts) {
  for (uint64_t place = first; place < end;) {
    Part run = part;
    run.offset_bytes += (place - first) * pitch_bytes;
    uint64_t weight = 1;
    uint64_t taken = 1;
    bool growing = true;  // every faster digit is taken whole
    for (size_t i = digits.size(); i-- > 0; weight *= digits[i].length) {
      const Digit& digit = digits[i];
      const uint64_t value = place / weight % digit.length;
      run.slab.start[digit.axis] += value * digit.scale;
      const uint64_t count = std::min(digit.length - value, (end - place) / weight);
      growing = growing && digit.scale == 1 && count > 0;
      if (!growing) continue;
      run.slab.count[digit.axis] = count;
      run.pitch_bytes[digit.axis] = weight * pitch_bytes;
      taken = count * weight;
      growing = count == digit.length;
    }
    parts.push_back(std::move(run));
    place += taken;
  }
}

std::vector<Fold::Part> Fold::parts(const Box& box, const Dims& pitch) const {
  const size_t rank = shape_.size();
  std::vector<Part> found{{{Dims(rank), Dims(rank, 1)}, Dims(rank)}};
  for (size_t role = 0; role < digits_.size(); ++role) {
    std::vector<Part> finer;
    for (const Part& part : found) {
      split(part, digits_.at(role), box.start[role], box.start[role] + box.count[role], pitch[role],
            finer);
    }
    found = std::move(finer);
  }
  for (Part& part : found) part.slab = part.slab.meet(Slab::whole(shape_));
  std::erase_if(found, [](const Part& part) { return part.slab.empty(); });
  return found;
}

std::vector<Fold::Piece> Fold::pieces(const Box& box, void* values) const {
  return pieces(box, Strided::dense(values, as_dims(box.count), element_.size()));
}

std::vector<Fold::Piece> Fold::pieces(const Box& box, const Strided& values) const {
  std::vector<Piece> found;
  for (const Part& part : parts(box, values.pitch_bytes)) {
    found.push_back({part.slab, {values.data + part.offset_bytes, part.pitch_bytes}});
  }
  return found;
}

Slab Fold::hull(const Box& box) const {
  Dims start = shape_;
  Dims end(shape_.size());
  for (const Part& part : parts(box, Dims(kRank))) {
    for (size_t i = 0; i < start.size(); ++i) {
      start[i] = std::min(start[i], part.slab.start[i]);
      end[i] = std::max(end[i], part.slab.start[i] + part.slab.count[i]);
    }
  }
  for (size_t i = 0; i < start.size(); ++i) end[i] -= std::min(start[i], end[i]);
  return {start, end};
}

std::vector<Box> Fold::cover(const Slab& slab) const {
  if (slab.empty()) return {};
  Box box{{0, 0, 0, 0}, {1, 1, 1, 1}};
  for (size_t role = 1; role < digits_.size(); ++role) {
    const std::span<const Digit> digits = digits_.at(role);
    if (digits.empty()) continue;
    const uint64_t inner = length_of(digits.subspan(1));
    box.start[role] = slab.start[digits[0].axis] * inner;
    box.count[role] = slab.count[digits[0].axis] * inner;
  }
  Slab stack;
  Dims scales;
  for (const Digit& digit : digits_[0]) {
    stack.start.push_back(slab.start[digit.axis]);
    stack.count.push_back(slab.count[digit.axis]);
    scales.push_back(digit.scale);
  }
  std::vector<Box> boxes;
  for_each_cell(stack, scales, [&](const Slab& cell) {
    box.start[0] = 0;
    for (size_t i = 0; i < scales.size(); ++i) {
      box.start[0] = box.start[0] * digits_[0][i].length + cell.start[i] / scales[i];
    }
    if (!boxes.empty() && boxes.back().start[0] + boxes.back().count[0] == box.start[0]) {
      ++boxes.back().count[0];
    } else {
      boxes.push_back(box);
    }
  });
  return boxes;
}

}  // namespace cubelet
