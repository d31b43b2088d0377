#include "formats/chunk/read_history.hpp"

#include <xxhash.h>

#include "base/number.hpp"
#include "formats/chunk/process_lock.hpp"

namespace cubelet {
namespace {

// So that tiny chunks do not make every write a long search.
constexpr size_t kMostKept = 1024;
constexpr size_t kMostNoted = size_t{1} << 16;

// Only Zarr's lengths are guessed, and its copies have lineages of their own.
bool alike(const ChunkFormat& one, const ChunkFormat& other) {
  return one.type == other.type && one.size_bytes() == other.size_bytes() &&
         (one.lengths_guessed || one.lengths == other.lengths);
}

template <class Test>
bool all_values(Type type, ByteSpan values, const Test& test) {
  return with_storage(type,
                      [&]<class S>(S) { return std::ranges::all_of(words_of<S>(values), test); });
}

// True if `newer` differs from `older` only where that lies on the lattice.
bool continues(Type type, const Lattice& lattice, ByteSpan newer, ByteSpan older) {
  return with_storage(type, [&]<class S>(S) {
    return std::ranges::equal(words_of<S>(newer), words_of<S>(older), [&](auto now, auto then) {
      return now == then || lattice.holds(then);
    });
  });
}

}  // namespace

std::pair<ReadHistory::Carried, std::vector<ReadHistory::Kept>> ReadHistory::known_of(
    uint32_t lineage) const {
  const auto lock = process_lock();
  std::vector<Kept> chunks;
  std::ranges::copy_if(kept_, std::back_inserter(chunks),
                       [&](const Kept& kept) { return kept->format.lineage == lineage; });
  const auto floor = floor_.find(lineage);
  return {floor != floor_.end() ? floor->second : Carried{}, std::move(chunks)};
}

void ReadHistory::note_decoded(const ChunkFormat& format, ByteSpan chunk, ByteSpan brick) {
  if (format.bound.value == 0) return;
  const uint64_t brick_hash = XXH3_64bits(brick.data(), brick.size());
  auto lock = process_lock();
  if (noted_.contains({format.lineage, brick_hash})) return;
  lock.unlock();
  keep(format, chunk);
  lock.lock();
  if (noted_.size() >= kMostNoted) noted_.clear();
  noted_.emplace(format.lineage, brick_hash);
}

bool ReadHistory::keep_as_lattice(const ChunkFormat& format, const Lattice& lattice,
                                  ByteSpan values) {
  constexpr size_t kMostInChunk = 512;
  constexpr size_t kMostInAll = size_t{1} << 20;
  std::unordered_set<uint64_t> found;
  size_t point_count = 0;
  size_t stray_count = 0;
  const bool are_few = all_values(format.type, values, [&](auto bits) {
    if (lattice.holds(bits)) {
      point_count += bits != 0 && !lattice.is_always_exact(bits) ? 1 : 0;
    } else {
      found.insert(bits);
      ++stray_count;
    }
    return found.size() <= kMostInChunk;
  });
  // Of integers that were never rounded, a third lie on it anyway.
  const auto lock = process_lock();
  if (!are_few || stray_count > point_count || stray_count_ + found.size() > kMostInAll)
    return false;
  floor_[format.lineage].lattice_points = true;
  for (const uint64_t bits : found)
    stray_count_ += strays_[format.lineage].insert(bits).second ? 1 : 0;
  return true;
}

void ReadHistory::mark_strays(const ChunkFormat& format, const Lattice& lattice, ByteSpan values,
                              Carried& carried) const {
  with_storage(format.type, [&]<class S>(S) {
    const auto words = words_of<S>(values);
    std::vector<size_t> places;
    for (size_t i = 0; i < words.size(); ++i) {
      if (!lattice.holds(words[i])) places.push_back(i);
    }
    const auto lock = process_lock();
    const auto strays = strays_.find(format.lineage);
    if (strays == strays_.end()) return;
    carried.places.resize(words.size());
    for (const size_t i : places) carried.places[i] = strays->second.contains(words[i]);
  });
}

void ReadHistory::keep(const ChunkFormat& format, ByteSpan chunk) {
  auto [floor, superseded] = known_of(format.lineage);
  if (floor.anything) return;
  const auto fresh = std::make_shared<const Decoded>(Decoded{format, native_values(format, chunk)});
  const ByteSpan values = fresh->values;
  const Lattice lattice(format.type, format.bound, format.fills);
  if (all_values(format.type, values, [&](auto bits) { return lattice.is_always_exact(bits); })) {
    return;
  }
  if (keep_as_lattice(format, lattice, values)) return;
  // A chunk that is filled in many steps is remembered once.
  std::erase_if(superseded, [&](const Kept& old) {
    return !alike(old->format, format) || !continues(format.type, lattice, values, old->values);
  });

  const auto lock = process_lock();
  for (const Kept& old : superseded) {
    floor_[format.lineage].lattice_points = true;
    kept_bytes_ -= kept_.remove(old) * old->values.size();
  }
  kept_.push_back(fresh);
  kept_bytes_ += values.size();
  while (kept_bytes_ > budget_bytes_ || kept_.size() > kMostKept) {
    floor_[kept_.front()->format.lineage].anything = true;
    kept_bytes_ -= kept_.front()->values.size();
    kept_.pop_front();
  }
}

ReadHistory::Carried ReadHistory::carried_by(const ChunkFormat& format, ByteSpan values) const {
  auto known = known_of(format.lineage);
  Carried& carried = known.first;
  const Lattice lattice(format.type, format.bound, format.fills);
  if (carried.lattice_points && !carried.anything) mark_strays(format, lattice, values, carried);
  for (const Kept& old : known.second) {
    // In a copy with other chunks, the old values lie at other places.
    carried.anything |= !alike(old->format, format);
    if (carried.anything) break;
    with_storage(format.type, [&]<class S>(S) {
      const auto now = words_of<S>(values);
      const auto then = words_of<S>(old->values);
      for (size_t i = 0; i < now.size(); ++i) {
        if (now[i] != then[i] || lattice.is_always_exact(now[i])) continue;
        if (carried.places.empty()) carried.places.resize(now.size());
        carried.places[i] = true;
      }
    });
  }
  return std::move(carried);
}

}  // namespace cubelet
