// Between a block's stored values and the integers of the exact modes.
//
// A Team that is kSolo widens and narrows a plane's bits apart from the arithmetic, in mark_bits
// and store_bits. It writes and reads tails in its own way: put_tails and store_with_tails.
#pragma once

#include "codec/blocks/shared_state.hpp"

namespace cubelet {

// Says what the compiler may know of a block. With that it takes a Numberer's choices out of a
// loop.
struct AnyNumbering {
  CUBELET_HOST_DEVICE static View values(const SharedState& shared_state) {
    return shared_state.site.values;
  }
  CUBELET_HOST_DEVICE static Numberer numberer(const SharedState& shared_state,
                                               Numbering numbering) {
    return {shared_state.map.palette, shared_state.map.type, numbering};
  }
  CUBELET_HOST_DEVICE static Numberer at_phase(const Numberer& plain, uint64_t phase) {
    return plain.at_phase(phase);
  }
};

template <Type kType, Numbering::Kind kKind>
struct KnownNumbering {
  CUBELET_HOST_DEVICE static bool fits(const SharedState& shared_state, Numbering numbering) {
    return shared_state.map.type == kType && numbering.kind == kKind;
  }
  CUBELET_HOST_DEVICE static View values(const SharedState& shared_state) {
    View view = shared_state.site.values;
    view.type = kType;
    return view;
  }
  CUBELET_HOST_DEVICE static Numberer numberer(const SharedState& shared_state,
                                               Numbering numbering) {
    return {shared_state.map.palette, kType, {kKind, numbering.shift, numbering.exponent}};
  }
  // These have no phases, and of a copy GCC would know nothing.
  CUBELET_HOST_DEVICE static const Numberer& at_phase(const Numberer& plain, uint64_t /*phase*/) {
    return plain;
  }
};

template <Numbering::Kind kKind>
struct KnownKind : AnyNumbering {
  CUBELET_HOST_DEVICE static Numberer numberer(const SharedState& shared_state,
                                               Numbering numbering) {
    return AnyNumbering::numberer(shared_state, {kKind, numbering.shift, numbering.exponent});
  }
  CUBELET_HOST_DEVICE static decltype(auto) at_phase(const Numberer& plain, uint64_t phase) {
    if constexpr (kKind == Numbering::kPhased) {
      return plain.at_phase(phase);
    } else {
      return plain;
    }
  }
};

// Calls `action` with one of the above. A CPU has loops for each kind, and a GPU for the usual
// cases.
template <class Team, class Action>
CUBELET_HOST_DEVICE auto with_numbering(const SharedState& shared_state, Numbering numbering,
                                        Action action) {
  if constexpr (Team::kSolo) {
    const Numbering::Kind kind = numbering.kind;
    if (kind == Numbering::kOrdered) return action(KnownKind<Numbering::kOrdered>());
    if (kind == Numbering::kFixedPoint) return action(KnownKind<Numbering::kFixedPoint>());
    if (kind == Numbering::kBinary) return action(KnownKind<Numbering::kBinary>());
    if (kind == Numbering::kDecimal) return action(KnownKind<Numbering::kDecimal>());
    if (kind == Numbering::kPalette) return action(KnownKind<Numbering::kPalette>());
    return action(KnownKind<Numbering::kPhased>());
  } else {
    if constexpr (sizeof(typename Team::Real) == 4) {
      constexpr KnownNumbering<Type::kF32, Numbering::kFixedPoint> kFloats;
      constexpr KnownNumbering<Type::kU8, Numbering::kOrdered> kBytes;
      constexpr KnownNumbering<Type::kU16, Numbering::kOrdered> kCounts;
      constexpr KnownNumbering<Type::kI16, Numbering::kOrdered> kShorts;
      if (kFloats.fits(shared_state, numbering)) return action(kFloats);
      if (kBytes.fits(shared_state, numbering)) return action(kBytes);
      if (kCounts.fits(shared_state, numbering)) return action(kCounts);
      if (kShorts.fits(shared_state, numbering)) return action(kShorts);
    }
    return action(AnyNumbering());
  }
}

// Inside rows(). A plane's smallest value has the most bits of its phase.
template <class Team>
CUBELET_HOST_DEVICE uint32_t find_phase(Team& team, const Numberer& numberer, int z) {
  const View values = team.shared_state().site.values;
  const int sign_at = 8 * size_of(values.type) - 1;
  uint64_t least = ~uint64_t{0};  // with its sign as the lowest bit
  team.spread(values.shape.x, [&](int x) {
    for (int y = 0; y < values.shape.y; ++y) {
      const uint64_t bits = read_bits(values, z, y, x);
      if (!is_set(team.notes().mask, z, y, x))
        least = min(least, low_bits(bits, sign_at) << 1 | bits >> sign_at);
    }
  });
  least = team.least_of_lanes(least);
  return least == ~uint64_t{0} ? 0 : numberer.phase_of(least >> 1 | (least & 1) << sign_at);
}

// Puts the block's numbers, less their level, in `words` and in tile(). Sets `strays` where they do
// not give the value back, and returns how many bits their tails take.
template <class Known, class Team>
CUBELET_STAGE int load_numbers(Team& team, CodeFor<typename Team::Real>* words, uint32_t* strays) {
  using Real = typename Team::Real;
  SharedState& shared_state = team.shared_state();
  const View values = Known::values(shared_state);
  const Numberer plain = Known::numberer(shared_state, shared_state.plan.numbering);
  const auto level = static_cast<uint64_t>(shared_state.plan.exact_level);
  const uint32_t* mask = team.notes().mask;
  Real* tile = team.tile();
  if (values.shape.count() < kBlockValues) clear_tile(team);
  clear_around(team, values.shape, words);
  team.items(kBlockRows, [=](int row) { strays[row] = 0; });
  // Looking ranks up would keep a CPU's whole loop scalar, so it does that first.
  constexpr bool kIsRanked = std::is_same_v<Known, KnownKind<Numbering::kPalette>>;
  int tail_bits = 0;
  team.rows(values.shape.z, [&](int z) {
    const uint32_t phase = plain.has_phases() ? find_phase(team, plain, z) : 0;
    if (team.is_first_lane()) shared_state.phases[z] = phase;
    const Numberer& numberer = Known::at_phase(plain, phase);
    const auto load = [&](int y, int x, uint64_t bits) {
      const bool missing = is_set(mask, z, y, x);
      const int64_t number = missing
                                 ? static_cast<int64_t>(level)
                                 : (kIsRanked ? static_cast<int64_t>(bits) : numberer.number(bits));
      const auto word = static_cast<CodeFor<Real>>(number - level);
      words[PlainLayout::at(z, y, x)] = word;
      tile[Team::Layout::at(z, y, x)] = static_cast<Real>(word);
      tail_bits += numberer.has_tails() && !missing ? numberer.tail_width(number) : 0;
      return CUBELET_BOTH(!missing, !numberer.keeps(number, bits));
    };
    if constexpr (Team::kSolo) {
      team.mark_bits(values, z, kIsRanked ? &shared_state.map.palette : nullptr, load,
                     strays + z * kEdge);
    } else {
      team.mark(
          values, z, [=](int y, int x) { return read_bits(values, z, y, x); }, load,
          strays + z * kEdge);
    }
  });
  return plain.has_phases() ? kPhaseBits * values.shape.z : team.sum(tail_bits);
}

// Calls body(slot) for each value of a row of tile() that is not missing.
template <class Team, class Body>
CUBELET_HOST_DEVICE void for_present(Team& team, Shape shape, int row, Body body) {
  if ((row & 31) >= shape.y) return;
  const uint32_t missing = team.notes().mask[row];
  auto* slots = team.tile() + Team::Layout::at(row >> 5, row & 31, 0);
  CUBELET_UNROLL_4
  for (int x = 0; x < shape.x; ++x) {
    if ((missing >> x & 1) == 0) body(slots[x]);
  }
}

// tile() is lost.
template <class Known, class Team>
CUBELET_STAGE void write_tails(Team& team, int tail_bits) {
  SharedState& shared_state = team.shared_state();
  const View values = Known::values(shared_state);
  const Numberer numberer = Known::numberer(shared_state, shared_state.plan.numbering);
  uint32_t* fields =
      take_fields(team, shared_state.pool, tail_bits, shared_state.code.pieces[kTailPiece]);
  if (fields == nullptr) return;
  if (numberer.has_phases()) {
    return team.tasks(values.shape.z,
                      [&](int z) { put_field(fields, kPhaseBits * z, shared_state.phases[z]); });
  }
  if constexpr (Team::kSolo) return team.put_tails(values, numberer, fields);
  // A thread walks a row, so the values pass through the tile.
  using Real = typename Team::Real;
  team.map(
      values,
      [=](int z, int y, int x) { return static_cast<WordFor<Real>>(read_bits(values, z, y, x)); },
      [tile = team.tile()](int z, int y, int x, WordFor<Real> bits) {
        tile[Team::Layout::at(z, y, x)] = bit_cast<Real>(bits);
      });
  const auto for_tails = [&](int row, auto body) {
    for_present(team, values.shape, row, [&](Real slot) {
      const uint64_t bits = bit_cast<WordFor<Real>>(slot);
      body(bits, numberer.tail_width(numberer.number(bits)));
    });
  };
  team.scan(
      values.shape.z * kEdge,
      [&](int row) {
        int sum = 0;
        for_tails(row, [&](uint64_t, int width) { sum += width; });
        return sum;
      },
      [&](int row, int at, int) {
        uint64_t gathered = 0;
        int filled = 0;
        for_tails(row, [&](uint64_t bits, int width) {
          if (filled + width >= 64) {
            put_field(fields, at, gathered);
            at += filled;
            gathered = filled = 0;
          }
          gathered |= numberer.tail(bits, width) << filled;
          filled += width;
        });
        put_field(fields, at, gathered);
      });
}

// Writes the values whose numbers, less their level, are in `words`. False if tails are lacking.
// tile() is lost.
template <class Known, class Team>
CUBELET_STAGE bool store_numbers(Team& team, const CodeFor<typename Team::Real>* words,
                                 Span tails) {
  const SharedState& shared_state = team.shared_state();
  const View values = Known::values(shared_state);
  const Numberer numberer = Known::numberer(shared_state, shared_state.code.header.numbering);
  const auto level = static_cast<uint64_t>(shared_state.code.header.level);
  const auto number = [=](int position) { return static_cast<int64_t>(words[position] + level); };
  if (!numberer.has_tails()) {
    const int phase_bits = numberer.has_phases() ? kPhaseBits : 0;
    if (8 * tails.size != static_cast<uint32_t>(phase_bits * values.shape.z)) return false;
    team.rows(values.shape.z, [&](int z) {
      const Numberer& of_plane = Known::at_phase(
          numberer, phase_bits > 0 ? get_field(tails.data, phase_bits * z, phase_bits) : 0);
      const auto number_at = [=](int y, int x) { return number(PlainLayout::at(z, y, x)); };
      if constexpr (Team::kSolo) {
        team.store_bits(values, z, [&](int y, int x) { return of_plane.bits(number_at(y, x), 0); });
      } else {
        team.plane(values, z, number_at, [&](int y, int x, int64_t own) {
          write_bits(values, z, y, x, of_plane.bits(own, 0));
        });
      }
    });
    return true;
  }
  if constexpr (Team::kSolo) return team.store_with_tails(values, numberer, tails, number);
  // A thread walks a row, so the numbers and then the values pass through the tile.
  using Real = typename Team::Real;
  restore_tile(team, values.shape, reinterpret_cast<const Real*>(words));
  const auto number_in = [=](Real slot) { return static_cast<int64_t>(as_code(slot) + level); };
  const auto row_bits = [&](int row) {
    int sum = 0;
    for_present(team, values.shape, row,
                [&](Real slot) { sum += numberer.tail_width(number_in(slot)); });
    return sum;
  };
  const auto join_row = [&](int row, int at, int size) {
    if (static_cast<uint32_t>(at + size) > 8 * tails.size) return;
    for_present(team, values.shape, row, [&](Real& slot) {
      const int64_t own = number_in(slot);
      const int width = numberer.tail_width(own);
      const uint64_t bits = numberer.bits(own, get_field(tails.data, at, width));
      slot = bit_cast<Real>(static_cast<WordFor<Real>>(bits));
      at += width;
    });
  };
  const int total = team.scan(values.shape.z * kEdge, row_bits, join_row);
  team.each(values, [=, tile = team.tile()](int z, int y, int x) {
    write_bits(values, z, y, x, bit_cast<WordFor<Real>>(tile[Team::Layout::at(z, y, x)]));
  });
  return divide_up<uint32_t>(total, 8) == tails.size;
}

}  // namespace cubelet
