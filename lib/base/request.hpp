// What a caller asks of the codec, and what it hears back.
#pragma once

#include <functional>
#include <span>

#include "base/guarantee.hpp"
#include "base/observer.hpp"
#include "base/packing.hpp"
#include "base/speed.hpp"

namespace cubelet {

// The bytes that a CPU's coder borrows for a value of most bricks. For the others it waits its
// turn.
inline constexpr uint64_t kUsualScratchBytesEach = 4;

// The way of reading that bricks are shaped for: any box, one plane, or one point's history.
enum class Access { kBoxes, kMaps, kSeries };
inline constexpr std::array<const char*, 3> kAccessNames = {"boxes", "maps", "series"};

// What a file or a user says of an array's values.
struct Declared {
  // The bits, zero-extended, of values that count as missing beside NaN and the infinities.
  std::vector<uint64_t> fills{};
  std::optional<ValueRange> valid{};  // values outside it are missing too
  std::optional<Real> blank{};        // what parts that were never written read as
  std::string why_exact{};            // if the values must not change: "flags or codes"
  std::optional<Packing> packing{};
  std::optional<Real> stored_zero{};  // what unpacks to 0, if that is not 0 itself
  bool states_extremes = false;
  std::optional<Loss> earlier_loss{};
  bool loss_unreadable = false;
};

struct Request {
  Bound bound;  // in physical units
  Speed speed = Speed::kDefault;
  Declared declared{};
  bool keep_zeros = true;
  std::optional<size_t> per_axis{};  // each index along it has its own range, under rel and psnr
  // If there are any, they overrule the access. Three are z, y and x, whatever the rank; any other
  // number go to the last axes.
  Dims brick_lengths{};
  Access access = Access::kBoxes;
  bool bound_only = false;    // the bound and declared missing values are kept, and no guard acts
  bool is_own_bound = false;  // it was given for this array by name, so labels take it too
};

inline constexpr uint64_t kDecodingSpeedUp = 4;  // over encoding

struct CodecReport {
  std::string device;  // what did the work
  std::string note;    // something that the user should hear of, or empty
  uint64_t encoded_bytes = 0;
  // After encoding, no value is further off than this: the bound for abs and rel, the measured
  // worst error for psnr and ratio, and the fraction of each magnitude for pointwise.
  double error_limit = 0;
  double psnr = 0;         // reached, for psnr and ratio
  bool unchanged = false;  // every brick is exact, whatever the bound allowed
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

// Callbacks run on many threads at once unless a comment says otherwise. What one throws ends the
// work, and reaches the caller.
struct DecodeIo {
  // Lends memory that lasts until the brick is decoded. It refuses a size that no brick can have.
  using Room = std::function<std::span<std::byte>(uint64_t size_bytes)>;
  // An Error of Fault::kDamaged from this counts as damage to the brick.
  std::function<StoredBrick(const Box& brick, const Room& room)> fetch;
  // Optional: without it the bricks are decoded and dropped. It may change the values, which are
  // dense, in host memory and in native byte order.
  std::function<void(const Box& box, std::byte* values)> write;
  // Optional; one call at a time. With it, a bad brick reads as `pad_bits` and the work goes on.
  std::function<void(const Box& brick, const Error& cause)> damaged;
  Progress progress;  // optional
};

}  // namespace cubelet
