#include "guards/profiler.hpp"

#include <cstring>

#include "base/number.hpp"
#include "base/wire.hpp"
#include "cpu/key_ranges.hpp"
#include "guards/range_bound.hpp"

namespace cubelet {
namespace {

// The columns' keys stay in the level 1 cache, and a tile in the level 2 cache.
constexpr uint64_t kTileColumns = 1024;
constexpr uint64_t kTileRows = 64;

static_assert(kMaxFills + 1 + 2 * kMaxSentinelsEachEnd <= cpu::kMaxExcludedKeys);

uint64_t load_word(const std::byte* words, size_t index, int size_bytes) {
  uint64_t word = 0;
  std::memcpy(&word, words + index * size_bytes, size_bytes);
  return word;
}

KeyInterval finite_keys(Type type) {
  return with_storage(type, []<class S>(S) -> KeyInterval {
    if (!S::kFloat) return {0, S::kAll};
    return {S::key(S::kSign | (S::kExponent - 1), 0), S::key(S::kExponent - 1, 0)};
  });
}

}  // namespace

// What one slab adds, gathered without the lock. Its values are walked in tiles of dense rows.
class Profiler::Reading {
 public:
  Reading(const Profiler& profile, SentinelFinder known, const Dims& count, const Strided& values)
      : finder(std::move(known)),
        levels(count.size()),
        profile_(profile),
        value_size_(size_of(profile.type_)),
        count_(count),
        pitch_(values.pitch_bytes) {
    for (const size_t axis : profile.terms_.level_axes) levels[axis].resize(count[axis]);
    if (!profile.present_counts_.empty())
      present_counts.resize(count[profile.terms_.level_axes[0]]);
    // Two more axes, of length 1, stand in where the slab has no dense axis or no other.
    across_ = count.size();
    down_ = across_ + 1;
    count_.resize(down_ + 1, 1);
    pitch_.resize(down_ + 1, 0);
    levels.resize(down_ + 1);
    for (size_t axis = 0; axis < count.size(); ++axis) {
      if (count[axis] == 1) continue;
      if (pitch_[axis] == static_cast<uint64_t>(value_size_)) {
        across_ = axis;
      } else if (pitch_[down_] == 0 || pitch_[axis] < pitch_[down_]) {
        down_ = axis;
      }
    }
    for (uint64_t x = 0; x < count_[across_]; x += kTileColumns) read_columns(values.data, x);
  }

  SentinelFinder finder;
  KeyInterval range;
  uint64_t present_count = 0;
  std::vector<std::vector<KeyInterval>> levels;
  std::vector<uint64_t> present_counts;

 private:
  struct Columns {
    Columns() {
      lowest.fill(~uint64_t{0});
      highest.fill(0);
    }
    cpu::ColumnKeys keys() {
      return {reinterpret_cast<std::byte*>(lowest.data()),
              reinterpret_cast<std::byte*>(highest.data())};
    }
    std::array<uint64_t, kTileColumns> lowest;
    std::array<uint64_t, kTileColumns> highest;
  };

  void read_columns(const std::byte* data, uint64_t first) {
    Dims step(count_.size(), 1);
    step[across_] = count_[across_];
    step[down_] = kTileRows;
    const uint64_t length = std::min(kTileColumns, count_[across_] - first);
    Columns columns;
    Dims place(count_.size());
    place[across_] = first;
    do {
      uint64_t offset = 0;
      for (size_t axis = 0; axis < place.size(); ++axis) offset += place[axis] * pitch_[axis];
      const uint64_t row_count = std::min(kTileRows, count_[down_] - place[down_]);
      read_tile({data + offset, profile_.type_, length, row_count, pitch_[down_]}, place, columns);
    } while (advance(place, step));
    for (uint64_t x = 0; x < length && !levels[across_].empty(); ++x) {
      levels[across_][first + x].add({load_word(columns.keys().lowest, x, value_size_),
                                      load_word(columns.keys().highest, x, value_size_)});
    }
  }

  bool advance(Dims& place, const Dims& step) const {
    for (size_t axis = place.size(); axis-- > 0;) {
      if (axis == across_) continue;
      place[axis] += step[axis];
      if (place[axis] < count_[axis]) return true;
      place[axis] = 0;
    }
    return false;
  }

  void read_tile(const cpu::Rows& rows, const Dims& place, Columns& columns) {
    present_count += cpu::find_key_ranges(rows, {profile_.valid_, profile_.fill_keys_},
                                          of_rows_.data(), columns.keys());
    KeyInterval tile;
    for (size_t row = 0; row < rows.count; ++row) tile.add(of_rows_[row]);
    for (size_t row = 0; row < rows.count && !levels[down_].empty(); ++row) {
      levels[down_][place[down_] + row].add(of_rows_[row]);
    }
    range.add(tile);
    for (const size_t axis : profile_.terms_.level_axes) {
      if (axis != across_ && axis != down_) levels[axis][place[axis]].add(tile);
    }
    if (!profile_.terms_.ranges_only && !finder.absorb(tile)) show_new_keys(rows);
    if (!present_counts.empty()) count_present(rows, place);
  }

  // Only rows with a key that the finder does not know yet are taken value by value.
  void show_new_keys(const cpu::Rows& rows) {
    std::vector<uint64_t> known = finder.repeated_keys();
    if (!known.empty()) {
      known.insert(known.end(), profile_.fill_keys_.begin(), profile_.fill_keys_.end());
      cpu::find_key_ranges(rows, {profile_.valid_, known}, of_rows_.data(), unused_.keys());
    }
    for (size_t row = 0; row < rows.count; ++row) {
      if (finder.absorb(of_rows_[row])) continue;
      for_each_present(rows, row, [&](size_t, uint64_t key) { finder.add(key); });
    }
  }

  void count_present(const cpu::Rows& rows, const Dims& place) {
    const size_t axis = profile_.terms_.level_axes[0];
    for (size_t row = 0; row < rows.count; ++row) {
      const uint64_t first = place[axis] + (axis == down_ ? row : 0);
      for_each_present(rows, row, [&](size_t x, uint64_t) {
        ++present_counts[first + (axis == across_ ? x : 0)];
      });
    }
  }

  template <class Visit>
  void for_each_present(const cpu::Rows& rows, size_t row, const Visit& visit) const {
    for (size_t x = 0; x < rows.length; ++x) {
      const uint64_t key =
          key_of(rows.type, load_word(rows.data + row * rows.pitch_bytes, x, value_size_));
      if (profile_.valid_.holds(key) && std::ranges::count(profile_.fill_keys_, key) == 0) {
        visit(x, key);
      }
    }
  }

  const Profiler& profile_;
  int value_size_;
  Dims count_;
  Dims pitch_;
  size_t across_;  // the axis along a row
  size_t down_;    // and the one from row to row
  std::array<KeyInterval, kTileRows> of_rows_;
  Columns unused_;
};

Profiler::Profiler(Type type, const Dims& shape, ProfileTerms terms)
    : type_(type),
      terms_(std::move(terms)),
      valid_(finite_keys(type)),
      finder_(type),
      probe_(type, terms_.ranges_only ? Dims() : shape),
      levels_(shape.size()) {
  const Fills fills = fills_of(terms_.missing, type);
  valid_ = {std::max(valid_.lowest, fills.valid_lowest_key),
            std::min(valid_.highest, fills.valid_highest_key)};
  bool zero_is_fill = false;
  for (const uint64_t bits : terms_.missing.fills) {
    const bool zero = is_float(type) && is_finite(type, bits) && to_double(type, bits) == 0;
    zero_is_fill |= zero;
    if (!zero) fill_keys_.push_back(key_of(type, bits));
  }
  if (zero_is_fill) fill_keys_.insert(fill_keys_.end(), {key_of(type, 0) - 1, key_of(type, 0)});
  for (const size_t axis : terms_.level_axes) levels_[axis].resize(shape[axis]);
  if (terms_.counts_levels) present_counts_.resize(shape[terms_.level_axes.at(0)]);
}

void Profiler::add(const Slab& slab, const Strided& values) {
  if (slab.empty()) return;
  std::unique_lock lock(mutex_);
  SentinelFinder known = finder_.branch();
  lock.unlock();
  const Reading reading(*this, std::move(known), slab.count, values);
  lock.lock();
  finder_.merge(reading.finder.known());
  probe_.take(slab, values);
  range_.add(reading.range);
  present_count_ += reading.present_count;
  for (const size_t axis : terms_.level_axes) {
    for (size_t i = 0; i < slab.count[axis]; ++i) {
      levels_[axis][slab.start[axis] + i].add(reading.levels[axis][i]);
    }
  }
  for (size_t i = 0; i < reading.present_counts.size(); ++i) {
    present_counts_[slab.start[terms_.level_axes[0]] + i] += reading.present_counts[i];
  }
}

// The ends of the levels are values too, and mostly show that no value stands apart.
void Profiler::add(Coder& gpu, KeyScan scan, const Fold& fold) {
  scan.fills = fills_of(terms_.missing, type_);
  for (size_t role = 0; role < kRank; ++role) {
    scan.by_index[role] = fold.axis_of(role) && !levels_[*fold.axis_of(role)].empty();
  }
  ScannedKeys found = gpu.scan(scan);
  const std::lock_guard lock(mutex_);
  range_ = found.range;
  present_count_ = found.present_count;
  SentinelFinder some(type_);
  for (size_t role = 0; role < kRank; ++role) {
    if (!scan.by_index[role]) continue;
    for (const KeyInterval& keys : levels_[*fold.axis_of(role)] = std::move(found.by_index[role])) {
      if (!some.absorb(keys)) some.add(std::vector<SeenKey>{{keys.lowest, 1}, {keys.highest, 1}});
    }
  }
  if (terms_.ranges_only) return;
  // A list that is cut short still widens what is ordinary, so the next one is shorter.
  scan.lists_keys = true;
  while (!some.absorb(range_)) {
    scan.ordinary = some.ordinary();
    const std::vector<SeenKey> listed = gpu.scan(scan).listed;
    if (listed.size() < kMostListedKeys) return finder_.merge({scan.ordinary, listed});
    some.add(listed);
  }
  finder_.merge({range_, {}});
}

bool Profiler::add_probe(const std::function<bool(Probe&)>& gather) {
  const std::lock_guard lock(mutex_);
  return gather(probe_);
}

struct ProbedValue {
  uint64_t index, bits;
};

// Of the levels, only those that hold values travel.
struct FoundLevel {
  size_t axis, index;
  KeyInterval keys;
  uint64_t present_count;
};

Bytes Profiler::findings() const {
  std::vector<FoundLevel> found;
  for (const size_t axis : terms_.level_axes) {
    const bool counted = terms_.counts_levels && axis == terms_.level_axes[0];
    for (size_t i = 0; i < levels_[axis].size(); ++i) {
      if (levels_[axis][i].empty()) continue;
      found.push_back({axis, i, levels_[axis][i], counted ? present_counts_[i] : 0});
    }
  }
  std::vector<ProbedValue> probed;
  for (size_t i = 0; i < probe_.seen.size(); ++i) {
    if (probe_.seen[i] != 0) probed.push_back({i, probe_.bits(i)});
  }
  return to_wire(finder_.known(), range_, present_count_, found, probed);
}

void Profiler::add_findings(ByteSpan findings) {
  const std::lock_guard lock(mutex_);
  const auto item = [](auto& list, uint64_t index) -> auto& {
    if (index >= list.size()) {
      throw Error(Fault::kBadInput, "a message from another process does not fit the array");
    }
    return list[index];
  };
  WireReader wire(findings);
  finder_.merge(wire.take<SentinelFinder::Known>());
  range_.add(wire.take<KeyInterval>());
  present_count_ += wire.take<uint64_t>();
  for (const FoundLevel& level : wire.take<std::vector<FoundLevel>>()) {
    item(item(levels_, level.axis), level.index).add(level.keys);
    if (level.present_count > 0) item(present_counts_, level.index) += level.present_count;
  }
  for (const auto& [index, bits] : wire.take<std::vector<ProbedValue>>()) {
    item(probe_.seen, index) = 1;
    Element{type_}.store_bits(bits, &probe_.values[index * size_of(type_)]);
  }
}

ValueRange Profiler::bits_of(const KeyInterval& keys) const {
  if (keys.empty()) return {};
  return {bits_of_key(type_, keys.lowest), bits_of_key(type_, keys.highest)};
}

bool Profiler::sees_sentinels() const {
  const std::lock_guard lock(mutex_);
  return !finder_.verdict().sentinels.empty();
}

Probe Profiler::probe() const {
  const std::lock_guard lock(mutex_);
  return probe_;
}

double Profiler::probed_share() const {
  const std::lock_guard lock(mutex_);
  const auto count = static_cast<double>(std::ranges::count(probe_.seen, 1));
  return count / static_cast<double>(std::max<size_t>(probe_.seen.size(), 1));
}

Profile Profiler::profile() const {
  const std::lock_guard lock(mutex_);
  Profile profile{.present_count = present_count_, .least_gap = finder_.least_gap()};
  const SentinelFinder::Verdict verdict = finder_.verdict();
  for (const uint64_t key : verdict.sentinels) {
    // The two zeros are one value.
    add_fill(profile.sentinels, {type_}, number_of(type_, bits_of_key(type_, key)) + 0);
  }
  if (!range_.empty()) profile.range = bits_of(verdict.sentinels.empty() ? range_ : verdict.rest);
  for (const size_t axis : terms_.level_axes) {
    const bool counted = terms_.counts_levels && axis == terms_.level_axes[0];
    std::vector<Level>& levels = profile.levels[axis];
    for (const KeyInterval& keys : levels_[axis]) {
      levels.push_back({bits_of(keys), counted ? present_counts_[levels.size()] : 0});
    }
  }
  return profile;
}

}  // namespace cubelet
