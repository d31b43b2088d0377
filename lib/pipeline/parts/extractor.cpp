#include "pipeline/parts/extractor.hpp"

#include "base/buffer.hpp"
#include "pipeline/brick_decoder.hpp"
#include "pipeline/parts/tile_maker.hpp"
#include "pipeline/sweep.hpp"

namespace cubelet::pipeline {
namespace {

// Tiles of means grow to this many values, so that they are written in long rows.
constexpr uint64_t kTileMeans = uint64_t{1} << 18;
constexpr uint64_t kLeastTilesForThread = 4;
constexpr uint64_t kLeastSkippedValues = 256;  // shorter rows are cheaper to read past
constexpr uint64_t kPlainCellValues = uint64_t{1} << 20;

// Gives the maker the picks of a tile that lie in one cell.
using TakeCell = std::function<void(Worker&, const Slab& picks, TileMaker&)>;

void make_tiles(Job& job, Type type, const Dims& shape, const Dims& cell,
                const Extraction& extraction, const TakeCell& take) {
  Context& context = job.context();
  const Selection& selection = extraction.selection;
  const uint64_t share = selection.hull().size() / kLeastTilesForThread / context.threads();
  const SelectionTiles tiles(
      selection, tile_shape(shape, cell, std::min(share, product(selection.factor, kTileMeans))));
  // A coder takes up to three times its brick; a fourth is the values, and a fifth the means.
  const uint64_t fitting = context.memory_bytes() / 5 / product(cell, size_of(type));
  const uint64_t threads = std::clamp<uint64_t>(fitting, 1, context.threads_for(tiles.size()));
  job.progress().begin_pass(1);
  run_tasks(job, context.cpu(), static_cast<int>(threads), tiles.size(),
            [&](Worker& worker, uint64_t ordinal) {
              const Slab tile = tiles[ordinal];
              const std::unique_ptr<TileMaker> maker = TileMaker::of(extraction, type, tile);
              Slab picks = tile;
              for (size_t i = 0; i < tile.rank(); ++i) {
                picks.start[i] *= selection.factor[i];
                picks.count[i] *= selection.factor[i];
              }
              picks = picks.meet(Slab::whole(selection.count));
              const SelectionTiles cells(selection.only(picks), cell);
              for (uint64_t k = 0; k < cells.size(); ++k) {
                Slab some = cells[k];
                for (size_t i = 0; i < some.rank(); ++i) some.start[i] += picks.start[i];
                take(worker, some, *maker);
              }
              maker->finish();
              job.progress().advance(1 / static_cast<double>(tiles.size()));
            });
}

// Where some picks' means lie in a brick's coarse view.
struct CoarsePart {
  Slab means;  // of the result
  Strided values;
};

class BrickExtractor {
 public:
  BrickExtractor(Job& job, const Layout& layout, const Fold& fold, const DecodeIo& io,
                 const Extraction& extraction)
      : job_(job),
        layout_(layout),
        fold_(fold),
        extraction_(extraction),
        selection_(extraction.selection),
        coarseness_(static_cast<int>(std::ranges::max(selection_.factor))),
        decoder_(job, layout, io) {}

  void take(Worker& worker, const Slab& picks, TileMaker& maker) {
    const DeviceMemory memory =
        job_.context().cpu().borrow_memory(layout_.bytes(product(layout_.brick)));
    for (const Box& box : fold_.cover(selection_.only(picks).hull())) {
      for_each_cell(box, layout_.brick, [&](const Box& cell) {
        const DenseBox brick{memory.get(), layout_.type, cell.meet(layout_.whole)};
        take_brick(worker, brick, brick.box.meet(box), picks, maker);
      });
    }
  }

  [[nodiscard]] uint64_t fetched_bytes() const { return decoder_.fetched_bytes(); }

 private:
  void take_brick(Worker& worker, const DenseBox& brick, const Box& wanted, const Slab& picks,
                  TileMaker& maker) {
    const std::optional<CoarsePart> coarse = coarse_part(brick, wanted, picks);
    const auto result = decoder_.decode_alone(worker, brick, wanted, coarse ? coarseness_ : 1,
                                              extraction_.left_out.missing);
    if (result == BrickDecoder::Result::kCoarse) return maker.put(coarse->means, coarse->values);
    if (result == BrickDecoder::Result::kLost) {
      fill_values(brick.strided(wanted), as_dims(wanted.count), {layout_.type},
                  extraction_.lost_bits);
    }
    for (const Fold::Piece& piece : fold_.pieces(wanted, brick.strided(wanted))) {
      const Slab some = selection_.picks_in(piece.slab).meet(picks);
      if (!some.empty())
        maker.add(some, selection_.only(some).among(piece.values, piece.slab.start));
    }
  }

  // Nothing unless the picks in the wanted box make up boxes of the brick's own coarse view.
  [[nodiscard]] std::optional<CoarsePart> coarse_part(const DenseBox& brick, const Box& wanted,
                                                      const Slab& picks) const {
    if (coarseness_ == 1 || extraction_.left_out.is_more_than_coded) return std::nullopt;
    const std::vector<Fold::Piece> pieces = fold_.pieces(brick.box, brick.data);
    if (pieces.size() != 1) return std::nullopt;
    const auto& [slab, values] = pieces[0];
    const Slab some = selection_.picks_in(fold_.hull(wanted)).meet(picks);
    if (some.empty()) return std::nullopt;
    const Slab source = selection_.only(some).hull();
    const Dims full_pitch = brick.strided(brick.box).pitch_bytes;
    const Dims coarse_pitch =
        Strided::dense(nullptr, as_dims(coarse_count(brick.box.count, coarseness_)),
                       layout_.bytes(1))
            .pitch_bytes;
    CoarsePart part{some, {brick.data, Dims(slab.rank())}};
    for (size_t i = 0; i < slab.rank(); ++i) {
      const uint64_t factor = selection_.factor[i];
      const uint64_t lead = source.start[i] - slab.start[i];
      const bool ends_with_both = some.start[i] + some.count[i] == selection_.count[i] &&
                                  lead + source.count[i] == slab.count[i];
      if (some.start[i] % factor != 0 || lead % factor != 0 ||
          (some.count[i] % factor != 0 && !ends_with_both)) {
        return std::nullopt;
      }
      part.means.start[i] /= factor;
      part.means.count[i] = divide_up(some.count[i], factor);
      if (slab.count[i] == 1) continue;
      int role = 0;  // the codec's axis that is this one
      while (role < kRank && (brick.box.count[role] != slab.count[i] ||
                              full_pitch[role] != values.pitch_bytes[i])) {
        ++role;
      }
      const uint64_t own_factor = role == 0 ? 1 : coarseness_;
      if (role == kRank || factor != own_factor || (factor > 1 && selection_.step[i] > 1))
        return std::nullopt;
      part.values.data += lead / factor * coarse_pitch[role];
      part.values.pitch_bytes[i] = selection_.step[i] * coarse_pitch[role];
    }
    return part;
  }

  Job& job_;
  const Layout& layout_;
  const Fold& fold_;
  const Extraction& extraction_;
  const Selection& selection_;
  int coarseness_;
  BrickDecoder decoder_;
};

}  // namespace

Dims brick_cell(const Layout& layout, const Fold& fold) {
  return fold.hull(layout.bricks(layout.whole)[0]).count;
}

CodecReport extract_from_bricks(Context& context, const Layout& layout, const Fold& fold,
                                const DecodeIo& io, const Extraction& extraction) {
  Job job(context, 0, nullptr, io.progress);
  CodecReport report;
  if (product(extraction.selection.count) == 0) return job.finish(report);
  if (!job.may_use_cpu())
    job.note(Job::Setback::kMovedToCpu, "steps and coarse views are decoded by the CPU");
  // Several tiles may need one brick.
  std::set<Index> reported;
  DecodeIo once = io;
  if (io.damaged) {
    once.damaged = [&](const Box& brick, const Error& cause) {
      if (reported.insert(brick.start).second) io.damaged(brick, cause);
    };
  }
  BrickExtractor extractor(job, layout, fold, once, extraction);
  make_tiles(job, layout.type, fold.shape(), brick_cell(layout, fold), extraction,
             std::bind_front(&BrickExtractor::take, &extractor));
  report.encoded_bytes = extractor.fetched_bytes();
  return job.finish(report);
}

void extract_from_values(Context& context, ArrayReader& values, Type type, const Dims& shape,
                         const Extraction& extraction) {
  const Selection& selection = extraction.selection;
  if (product(selection.count) == 0) return;
  // Whole chunks and rows that hold no pick are not read.
  const Dims chunk = values.chunk();
  Dims cell = tile_shape(shape, chunk, kPlainCellValues);
  uint64_t row_values = 1;
  for (size_t i = shape.size(); i-- > 0; row_values *= shape[i]) {
    if (row_values >= kLeastSkippedValues && selection.step[i] > chunk[i]) cell[i] = chunk[i];
  }
  Job job(context, 0, nullptr);
  make_tiles(job, type, shape, cell, extraction, [&](Worker&, const Slab& picks, TileMaker& maker) {
    const Selection some = selection.only(picks);
    const Slab hull = some.hull();
    Buffer buffer;
    const Strided read = Strided::dense(buffer.take(product(hull.count, size_of(type))).data(),
                                        hull.count, size_of(type));
    values.read(hull, read);
    maker.add(picks, some.among(read, hull.start));
  });
}

}  // namespace cubelet::pipeline
