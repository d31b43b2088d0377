// The encoder's last steps, from the codes of a brick's blocks to its bytes.
#pragma once

#include "codec/blocks/body/checksum.hpp"
#include "codec/blocks/body/classes.hpp"
#include "codec/blocks/body/directory.hpp"
#include "codec/blocks/body/taps.hpp"
#include "codec/blocks/body/zstd_writer.hpp"

namespace cubelet {

// Lists the decisions that code a block's classes, with a thread to each row of cells.
struct WeighClassesStep {
  static constexpr int kThreads = kCellRows;
  struct Scratch {
    RowDecisions rows[kCellRows];
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    Block& block = batch.blocks[index];
    if (block.code.header.mode == Mode::kConstant) return;
    const int brick = batch.brick_of(index);
    const BrickJob& job = batch.jobs[brick];
    const int count = note_decisions(team, job.shape_of(index - job.first_block),
                                     batch.bricks[brick].map.wide, block.code, scratch.rows);
    const int room = count + RangeWriter::kMostEndDigits;
    uint16_t* decisions = team.share([&] {
      block.code.pieces[kClassPiece].data = batch.pool.take<uint8_t>(room);
      block.decision_count = count;
      return block.decisions = batch.pool.take<uint16_t>(room);
    });
    if (decisions == nullptr) return;
    team.scan(
        kCellRows, [&](int row) -> int { return scratch.rows[row].count; },
        [&](int row, int before, int size) {
          for (int i = 0; i < size; ++i) decisions[before + i] = scratch.rows[row].noted[i];
        });
  }
};

// A thread to a block: writes its classes and its frame taps.
struct WriteClassesStep {
  static constexpr int kThreads = 32;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int group, Scratch&) {
    team.tasks(min(batch.block_count - group * kThreads, int{kThreads}), [&](int i) {
      Block& block = batch.blocks[group * kThreads + i];
      BlockCode& code = block.code;
      if (code.header.mode == Mode::kConstant) return;
      code.pieces[kClassPiece] =
          write_decisions(block.decisions, block.decision_count, code.pieces[kClassPiece].data);
      if (code.header.frame_taps.count == 0) return;
      BitWriter out(batch.pool.take<uint8_t>(kMostTapsBytes));
      code_taps(out, code.header.frame_taps);
      code.pieces[kTapPiece] = out.finish();
    });
  }
};

// Looks for each block's masks in earlier blocks, and makes room for the brick's streams.
struct PlaceStreamsStep {
  static constexpr int kThreads = 32 * kStreams;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int brick, Scratch&) {
    const BrickJob& job = batch.jobs[brick];
    Block* blocks = batch.blocks_of(brick);
    team.tasks(2 * job.block_count(), [&](int i) {
      Block* block = blocks + i / 2;
      const auto is_at = [&](int back) {
        return back <= i / 2 && is_same_mask(block->code, block[-back].code, kMaskList + i % 2);
      };
      const int layer = job.grid().layer_count();
      block->mask_sources[i % 2] =
          is_at(job.column_count()) ? job.column_count() : (is_at(layer) ? layer : 0);
    });
    place_pieces(team, blocks, job.block_count(), [&](int stream, uint32_t size) {
      Section& section = batch.bricks[brick].sections[kStreamPart + stream];
      section.content = {batch.pool.take<uint8_t>(size), size};
      section.plan = take_plan(batch.pool, size);
    });
  }

 private:
  CUBELET_HOST_DEVICE static bool is_same_mask(const BlockCode& code, const BlockCode& other,
                                               int list) {
    const Span a = code.pieces[kGapPiece + list];
    const Span b = other.pieces[kGapPiece + list];
    bool same = a.size > 0 && a.size == b.size && code.lists[list].shift == other.lists[list].shift;
    for (uint32_t at = 0; same && at < a.size; at += 8) {
      same = low_bits(load_eight(a.data + at) ^ load_eight(b.data + at),
                      8 * static_cast<int>(min(a.size - at, 8U))) == 0;
    }
    return same;
  }
};

// Writes the parts that serve a whole brick, leaving out what no block uses.
struct WriteDirectoryStep {
  static constexpr int kThreads = 128;
  struct ShapedEntry {
    BlockEntry entry;
    Shape shape;
  };
  struct Scratch {
    ShapedEntry entries[kThreads];
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    const BrickJob& job = batch.jobs[index];
    Brick& brick = batch.bricks[index];
    Block* blocks = batch.blocks_of(index);
    const int count = job.block_count();
    uint64_t needs = 0;  // a bit for each part; that of the map stands for its scale
    team.tasks(count, [&](int i) { needs |= needs_of(blocks[i].code.header, job.shape_of(i)); });
    needs = team.any_bits(needs);
    const int raw_bytes = team.scan(
        count, [&](int i) { return static_cast<int>(raw_bytes_of(blocks[i].code)); },
        [&](int i, int before, int) { blocks[i].offsets[kStreams] = before; });

    const auto write = [&](int part, uint64_t room, auto code) {
      if (part != kMapPart && (needs >> part & 1) == 0) return;
      BitWriter out(batch.pool.take<uint8_t>(room));
      code(out);
      brick.sections[part].content = out.finish();
    };
    team.single_thread_tasks(
        [&] {
          ValueMap map = brick.map;
          map.lossy = (needs & 1) != 0;
          write(kMapPart, 2 + uint64_t{kMostScaleBytes} * scale_count(job, map),
                [&](BitWriter& out) { code_map(out, batch.pool, job, map); });
          brick.sections[kRawPart].content.size = raw_bytes;
          for (int part = kRotationPart; part < kPartCount; ++part) {
            if ((needs >> part & 1) == 0) brick.sections[part].content = {};
          }
        },
        [&] {
          write(kPalettePart, 2 + uint64_t{Rice::kMostBytes} * brick.map.palette.count,
                [&](BitWriter& out) {
                  code_palette(out, batch.pool, brick.map.type, brick.map.palette);
                });
        });
    for (int model = 0; model < kModels; ++model) {
      if ((needs >> (kTapsPart + model) & 1) == 0) continue;
      write_items(
          team, batch.pool, kPlaces, kMostTapsBytes, brick.sections[kTapsPart + model].content,
          [&](int place, BitWriter& out) { code_place(out, brick.models[model].taps[place]); });
    }

    ShapedEntry* entries =
        count <= kThreads ? scratch.entries : batch.pool.take_for<ShapedEntry>(team, count);
    if (entries == nullptr) return;
    team.tasks(count, [&](int i) { entries[i] = {entry_of(blocks[i]), job.shape_of(i)}; });
    // Each thread writes a run of entries, and first skips through those before it.
    const int run = Team::kSolo ? count : divide_up(count, kThreads);
    write_items(team, batch.pool, divide_up(count, run), uint64_t{kMostEntryBytes} * run,
                brick.sections[kDirectoryPart].content, [&](int item, BitWriter& out) {
                  BitSkipper nowhere;
                  DirectoryCoder skipper(nowhere, job, brick.map);
                  code_entries(skipper, entries, 0, item * run);
                  DirectoryCoder coder(out, job, brick.map, skipper);
                  code_entries(coder, entries, item * run, min(item * run + run, count));
                });
  }

 private:
  template <class Coder>
  CUBELET_HOST_DEVICE static void code_entries(Coder& coder, const ShapedEntry* entries, int first,
                                               int end) {
    for (int i = first; i < end; ++i) {
      BlockEntry entry = entries[i].entry;
      coder.code(i, entries[i].shape, entry);
    }
  }

  CUBELET_HOST_DEVICE static uint64_t needs_of(const BlockHeader& header, Shape shape) {
    if (header.mode == Mode::kConstant) return 0;
    const auto bit = [](int part) { return uint64_t{1} << part; };
    uint64_t needs = header.learned ? bit(kTapsPart + model_of(header)) : 0;
    if (!is_exact(header.mode)) needs |= bit(kMapPart);
    if (is_exact(header.mode) && header.numbering.kind == Numbering::kPalette)
      needs |= bit(kPalettePart);
    for (int axis = 0; axis < 3 && header.mode == Mode::kBasis; ++axis) {
      needs |= bit(kRotationPart + model_of(header) * kBasisSlots + basis_slot(axis, shape));
    }
    return needs;
  }

  CUBELET_HOST_DEVICE static uint32_t raw_bytes_of(const BlockCode& code) {
    uint32_t sum = 0;
    for (int piece = kStreams; piece < kPieceCount; ++piece) sum += code.pieces[piece].size;
    return sum;
  }

  CUBELET_HOST_DEVICE static BlockEntry entry_of(const Block& block) {
    const BlockCode& code = block.code;
    const BlockHeader& header = code.header;
    BlockEntry entry{header.mode,  header.masked,  header.has_second,
                     header.snaps, header.learned, header.frame_taps.count > 0};
    entry.numbering = header.numbering;
    entry.step = header.step;
    entry.reach = header.reach;
    entry.level = header.level;
    for (int i = 0; i < 2; ++i) entry.patterns[i] = header.patterns[i];
    if (header.mode == Mode::kConstant) return entry;
    for (int i = 0; i < 2; ++i) entry.mask_sources[i] = block.mask_sources[i];
    for (int list = 0; list < kListCount; ++list) {
      entry.lists[list] = code.lists[list];
      entry.list_bytes[list] = code.pieces[kGapPiece + list].size;
      entry.has_rare_lists |=
          list > kNudgeList && list < kNumberedLists && entry.list_bytes[list] > 0;
    }
    entry.escape_bytes = code.pieces[kEscapePiece].size;
    entry.raw_bytes = raw_bytes_of(code);
    return entry;
  }
};

// Copies a block's pieces to their streams.
struct GatherStep {
  static constexpr int kThreads = 256;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch&) {
    const Block& block = batch.blocks[index];
    if (block.code.header.mode == Mode::kConstant) return;
    const Section* streams = batch.bricks[batch.brick_of(index)].sections + kStreamPart;
    team.copy_all(kStreams, [&](int stream) {
      const int mask = stream - kMaskPiece;
      const Span piece =
          mask < 0 || block.mask_sources[mask] == 0 ? block.code.pieces[stream] : Span{};
      return Move{piece, streams[stream].content.data + block.offsets[stream]};
    });
  }
};

CUBELET_HOST_DEVICE uint64_t section_tag(const Section& section) {
  return section.frame.size > 0 ? 2 * uint64_t{section.frame.size} + 1
                                : 2 * uint64_t{section.content.size};
}

// The table of parts, which follows the envelope: which there are, and the tag of each.
CUBELET_HOST_DEVICE void write_tags(BitWriter& out, const Brick& brick) {
  uint64_t present = 0;
  for (int part = 0; part < kPartCount; ++part)
    present |= uint64_t{brick.sections[part].content.size > 0} << part;
  code_varint(out, present);
  for (const Section& section : brick.sections) {
    if (section.content.size > 0) code_varint(out, section_tag(section));
  }
}

// Places the parts of a brick, and reports its size and its error.
struct LayOutStep {
  static constexpr int kThreads = 64;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch&) {
    Brick& brick = batch.bricks[index];
    const Block* blocks = batch.blocks_of(index);
    double squares = 0;
    double worst = 0;
    team.tasks(batch.error_mode == ErrorMode::kAverage ? batch.jobs[index].block_count() : 0,
               [&](int i) {
                 squares += blocks[i].code.relative_squared_error;
                 worst = max(worst, blocks[i].code.worst_error);
               });
    squares = team.sum(squares);
    worst = team.most(worst);
    team.once([&] {
      BitWriter tags(nullptr);
      write_tags(tags, brick);
      uint64_t end = batch.jobs[index].envelope_bytes + tags.finish().size;
      for (Section& section : brick.sections) {
        section.offset = end;
        end += section_tag(section) / 2;
      }
      brick.stripe_sums = Checksum::take_sums(batch.pool, end);
      Outcome& outcome = batch.outcomes[index];
      outcome.size_bytes = end + kChecksumBytes;
      outcome.mask_bytes =
          static_cast<uint32_t>(section_tag(brick.sections[kStreamPart + int{kMaskPiece}]) / 2);
      outcome.relative_squared_error = squares;
      outcome.worst_error = worst;
    });
  }
};

// Writes one part of a brick, unless it is a frame. In place of the raw part, it writes the
// envelope and the table.
struct WritePartStep {
  static constexpr int kThreads = 256;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch&) {
    const BrickJob& job = batch.jobs[index / kPartCount];
    const Brick& brick = batch.bricks[index / kPartCount];
    const Section& section = brick.sections[index % kPartCount];
    if (job.bytes == nullptr) return;
    if (index % kPartCount == kRawPart) {
      team.items(job.envelope_bytes, [&](int i) { job.bytes[i] = job.envelope[i]; });
      team.once([&] {
        BitWriter out(job.bytes + job.envelope_bytes);
        write_tags(out, brick);
        out.finish();
      });
    } else if (section.frame.size == 0 && section.content.size > 0) {
      team.copy_all(1, [&](int) { return Move{section.content, job.bytes + section.offset}; });
    }
  }
};

// Copies a block's raw pieces to its brick.
struct WriteRawStep {
  static constexpr int kThreads = 256;
  using Scratch = NoScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch&) {
    const Block& block = batch.blocks[index];
    const int brick = batch.brick_of(index);
    uint8_t* bytes = batch.jobs[brick].bytes;
    if (block.code.header.mode == Mode::kConstant || bytes == nullptr) return;
    const Span* pieces = block.code.pieces + kStreams;
    team.copy_all(kPieceCount - kStreams, [&](int piece) {
      uint64_t offset = batch.bricks[brick].sections[kRawPart].offset + block.offsets[kStreams];
      for (int before = 0; before < piece; ++before) offset += pieces[before].size;
      return Move{pieces[piece], bytes + offset};
    });
  }
};

}  // namespace cubelet
