#include "formats/array/flat.hpp"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "base/buffer.hpp"
#include "formats/io/large_pages.hpp"

namespace cubelet {
namespace {

constexpr uint64_t kStageBytes = 512 << 10;   // stays in the level 2 cache
constexpr uint64_t kLongRunBytes = 16 << 10;  // worth a system call of its own
constexpr uint64_t kReadGapBytes = 2048;      // cheaper to read past than to make another call
constexpr uint64_t kWriteGapBytes = 256;

// The part of a slab that one system call moves.
struct Transfer {
  Dims tile;
  bool staged = false;  // through a buffer, since memory and file differ in order or spacing
  bool has_gaps = false;
};

class Geometry {
 public:
  explicit Geometry(FlatLayout layout)
      : layout_(std::move(layout)),
        pitch_(Strided::dense(nullptr, layout_.shape, layout_.element.size()).pitch_bytes) {}

  [[nodiscard]] Dims chunk() const {
    Dims cell(pitch_.size(), 1);
    return cell;
  }

  [[nodiscard]] Transfer plan(const Slab& slab, const Strided& values, uint64_t max_gap) const {
    Transfer transfer{chunk(), layout_.element.foreign_order()};
    uint64_t span = layout_.element.size();
    for (size_t i = slab.rank(); i-- > 0;) {
      uint64_t length = slab.count[i];
      if (length == 1) continue;
      const uint64_t gap = pitch_[i] - span;
      if (transfer.staged || gap != 0 || values.pitch_bytes[i] != span) {
        length = std::min(length, kStageBytes / pitch_[i]);
        if (length <= 1 || gap > max_gap || (!transfer.staged && span >= kLongRunBytes)) break;
        transfer.staged = true;
        transfer.has_gaps |= gap != 0;
      }
      transfer.tile[i] = length;
      span += (length - 1) * pitch_[i];
      if (length < slab.count[i]) break;
    }
    return transfer;
  }

  // Calls move(offset in the file, bytes spanned, count, values) for each tile.
  template <class Move>
  void for_each_tile(const Slab& slab, const Strided& values, const Dims& tile, Move move) const {
    const Slab all = Slab::whole(slab.count);
    for_each_cell(all, tile, [&](const Slab& cell) {
      const Slab part = cell.meet(all);
      uint64_t offset = layout_.offset;
      uint64_t span = layout_.element.size();
      for (size_t i = 0; i < slab.rank(); ++i) {
        offset += (slab.start[i] + part.start[i]) * pitch_[i];
        span += (part.count[i] - 1) * pitch_[i];
      }
      move(offset, span, part.count, values.at(part, all.start));
    });
  }

  [[nodiscard]] Strided as_in_file(std::span<std::byte> stage) const {
    return {stage.data(), pitch_};
  }

  void copy(const Strided& to, const Strided& from, const Dims& count) const {
    copy_values(to, from, count, layout_.element.size(), layout_.element.foreign_order());
  }

 private:
  FlatLayout layout_;
  Dims pitch_;
};

class FlatReader final : public ArrayReader {
 public:
  FlatReader(ReadBytes read, const FlatLayout& layout)
      : read_(std::move(read)), geometry_(layout) {}

  [[nodiscard]] Dims chunk() const override { return geometry_.chunk(); }

  void read(const Slab& slab, const Strided& values) override {
    const Transfer transfer = geometry_.plan(slab, values, kReadGapBytes);
    Buffer buffer;
    geometry_.for_each_tile(
        slab, values, transfer.tile,
        [&](uint64_t offset, uint64_t span, const Dims& count, const Strided& part) {
          if (!transfer.staged) return read_(offset, {part.data, span});
          const auto stage = buffer.take(span);
          read_(offset, stage);
          geometry_.copy(part, geometry_.as_in_file(stage), count);
        });
  }

 private:
  ReadBytes read_;
  Geometry geometry_;
};

// Fortran order is C order with the axes reversed, but for that of complex parts.
class FortranReader final : public ArrayReader {
 public:
  FortranReader(ReadBytes read, const FlatLayout& layout)
      : complex_(layout.element.complex),
        reversed_(std::move(read), {layout.element, backwards(layout.shape), layout.offset}) {}

  [[nodiscard]] Dims chunk() const override { return reversed_.chunk(); }

  void read(const Slab& slab, const Strided& values) override {
    reversed_.read({backwards(slab.start), backwards(slab.count)},
                   {values.data, backwards(values.pitch_bytes)});
  }

 private:
  [[nodiscard]] Dims backwards(Dims dims) const {
    std::reverse(dims.begin(), dims.end() - (complex_ ? 1 : 0));
    return dims;
  }

  bool complex_;
  FlatReader reversed_;
};

class FlatWriter final : public ArrayWriter {
 public:
  FlatWriter(File& file, const FlatLayout& layout)
      : file_(file), geometry_(layout), pages_(file, make_room(file, layout)) {}

  [[nodiscard]] Dims chunk() const override { return geometry_.chunk(); }

  void write(const Slab& slab, const Strided& values) override {
    const Transfer transfer = geometry_.plan(slab, values, kWriteGapBytes);
    // Gaps hold other threads' values, and are read and written back: nobody may write meanwhile.
    std::unique_lock alone(mutex_, std::defer_lock);
    std::shared_lock together(mutex_, std::defer_lock);
    transfer.has_gaps ? alone.lock() : together.lock();
    Buffer buffer;
    geometry_.for_each_tile(
        slab, values, transfer.tile,
        [&](uint64_t offset, uint64_t span, const Dims& count, const Strided& part) {
          if (!transfer.staged) return pages_.write(offset, {part.data, span});
          const auto stage = buffer.take(span);
          if (transfer.has_gaps) file_.read(offset, stage);
          geometry_.copy(geometry_.as_in_file(stage), part, count);
          pages_.write(offset, stage);
        });
  }

 private:
  // Returns the file's size.
  static uint64_t make_room(File& file, const FlatLayout& layout) {
    file.reserve(layout.offset, layout.size_bytes());
    return file.size();
  }

  File& file_;
  Geometry geometry_;
  LargePages pages_;
  std::shared_mutex mutex_;
};

}  // namespace

std::unique_ptr<ArrayReader> flat_reader(ReadBytes read, const FlatLayout& layout) {
  if (layout.fortran_order) return std::make_unique<FortranReader>(std::move(read), layout);
  return std::make_unique<FlatReader>(std::move(read), layout);
}

std::unique_ptr<ArrayReader> flat_reader(const File& file, const FlatLayout& layout) {
  return flat_reader(std::bind_front(&File::read, &file), layout);
}

std::unique_ptr<ArrayWriter> flat_writer(File& file, const FlatLayout& layout) {
  return std::make_unique<FlatWriter>(file, layout);
}

}  // namespace cubelet
