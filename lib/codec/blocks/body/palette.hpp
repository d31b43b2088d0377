// Finds out whether a brick has few distinct values, or repeats itself, and codes its palette.
#pragma once

#include "codec/blocks/body/batch.hpp"

namespace cubelet {

// Returns whether the key is new. The table is never full.
CUBELET_HOST_DEVICE bool insert_key(const Palette& table, uint64_t key) {
  if (key == kEmptySlot) return false;
  for (uint32_t slot = first_slot(key, table.slot_bits);;
       slot = (slot + 1) & ((1U << table.slot_bits) - 1)) {
    uint64_t held = table.slots[slot];
    if (held == kEmptySlot) held = compare_and_swap(table.slots + slot, kEmptySlot, key);
    if (held == kEmptySlot || held == key) return held == kEmptySlot;
  }
}

// With room for twice `count` keys. It has no slots if the pool is spent.
template <class Team>
CUBELET_HOST_DEVICE Palette make_table(Team& team, const Pool& pool, int count) {
  Palette table;
  table.slot_bits = bit_length(2 * count - 1);
  table.slots = pool.take_for<uint64_t>(team, 1 << table.slot_bits);
  if (table.slots != nullptr) {
    team.items(1 << table.slot_bits, [&](int slot) { table.slots[slot] = kEmptySlot; });
  }
  return table;
}

// A hint, from a short run in each of many rows.
template <class Team>
CUBELET_HOST_DEVICE bool has_repeats(Team& team, const Pool& pool, const BrickJob& job) {
  constexpr int kMostRows = 1 << 14;
  constexpr int kRun = 6;
  const Shape shape = job.values.shape;
  const int count = min(job.frame_count * shape.z * shape.y, kMostRows);
  const Palette table = make_table(team, pool, count);
  if (table.slots == nullptr) return false;
  int repeats = 0;
  const auto reader = [&](int row) {
    const View line = job.frame(row / shape.y / shape.z)
                          .window({row / shape.y % shape.z, row % shape.y, 0}, {1, 1, shape.x});
    return [=](int x) { return read_bits(line, 0, 0, min(x, shape.x - 1)); };
  };
  team.tasks(count, [&](int row) {
    const auto at = reader(row);
    uint64_t hash = 0;
    int changes = 0;
    for (int i = 0; i < kRun; ++i) {
      hash = (hash ^ hash >> 31 ^ at(shape.x / 4 + i)) * 0x9e3779b97f4a7c15;
      changes += at(shape.x / 4 + i) != at(shape.x / 4) ? 1 : 0;
    }
    if (changes >= kRun / 2) repeats += insert_key(table, hash) ? 0 : 1;
  });
  // A few rows are searched for their own start.
  constexpr int kSpacing = 64;
  team.rows(divide_up(count, kSpacing), [&](int i) {
    const auto at = reader(i * kSpacing);
    int found = 0;
    team.spread(at(0) == at(1) ? 0 : min(shape.x, 1 << 12) + 1 - 2 * kRun, [&](int x) {
      int same = 0;
      while (same < kRun && at(kRun + x + same) == at(same)) ++same;
      found += same == kRun ? 1 : 0;
    });
    if (team.sum_of_lanes(found) > 0 && team.is_first_lane()) repeats += kSpacing;
  });
  return team.sum(repeats) > count / 8;
}

template <class Team>
class PaletteFinder {
 public:
  // `limit` is the most entries that would be of use. Neighbouring keys differ by `spacing`.
  CUBELET_HOST_DEVICE PaletteFinder(Team& team, const Batch& batch, const BrickJob& job, int limit,
                                    uint64_t spacing)
      : team_(team), batch_(batch), job_(job), limit_(limit), spacing_(spacing) {}

  // Empty if there are more values than the limit, or if ranks would gain nothing.
  CUBELET_HOST_DEVICE Palette run(uint64_t highest_key) {
    if (!is_likely()) return {};
    Palette palette = make_table(team_, batch_.pool, max(limit_, kStride));
    if (palette.slots == nullptr || !collect(palette)) return {};
    const int slot_count = 1 << palette.slot_bits;
    const int room = 1 << bit_length(palette.count);
    palette.keys = batch_.pool.take_for<uint64_t>(team_, room);
    palette.ranks = batch_.pool.take_for<uint16_t>(team_, slot_count);
    if (palette.keys == nullptr || palette.ranks == nullptr) return {};
    team_.items(room, [&](int i) { palette.keys[i] = kEmptySlot; });
    team_.scan(
        slot_count, [&](int slot) { return palette.slots[slot] != kEmptySlot ? 1 : 0; },
        [&](int slot, int before, int size) {
          if (size > 0) palette.keys[before] = palette.slots[slot];
        });
    sort(palette.keys, room);
    team_.tasks(palette.count, [&](int rank) {
      palette.ranks[slot_of(palette, palette.keys[rank])] = static_cast<uint16_t>(rank);
    });
    if (highest_key == kEmptySlot) ++palette.count;
    return palette;
  }

 private:
  static constexpr int kStride = 1 << 14;  // values between two looks at the count

  CUBELET_HOST_DEVICE bool is_likely() {
    const int count = min(4096, 4 * limit_);
    const Palette table = make_table(team_, batch_.pool, count);
    if (table.slots == nullptr) return false;
    int seen = 0;
    int distinct = 0;
    constexpr int kRound = 1024;
    for (int first = 0; first < count && distinct <= limit_; first += kRound) {
      uint32_t counts = 0;  // of those that are seen, and above them of the new ones
      team_.tasks(min(count - first, kRound), [&](int i) {
        const View values = job_.frame((first + i) % job_.frame_count);
        const auto [z, y, x] = scattered_place(first + i, values.shape);
        const uint64_t bits = read_bits(values, z, y, x);
        // A background would pass for a sign of few values.
        if (x > 0 && read_bits(values, z, y, x - 1) == bits) return;
        if (is_missing(batch_.missing, values.type, bits)) return;
        counts += insert_key(table, key_of(values.type, bits)) ? 0x10001 : 1;
      });
      counts = team_.sum(counts);
      seen += static_cast<int>(counts & 0xffff);
      distinct += static_cast<int>(counts >> 16);
    }
    if (distinct > limit_ || (seen - distinct + 2) * 4 * limit_ < seen * seen) return false;
    int adjacent = 0;
    team_.tasks(1 << table.slot_bits, [&](int slot) {
      const uint64_t key = table.slots[slot];
      if (key == kEmptySlot) return;
      adjacent += table.slots[slot_of(table, key + spacing_)] != kEmptySlot ? 1 : 0;
    });
    return distinct <= 64 || team_.sum(adjacent) * 3 < distinct * 2;
  }

  CUBELET_HOST_DEVICE bool collect(Palette& palette) {
    const Shape shape = job_.values.shape;
    const int across = min(shape.x, kStride / 2);
    const int down = min(shape.y, kStride / 2 / across);
    const int deep = kStride / 2 / across / down;
    const Shape grid{divide_up(shape.z, deep), divide_up(shape.y, down),
                     divide_up(shape.x, across)};
    for (int i = 0; i < job_.frame_count * grid.z * grid.y * grid.x; ++i) {
      const Shape corner{i / grid.x / grid.y % grid.z * deep, i / grid.x % grid.y * down,
                         i % grid.x * across};
      const View box =
          job_.frame(i / grid.x / grid.y / grid.z)
              .window(corner, {min(deep, shape.z - corner.z), min(down, shape.y - corner.y),
                               min(across, shape.x - corner.x)});
      int added = 0;
      with_storage(box.type, [&]<class S>(S) {
        const MissingTest<S> missing(batch_.missing, box.type);
        const auto flip = S::sign_flip(box.type);
        team_.rows(box.shape.z * box.shape.y, [&](int row) {
          team_.spread(box.shape.x, [&](int x) {
            const auto bits = read_value<S>(box, row / box.shape.y, row % box.shape.y, x);
            const uint64_t key = S::key(bits, flip);
            if (palette.slots[first_slot(key, palette.slot_bits)] == key || missing(bits)) return;
            added += insert_key(palette, key) ? 1 : 0;
          });
        });
      });
      palette.count += team_.sum(added);
      if (palette.count >= limit_) return false;
    }
    return true;
  }

  // Bitonic: `count` is a power of two.
  CUBELET_HOST_DEVICE void sort(uint64_t* keys, int count) {
    for (int size = 2; size <= count; size *= 2) {
      for (int span = size / 2; span > 0; span /= 2) {
        team_.tasks(count / 2, [=](int pair) {
          const int a = 2 * pair - (pair & (span - 1));
          const uint64_t low = min(keys[a], keys[a + span]);
          const uint64_t high = max(keys[a], keys[a + span]);
          keys[a] = (a & size) == 0 ? low : high;
          keys[a + span] = (a & size) == 0 ? high : low;
        });
      }
    }
  }

  Team& team_;
  const Batch& batch_;
  const BrickJob& job_;
  int limit_;
  uint64_t spacing_;
};

// A reader takes the keys' memory from the pool.
template <class Io>
CUBELET_HOST_DEVICE void code_palette(Io& io, const Pool& pool, Type type, Palette& palette) {
  const int count = static_cast<int>(io.bits(palette.count - 1, 15)) + 1;
  if constexpr (Io::kReads) palette = {pool.take<uint64_t>(count), count};
  if (palette.keys == nullptr) return;
  const int width = 8 * size_of(type);
  code_bits(io, palette.keys[0], width);
  Rice changes;
  int64_t gap = 0;
  for (int i = 1; i < count; ++i) {
    const uint64_t before = palette.keys[i - 1];
    gap =
        changes.code_from(io, gap, Io::kReads ? 0 : static_cast<int64_t>(palette.keys[i] - before));
    if constexpr (Io::kReads) palette.keys[i] = low_bits(before + gap, width);
  }
}

}  // namespace cubelet
