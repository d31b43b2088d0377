#include "formats/array/chunk_joiner.hpp"

#include "base/buffer.hpp"
#include "base/number.hpp"
#include "formats/io/scratch_file.hpp"

namespace cubelet {

ChunkJoiner::ChunkJoiner(ArrayWriter& writer, Element element, const Dims& shape,
                         uint64_t blank_bits, Room room)
    : writer_(writer),
      element_(element),
      whole_(Slab::whole(shape)),
      blank_bits_(blank_bits),
      room_(std::move(room)) {}

void ChunkJoiner::write(const Slab& slab, const Strided& values) {
  const Dims lengths = chunk();
  // The whole chunks form one box, which the writer gets in one call.
  Slab inner = slab;
  for (size_t axis = 0; axis < slab.rank(); ++axis) {
    const uint64_t length = lengths[axis];
    const uint64_t end = slab.start[axis] + slab.count[axis];
    const uint64_t last = end == whole_.count[axis] ? end : end / length * length;
    inner.start[axis] = std::min(divide_up(slab.start[axis], length) * length, end);
    inner.count[axis] = last - std::min(last, inner.start[axis]);
  }
  if (!inner.empty()) writer_.write(inner, values.at(inner, slab.start));
  if (inner == slab) return;
  for_each_cell(slab, lengths, [&](const Slab& cell) {
    const Slab own = cell.meet(whole_);
    const Slab part = cell.meet(slab);
    if (part != own) keep(own, part, values.at(part, slab.start));
  });
}

void ChunkJoiner::keep(const Slab& cell, const Slab& part, const Strided& values) {
  const size_t size = element_.size();
  Part kept{part, Bytes(product(part.count, size))};
  copy_values(Strided::dense(kept.values.data(), part.count, size), values, part.count, size,
              /*swap_bytes=*/false);
  std::unique_lock lock(mutex_);
  // It stays in the map until this part is counted.
  Waiting& chunk = waiting_.try_emplace(cell.start, Waiting{cell}).first->second;
  if (const std::optional<uint64_t> offset = file_place(chunk, kept.values.size())) {
    lock.unlock();
    file_.value().write(kept.offset = *offset, std::exchange(kept.values, {}));
    lock.lock();
  }
  chunk.parts.push_back(std::move(kept));
  if ((chunk.value_count += product(part.count)) < product(cell.count)) return;
  Waiting complete = std::move(waiting_.extract(cell.start).mapped());
  lock.unlock();
  join(std::move(complete));
}

// Nothing if the part stays in memory, as a chunk's last does.
std::optional<uint64_t> ChunkJoiner::file_place(Waiting& chunk, uint64_t size_bytes) {
  const size_t size = element_.size();
  if (held_bytes_ + size_bytes <= room_.memory_bytes ||
      chunk.value_count * size + size_bytes == product(chunk.cell.count, size)) {
    held_bytes_ += size_bytes;
    return std::nullopt;
  }
  if (!file_) file_.emplace(scratch_file_in(room_.folder));
  if (!chunk.slot) {
    if (free_slots_.empty()) free_slots_.push_back(slot_count_++);
    chunk.slot = free_slots_.back();
    free_slots_.pop_back();
  }
  return *chunk.slot * product(writer_.chunk(), size) +
         std::exchange(chunk.filed_bytes, chunk.filed_bytes + size_bytes);
}

void ChunkJoiner::join(Waiting chunk) {
  const size_t size = element_.size();
  const Slab& cell = chunk.cell;
  Buffer joined;
  const Strided to =
      Strided::dense(joined.take(product(cell.count, size)).data(), cell.count, size);
  if (chunk.value_count < product(cell.count)) fill_values(to, cell.count, element_, blank_bits_);
  uint64_t held_bytes = 0;
  for (auto& [slab, values, offset] : std::exchange(chunk.parts, {})) {
    held_bytes += values.size();
    Buffer filed;
    if (values.empty()) file_.value().read(offset, filed.take(product(slab.count, size)));
    std::byte* from = values.empty() ? filed.data() : values.data();
    copy_values(to.at(slab, cell.start), Strided::dense(from, slab.count, size), slab.count, size,
                /*swap_bytes=*/false);
  }
  {
    const std::lock_guard lock(mutex_);
    held_bytes_ -= held_bytes;
    if (chunk.slot) free_slots_.push_back(*chunk.slot);
  }
  writer_.write(cell, to);
}

void ChunkJoiner::finish() {
  while (!waiting_.empty()) join(std::move(waiting_.extract(waiting_.begin()).mapped()));
}

}  // namespace cubelet
