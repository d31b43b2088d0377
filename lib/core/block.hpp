// A block, and the records in which its code passes between a back end and the stream.
#pragma once

#include "core/number.hpp"

namespace cubelet {

inline constexpr int kEdge = 32;
inline constexpr int kBlockRows = kEdge * kEdge;
inline constexpr int kBlockValues = kEdge * kBlockRows;
inline constexpr int kCellEdge = 4;
inline constexpr int kCellsAcross = kEdge / kCellEdge;
inline constexpr int kBlockCells = kCellsAcross * kCellsAcross * kCellsAcross;

CUBELET_HOST_DEVICE constexpr Shape whole_block() { return {kEdge, kEdge, kEdge}; }

// The numbers are part of the format and of the C API.
enum class Mode : uint8_t { kConstant, kWavelet, kBasis, kInterpolate, kDifference, kVerbatim };
inline constexpr int kModeCount = 6;

// What can be run on its own, for benchmarks and tests.
enum class Stage : uint8_t { kCopy, kWavelet, kInverseWavelet, kTensor, kInverseTensor };

// A brick is worked in float and 32-bit codes, or, if it is wide, in double and 64-bit codes.
template <class Real>
using CodeFor = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;
template <class Real>
using WordFor = std::make_unsigned_t<CodeFor<Real>>;

// A tile holds numbers at some stages and integer codes at others. Zero is the same in both.
template <class Real>
CUBELET_HOST_DEVICE CodeFor<Real> as_code(Real slot) {
  return bit_cast<CodeFor<Real>>(slot);
}

inline constexpr int kStepCount = 32;

// The transform modes' quantiser step, in units.
template <class Real>
CUBELET_HOST_DEVICE Real step_size(int step) {
  return static_cast<Real>(step + 12) * Real{0.125};
}

// Along one axis, the difference mode takes (last * previous + second * the one before) / 16 off
// each integer.
struct Taps {
  static constexpr int kOne = 16;
  static constexpr int kLimit = 32;  // of their magnitudes

  int8_t last = 0;
  int8_t second = 0;

  [[nodiscard]] CUBELET_HOST_DEVICE bool is_none() const { return last == 0 && second == 0; }
  [[nodiscard]] CUBELET_HOST_DEVICE bool is_plain() const { return last == kOne && second == 0; }
};

struct BlockHeader {
  Mode mode = Mode::kConstant;
  uint8_t step = 0;      // transform modes
  Taps taps[3];          // difference
  uint8_t shift = 0;     // exact: low bits that are zero in every value
  bool exact = false;    // difference: of the values' own bits, not of quantised values
  bool masked = false;   // some values are missing
  bool signs = false;    // pointwise: some values are negative
  int64_t level = 0;     // subtracted from every value before all else
  uint64_t pattern = 0;  // the value of a constant block, or of missing values
};

// A block's code is a set of pieces. The first kClassStreams hold the packed cells.
inline constexpr int kClassStreams = 7;
enum Piece : uint8_t {
  kSignPiece = kClassStreams,  // a bit for each non-zero code of a sparse cell
  kLowPiece,                   // the low bit planes of dense cells
  kEscapePiece,                // Words: by how much a symbol went past its top value
  kCorrectionPiece,            // Corrections, by rising position
  kExactPiece,                 // ExactValues, by rising position
  kMaskPiece,                  // a uint32_t for each row: bit x is set where a value is missing
  kNegativePiece,              // likewise, where it is negative
  kPieceCount
};

// Positions are (z * 32 + y) * 32 + x.
CUBELET_HOST_DEVICE constexpr Shape place_of(int position) {
  return {position >> 10, position >> 5 & 31, position & 31};
}

struct Correction {
  uint16_t position;
  int16_t steps;  // of two units
};

struct ExactValue {
  uint64_t position;
  uint64_t bits;
};

// Where a piece lies in its batch's arena. It is aligned for its elements.
struct Extent {
  uint64_t start = 0;
  uint64_t size_bytes = 0;
};

template <class Entry>
struct PieceView {
  const Entry* entries;
  int count;

  CUBELET_HOST_DEVICE PieceView(const std::byte* arena, Extent extent)
      : entries(reinterpret_cast<const Entry*>(arena + extent.start)),
        count(static_cast<int>(extent.size_bytes / sizeof(Entry))) {}
};

struct BlockCode {
  BlockHeader header;
  Extent pieces[kPieceCount];
  double relative_squared_error = 0;  // for ErrorMode::kAverage
  double worst_error = 0;
  alignas(8) uint8_t classes[kBlockCells] = {};  // cell (z * 8 + y) * 8 + x
};

// What one look at a block's values shows. Keys and bits are zero-extended.
struct BlockSurvey {
  uint64_t lowest_key = 0;  // these four are of the values that are not missing
  uint64_t highest_key = 0;
  uint64_t least_magnitude = 0;
  uint64_t used_bits = 0;  // the OR of their magnitudes
  uint64_t lowest_missing_bits = 0;
  uint64_t highest_missing_bits = 0;
  int missing_count = 0;
};

// A transform of lines, zero past its order. Each matrix has its input index first.
template <class Real>
struct Basis {
  alignas(64) Real analysis[kEdge][kEdge];
  alignas(64) Real synthesis[kEdge][kEdge];
};

// One block for a back end to work on. Indices count within the batch.
struct BlockJob {
  View values;
  int map_index = 0;
  int basis_index[3] = {};
  // For encoding: `masked`, `signs`, `pattern`, and the `level` and `shift` of the exact mode.
  BlockHeader start;
  bool try_exact = false;
  bool mixed_missing = false;  // some missing values are not `start.pattern`
};

}  // namespace cubelet
