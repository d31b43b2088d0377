// A block, and the records in which its code passes between a back end and the stream.
#pragma once

#include "base/number.hpp"

namespace cubelet {

inline constexpr int kEdge = 32;
inline constexpr int kBlockRows = kEdge * kEdge;
inline constexpr int kBlockValues = kEdge * kBlockRows;
inline constexpr int kCellEdge = 4;
inline constexpr int kCellsAcross = kEdge / kCellEdge;
inline constexpr int kBlockCells = kCellsAcross * kCellsAcross * kCellsAcross;

CUBELET_HOST_DEVICE constexpr Shape whole_block() { return {kEdge, kEdge, kEdge}; }

// The numbers are part of the format. The last two keep every bit.
enum class Mode : uint8_t { kConstant, kWavelet, kBasis, kInterpolate, kPredict, kExact, kCopy };
inline constexpr int kBlockModes = 7;

CUBELET_HOST_DEVICE constexpr uint32_t mode_bit(Mode mode) { return 1U << static_cast<int>(mode); }
CUBELET_HOST_DEVICE constexpr bool is_exact(Mode mode) { return mode >= Mode::kExact; }
CUBELET_HOST_DEVICE constexpr bool is_transform(Mode mode) {
  return mode == Mode::kWavelet || mode == Mode::kBasis;
}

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

// Codes that are larger might not come back whole from a Real, so a trial that has one is dropped.
template <class Real>
inline constexpr Real kLargestCode = sizeof(Real) == 4 ? 0x1p22 : 0x1p51;

template <class Real>
CUBELET_HOST_DEVICE CodeFor<Real> to_code(Real whole) {
  constexpr Real kLimit = 2 * kLargestCode<Real>;
  return static_cast<CodeFor<Real>>(clamp(whole, -kLimit, kLimit));
}

inline constexpr int kStepCount = 32;

// The transform modes' quantiser step, in units.
template <class Real>
CUBELET_HOST_DEVICE Real step_size(int step) {
  return static_cast<Real>(step + 12) * Real{0.125};
}

// Positions are (z * 32 + y) * 32 + x.
CUBELET_HOST_DEVICE constexpr Shape place_of(int position) {
  return {position >> 10, position >> 5 & 31, position & 31};
}

// How an exact block's values become integers. See numbering.hpp.
struct Numbering {
  enum Kind : uint8_t { kOrdered, kFixedPoint, kBinary, kDecimal, kPalette, kPhased };

  Kind kind = kOrdered;
  uint8_t shift = 0;  // low bits that are zero in every value
  int16_t exponent = 0;
};

inline constexpr int kMaxTaps = 32;
inline constexpr int kMaxTapPrecision = 20;

// The weights of a linear prediction, in steps of 2^-precision. Those past `count` are 0.
struct Taps {
  uint8_t count = 0;
  uint8_t precision = 0;
  int32_t weights[kMaxTaps] = {};
};

struct BlockHeader {
  Mode mode = Mode::kConstant;
  uint8_t step = 0;         // transform modes
  bool masked = false;      // some values are missing
  bool has_second = false;  // BlockNotes::second is not empty
  bool snaps = false;       // work values within a unit of 0 become 0
  bool learned = false;     // predictor: with the brick's taps, not Lorenzo's
  uint8_t reach = 0;        // predictor: missing values are held within 2^reach
  Numbering numbering;
  int64_t level = 0;          // subtracted from every value
  uint64_t patterns[2] = {};  // the value of a constant block, or those of missing values
  Taps frame_taps;
};

// A block's code is a set of pieces. The first kClassStreams hold the symbols of its cells.
inline constexpr int kClassStreams = 7;

// Sets of places, each with a number.
enum List : uint8_t {
  kNudgeList,       // corrections of one step, which is two units. See nudges.hpp
  kCorrectionList,  // the zigzag steps of another; 0 makes the work value 0
  kValueList,       // the bits of a value that is stored as it is
  kCodeList,        // a zigzag code that is too large for its cell
  kMaskList,        // no number: where BlockNotes::mask changes
  kSecondList,      // likewise
  kListCount
};
inline constexpr int kNumberedLists = kMaskList;

enum Piece : uint8_t {
  kEscapePiece = kClassStreams,  // a byte: by how much a symbol went past its top value
  kGapPiece,                     // one for each list
  kMaskPiece = kGapPiece + int{kMaskList},
  // The rest are as good as random. They lie end to end in a brick.
  kClassPiece = kGapPiece + int{kListCount},
  kLowPiece,    // the low bits of dense cells
  kFieldPiece,  // one for each numbered list but the nudges: the gaps' low bits, and the numbers
  kTapPiece = kFieldPiece + kNumberedLists,  // the frame taps
  kSignPiece,                                // a bit for each non-zero code of a sparse cell
  kTailPiece,  // what nudges or fixed-point numbers leave, or the phases
  kPieceCount
};

struct Span {
  uint8_t* data = nullptr;
  uint32_t size = 0;
};

struct ListForm {
  uint8_t shift = 0;  // low bits of each gap that are in the fields. For masks: the predictor
  uint8_t width = 0;  // of each number
};

struct BlockCode {
  BlockHeader header;
  ListForm lists[kListCount];
  Span pieces[kPieceCount];
  double relative_squared_error = 0;  // for ErrorMode::kAverage
  double worst_error = 0;
  alignas(8) uint8_t classes[kBlockCells] = {};  // cell (z * 8 + y) * 8 + x
};

// A transform of lines, zero past its order. Each matrix has its input index first.
template <class Real>
struct Basis {
  alignas(64) Real analysis[kEdge][kEdge];
  alignas(64) Real synthesis[kEdge][kEdge];
};

// The three bases of a block, by axis.
template <class Real>
struct BlockBases {
  const Basis<Real>* of[3];

  template <bool kInverse>
  [[nodiscard]] CUBELET_HOST_DEVICE const Real* matrix(int axis) const {
    return kInverse ? of[axis]->synthesis[0] : of[axis]->analysis[0];
  }
};

// A brick has two bases for each axis: one for whole blocks, and one for the short last block.
inline constexpr int kBasisSlots = 6;

CUBELET_HOST_DEVICE int basis_slot(int axis, Shape block) {
  return 2 * axis + (block[axis] < kEdge ? 1 : 0);
}

// What a brick has learned. It has one for blocks that are predicted from frames, and one for the
// rest.
struct Model {
  void* bases[kBasisSlots] = {};  // Basis<Real>
  Taps* taps = nullptr;           // one for each place of predictor.hpp

  template <class Real>
  [[nodiscard]] CUBELET_HOST_DEVICE BlockBases<Real> bases_for(Shape block) const {
    const auto of = [&](int axis) {
      return static_cast<const Basis<Real>*>(bases[basis_slot(axis, block)]);
    };
    return {{of(0), of(1), of(2)}};
  }
};

inline constexpr int kModels = 2;

CUBELET_HOST_DEVICE int model_of(const BlockHeader& header) {
  return header.frame_taps.count > 0 ? 1 : 0;
}

// Where a block lies.
struct BlockSite {
  View values;
  int frame = 0;
  int first_plane = 0;  // among those of all the brick's frames
  bool is_last = true;  // no later frame needs it
};

}  // namespace cubelet
