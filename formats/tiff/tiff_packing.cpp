#include "formats/tiff/tiff_packing.hpp"

#include <map>

#include "formats/io/failure.hpp"
#include "formats/tiff/tiff_fields.hpp"

namespace cubelet::tiff {
namespace {

enum Note { kCompressionNote, kPredictorNote, kSamplesNote, kFirstPageNote };

// The notes may come from a compressed file, so nothing is taken on trust.
StripFormat strip_format_of(const Placement& array) {
  const Dims& notes = array.notes;
  const size_t rank = array.cell.size();
  const size_t last_axes = notes.size() > kSamplesNote && notes[kSamplesNote] > 1 ? 3 : 2;
  if (notes.size() > kFirstPageNote && rank >= last_axes) {
    const StripFormat format{
        array.element,       array.cell[rank - last_axes], array.cell[rank - last_axes + 1],
        notes[kSamplesNote], notes[kCompressionNote],      notes[kPredictorNote]};
    const uint64_t size =
        product({format.row_count, format.width, format.sample_count}, array.element.size());
    if (size == array.cell_bytes() && size <= uint64_t{512} << 20 &&
        can_repack(format.compression, format.predictor, format.element)) {
      return format;
    }
  }
  throw Failure("its strips are compressed in a way that this build of libtiff lacks");
}

class PackedReader final : public ArrayReader {
 public:
  PackedReader(const File& file, const Placement& array)
      : file_(file),
        array_(array),
        format_(strip_format_of(array)),
        grid_(Slab::whole(array.shape), array.cell) {}

  [[nodiscard]] Dims chunk() const override {
    Dims lengths = array_.cell;
    for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = std::min(lengths[i], array_.shape[i]);
    return lengths;
  }

  void read(const Slab& slab, const Strided& values) override {
    const size_t size = array_.element.size();
    const size_t row_axis = slab.rank() - (format_.sample_count > 1 ? 3 : 2);
    StripDecoder decoder(format_);
    Buffer buffers[2];
    for_each_cell(slab, array_.cell, [&](const Slab& cell) {
      const Extent place = array_.packed_cells[grid_.ordinal_of(cell.start)];
      const auto packed = buffers[0].take(place.size);
      file_.read(place.offset, packed);
      // A last strip has only the rows that are left, and a last tile all of its own.
      Dims count = cell.count;
      count[row_axis] = std::min(count[row_axis], array_.shape[row_axis] - cell.start[row_axis]);
      const auto decoded = buffers[1].take(product(cell.count, size));
      within(fmt::format("the strip or tile at byte {}", place.offset),
             [&] { decoder.decode(packed, decoded.first(product(count, size))); });
      const Slab part = cell.meet(slab);
      copy_values(values.at(part, slab.start),
                  Strided::dense(decoded.data(), cell.count, size).at(part, cell.start), part.count,
                  size, /*swap_bytes=*/false);
    });
  }

 private:
  const File& file_;
  const Placement& array_;
  StripFormat format_;
  GridOf<Dims> grid_;
};

// The room that the old cells took. Cells that lay together share theirs.
class FreeRoom {
 public:
  explicit FreeRoom(std::vector<Extent> cells) {
    std::ranges::sort(cells, {}, &Extent::offset);
    for (const Extent& cell : cells) {
      if (!holes_.empty() && holes_.back().end == cell.offset) {
        holes_.back().end += cell.size;
        ++holes_.back().waiting_count;
      } else {
        holes_.push_back({cell.offset, cell.offset + cell.size});
      }
    }
  }

  // What is left for a cell that was at `old`, and those after it there.
  [[nodiscard]] uint64_t left_for(Extent old) { return hole_of(old).end - hole_of(old).first_free; }

  // Comes once for each cell. Nothing if it must go to the file's end.
  std::optional<uint64_t> take(Extent old, uint64_t size) {
    Hole& own = hole_of(old);
    std::optional<uint64_t> place;
    if (size <= own.end - own.first_free) {
      place = std::exchange(own.first_free, own.first_free + size);
    } else if (const auto spare = spare_.lower_bound(size); spare != spare_.end()) {
      place = spare->second;
      spare_.emplace(spare->first - size, *place + size);
      spare_.erase(spare);
    }
    if (--own.waiting_count == 0) spare_.emplace(own.end - own.first_free, own.first_free);
    return place;
  }

 private:
  struct Hole {
    uint64_t first_free;
    uint64_t end;
    uint64_t waiting_count = 1;
  };

  Hole& hole_of(Extent old) {
    return *std::ranges::upper_bound(holes_, old.offset, {}, &Hole::end);
  }

  std::vector<Hole> holes_;
  std::multimap<uint64_t, uint64_t> spare_;  // offsets by size, of what no cell waits for
};

}  // namespace

std::unique_ptr<ArrayReader> packed_reader(const File& file, const Placement& array) {
  return std::make_unique<PackedReader>(file, array);
}

void write_packed(File& file, const Placement& array, ArrayReader& values) {
  const StripFormat format = strip_format_of(array);
  const size_t size = array.element.size();
  const GridOf<Dims> grid(Slab::whole(array.shape), array.cell);
  const uint64_t page_count = (array.notes.size() - kFirstPageNote) / 2;
  StripEncoder encoders[] = {{format, /*tries_hard=*/false}, {format, /*tries_hard=*/true}};
  FreeRoom room(array.packed_cells);
  TagReader tags(file);
  Bytes plain;
  for (uint64_t page = 0, ordinal = 0; ordinal < grid.size(); ++page) {
    if (page == page_count) throw Failure("some strips belong to no page");
    const TagField offsets = tags.field_at(array.notes[kFirstPageNote + 2 * page]);
    const TagField sizes = tags.field_at(array.notes[kFirstPageNote + 2 * page + 1]);
    Dims new_offsets = tags.numbers(offsets);
    Dims new_sizes = tags.numbers(sizes);
    if (offsets.count * page_count != grid.size() || sizes.count != offsets.count) {
      throw Failure("a page's strips are not those that were stored");
    }
    for (uint64_t i = 0; i < offsets.count; ++i, ++ordinal) {
      const Slab part = grid[ordinal];
      const Dims& count = offsets.tag == kTileOffsets ? array.cell : part.count;
      const auto encode = [&](StripEncoder& encoder) {
        plain.assign(product(count, size), {});
        values.read(part, Strided::dense(plain.data(), count, size));
        return encoder.encode(plain);
      };
      const Extent old = array.packed_cells[ordinal];
      ByteSpan packed = encode(encoders[0]);
      // A near miss is worth the time.
      if (const uint64_t left = room.left_for(old);
          packed.size() > left && packed.size() < left + left / 16) {
        packed = encode(encoders[1]);
      }
      new_sizes[i] = packed.size();
      new_offsets[i] = room.take(old, packed.size()).value_or(next_word_of(file));
      file.write(new_offsets[i], packed);
    }
    tags.replace_numbers(file, offsets, new_offsets);
    tags.replace_numbers(file, sizes, new_sizes);
  }
}

}  // namespace cubelet::tiff
