// Quantises, classes and packs a block of whole cells, in a tile in shared memory. Two neighbouring
// threads share a cell, and each keeps its two planes of codes in registers from first to last.
#pragma once

#include "codec/blocks/quantiser.hpp"
#include "cuda/tile.cuh"

namespace cubelet::cuda {

// Hides from the compiler how a word was made.
CUBELET_DEVICE uint32_t opaque(uint32_t word) {
  asm("" : "+r"(word));
  return word;
}

// With kHasLarge, the first words of notes() mark the codes that are too large for their cells.
enum class Packed : uint8_t { kDeclined, kAll, kHasLarge };

class HalfCell {
 public:
  using GpuTeam = Tile<SharedFloat>;
  static constexpr int kValues = kCellValues / 2;

  // For the classes of the shared state's code. Larger shifts would overflow number_of.
  CUBELET_DEVICE static bool can_pack(Shape shape) {
    constexpr int kMostShift = 23;
    return (shape.z | shape.y | shape.x) % kCellEdge == 0 &&
           __syncthreads_and(own_class() <= kFirstDenseClass + 2 * kMostShift) != 0;
  }

  // The coefficients in tile() become what their codes stand for. Returns the step.
  CUBELET_DEVICE int quantise(bool is_average) {
    float* const first = GpuTeam::tile() + start<GpuTeam::Layout>();
    float coefficients[kValues];
    int significant = 0;
    CUBELET_UNROLL
    for (int i = 0; i < kValues; ++i) {
      coefficients[i] = first[place<GpuTeam::Layout>(i)];
      if (is_significant(absolute(coefficients[i]))) ++significant;
    }
    const int total = GpuTeam::sum(significant);
    const int step = is_average ? kStepOfTwoUnits : step_for_density(total, kBlockValues);
    const auto size = step_size<float>(step);
    const float per_step = 1 / size;
    int rough_sum = 0;
    if (significant > 0) {  // the rest have rough codes of 0, at any step
      CUBELET_UNROLL
      for (const float coefficient : coefficients)
        rough_sum += rough_magnitude(coefficient, per_step);
    }
    rough_sum = of_cell(rough_sum);
    if (rough_sum == 0) {
      CUBELET_UNROLL
      for (int i = 0; i < kValues; ++i) {
        first[place<GpuTeam::Layout>(i)] = 0;
        zigzags_[i] = 0;
      }
      return step;
    }
    const float rounding = rounding_for(kCellValues, static_cast<float>(rough_sum));
    CUBELET_UNROLL
    for (int i = 0; i < kValues; ++i) {
      const int code = code_of(coefficients[i], per_step, rounding);
      first[place<GpuTeam::Layout>(i)] = static_cast<float>(code) * size;
      add(i, code);
    }
    return step;
  }

  // By row_at(place), which gives four codes along x as x, y, z and w.
  template <class RowAt>
  CUBELET_DEVICE void load(RowAt row_at) {
    const Shape corner = cell_corner(GpuTeam::thread() / 2);
    CUBELET_UNROLL
    for (int i = 0; i < kValues; i += 4) {
      const auto row =
          row_at(Shape{corner.z + 2 * half() + (i >> 4), corner.y + (i >> 2 & 3), corner.x});
      add(i, row.x);
      add(i + 1, row.y);
      add(i + 2, row.z);
      add(i + 3, row.w);
    }
  }
  CUBELET_DEVICE void load_from(const int32_t* codes) {
    load([=](Shape at) {
      return *reinterpret_cast<const int4*>(codes + PlainLayout::at(at.z, at.y, at.x));
    });
  }

  // For a cell that has been classed. Returns whether it has codes.
  CUBELET_DEVICE bool take_class() { return (kind_ = own_class()) != 0; }

  // Each code there becomes what it stands for.
  CUBELET_DEVICE static void put_in_tile(float step) {
    float* const first = GpuTeam::tile() + start<GpuTeam::Layout>();
    CUBELET_UNROLL
    for (int i = 0; i < kValues; ++i) {
      float& slot = first[place<GpuTeam::Layout>(i)];
      slot = static_cast<float>(as_code(slot)) * step;
    }
  }

  // Sets the cell's class in the shared state's code, and returns this thread's share of its cost.
  CUBELET_DEVICE int classify() {
    sums_ = {of_cell(sums_.sizes), of_cell(sums_.logs)};
    const CellClass own = class_of(kCellValues, sums_.sizes, sums_.logs);
    kind_ = own.kind;
    GpuTeam::shared_state().code.classes[GpuTeam::thread() / 2] = static_cast<uint8_t>(kind_);
    return half() == 0 ? own.cost : 0;
  }

  // Below this, sums are exact in any order, no trial is dropped, and codes can be told from
  // tile().
  [[nodiscard]] CUBELET_DEVICE bool is_in_range() const {
    return sums_.sizes < kLargestCode<float> / 2;
  }

  // Fills the pieces of the shared state's code, unless a thread `declines` or the pool is spent.
  // Either way, the last warp runs `single_thread_task` while others wait for the pool. Registers
  // cannot be indexed, so the few codes that need an escape come from code_at(position). Those that
  // are too large go to `codes`.
  template <class CodeAt, class SingleThreadTask>
  CUBELET_DEVICE Packed pack(bool declines, CodeAt code_at, int32_t* codes,
                             SingleThreadTask single_thread_task) {
    BlockNotes& notes = GpuTeam::notes();
    Tallies& tallies = *reinterpret_cast<Tallies*>(notes.reals);
    uint32_t* const signs = notes.words + kBlockRows;
    uint32_t* const large = notes.words;
    signs[GpuTeam::thread()] = large[GpuTeam::thread()] = 0;
    const CellPacking packing = packing_of(max(kind_, 1));
    const Census census = kind_ == 0 ? Census{} : take_census(packing);
    const Places before = count_in_warp(tallies, packing, census);
    GpuTeam::wait();
    if (GpuTeam::warp() < kTallies) declines |= !take_piece(tallies);
    if (GpuTeam::warp() == GpuTeam::kWarps - 1) single_thread_task();
    if (__syncthreads_or(declines) != 0) return Packed::kDeclined;

    const BlockCode& code = GpuTeam::shared_state().code;
    const auto start_of = [&](int tally) { return tallies[tally][GpuTeam::warp()]; };
    const auto piece = [&](int tally) {
      return in_global(code.pieces[piece_of(tally)].data) + start_of(tally);
    };
    bool has_large = false;
    if (kind_ != 0) {
      put_field(signs, start_of(kSignTally) + before.signs, census.signs);
      if (packing.shift > 0) store_lows(piece(kLowTally) + before.lows, packing.shift);
      store_symbols(piece(packing.stream) + before.symbols, packing);
      has_large = store_escapes(piece(kEscapePiece) + before.escapes, packing, census.escaped,
                                code_at, codes, large);
    }
    const bool any_large = __syncthreads_or(has_large) != 0;
    if (const Span to = code.pieces[kSignPiece]; 4 * GpuTeam::thread() < static_cast<int>(to.size))
      reinterpret_cast<uint32_t*>(in_global(to.data))[GpuTeam::thread()] = signs[GpuTeam::thread()];
    return any_large ? Packed::kHasLarge : Packed::kAll;
  }

 private:
  // What each warp adds to each piece, and later where it starts: in bytes, or for signs in bits.
  // The first tallies are numbered as their pieces are.
  static constexpr int kLowTally = kEscapePiece + 1;
  static constexpr int kSignTally = kLowTally + 1;
  static constexpr int kTallies = kSignTally + 1;
  using Tallies = uint32_t[kTallies][GpuTeam::kWarps];

  struct Census {
    uint32_t escaped = 0;  // a bit for each code
    uint32_t signs = 0;
    uint32_t sign_count = 0;
  };

  // From the warp's start. That of the low bits is the cell's.
  struct Places {
    uint32_t symbols, lows, escapes, signs;
  };

  CUBELET_DEVICE static int own_class() {
    return GpuTeam::shared_state().code.classes[GpuTeam::thread() / 2];
  }
  CUBELET_DEVICE static int half() { return GpuTeam::thread() & 1; }
  CUBELET_DEVICE static int piece_of(int tally) {
    return tally == kLowTally ? kLowPiece : (tally == kSignTally ? kSignPiece : tally);
  }
  template <class Layout>
  CUBELET_DEVICE static int start() {
    const Shape corner = cell_corner(GpuTeam::thread() / 2);
    return Layout::at(corner.z + 2 * half(), corner.y, corner.x);
  }
  template <class Layout>
  CUBELET_DEVICE static constexpr int place(int i) {
    return Layout::at(i >> 4, i >> 2 & 3, i & 3);
  }
  template <class T>
  CUBELET_DEVICE static T of_cell(T own) {
    return own + __shfl_xor_sync(kAllLanes, own, 1);
  }

  CUBELET_DEVICE void add(int i, int code) {
    sums_.add(static_cast<float>(code));
    zigzags_[i] = opaque(zigzag(code));  // or the code would be kept too
  }

  // What a symbol and its escape stand for, up to `most`. A sparse cell has magnitudes.
  CUBELET_DEVICE static uint32_t number_of(uint32_t zigzag, CellPacking packing, uint32_t most) {
    const uint32_t odd = packing.dense() ? 0 : 1;
    return (min(zigzag, (most << (packing.shift + odd)) - odd) + odd) >> (packing.shift + odd);
  }

  [[nodiscard]] CUBELET_DEVICE Census take_census(CellPacking packing) const {
    Census census;
    const uint32_t least = packing.dense() ? packing.top() << packing.shift : 2 * packing.top() - 1;
    CUBELET_UNROLL
    for (int i = 0; i < kValues; ++i) {
      if (zigzags_[i] >= least) census.escaped |= 1U << i;
    }
    if (!packing.has_escapes()) census.escaped = 0;
    if (packing.dense()) return census;
    uint32_t planes[2] = {1U << 31, 1U << 31};  // signs come in at the top, and push this bit down
    CUBELET_UNROLL
    for (int i = 0; i < kValues; ++i) {
      if (zigzags_[i] != 0) planes[i >> 4] = __funnelshift_r(planes[i >> 4], zigzags_[i], 1);
    }
    CUBELET_UNROLL
    for (const uint32_t plane : planes) {
      const int end = trailing_zeros(plane);
      census.signs |= plane >> end >> 1 << census.sign_count;
      census.sign_count += 31 - end;
    }
    return census;
  }

  CUBELET_DEVICE Places count_in_warp(Tallies& tallies, CellPacking packing, Census census) const {
    // Three counts share a word. Those of a whole warp fit 11, 11 and 10 bits.
    const uint32_t own = __popc(census.escaped) | census.sign_count << 11 | packing.shift << 22;
    const uint32_t through = sum_through_lane(own);
    const auto places = [](uint32_t symbols, uint32_t counts) {
      return Places{symbols, 4 * (counts >> 22), counts & 0x7ff, counts >> 11 & 0x7ff};
    };
    const uint32_t peers = __match_any_sync(kAllLanes, kind_ == 0 ? -1 : packing.stream);
    const uint32_t symbol_bytes = packing.symbol_bytes(kValues);
    const Places total = places(symbol_bytes * __popc(peers), through);
    Places before =
        places(symbol_bytes * __popc(peers & ((1U << GpuTeam::lane()) - 1)), through - own);
    before.lows -= 4 * half() * packing.shift;
    if (GpuTeam::lane() < kClassStreams) tallies[GpuTeam::lane()][GpuTeam::warp()] = 0;
    __syncwarp();
    if (kind_ != 0 && before.symbols == 0) tallies[packing.stream][GpuTeam::warp()] = total.symbols;
    if (GpuTeam::lane() == 31) {
      tallies[kEscapePiece][GpuTeam::warp()] = total.escapes;
      tallies[kLowTally][GpuTeam::warp()] = total.lows;
      tallies[kSignTally][GpuTeam::warp()] = total.signs;
    }
    return before;
  }

  // A warp takes a tally. False in its last lane if the pool is spent.
  CUBELET_DEVICE static bool take_piece(Tallies& tallies) {
    const int tally = GpuTeam::warp();
    const uint32_t own = tallies[tally][GpuTeam::lane()];
    const uint32_t through = sum_through_lane(own);
    tallies[tally][GpuTeam::lane()] = through - own;
    if (GpuTeam::lane() != 31) return true;
    const uint32_t size = tally == kSignTally ? divide_up(through, 8U) : through;
    uint8_t* data = GpuTeam::shared_state().pool.take<uint8_t>(size);
    GpuTeam::shared_state().code.pieces[piece_of(tally)] = {data, size};
    return data != nullptr;
  }

  // Four fields of up to 8 bits, from that of code `first`.
  template <class Field>
  CUBELET_DEVICE static uint32_t four_fields(int first, int width, Field field) {
    const uint32_t base = opaque(1U << width);  // a product and its sum are one instruction
    uint32_t word = 0;
    CUBELET_UNROLL
    for (int i = 3; i >= 0; --i) word = word * base + field(first + i);
    return word;
  }

  CUBELET_DEVICE void store_symbols(uint8_t* out, CellPacking packing) const {
    const int width = packing.width;
    const auto four = [&](int k) {
      return four_fields(4 * k, width,
                         [&](int i) { return number_of(zigzags_[i], packing, packing.top()); });
    };
    uint32_t eights[4];
    CUBELET_UNROLL
    for (int k = 0; k < 4; k += 2) {
      const uint4 fours{four(2 * k), four(2 * k + 1), four(2 * k + 2), four(2 * k + 3)};
      if (width == 8) reinterpret_cast<uint4*>(out)[k / 2] = fours;
      eights[k] = fours.x | fours.y << (4 * width & 31);
      eights[k + 1] = fours.z | fours.w << (4 * width & 31);
    }
    const uint2 planes{eights[0] | eights[1] << (8 * width & 31),
                       eights[2] | eights[3] << (8 * width & 31)};
    if (width == 4) *reinterpret_cast<uint4*>(out) = {eights[0], eights[1], eights[2], eights[3]};
    if (width == 2) *reinterpret_cast<uint2*>(out) = planes;
    if (width == 1) *reinterpret_cast<uint32_t*>(out) = planes.x | planes.y << 16;
  }

  // Few cells have more than one slice, so the first needs no shifts.
  CUBELET_DEVICE void store_lows(uint8_t* cell, int shift) const {
    store_slice(cell, min(shift, 8), 0);
    CUBELET_NO_UNROLL
    for (int done = 8; done < shift; done += 8)
      store_slice(cell + done * (kCellValues / 8), min(shift - done, 8), done);
  }

  CUBELET_DEVICE void store_slice(uint8_t* slice, int width, int done) const {
    uint32_t* out = reinterpret_cast<uint32_t*>(slice) + half() * width;
    uint32_t pending = 0;
    int filled = 0;
    CUBELET_UNROLL
    for (int first = 0; first < kValues; first += 4) {
      const uint32_t four = four_fields(
          first, width, [&](int i) { return zigzags_[i] >> done & ((1U << width) - 1); });
      pending |= four << filled;
      const uint32_t rest = __funnelshift_l(four, 0, filled);
      filled += 4 * width;
      if (filled < 32) continue;
      *out++ = pending;
      pending = rest;
      filled -= 32;
    }
  }

  // True if it has put a code that is too large in `codes`, and marked it.
  template <class CodeAt>
  CUBELET_DEVICE static bool store_escapes(uint8_t* out, CellPacking packing, uint32_t escaped,
                                           CodeAt code_at, int32_t* codes, uint32_t* large) {
    const uint32_t top = packing.top();
    bool has_large = false;
    CUBELET_NO_UNROLL
    for (; escaped != 0; escaped &= escaped - 1) {
      const int position = start<PlainLayout>() + place<PlainLayout>(trailing_zeros(escaped));
      const int code = code_at(position);
      const uint32_t excess = number_of(zigzag(code), packing, top + kLargestEscape + 1) - top;
      *out++ = static_cast<uint8_t>(min<uint32_t>(excess, kLargestEscape));
      if (excess <= kLargestEscape) continue;
      has_large = true;
      codes[position] = code;
      atomicOr(large + (position >> 5), 1U << (position & 31));
    }
    return has_large;
  }

  uint32_t zigzags_[kValues];
  ColumnSums sums_;
  int kind_ = 0;
};

// As pack_cells, where HalfCell::can_pack.
static __device__ __noinline__ bool pack_half_cells(int32_t* codes, float step) {
  using Team = HalfCell::GpuTeam;
  const auto slot = [](int z, int y, int x) { return Team::tile() + Team::Layout::at(z, y, x); };
  HalfCell cell;
  const bool has_codes = cell.take_class();
  if (has_codes && step == 0) {
    cell.load_from(in_global(codes));
  } else if (has_codes) {
    cell.load([=](Shape at) {
      const float* row = slot(at.z, at.y, at.x);
      return int4{as_code(row[0]), as_code(row[1]), as_code(row[2]), as_code(row[3])};
    });
  }
  const auto code_at = [=](int position) {
    return step == 0 ? codes[position] : as_code(Team::tile()[Team::Layout::at(position)]);
  };
  const Packed packed = cell.pack(false, code_at, codes, [] {});
  if (has_codes && step != 0) HalfCell::put_in_tile(step);
  Team::wait();
  return packed == Packed::kHasLarge;
}

}  // namespace cubelet::cuda
