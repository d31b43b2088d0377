// The records on which the steps of a batch of bricks work. They lie in the device's memory.
//
// A step is a struct with kThreads, a Scratch, and run(team, batch, index, scratch). The host runs
// it for a range of indices, each with a Team of its own.
#pragma once

#include "codec/blocks/block_encoder.hpp"
#include "codec/blocks/body/step.hpp"
#include "codec/blocks/gram.hpp"
#include "codec/envelope_layout.hpp"

namespace cubelet {

namespace pyramid {
struct Pyramid;
}

// The parts of a brick's body, in order. The numbers are part of the format.
inline constexpr int kStreams = kClassPiece;  // each joins one piece of every block
enum Part : uint8_t {
  kMapPart,
  kDirectoryPart,
  kRawPart,
  kStreamPart,
  kPalettePart = kStreamPart + kStreams,
  kTapsPart,
  kRotationPart = kTapsPart + kModels,
  kPartCount = kRotationPart + kModels * kBasisSlots
};
inline constexpr int kBrickBases = kModels * kBasisSlots;

// What the host says of a brick.
struct BrickJob {
  View values;  // the first frame
  int64_t frame_pitch = 0;
  int frame_count = 1;
  int first_block = 0;         // among the batch's
  int first_whole_column = 0;  // likewise, of those whose blocks are 32 long on every axis
  Scale* planes = nullptr;
  uint8_t* bytes = nullptr;  // the brick's own. The encoder passes over one that has none
  uint64_t size_bytes = 0;
  uint8_t envelope[kMaxEnvelopeBytes] = {};
  int envelope_bytes = 0;
  Shape unfolded;  // for the encoder of a pyramid: the box in which its values are neighbours
  // What a decoder may leave out: the last frames, and the columns outside a box.
  int unwanted_frames = 0;
  int first_wanted_column = 0;
  int unwanted_last_columns = 0;

  [[nodiscard]] CUBELET_HOST_DEVICE BlockGrid grid() const { return BlockGrid(values.shape); }
  // A column is one block's place, through all the frames.
  [[nodiscard]] CUBELET_HOST_DEVICE int column_count() const {
    return static_cast<int>(grid().count());
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int block_count() const { return column_count() * frame_count; }
  // The counts of whole blocks along the axes.
  [[nodiscard]] CUBELET_HOST_DEVICE Shape whole_grid() const {
    return {values.shape.z / kEdge, values.shape.y / kEdge, values.shape.x / kEdge};
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int64_t value_count() const {
    return values.shape.count() * frame_count;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE View frame(int index) const {
    View view = values;
    view.data += index * frame_pitch * size_of(view.type);
    return view;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Shape shape_of(int block) const {
    return grid().shape(block % column_count());
  }
  [[nodiscard]] CUBELET_HOST_DEVICE BlockSite site(int block) const {
    const int index = block / column_count();
    const int column = block % column_count();
    return {grid().block(frame(index), column), index,
            index * values.shape.z + grid().corner(column).z,
            index + 1 == frame_count - unwanted_frames};
  }

  [[nodiscard]] CUBELET_HOST_DEVICE int last_wanted_column() const {
    return column_count() - 1 - unwanted_last_columns;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int last_wanted_block() const {
    return (frame_count - 1 - unwanted_frames) * column_count() + last_wanted_column();
  }
  // The wanted columns are a box, with the first and the last at its corners.
  [[nodiscard]] CUBELET_HOST_DEVICE bool wants(int column) const {
    if (first_wanted_column == 0 && unwanted_last_columns == 0) return true;
    const Shape first = grid().corner(first_wanted_column);
    const Shape last = grid().corner(last_wanted_column());
    const Shape at = grid().corner(column);
    return at.z >= first.z && at.z <= last.z && at.y >= first.y && at.y <= last.y &&
           at.x >= first.x && at.x <= last.x;
  }
  // A block's symbols are found from the classes of all blocks before it, or of all after it.
  [[nodiscard]] CUBELET_HOST_DEVICE bool measures_from_end() const {
    return first_wanted_column > block_count() - 1 - last_wanted_block();
  }
  [[nodiscard]] CUBELET_HOST_DEVICE bool needs_classes(int block) const {
    return measures_from_end() ? block >= first_wanted_column : block <= last_wanted_block();
  }
};

// What the host learns of a brick.
struct Outcome {
  uint64_t size_bytes = 0;
  double relative_squared_error = 0;
  double worst_error = 0;
  const char* fault = nullptr;  // why it could not be decoded. The text is in the device's memory
  uint64_t lowest_key = 0;      // these two are of the values that are not missing
  uint64_t highest_key = 0;
  uint8_t* bytes = nullptr;  // of a pyramid, in the device's memory
  bool is_exact = false;     // likewise
  // Of the trial blocks: their bits by the modes that learn nothing, over those by the best.
  float learning_gain = 0;
  float share_from_frames = 0;  // of its samples
  int missing_count = 0;
  uint32_t mask_bytes = 0;
  bool repeats = false;  // long runs of its values occur more than once
};

inline constexpr int kMaxSamples = 32;
inline constexpr int kSampleRows = 256;
inline constexpr int kSampleBundles = kSampleRows / kBundleRows;
inline constexpr int kMaxTrials = 8;

// What one block shows to the steps that learn.
struct SampledBlock {
  int block = 0;
  int model = 0;
  float stands_for = 0;  // values of the brick
  bool has_rows = false;
  Gram* grams = nullptr;  // one for each axis
};

struct Learning {
  int sample_count = 0;
  SampledBlock samples[kMaxSamples];
  RowBundle* rows = nullptr;  // each neighbour less the value itself; kSampleRows for each sample
  float* weights = nullptr;
  Square* products = nullptr;  // of the rows, for each model
  int trial_count = 0;
  int trials[kMaxTrials] = {};  // the blocks on which every mode is tried
  uint32_t modes = 0;           // for the others
  bool labels = false;

  [[nodiscard]] CUBELET_HOST_DEVICE bool has_trial(int block) const {
    bool found = false;
    for (int i = 0; i < trial_count; ++i) found |= trials[i] == block;
    return found;
  }
};

struct HuffmanPlan;

struct Section {
  Span content;
  Span frame;                   // of zstd; its size is 0 if the content is stored as it is
  HuffmanPlan* plan = nullptr;  // the encoder's
  uint64_t offset = 0;          // likewise: where the frame or the content goes in the brick
};

struct Brick {
  ValueMap map;
  Model models[kModels];
  Section sections[kPartCount];
  Learning learning;
  pyramid::Pyramid* pyramid = nullptr;  // the decoder's, for a brick that is one
  uint64_t* stripe_sums = nullptr;      // on the way to its checksum
};

struct Block {
  BlockPlan plan;
  ModeCosts costs;
  uint32_t offsets[kStreams + 1];  // of its pieces in their streams, and of its raw run
  int mask_sources[2];             // how many blocks back each of its masks' lists is
  uint16_t* decisions;             // of its classes, in the encoder
  int decision_count;
  BlockCode code;
};

struct WorkItem {
  int brick;
  int index;  // of a sample, a trial's block, or a column
};

struct Queue {
  int count;
  int next;
};

// A GPU may sort the narrow blocks that are to be coded into the last three.
inline constexpr int kQueues = 9;
inline constexpr int kFastPathQueue = 6;
inline constexpr int kUnusualQueue = 7;
inline constexpr int kLeftOverQueue = 8;

CUBELET_HOST_DEVICE int queue_of(Phase phase, bool wide) {
  return (phase == Phase::kDecode ? 0 : 2 * static_cast<int>(phase)) + (wide ? 1 : 0);
}

// These start as zeros.
struct Counters {
  Pool::Counter pool_used;
  Queue queues[kQueues];
};

// Where only the size counts, a column is cut into runs of this many frames.
inline constexpr int kSizingFrames = 4;

inline constexpr int kSecretBytes = 192;

struct Batch {
  const BrickJob* jobs = nullptr;
  Outcome* outcomes = nullptr;
  Brick* bricks = nullptr;
  BlockSurvey* surveys = nullptr;
  Block* blocks = nullptr;
  WorkItem* work_items = nullptr;  // block_count for each queue
  Counters* counters = nullptr;
  const uint8_t* secret = nullptr;  // XXH3's
  Pool pool;
  int brick_count = 0;
  int block_count = 0;
  int column_count = 0;
  int whole_column_count = 0;
  int most_frames = 1;

  // The encoder's alone.
  ErrorMode error_mode = ErrorMode::kLossless;
  double bound = 0;
  float lean = 0;
  bool fast = false;
  bool size_only = false;
  bool keep_zeros = false;
  bool keep_extremes = false;
  MissingRule missing;

  [[nodiscard]] CUBELET_HOST_DEVICE bool has_frames() const { return most_frames > 1; }
  [[nodiscard]] CUBELET_HOST_DEVICE int brick_of(int block) const {
    // Most batches have bricks of one size.
    const int guess = static_cast<int>(int64_t{block} * brick_count / block_count);
    if (jobs[guess].first_block <= block &&
        (guess + 1 == brick_count || block < jobs[guess + 1].first_block)) {
      return guess;
    }
    int low = 0;
    for (int high = brick_count; high - low > 1;) {
      const int middle = (low + high) / 2;
      (jobs[middle].first_block <= block ? low : high) = middle;
    }
    return low;
  }
  // Steps that work on a brick's bytes cut them into this many slices.
  [[nodiscard]] CUBELET_HOST_DEVICE int slice_count() const {
    return divide_up(block_count, 2 * brick_count);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Block* blocks_of(int brick) const {
    return blocks + jobs[brick].first_block;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE WorkItem* work_items_of(int queue) const {
    return work_items + static_cast<ptrdiff_t>(queue) * block_count;
  }
  CUBELET_HOST_DEVICE void push(int queue, WorkItem work_item) const {
    work_items_of(queue)[atomic_add(&counters->queues[queue].count, 1)] = work_item;
  }
  CUBELET_HOST_DEVICE void push(Phase phase, int brick, int index) const {
    push(queue_of(phase, bricks[brick].map.wide), {brick, index});
  }
  // Null is no fault.
  CUBELET_HOST_DEVICE void fail(int brick, const char* cause) const {
    if (cause != nullptr) outcomes[brick].fault = cause;
  }
  template <class Team>
  CUBELET_HOST_DEVICE bool has_failed(Team& team, int brick) const {
    return team.share([&] { return outcomes[brick].fault != nullptr; });
  }
};

struct NoScratch {};

}  // namespace cubelet
