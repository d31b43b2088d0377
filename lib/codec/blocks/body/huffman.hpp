// zstd's Huffman tables (RFC 8878, section 4.2): how one is chosen, described and read back.
#pragma once

#include "codec/bit_io.hpp"

namespace cubelet {

inline constexpr int kSymbols = 256;
inline constexpr int kLongestCode = 11;
inline constexpr int kMostTableBytes = 128;

// A symbol of weight w takes 2^(w-1) of the table's 2^table_bits places. Weight 0 takes none.
struct Weights {
  uint8_t of[kSymbols];
  int count;  // the last one is not 0
  int table_bits;

  [[nodiscard]] CUBELET_HOST_DEVICE int length(int symbol) const {
    return table_bits + 1 - of[symbol];
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int first_place(int symbol) const {
    const int own = of[symbol];
    int place = 0;
    for (int other = 0; other < count; ++other) {
      place += of[other] < own + (other < symbol ? 1 : 0) ? 1 << of[other] >> 1 : 0;
    }
    return place;
  }
};

// Level k merges the leaves with the pairs of the level before, in order of size.
struct TreeScratch {
  uint8_t rising[kSymbols];
  uint32_t leaves[kSymbols];
  uint64_t merged[2][2 * kSymbols];
  uint16_t leaf_places[kLongestCode][kSymbols];
  int leaves_taken[kLongestCode];
};

// How many of the first `count` items, which rise, pass the test. `count` is at most kSymbols.
template <class Test>
CUBELET_HOST_DEVICE int count_while(int count, Test test) {
  int passed = 0;
  for (int step = 1 << bit_length(count) >> 1; step > 0; step /= 2) {
    const int next = min(passed + step, count);
    passed = test(next - 1) ? next : passed;
  }
  return passed;
}

// The best lengths that are not too long, by package-merge. At least two counts are not 0.
template <class Team>
CUBELET_HOST_DEVICE void choose_weights(Team& team, const uint32_t* counts, TreeScratch& tree,
                                        Weights& weights) {
  int leaves = 0;
  int count = 0;
  team.tasks(kSymbols, [&](int symbol) {
    weights.of[symbol] = 0;
    const uint32_t own = counts[symbol];
    if (own == 0) return;
    int rank = 0;
    for (int other = 0; other < kSymbols; ++other) {
      rank += counts[other] - 1 < own - (other < symbol ? 0 : 1) ? 1 : 0;
    }
    tree.rising[rank] = static_cast<uint8_t>(symbol);
    tree.leaves[rank] = own;
    ++leaves;
    count = symbol + 1;
  });
  leaves = team.sum(leaves);
  count = team.most(count);
  for (int level = 0, pairs = 0; level < kLongestCode; ++level, pairs = (leaves + pairs) / 2) {
    const uint64_t* below = tree.merged[1 - level % 2];
    const auto pair = [=](int i) { return below[2 * i] + below[2 * i + 1]; };
    team.tasks(leaves, [&](int i) {
      uint64_t* merged = tree.merged[level % 2];
      const int place = i + count_while(pairs, [&](int j) { return pair(j) < tree.leaves[i]; });
      merged[place] = tree.leaves[i];
      tree.leaf_places[level][i] = static_cast<uint16_t>(place);
      if (i >= pairs) return;
      const uint64_t size = pair(i);
      merged[i + count_while(leaves, [&](int j) { return tree.leaves[j] <= size; })] = size;
    });
  }
  team.once([&] {
    weights.count = count;
    weights.table_bits = 0;
    for (int level = kLongestCode - 1, wanted = 2 * leaves - 2; level >= 0; --level) {
      const int taken = tree.leaves_taken[level] =
          count_while(leaves, [&](int i) { return tree.leaf_places[level][i] < wanted; });
      wanted = 2 * (wanted - taken);
      weights.table_bits += taken > 0 ? 1 : 0;
    }
  });
  team.tasks(leaves, [&](int i) {
    int length = 0;
    for (const int taken : tree.leaves_taken) length += i < taken ? 1 : 0;
    weights.of[tree.rising[i]] = static_cast<uint8_t>(weights.table_bits + 1 - length);
  });
}

// The weights themselves may be coded by a finite state machine.
struct StateTable {
  static constexpr int kBits = 6;
  static constexpr int kStates = 1 << kBits;
  static constexpr int kWeights = kLongestCode + 1;

  uint8_t shares[kWeights];  // of the states
  uint8_t weight[kStates], width[kStates], base[kStates];
  uint8_t leading_to[kWeights][kStates];  // the writer's
  uint8_t path[kSymbols];                 // likewise

  // Only tables of kStates, in which no share is "less than 1".
  template <class Io>
  CUBELET_HOST_DEVICE void code_shares(Io& io) {
    io.check(io.bits(kBits - 5, 4) == kBits - 5, "a Huffman table is of another kind");
    int left = kStates + 1;
    int next = 0;
    for (; left > 1 && next < kWeights; ++next) {
      const int half = 1 << (bit_length(left) - 1);
      const int short_ones = 2 * half - 1 - left;
      const int written = shares[next] + 1 + (shares[next] + 1 >= half ? short_ones : 0);
      auto value = static_cast<int>(io.bits(written, bit_length(left) - 1));
      if (value >= short_ones && code_flag(io, written >= half)) value += half - short_ones;
      io.check(value > 0, "a Huffman table is of another kind");
      shares[next] = static_cast<uint8_t>(max(value - 1, 0));
      left -= shares[next];
      for (int more = value == 1 ? 3 : 0; more == 3 && next < kWeights; next += more) {
        for (more = 0; more < 3 && next + more + 1 < kWeights && shares[next + more + 1] == 0;)
          ++more;
        more = static_cast<int>(io.bits(more, 2));
      }
    }
    io.check(left == 1, "a Huffman table is not valid");
  }

  CUBELET_HOST_DEVICE void spread() {
    int state = 0;
    for (int w = 0; w < kWeights; ++w) {
      for (int i = 0; i < shares[w];
           ++i, state = (state + kStates / 2 + kStates / 8 + 3) % kStates) {
        weight[state] = static_cast<uint8_t>(w);
      }
    }
    for (state = 0; state < kStates; ++state) {
      const int rank = shares[weight[state]]++;
      width[state] = static_cast<uint8_t>(kBits + 1 - bit_length(rank));
      base[state] = static_cast<uint8_t>((rank << width[state]) - kStates);
    }
  }
};

// Makes the shares add up to all the states, or returns false.
CUBELET_HOST_DEVICE bool settle_shares(StateTable& table) {
  int commonest = 0;
  int left = StateTable::kStates;
  for (int w = 0; w < StateTable::kWeights; ++w) {
    left -= table.shares[w];
    if (table.shares[w] > table.shares[commonest]) commonest = w;
  }
  if (table.shares[commonest] + left == StateTable::kStates) {  // a reader would not find the end
    table.shares[commonest == 0 ? 1 : 0] = 1;
    --left;
  }
  if (table.shares[commonest] + left < 1) return false;
  table.shares[commonest] = static_cast<uint8_t>(table.shares[commonest] + left);
  return true;
}

// Room for a table's description, however badly it comes out.
struct Description {
  static constexpr int kWords = kSymbols / 4 + 2;
  uint32_t words[kWords];

  CUBELET_HOST_DEVICE uint8_t* bytes() { return reinterpret_cast<uint8_t*>(words); }
};

// Writes all weights but the last by states, after the first byte, and returns their size.
template <class Team>
CUBELET_HOST_DEVICE uint32_t write_weight_states(Team& team, const Weights& weights,
                                                 StateTable& table, Description& description) {
  const int count = weights.count - 1;
  team.items(Description::kWords, [&](int i) { description.words[i] = 0; });
  team.tasks(StateTable::kWeights, [&](int w) {
    int own = 0;
    for (int i = 0; i < count; ++i) own += weights.of[i] == w ? 1 : 0;
    table.shares[w] = static_cast<uint8_t>(
        own == 0 ? 0 : max((own * StateTable::kStates + count / 2) / count, 1));
  });
  const uint32_t start = team.share([&]() -> uint32_t {
    if (!settle_shares(table)) return 0;
    BitWriter out(description.bytes() + 1);
    table.code_shares(out);
    table.spread();
    return 8 * (1 + out.finish().size);
  });
  if (start == 0) return UINT32_MAX;
  team.tasks(StateTable::kStates, [&](int state) {
    uint8_t* from = table.leading_to[table.weight[state]] + table.base[state];
    for (int i = (1 << table.width[state]) - 1; i >= 0; --i) from[i] = static_cast<uint8_t>(state);
  });
  // Two states take turns. The last of each is one that would read more bits.
  team.tasks(2, [&](int turn) {
    uint8_t state = StateTable::kStates - 1;
    for (int i = count - 1 - turn; i >= 0; i -= 2)
      table.path[i] = state = table.leading_to[weights.of[i]][state];
  });
  const auto state_at = [&](int back) { return table.path[count - 1 - back]; };
  const uint32_t end =
      start + team.scan(
                  count - 2, [&](int back) -> int { return table.width[state_at(back + 2)]; },
                  [&](int back, int before, int) {
                    put_field(description.words, start + before,
                              state_at(back) - table.base[state_at(back + 2)]);
                  });
  team.once([&] {
    put_field(description.words, end,
              table.path[1] | (table.path[0] | StateTable::kStates) << StateTable::kBits);
  });
  return (end + 2 * StateTable::kBits) / 8;
}

// Returns the size, or 0 if the table cannot be described.
template <class Team>
CUBELET_HOST_DEVICE int describe_weights(Team& team, const Weights& weights, StateTable& table,
                                         Description& description) {
  const int count = weights.count - 1;
  const uint32_t by_states =
      count >= 2 ? write_weight_states(team, weights, table, description) : UINT32_MAX;
  uint8_t* bytes = description.bytes();
  if (by_states < (count <= 128 ? divide_up(count, 2) : 128U)) {
    team.once([&] { bytes[0] = static_cast<uint8_t>(by_states); });
    return static_cast<int>(by_states) + 1;
  }
  if (count > 128) return 0;
  team.once([&] { bytes[0] = static_cast<uint8_t>(127 + count); });
  team.tasks(divide_up(count, 2), [&](int pair) {
    const int i = 2 * pair;
    bytes[1 + pair] =
        static_cast<uint8_t>(weights.of[i] << 4 | (i + 1 < count ? weights.of[i + 1] : 0));
  });
  return 1 + divide_up(count, 2);
}

// The bits of a stream that is read from its end, or -1 if it has no end mark.
CUBELET_HOST_DEVICE int backward_bits(Span bytes) {
  const int last = bytes.size == 0 ? 0 : bytes.data[bytes.size - 1];
  return last == 0 ? -1 : 8 * static_cast<int>(bytes.size - 1) + bit_length(last) - 1;
}

// Returns how many there are, or 0.
CUBELET_HOST_DEVICE int read_weight_states(Span bytes, StateTable& table, Weights& weights) {
  BitReader in(bytes);
  for (uint8_t& share : table.shares) share = 0;
  table.code_shares(in);
  if (in.fault() != nullptr) return 0;
  table.spread();
  const Span rest{bytes.data + in.used_bytes(),
                  bytes.size - static_cast<uint32_t>(in.used_bytes())};
  int left = backward_bits(rest);
  if (left < 2 * StateTable::kBits) return 0;
  const auto take = [&](int width) {
    return static_cast<int>(get_field(rest.data, left -= width, width));
  };
  int state = take(StateTable::kBits);
  int other = take(StateTable::kBits);
  for (int count = 0; count + 2 < kSymbols; ++count) {
    weights.of[count] = table.weight[state];
    weights.of[count + 1] = table.weight[other];
    if (table.width[state] > left) return count + 2;
    const int next = table.base[state] + take(table.width[state]);
    state = other;
    other = next;
  }
  return 0;
}

CUBELET_HOST_DEVICE void read_weights(BitReader& in, StateTable& table, Weights& weights) {
  const auto first = static_cast<int>(in.bits(0, 8));
  int count = first - 127;
  const Span bytes = in.bytes(count > 0 ? divide_up(count, 2) : first);
  if (in.fault() != nullptr) return;
  for (int i = 0; i < count; ++i) weights.of[i] = bytes.data[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15;
  if (count <= 0) count = read_weight_states(bytes, table, weights);
  int places = 0;
  for (int i = 0; i < count; ++i) places += 1 << weights.of[i] >> 1;
  weights.table_bits = bit_length(places);
  const int rest = (1 << weights.table_bits) - places;
  in.check(places > 0 && weights.table_bits <= kLongestCode && (rest & (rest - 1)) == 0,
           "a Huffman table is not valid");
  weights.of[count] = static_cast<uint8_t>(bit_length(rest));
  weights.count = count + 1;
  bool has_longest = false;
  for (int i = 0; i <= count; ++i) has_longest |= weights.of[i] == 1;
  in.check(has_longest, "a Huffman table is not valid");
}

}  // namespace cubelet
