// What a caller asks of the codec, and what it hears back.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "core/geometry.hpp"
#include "core/volume.hpp"

namespace cubelet {

namespace pipeline {
class Crew;
}

// The numbers are part of the C API.
enum class BoundKind { kLossless, kAbs, kRel, kPointwise, kPsnr, kRatio };
inline constexpr std::array<const char*, 6> kBoundNames = {"lossless",  "abs",  "rel",
                                                           "pointwise", "psnr", "ratio"};

inline std::optional<BoundKind> bound_kind_named(std::string_view name) {
  const auto* found = std::find(kBoundNames.begin(), kBoundNames.end(), name);
  if (found == kBoundNames.end()) return std::nullopt;
  return static_cast<BoundKind>(found - kBoundNames.begin());
}

struct Bound {
  BoundKind kind = BoundKind::kLossless;
  double value = 0;

  [[nodiscard]] const char* name() const { return kBoundNames.at(static_cast<size_t>(kind)); }
};

// The bits, zero-extended, of two finite values. Both belong to the range.
struct ValueRange {
  uint64_t lowest = 0;
  uint64_t highest = 0;
};

// A part of a volume that has a range of its own, such as one height of an atmosphere.
struct Level {
  ValueRange range;            // both ends are 0 if no value is present
  uint64_t present_count = 0;  // needed for a PSNR only
};

// Which level a plane belongs to.
using LevelOf = std::function<size_t(uint64_t volume, uint64_t z)>;

// What the caller has learned of the values while they were first read.
struct Review {
  // What a reader's own rounding can add to an error. It comes off an abs or a rel bound.
  double slack = 0;
  // If there are any, a rel or psnr bound holds for each by its own range.
  std::vector<Level> levels{};
};

struct Settings {
  Bound bound;
  bool fast = false;
  // The bits, zero-extended, of values that count as missing beside NaN and the infinities.
  std::vector<uint64_t> fills{};
  std::optional<ValueRange> valid{};  // values outside it are missing too
  bool keep_zeros = true;
  bool keep_extremes = false;

  // Optional. It is called once, when every value has been read once, and what it throws ends the
  // work. Under abs and pointwise that may be after the last brick, too late for the result to
  // count, unless `review_first` is set.
  std::function<Review()> review{};
  bool review_first = false;
  LevelOf level_of{};  // needed if the review gives levels; for psnr, a brick lies in one level
};

struct CodecReport {
  std::string device;  // what did the work
  std::string note;    // something that the user should hear of, or empty
  uint64_t encoded_bytes = 0;
  // After encoding, no value is further off than this: the bound for abs and rel, the measured
  // worst error for psnr and ratio, and the fraction of each magnitude for pointwise.
  double error_limit = 0;
  double psnr = 0;         // reached, for psnr and ratio
  bool unchanged = false;  // after encode_bricks: every brick is exact, whatever the bound allowed
};

// A stack of volumes that share one bound, and its bricks.
struct BrickLayout {
  Type type = Type::kU8;
  Index shape{};
  Index brick{};  // along axis 0, its frames: each may be predicted from those before it
  // The cell of the grid in which the values are stored outside the codec; all 1 for contiguous
  // data. Where memory allows, each cell is in one box only, each pass.
  Index source_chunk{};
  uint64_t pad_bits = 0;    // what a reader of whole bricks sees past the volume's edge
  bool big_endian = false;  // the byte order that a reader of whole bricks gets
  // For that reader a brick's frames take turns in runs of this many values; 0 means whole frames.
  uint64_t frame_run = 0;
  bool decodes_on_cpu = false;  // the bricks are of format version 1, so a GPU would not help
};

// An array of rank 1 to 4 in host or GPU memory. It owns nothing.
struct ArrayView {
  void* data = nullptr;
  Type type = Type::kU8;
  Dims shape;
  std::vector<int64_t> stride_bytes{};  // empty for dense values in C order
};

// A cudaStream_t on which to work with memory that is on a GPU. Nothing stands for cubelet's own.
using Stream = std::optional<void*>;

// Callbacks run on many threads at once unless a comment says otherwise. What one throws ends the
// work, and reaches the caller. Values are dense, in host memory and in native byte order.
using MoveValues = std::function<void(const Box& box, std::byte* values)>;
// One call at a time. `fraction` runs from 0 to 1 over all passes.
using OnProgress = std::function<void(double fraction)>;
// Takes each brick once: one call at a time, in an order that threads do not change.
using PutBrick = std::function<void(const Box& brick, std::vector<std::byte>&& bytes)>;

struct EncodeIo {
  MoveValues read;
  PutBrick put_brick;
  // Optional. False for a brick that was never written: it is neither read nor encoded.
  std::function<bool(const Box& brick)> has_brick;
  OnProgress progress;  // optional
  // Optional. It reads and codes the values elsewhere, and `read` is never called.
  pipeline::Crew* crew = nullptr;
};

// The numbers are part of the C API.
enum class BrickForm {
  kEncoded,
  kAbsent,  // all `pad_bits`
  kPlain,   // a whole brick of values as they are, in the layout's byte order
};

struct StoredBrick {
  BrickForm form = BrickForm::kEncoded;
  std::span<const std::byte> bytes;
};

struct DecodeIo {
  // Lends memory that lasts until the brick is decoded. It refuses a size that no brick can have.
  using Room = std::function<std::span<std::byte>(uint64_t size_bytes)>;
  // An Error of Fault::kDamaged from this counts as damage to the brick.
  std::function<StoredBrick(const Box& brick, const Room& room)> fetch;
  // Optional: without it the bricks are decoded and dropped. It may change the values.
  MoveValues write;
  // Optional; one call at a time. With it, a bad brick reads as `pad_bits` and the work goes on.
  std::function<void(const Box& brick, const Error& cause)> damaged;
  OnProgress progress;  // optional
};

}  // namespace cubelet
