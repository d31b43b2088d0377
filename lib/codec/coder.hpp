// What a back end offers to the brick pipeline.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/keys.hpp"
#include "base/speed.hpp"
#include "codec/brick.hpp"

namespace cubelet {

struct EncodeSettings {
  ErrorMode error_mode = ErrorMode::kLossless;
  double bound = 0;  // finite; 0 means lossless, whatever the error mode
  Speed speed = Speed::kDefault;
  Fills fills;
  Chunk chunk;
  bool keep_zeros = false;     // zeros decode as zeros; for integers, in bricks with none below 0
  bool keep_extremes = false;  // each brick's lowest and highest value stay exact
  // Turbo bricks round every value to one lattice, whose step is a power of two for floats. That
  // keeps order, and coding the result again changes nothing.
  bool fixed_lattice = false;
  bool blocks_only = false;  // neither the turbo coder nor a pyramid is tried in their place
  // Under Speed::kFast the wavelet aims this many bounds below each value, to make up for
  // corrections that mostly go up.
  float lean = 0;
};

struct PlaneBound {
  double bound;     // 0 means exact
  uint64_t lowest;  // the bits of values that enclose the plane's present values
  uint64_t highest;
};

struct EncodeJob {
  View values;  // the first frame
  int frame_count = 1;
  int64_t frame_pitch = 0;  // in values
  // Empty, or one for each plane (frame * shape.z + z), in place of the settings' bound, which must
  // then be above 0 and no less than these. For kAbsolute and kAverage. Under kAverage,
  // `relative_squared_error` counts each error in its own plane's bound.
  std::span<const PlaneBound> planes = {};
  // The length of a row before a line or a plane was folded into this box, or 0 if none was.
  int own_width = 0;

  // Then its values are no neighbours along z.
  [[nodiscard]] bool is_flat() const { return own_width == values.shape.x; }
};

// A coder sees every value anyway, and tells this much of a brick.
struct BrickRange {
  KeyInterval keys;       // of the values that are not missing to the coder
  bool has_gaps = false;  // there may be others
};

struct EncodedBrick {
  Bytes bytes;
  // Measured for ErrorMode::kAverage only, on the values that a reader gets back. The sum is of
  // (error / bound)^2, which cannot overflow.
  double relative_squared_error = 0;
  double worst_error = 0;
  bool is_exact = false;  // whatever the bound allowed
  BrickRange range{};

  static auto parts(auto& self) {
    return std::tie(self.bytes, self.relative_squared_error, self.worst_error, self.is_exact,
                    self.range);
  }
};

struct PlacedBrick {
  uint64_t size_bytes;
  double relative_squared_error;
  double worst_error;
  bool is_exact;
  BrickRange range{};
  bool lists_many = false;  // the turbo coder spent a word each on many values of some block
};

struct StridedArray {
  std::byte* data;
  std::array<int64_t, 4> stride_bytes;
};

struct DecodeJob {
  ByteSpan brick;
  View target;               // of the brick's own type and shape; not for shapeless bricks
  std::exception_ptr fault;  // set to an Error if this brick is bad; the others are still decoded
  int frame_count = 1;
  int64_t frame_pitch = 0;  // in values
  bool on_cpu = false;      // set by a GPU's coder where it had the CPU decode the brick
  // Only the blocks that meet this box of each frame need be decoded. An empty box stands for all.
  Shape wanted_corner{};
  Shape wanted_shape{};
  // For a CPU's coder and a turbo brick alone: 2, 4 or 8 asks for a view that is so many times
  // shorter along each axis, and `target` is then of that shape, rounded up. Each value is near the
  // mean of those in its box that are not `missing`, or is the first of the box if all are.
  int coarseness = 1;
  int wanted_frames = 0;  // only so many of the first frames need be decoded; 0 stands for all
  Fills missing{};  // for a coarse view. The brick must have marked them, and may have marked more
};

// One look at the values that are not missing in a stack of volumes.
struct KeyScan {
  const std::byte* values;
  Type type;
  uint64_t count[kRank];
  int64_t pitch[kRank - 1];  // in values; rows are dense
  Fills fills{};
  bool by_index[kRank] = {};  // whether to find the range at each index along that axis
  bool lists_keys = false;    // those outside `ordinary`
  KeyInterval ordinary{};
};

inline constexpr size_t kMostListedKeys = 64;

struct ScannedKeys {
  uint64_t present_count = 0;  // this and the ranges are not found by a scan that lists keys
  KeyInterval range;
  std::array<std::vector<KeyInterval>, kRank> by_index;
  std::vector<SeenKey> listed;  // only some of them, if there are kMostListedKeys or more
};

// Short runs of values, anywhere in one array.
struct ScatteredRuns {
  const std::byte* values;
  std::vector<uint64_t> offset_bytes;  // of each run's first value
  uint64_t length;
  uint64_t pitch_bytes;  // between the values of a run
  int value_size;
  std::byte* to;  // they go end to end here, in host memory
};

// What a GPU's coder does while a call's kernels run: it gathers, and then has `then` run. Neither
// function may use the coder.
struct SideTask {
  std::function<ScatteredRuns()> runs;
  std::function<bool()> then;  // false ends the call early, with CallWithdrawn
};

struct CallWithdrawn : std::exception {};

// Memory that a device's coders can work on. It is freed with the last copy of the pointer.
using DeviceMemory = std::shared_ptr<std::byte>;

// One thread's way to a device, with its own CUDA stream and reused buffers. Each call returns when
// its work is done, so copies and kernels overlap by running one coder on each thread. Views
// are in the device's memory unless a comment says otherwise. Failures are thrown as Error.
class Coder {
 public:
  Coder() = default;
  Coder(const Coder&) = delete;
  Coder& operator=(const Coder&) = delete;
  virtual ~Coder() = default;

  // The bricks of one call have one type, and each fits in the settings' chunk.
  virtual std::vector<EncodedBrick> encode(std::span<const EncodeJob> bricks,
                                           const EncodeSettings& settings) = 0;
  // About the bytes that a few bricks would take as blocks, each in a chunk of its own. Frames are
  // coded in short runs, side by side, each from the frames before it as they are.
  virtual std::vector<uint64_t> estimate_sizes(std::span<const EncodeJob> bricks,
                                               const EncodeSettings& settings) = 0;
  virtual void decode(std::span<DecodeJob> jobs) = 0;
  // For a GPU. The host looks at its own values.
  virtual ScannedKeys scan(const KeyScan&) { throw Error(Fault::kDeviceFailure, "cannot scan"); }

  // Host memory that copies fastest (pinned, on a GPU). It lasts until a call asks for more.
  virtual std::span<std::byte> staging(size_t size_bytes) = 0;
  // Between views of one type and shape; either may be in host memory.
  virtual void copy(const View& from, const View& to) = 0;

  // Puts any number of bricks end to end in `room`, in host or device memory. Throws Error
  // (kInvalidArgument) if they do not fit; max_turbo_bytes() each always does. On a caller's
  // stream, the bytes are there for whatever is queued next, or after `wait`.
  virtual std::vector<PlacedBrick> encode_into(std::span<const EncodeJob> bricks,
                                               const EncodeSettings& settings,
                                               std::span<std::byte> room);
  // Later calls queue their work on this cudaStream_t, and wait for it alone. Nothing stands for
  // the coder's own.
  virtual void use_stream(std::optional<void*> /*stream*/) {}
  virtual void wait() {}
  // Both are in the device's memory.
  virtual void copy_strided(const StridedArray& from, const StridedArray& to,
                            const std::array<uint64_t, 4>& shape, int value_size);
  virtual void gather(const ScatteredRuns& runs);
  // For the next call, which need not get to it. Null takes it back.
  virtual void do_beside(const SideTask* /*task*/) {}

  // Between any two memories.
  virtual void copy_bytes(const std::byte* from, std::byte* to, size_t size_bytes);
};

// Safe to share between threads. It must outlive its coders and its memory.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] virtual std::string name() const = 0;  // "cpu (AVX2)", "cuda:0 (NVIDIA H100)"
  [[nodiscard]] virtual bool is_gpu() const = 0;
  // How many values a call to encode or decode should be given, in whole bricks (at least one).
  [[nodiscard]] virtual int64_t batch_values() const = 0;
  // Of a GPU's memory.
  [[nodiscard]] virtual uint64_t free_bytes() const { return 0; }
  virtual DeviceMemory allocate(size_t size_bytes) = 0;
  // For memory that no work uses any more when it is freed, so that freeing need not wait.
  virtual DeviceMemory allocate_scratch(size_t size_bytes) { return allocate(size_bytes); }
  virtual std::unique_ptr<Coder> make_coder() = 0;

  // Seconds that one run of a single stage takes over `values` (float32 or float64), with DCT
  // bases. The result goes to `output`, of the same type and shape. The CPU uses the calling thread
  // alone.

  virtual double time_stage(Stage stage, const View& values, const View& output) = 0;
};

}  // namespace cubelet
