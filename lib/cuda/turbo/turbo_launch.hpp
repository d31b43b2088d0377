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
  int ticket;
  int brick;
  uint64_t brick_start;  // in words of the room
  uint32_t record_words;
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
  uint64_t* sums;  // eight for each KiB that the brick may take
};

struct TurboEncodeOutcome {
  uint64_t size_bytes;  // 0 if it does not fit
  turbo::TurboTally tally;
};

struct TurboEncoding {
  const TurboEncodeJob* jobs;
  int brick_count;
  int block_count;
  turbo::TurboRules rules;
  uint32_t* room;
  uint64_t room_words;
  const uint8_t* secret;       // XXH3's
  uint64_t* progress;          // of each block. It starts as the index of its brick
  int* next_ticket;            // these two start as zeros
  turbo::TurboTally* tallies;  // of each brick
  TurboEncodeOutcome* outcomes;
};

cudaError_t launch_turbo_encoder(const TurboGrid& grid, const TurboEncoding& batch);

enum class TurboVerdict : int { kSound, kFaulty, kNotTurbo, kNotAligned };

struct TurboDecodeJob {
  turbo::TurboBody body;  // the host gives the values' place and shape
  const uint8_t* bytes;
  uint64_t size_bytes;
  int first_block;
  uint64_t* sums;
  TurboVerdict opening;  // these two start as kSound
  TurboVerdict reading;
};

struct TurboDecoding {
  TurboDecodeJob* jobs;
  int brick_count;
  int block_count;
  const int* brick_of_block;
  const uint8_t* secret;
  TurboVerdict* verdicts;
};

cudaError_t launch_turbo_decoder(const TurboGrid& grid, const TurboDecoding& batch);

}  // namespace cubelet::cuda
