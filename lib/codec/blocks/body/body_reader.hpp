// The decoder's first steps, from a brick's bytes to the codes of its blocks. They trust nothing.
#pragma once

#include "codec/blocks/body/basis.hpp"
#include "codec/blocks/body/checksum.hpp"
#include "codec/blocks/body/classes.hpp"
#include "codec/blocks/body/directory.hpp"
#include "codec/blocks/body/taps.hpp"
#include "codec/blocks/body/zstd_layout.hpp"

namespace cubelet {

// Reads the envelope of a brick that should be of this kind, and starts its map.
CUBELET_HOST_DEVICE BitReader open_body(const BrickJob& job, Body kind, ValueMap& map) {
  const bool is_long_enough = job.size_bytes > 16 + kChecksumBytes;
  BitReader in(job.bytes, is_long_enough ? job.size_bytes - kChecksumBytes : 0);
  in.check(is_long_enough, "it is too short");
  BrickHeader header;
  Body body = Body::kShapeless;
  code_envelope(in, header, body);
  in.check(header.format_version > 1 && header.format_version <= kFormatVersion && body == kind,
           "it is not for these steps");
  const Shape shape = job.values.shape;
  in.check(header.type == job.values.type && header.frame_count == job.frame_count &&
               header.shape.z == shape.z && header.shape.y == shape.y && header.shape.x == shape.x,
           "its type or shape is not the volume's");
  map.type = job.values.type;
  map.error_mode = header.error_mode;
  return in;
}

// Reads the envelope, the table of parts, the map and the palette, and makes room for the streams.
struct OpenStep {
  static constexpr int kThreads = 32;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch&) {
    Brick& brick = batch.bricks[index];
    team.items(kPartCount, [&](int part) { brick.sections[part] = {}; });
    team.once([&] {
      batch.outcomes[index] = {};
      for (Model& model : brick.models) model = {};
      ValueMap map;
      batch.fail(index, open(batch.pool, batch.jobs[index], brick, map));
      brick.map = map;
      brick.stripe_sums = Checksum::take_sums(batch.pool, batch.jobs[index].size_bytes);
    });
    if (batch.has_failed(team, index)) return;
    team.tasks(kStreams, [&](int stream) {
      Section& section = brick.sections[kStreamPart + stream];
      if (section.frame.size == 0) return;
      BitReader in(section.frame);
      const uint32_t size = code_frame_header(in, 0);
      // No Huffman code is shorter than a bit.
      in.check(
          size > 0 && size <= batch.jobs[index].value_count() && size / 8 <= section.frame.size,
          "a section is larger than its blocks can use");
      batch.fail(index, in.fault());
      if (in.fault() == nullptr) section.content = {batch.pool.take<uint8_t>(size), size};
    });
  }

  CUBELET_HOST_DEVICE static const char* open(const Pool& pool, const BrickJob& job, Brick& brick,
                                              ValueMap& map) {
    BitReader in = open_body(job, Body::kBlocks, map);
    const uint64_t present = code_varint(in, 0);
    in.check(present >> kPartCount == 0, "it has an unknown part");
    BitReader tags = in;
    for (uint64_t left = present; left != 0; left &= left - 1) code_varint(in, 0);
    for (uint64_t left = present; left != 0 && in.fault() == nullptr; left &= left - 1) {
      const int part = trailing_zeros(left);
      const uint64_t tag = code_varint(tags, 0);
      in.check(tag > 1 && (tag % 2 == 0 || (part >= kStreamPart && part < kPalettePart)),
               "it has an unknown part");
      (tag % 2 == 0 ? brick.sections[part].content : brick.sections[part].frame) =
          in.bytes(tag / 2);
    }
    in.check_end();
    if (in.fault() != nullptr) return in.fault();

    BitReader own(brick.sections[kMapPart].content);
    code_map(own, pool, job, map);
    own.check_end();
    if (own.fault() != nullptr || brick.sections[kPalettePart].content.size == 0)
      return own.fault();
    BitReader palette(brick.sections[kPalettePart].content);
    code_palette(palette, pool, map.type, map.palette);
    if (map.palette.keys != nullptr) palette.check_end();
    return palette.fault();
  }
};

// Reads one of a brick's bases or sets of taps.
struct ReadModelStep {
  static constexpr int kThreads = 64;
  static constexpr int kParts = kPartCount - kTapsPart;
  using Scratch = BasisScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    const int number = index / kParts;
    const int part = kTapsPart + index % kParts;
    if (batch.has_failed(team, number)) return;
    Brick& brick = batch.bricks[number];
    const BrickJob& job = batch.jobs[number];
    const Span bytes = brick.sections[part].content;
    const auto read = [&](auto code) {
      if (bytes.size == 0) return;
      team.once([&] {
        BitReader in(bytes);
        if (code(in)) in.check_end();
        batch.fail(number, in.fault());
      });
    };
    if (part < kRotationPart) {
      return read([&](BitReader& in) {
        Taps* taps = brick.models[part - kTapsPart].taps = batch.pool.take<Taps>(kPlaces);
        for (int place = 0; place < kPlaces && taps != nullptr; ++place)
          code_place(in, taps[place]);
        return taps != nullptr;
      });
    }
    const int basis = part - kRotationPart;
    const int order = job.grid().basis_order(basis % kBasisSlots);
    if (order == 0 || !brick.map.lossy || (basis >= kBasisSlots && job.frame_count == 1)) return;
    clear_rotation(team, scratch.rotation);
    read([&](BitReader& in) {
      for (int first = 0; first + 1 < order; ++first)
        code_reflection(in, order, first, scratch.rotation);
      return true;
    });
    build_basis(team, batch.pool, brick, basis, order, scratch);
  }
};

struct ReadDirectoryStep {
  static constexpr int kThreads = 64;
  struct Scratch {
    BlockEntry entries[kThreads];
    Shape shapes[kThreads];
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int number,
                                      Scratch& scratch) {
    if (batch.has_failed(team, number)) return;
    BlockEntry* entries = scratch.entries;
    const Brick& brick = batch.bricks[number];
    Block* blocks = batch.blocks_of(number);
    const int count = batch.jobs[number].block_count();
    const Span raw = brick.sections[kRawPart].content;
    // One thread's reader lasts through all the rounds.
    BitReader in(brick.sections[kDirectoryPart].content);
    DirectoryCoder coder(in, batch.jobs[number], brick.map);
    uint32_t raw_bytes = 0;
    for (int first = 0; first < count; first += kThreads) {
      const int round = min(count - first, int{kThreads});
      team.tasks(round, [&](int i) {
        scratch.shapes[i] = batch.jobs[number].shape_of(first + i);
        entries[i] = {};
      });
      const bool whole = team.share([&] {
        for (int i = 0; i < round && in.fault() == nullptr; ++i) {
          BlockEntry& entry = entries[i];
          coder.code(first + i, scratch.shapes[i], entry);
          if (in.fault() != nullptr) break;
          Block* block = blocks + first + i;
          block->offsets[kStreams] = raw_bytes;
          for (int k = 0; k < 2; ++k) {
            const int back = entry.mask_sources[k];
            block->mask_sources[k] = back == 0 ? 0 : back + block[-back].mask_sources[k];
          }
          in.check(entry.raw_bytes <= raw.size - raw_bytes, "a part of it ends early");
          raw_bytes += entry.raw_bytes;
        }
        if (first + round == count) {
          in.check_end();
          in.check(raw_bytes == raw.size, "a part of it has bytes to spare");
        }
        batch.fail(number, in.fault());
        return in.fault() == nullptr;
      });
      if (!whole) return;
      team.tasks(round, [&](int i) { enter(entries[i], raw, blocks[first + i]); });
    }
  }

 private:
  // The whole raw run stands as the piece of signs, until the others are taken off it.
  CUBELET_HOST_DEVICE static void enter(const BlockEntry& entry, Span raw, Block& block) {
    BlockCode& code = block.code;
    BlockHeader& header = code.header;
    header.mode = entry.mode;
    header.step = entry.step;
    header.masked = entry.masked;
    header.has_second = entry.has_second;
    header.snaps = entry.snaps;
    header.learned = entry.learned;
    header.reach = entry.reach;
    header.numbering = entry.numbering;
    header.level = entry.level;
    header.frame_taps.count = entry.from_frames ? 1 : 0;
    for (int i = 0; i < 2; ++i) header.patterns[i] = entry.patterns[i];
    for (int list = 0; list < kListCount; ++list) {
      code.lists[list] = entry.lists[list];
      code.pieces[kGapPiece + list] = {nullptr, entry.list_bytes[list]};
    }
    code.pieces[kEscapePiece].size = entry.escape_bytes;
    code.pieces[kSignPiece] = {raw.data + block.offsets[kStreams], entry.raw_bytes};
  }
};

// Reads each block's classes, which give the sizes of its other pieces. A thread takes a block, but
// the whole warp adds up its cells.
struct ReadClassesStep {
  static constexpr int kThreads = 32;
  struct Reading {
    bool is_wanted;
    Shape shape;
    uint32_t class_bytes, low_bytes;
  };
  struct Scratch {
    ClassOdds odds;
    Reading readings[kThreads];
  };

  // A warp takes every path that any of its lanes does, so it gets few blocks until a GPU is full.
  CUBELET_HOST_DEVICE static int group_size(const Batch& batch) {
    return clamp(batch.block_count / 1024, 1, int{kThreads});
  }

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int group, Scratch& scratch) {
    const ClassOdds& odds = near_odds(team, scratch.odds);
    const int first = group * group_size(batch);
    const int count = min(batch.block_count - first, group_size(batch));
    Reading* readings = scratch.readings;
    team.tasks(count, [&](int i) { readings[i] = read_classes(batch, first + i, odds); });
    team.rows(count, [&](int i) {
      if (readings[i].is_wanted) size_streams(team, batch.blocks[first + i].code, readings[i]);
    });
    team.tasks(count, [&](int i) {
      if (readings[i].is_wanted) find_raw_pieces(batch, first + i, readings[i]);
    });
  }

 private:
  CUBELET_HOST_DEVICE static Reading read_classes(const Batch& batch, int block,
                                                  const ClassOdds& odds) {
    const int brick = batch.brick_of(block);
    BlockCode& code = batch.blocks[block].code;
    if (batch.outcomes[brick].fault != nullptr || code.header.mode == Mode::kConstant) return {};
    const BrickJob& job = batch.jobs[brick];
    if (!job.needs_classes(block - job.first_block)) {
      for (int stream = 0; stream < kClassStreams; ++stream) code.pieces[stream].size = 0;
      return {};
    }
    const Shape shape = job.shape_of(block - job.first_block);
    RangeReader in(code.pieces[kSignPiece]);
    const bool whole = ClassCoder(in, odds, code.header.mode, batch.bricks[brick].map.wide)
                           .read(shape, code.classes);
    if (!whole) batch.fail(brick, "a cell's class is out of range");
    return {whole, shape, in.size_bytes(), 0};
  }

  // Inside rows().
  template <class Team>
  CUBELET_HOST_DEVICE static void size_streams(Team& team, BlockCode& code, Reading& reading) {
    uint64_t sums[2] = {};  // 16 bits for each stream
    uint32_t low_bytes = 0;
    const Shape shape = reading.shape;
    const bool whole = shape.count() == kBlockValues;
    team.spread(kCellRows, [&](int row) {
      int cell = row * kCellsAcross;
      for (uint64_t left = class_row(code.classes, row); left != 0; left >>= 8, ++cell) {
        if ((left & 0xff) == 0) continue;
        const CellPacking packing = packing_of(static_cast<int>(left & 0xff));
        const int count = whole ? kCellValues : cell_count(shape, cell);
        const uint64_t bytes = static_cast<uint64_t>(packing.symbol_bytes(count))
                               << 16 * (packing.stream & 3);
        sums[0] += packing.stream < 4 ? bytes : 0;
        sums[1] += packing.stream < 4 ? 0 : bytes;
        low_bytes += packing.low_bytes(count);
      }
    });
    for (uint64_t& sum : sums) sum = team.sum_of_lanes(sum);
    low_bytes = team.sum_of_lanes(low_bytes);
    if (!team.is_first_lane()) return;
    CUBELET_UNROLL
    for (int stream = 0; stream < kClassStreams; ++stream) {
      code.pieces[stream].size = sums[stream >> 2] >> 16 * (stream & 3) & 0xffff;
    }
    reading.low_bytes = low_bytes;
  }

  CUBELET_HOST_DEVICE static void find_raw_pieces(const Batch& batch, int block,
                                                  const Reading& reading) {
    const int brick = batch.brick_of(block);
    const BrickJob& job = batch.jobs[brick];
    BlockCode& code = batch.blocks[block].code;
    BitReader raw(code.pieces[kSignPiece]);
    raw.bytes(reading.class_bytes);
    code.pieces[kLowPiece] = raw.bytes(reading.low_bytes);
    for (int list = 0; list < kNumberedLists; ++list) {
      const ListForm form = code.lists[list];
      code.pieces[kFieldPiece + list] =
          raw.bytes(divide_up(code.pieces[kGapPiece + list].size * (form.shift + form.width), 8U));
    }
    if (Taps& taps = code.header.frame_taps; taps.count > 0) {
      const int frame = (block - job.first_block) / job.column_count();
      code_taps(raw, taps);
      raw.check(taps.count > 0 && taps.count <= 7 * min(frame, int{kHistoryFrames}),
                "a tap is out of range");
      raw.align();
    }
    code.pieces[kSignPiece] = raw.bytes(raw.rest_bytes());
    batch.fail(brick, raw.fault());
  }
};

// Points each block at its pieces of the streams, and queues the brick's wanted columns.
struct LinkStep {
  static constexpr int kThreads = 32 * kStreams;
  struct Scratch {
    uint32_t skipped_bytes[kStreams];  // before the first block that was measured
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    if (batch.has_failed(team, index)) return;
    const BrickJob& job = batch.jobs[index];
    const Section* streams = batch.bricks[index].sections + kStreamPart;
    Block* blocks = batch.blocks_of(index);
    place_pieces(team, blocks, job.block_count(), [&](int stream, uint32_t size) {
      const uint32_t stored = streams[stream].content.size;
      const bool is_measured = stream >= kClassStreams ||
                               (job.needs_classes(0) && job.needs_classes(job.block_count() - 1));
      if (is_measured ? size != stored : size > stored)
        batch.fail(index, "a stream does not match its blocks");
      scratch.skipped_bytes[stream] = job.measures_from_end() ? stored - size : 0;
    });
    if (batch.has_failed(team, index)) return;
    team.tasks(job.block_count(), [&](int i) {
      BlockCode& code = blocks[i].code;
      if (code.header.mode == Mode::kConstant) return;
      for (int stream = 0; stream < kStreams; ++stream) {
        const int mask = stream - kMaskPiece;
        const Block* source = blocks + i - (mask < 0 ? 0 : blocks[i].mask_sources[mask]);
        code.pieces[stream].data =
            streams[stream].content.data + scratch.skipped_bytes[stream] + source->offsets[stream];
        if (source == blocks + i) continue;
        code.pieces[stream].size = source->code.pieces[stream].size;
        code.lists[kMaskList + mask] = source->code.lists[kMaskList + mask];
      }
    });
    team.tasks(job.column_count(), [&](int column) {
      if (job.wants(column)) batch.push(Phase::kDecode, index, column);
    });
  }
};

}  // namespace cubelet
