#include "formats/anatomy/placed_values.hpp"

#include <cstring>
#include <mutex>

#include "base/buffer.hpp"
#include "formats/anatomy/ibm_float.hpp"
#include "formats/array/flat.hpp"

namespace cubelet {
namespace {

constexpr uint64_t kStretchBytes = 512 << 10;  // stays in the level 2 cache

template <class Convert>
void convert_words(std::span<std::byte> bytes, Convert convert) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t)) {
    uint32_t word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    word = convert(word);
    std::memcpy(&bytes[at], &word, sizeof word);
  }
}

// Sees an array's cells as if they lay one after the other, in a *row* of bytes.
class CellRow {
 public:
  // A part of the row that one system call moves.
  struct Stretch {
    Extent in_file;
    uint64_t first_bytes;  // that lie in its first cell
    uint64_t gap_bytes;    // between cells
  };

  explicit CellRow(const Placement& array)
      : array_(array),
        cell_bytes_(array.cell_bytes()),
        unit_(array.is_in_order() ? array.shape : array.cell),
        units_(Slab::whole(array.shape), unit_) {
    uint64_t cell_count = 0;
    for (const CellRun& run : array.runs) run_ends_.push_back(cell_count += run.count);
  }

  [[nodiscard]] bool is_ibm() const { return array_.coding == ValueCoding::kIbmFloat; }
  [[nodiscard]] bool big_endian() const { return array_.element.big_endian; }
  [[nodiscard]] Dims chunk() const { return unit_ == array_.shape ? filled_like(unit_, 1) : unit_; }

  // Calls move(layout, part, values) for each dense array in the row that the slab touches.
  template <class Move>
  void for_each_unit(const Slab& slab, const Strided& values, Move move) const {
    const Element element{array_.element.type, big_endian() && !is_ibm()};
    for_each_cell(slab, unit_, [&](const Slab& unit) {
      const Slab part = unit.meet(slab);
      const uint64_t offset = units_.ordinal_of(unit.start) * product(unit_, element.size());
      move(FlatLayout{element, unit_, offset}, part.relative_to(unit.start),
           values.at(part, slab.start));
    });
  }

  // Calls move(stretch, its bytes) for the bytes at a place in the row.
  template <class Move>
  void for_each_stretch(uint64_t place, std::span<std::byte> bytes, uint64_t most_gap_bytes,
                        Move move) const {
    while (!bytes.empty()) {
      const uint64_t cell = place / cell_bytes_;
      const uint64_t lead = place % cell_bytes_;
      const auto end = std::ranges::upper_bound(run_ends_, cell);
      const CellRun& run = array_.runs.at(end - run_ends_.begin());
      const uint64_t left = *end - cell;
      const bool joins = left > 1 && run.stride_bytes >= cell_bytes_ &&
                         run.stride_bytes - cell_bytes_ <= most_gap_bytes;
      const uint64_t gap = joins ? run.stride_bytes - cell_bytes_ : 0;
      const uint64_t count = joins ? std::min(left, kStretchBytes / run.stride_bytes + 1) : 1;
      const uint64_t size = std::min<uint64_t>(bytes.size(), count * cell_bytes_ - lead);
      const uint64_t offset = run.offset + (run.count - left) * run.stride_bytes + lead;
      move(Stretch{{offset, size + (lead + size - 1) / cell_bytes_ * gap}, cell_bytes_ - lead, gap},
           bytes.first(size));
      place += size;
      bytes = bytes.subspan(size);
    }
  }

  // Calls copy(place among `size` bytes of the row, place in the stretch, count) for each cell.
  template <class Copy>
  void for_each_part(const Stretch& stretch, uint64_t size, Copy copy) const {
    for (uint64_t done = 0, place = 0; done < size;) {
      const uint64_t count = std::min(done == 0 ? stretch.first_bytes : cell_bytes_, size - done);
      copy(done, place, count);
      done += count;
      place += count + stretch.gap_bytes;
    }
  }

 private:
  const Placement& array_;
  uint64_t cell_bytes_;
  Dims unit_;
  GridOf<Dims> units_;
  Dims run_ends_;  // in cells
};

class PlacedReader final : public ArrayReader {
 public:
  PlacedReader(const File& file, const Placement& array) : file_(file), row_(array) {}

  [[nodiscard]] Dims chunk() const override { return row_.chunk(); }
  void read(const Slab& slab, const Strided& values) override {
    Buffer buffer;
    const auto gather = [&](uint64_t place, std::span<std::byte> bytes) {
      read_row(place, bytes, buffer);
    };
    row_.for_each_unit(slab, values, [&](const FlatLayout& unit, const Slab& part, const auto& to) {
      flat_reader(gather, unit)->read(part, to);
    });
  }

 private:
  void read_row(uint64_t place, std::span<std::byte> bytes, Buffer& buffer) const {
    constexpr uint64_t kMostGapBytes = 2048;
    const auto move = [&](const CellRow::Stretch& stretch, std::span<std::byte> part) {
      if (stretch.in_file.size == part.size()) return file_.read(stretch.in_file.offset, part);
      file_.read(stretch.in_file.offset, buffer.take(stretch.in_file.size));
      row_.for_each_part(stretch, part.size(), [&](uint64_t to, uint64_t from, uint64_t count) {
        std::memcpy(&part[to], buffer.data() + from, count);
      });
    };
    row_.for_each_stretch(place, bytes, kMostGapBytes, move);
    if (!row_.is_ibm()) return;
    convert_words(bytes, [big = row_.big_endian()](uint32_t word) {
      return float_of_ibm(in_order(word, big));
    });
  }

  const File& file_;
  CellRow row_;
};

class PlacedWriter final : public ArrayWriter {
 public:
  PlacedWriter(File& file, const Placement& array, std::shared_mutex* among_arrays)
      : file_(file), row_(array), among_arrays_(among_arrays) {}

  [[nodiscard]] Dims chunk() const override { return row_.chunk(); }
  void write(const Slab& slab, const Strided& values) override {
    Buffer buffers[2];
    row_.for_each_unit(
        slab, values, [&](const FlatLayout& unit, const Slab& part, const auto& from) {
          const size_t size = unit.element.size();
          const Dims pitch = Strided::dense(nullptr, unit.shape, size).pitch_bytes;
          const GridOf<Dims> pieces(part, dense_piece(part.count, unit), part.start);
          for (uint64_t i = 0; i < pieces.size(); ++i) {
            const Slab piece = pieces[i];
            const auto bytes = buffers[0].take(product(piece.count, size));
            copy_values(Strided::dense(bytes.data(), piece.count, size), from.at(piece, part.start),
                        piece.count, size, unit.element.foreign_order());
            uint64_t place = unit.offset;
            for (size_t axis = 0; axis < pitch.size(); ++axis)
              place += piece.start[axis] * pitch[axis];
            write_row(place, bytes, buffers[1]);
          }
        });
  }

 private:
  // The largest part of `count` that has no gap in the unit.
  static Dims dense_piece(const Dims& count, const FlatLayout& unit) {
    Dims piece = filled_like(count, 1);
    for (size_t i = piece.size(); i-- > 0;) {
      piece[i] = std::min(count[i], kStretchBytes / product(piece, unit.element.size()));
      if (piece[i] < unit.shape[i]) break;
    }
    return piece;
  }

  void write_row(uint64_t place, std::span<std::byte> bytes, Buffer& buffer) {
    constexpr uint64_t kMostGapBytes = 512;
    if (row_.is_ibm()) {
      convert_words(bytes, [big = row_.big_endian()](uint32_t bits) {
        return in_order(ibm_of_float(bits), big);
      });
    }
    const auto move = [&](const CellRow::Stretch& stretch, std::span<std::byte> part) {
      if (stretch.in_file.size == part.size()) {
        const auto lock = take<std::shared_lock<std::shared_mutex>>();
        return file_.write(stretch.in_file.offset, part);
      }
      const auto lock = take<std::unique_lock<std::shared_mutex>>();
      const auto stage = buffer.take(stretch.in_file.size);
      file_.read(stretch.in_file.offset, stage);
      row_.for_each_part(stretch, part.size(), [&](uint64_t from, uint64_t to, uint64_t count) {
        std::memcpy(&stage[to], &part[from], count);
      });
      file_.write(stretch.in_file.offset, stage);
    };
    row_.for_each_stretch(place, bytes, kMostGapBytes, move);
  }

  template <class Guard>
  [[nodiscard]] Guard take() const {
    return among_arrays_ != nullptr ? Guard(*among_arrays_) : Guard();
  }

  File& file_;
  CellRow row_;
  std::shared_mutex* among_arrays_;
};

}  // namespace

std::unique_ptr<ArrayReader> placed_reader(const File& file, const Placement& array) {
  return std::make_unique<PlacedReader>(file, array);
}

std::unique_ptr<ArrayWriter> placed_writer(File& file, const Placement& array,
                                           std::shared_mutex* among_arrays) {
  return std::make_unique<PlacedWriter>(file, array, among_arrays);
}

void for_each_odd_word(const File& file, const Placement& array, const VisitWord& visit) {
  if (array.coding != ValueCoding::kIbmFloat) return;
  const CellRow row(array);
  const bool big = row.big_endian();
  const auto look = [&](uint64_t offset, const std::byte* words, uint64_t size) {
    for (uint64_t at = 0; at < size; at += sizeof(uint32_t)) {
      uint32_t word = 0;
      std::memcpy(&word, words + at, sizeof word);
      word = in_order(word, big);
      // Nearly all are normalised, and well inside a float's range.
      const bool is_usual = (word & 0xf00000) != 0 && (word >> 24 & 0x7f) - 34 <= 96 - 34;
      if (!is_usual && usual_ibm(word) != word) visit(offset + at, word);
    }
  };
  Buffer buffers[2];
  const uint64_t size = product(array.shape, sizeof(uint32_t));
  for (uint64_t place = 0; place < size; place += kStretchBytes) {
    const auto bytes = buffers[0].take(std::min(kStretchBytes, size - place));
    row.for_each_stretch(place, bytes, kStretchBytes, [&](const auto& stretch, auto part) {
      file.read(stretch.in_file.offset, buffers[1].take(stretch.in_file.size));
      row.for_each_part(stretch, part.size(), [&](uint64_t, uint64_t at, uint64_t count) {
        look(stretch.in_file.offset + at, buffers[1].data() + at, count);
      });
    });
  }
}

}  // namespace cubelet
