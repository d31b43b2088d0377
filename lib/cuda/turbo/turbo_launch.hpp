// The turbo coder's kernels, as the host sees them. Each call queues its work on a stream.
#pragma once

#include <cuda_runtime_api.h>

#include "codec/turbo/body.hpp"
#include "codec/turbo/encoder.hpp"

namespace cubelet::cuda {

// What a thread block keeps beside its tile.
struct TurboNotes {
  turbo::TurboState state;
  turbo::TurboBlock block;
  // The rest is the encoder's alone.
  turbo::TurboTask task;
  turbo::TurboRules rules;
  uint32_t* record;
  uint32_t record_words;
  int brick;
};

struct TurboGrid {
  cudaStream_t stream;
  int multiprocessors;
  // A card whose shared memory has room for the tile alone has one of these for each
  // multiprocessor.
  TurboNotes* spare_notes;
};

struct TurboEncodeJob {
  turbo::TurboTask task;
  const uint32_t* head;
  int head_words;
  int first_scale_word;
  int first_block;  // among the batch's
  int block_count;
  uint32_t* records;  // room for each at its largest
  uint64_t* sums;     // room for the Checksum's
};

// What the kernels pass on of a block.
struct TurboEncodeItem {
  turbo::TurboBlock block;
  turbo::TurboTask task;
  turbo::TurboStart start;
  uint32_t* record;
  uint32_t record_words;
  int brick;
};

// What the blocks of a brick add up to. It starts as zeros.
struct TurboBrickTally {
  turbo::TurboTally values;
  uint32_t record_words;
  uint32_t sealed_slices;
  uint32_t* words;  // where the brick goes; null if it does not fit
};

struct TurboEncodeOutcome {
  uint64_t size_bytes;  // 0 if it does not fit
  turbo::TurboTally tally;
};

// Some neighbouring bricks of a batch, which follow those that have been encoded.
struct TurboPart {
  int first_brick, brick_count;
  int first_block, block_count;
  int most_blocks;  // of one brick
};

struct TurboEncoding {
  const TurboEncodeJob* jobs;
  turbo::TurboRules rules;
  uint32_t* room;
  uint64_t room_words;
  const uint8_t* secret;  // XXH3's
  TurboEncodeItem* items;
  TurboBrickTally* tallies;
  TurboEncodeOutcome* outcomes;
  TurboPart part;
};

// The first leaves each block's record apart, the second gives the outcomes, and the third fills
// the bricks.
cudaError_t launch_turbo_encoder(const TurboGrid& grid, const TurboEncoding& batch);
cudaError_t launch_turbo_placer(const TurboGrid& grid, const TurboEncoding& batch);
cudaError_t launch_turbo_sealer(const TurboGrid& grid, const TurboEncoding& batch);

enum class TurboVerdict : int { kSound, kFaulty, kNotTurbo, kNotAligned };

struct TurboDecodeJob {
  turbo::TurboBrick target;  // only the values' place and shape
  const uint8_t* bytes;
  uint64_t size_bytes;
  int first_block;
  bool is_open;  // set by the first kernel
};

struct TurboDecodeItem {
  turbo::TurboOutline outline;
  turbo::TurboBlock block;
  turbo::TurboRecord record;  // its size is 0 if it cannot be read
  int brick;
};

struct TurboDecoding {
  TurboDecodeJob* jobs;
  const uint8_t* secret;
  TurboDecodeItem* items;
  TurboVerdict* verdicts;  // they start as kSound
  TurboPart part;          // all the bricks
};

cudaError_t launch_turbo_decoder(const TurboGrid& grid, const TurboDecoding& batch);

}  // namespace cubelet::cuda
