#include "pipeline/profile.hpp"

#include <cstring>

#include "core/number.hpp"
#include "pipeline/range_bound.hpp"

namespace cubelet::pipeline {
namespace {

using cpu::KeyInterval;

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
class Profile::Reading {
 public:
  Reading(const Profile& profile, SentinelFinder known, const Dims& count, const Strided& values)
      : finder(std::move(known)),
        levels(count.size()),
        profile_(profile),
        value_size_(size_of(profile.type_)),
        count_(count),
        pitch_(values.pitch_bytes) {
    for (const size_t axis : profile.level_axes_) levels[axis].resize(count[axis]);
    if (!profile.present_counts_.empty()) present_counts.resize(count[profile.level_axes_[0]]);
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
    cpu::find_key_ranges(rows, {profile_.valid_, profile_.fill_keys_}, of_rows_.data(),
                         columns.keys());
    KeyInterval tile;
    for (size_t row = 0; row < rows.count; ++row) tile.add(of_rows_[row]);
    for (size_t row = 0; row < rows.count && !levels[down_].empty(); ++row) {
      levels[down_][place[down_] + row].add(of_rows_[row]);
    }
    range.add(tile);
    for (const size_t axis : profile_.level_axes_) {
      if (axis != across_ && axis != down_) levels[axis][place[axis]].add(tile);
    }
    if (!finder.absorb(tile)) show_new_keys(rows);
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
    const size_t axis = profile_.level_axes_[0];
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

  const Profile& profile_;
  int value_size_;
  Dims count_;
  Dims pitch_;
  size_t across_;  // the axis along a row
  size_t down_;    // and the one from row to row
  std::array<KeyInterval, kTileRows> of_rows_;
  Columns unused_;
};

Profile::Profile(Type type, const Dims& shape, const Settings& settings,
                 std::vector<size_t> level_axes, bool counts_values)
    : type_(type),
      valid_(finite_keys(type)),
      level_axes_(std::move(level_axes)),
      finder_(type),
      levels_(shape.size()) {
  const Fills fills = fills_of(settings, type);
  valid_ = {std::max(valid_.lowest, fills.valid_lowest_key),
            std::min(valid_.highest, fills.valid_highest_key)};
  bool zero_is_fill = false;
  for (const uint64_t bits : settings.fills) {
    const bool zero = is_float(type) && is_finite(type, bits) && to_double(type, bits) == 0;
    zero_is_fill |= zero;
    if (!zero) fill_keys_.push_back(key_of(type, bits));
  }
  if (zero_is_fill) fill_keys_.insert(fill_keys_.end(), {key_of(type, 0) - 1, key_of(type, 0)});
  for (const size_t axis : level_axes_) levels_[axis].resize(shape[axis]);
  if (counts_values) present_counts_.resize(shape[level_axes_.at(0)]);
}

void Profile::add(const Slab& slab, const Strided& values) {
  if (slab.empty()) return;
  std::unique_lock lock(mutex_);
  SentinelFinder known = finder_.branch();
  lock.unlock();
  const Reading reading(*this, std::move(known), slab.count, values);
  lock.lock();
  finder_.merge(reading.finder);
  range_.add(reading.range);
  for (const size_t axis : level_axes_) {
    for (size_t i = 0; i < slab.count[axis]; ++i) {
      levels_[axis][slab.start[axis] + i].add(reading.levels[axis][i]);
    }
  }
  for (size_t i = 0; i < reading.present_counts.size(); ++i) {
    present_counts_[slab.start[level_axes_[0]] + i] += reading.present_counts[i];
  }
}

Bytes Profile::terms() const {
  Dims level_counts;
  for (const auto& along_axis : levels_) level_counts.push_back(along_axis.size());
  WireWriter wire;
  wire(valid_, fill_keys_, level_axes_, level_counts, uint64_t{present_counts_.size()});
  return std::move(wire.bytes);
}

Profile::Profile(Type type, ByteSpan terms) : type_(type), finder_(type) {
  Dims level_counts;
  uint64_t counted_levels = 0;
  WireReader{terms}(valid_, fill_keys_, level_axes_, level_counts, counted_levels);
  for (const uint64_t count : level_counts) levels_.emplace_back(count);
  present_counts_.resize(counted_levels);
}

Bytes Profile::findings() const {
  WireWriter wire;
  finder_.send(wire);
  wire(range_);
  for (size_t axis = 0; axis < levels_.size(); ++axis) {
    const bool counted = !present_counts_.empty() && axis == level_axes_[0];
    for (size_t i = 0; i < levels_[axis].size(); ++i) {
      if (levels_[axis][i].empty()) continue;
      wire(axis, i, levels_[axis][i], counted ? present_counts_[i] : 0);
    }
  }
  return std::move(wire.bytes);
}

void Profile::add_findings(ByteSpan findings) {
  const std::lock_guard lock(mutex_);
  WireReader wire(findings);
  finder_.merge(wire);
  KeyInterval keys;
  wire(keys);
  range_.add(keys);
  while (!wire.at_end()) {
    size_t axis = 0;
    size_t index = 0;
    uint64_t count = 0;
    wire(axis, index, keys, count);
    check_argument(axis < levels_.size() && index < levels_[axis].size(),
                   "the findings are those of another profile");
    levels_[axis][index].add(keys);
    if (!present_counts_.empty() && axis == level_axes_[0]) present_counts_[index] += count;
  }
}

ValueRange Profile::bits_of(const KeyInterval& keys) const {
  if (keys.empty()) return {};
  return {bits_of_key(type_, keys.lowest), bits_of_key(type_, keys.highest)};
}

std::pair<std::vector<uint64_t>, ValueRange> Profile::sentinels() const {
  const std::lock_guard lock(mutex_);
  SentinelFinder::Verdict verdict = finder_.verdict();
  for (uint64_t& key : verdict.sentinels) key = bits_of_key(type_, key);
  return {std::move(verdict.sentinels), bits_of(verdict.rest)};
}

void Profile::refuse_far_peaks() const {
  std::vector<uint64_t> peaks = finder_.peaks(kSentinelDistance);
  for (uint64_t& key : peaks) key = bits_of_key(type_, key);
  refuse_as_sentinels(type_, peaks);
}

std::optional<ValueRange> Profile::range() const {
  return range_.empty() ? std::nullopt : std::optional(bits_of(range_));
}

std::vector<Level> Profile::levels(size_t axis) const {
  std::vector<Level> found;
  const bool counted = !present_counts_.empty() && axis == level_axes_[0];
  for (const KeyInterval& keys : levels_[axis]) {
    found.push_back({bits_of(keys), counted ? present_counts_[found.size()] : 0});
  }
  return found;
}

std::vector<uint64_t> add_sentinels(Type type, const Dims& shape, const Strided& values,
                                    Settings& settings) {
  Profile profile(type, shape, settings, {});
  profile.add(Slab::whole(shape), values);
  auto [found, rest] = profile.sentinels();
  if (settings.fills.size() + found.size() <= kMaxFills) {
    settings.fills.insert(settings.fills.end(), found.begin(), found.end());
  } else {
    settings.valid = rest;
  }
  return std::move(found);
}

}  // namespace cubelet::pipeline
