#include "formats/hdf5/values/writers.hpp"

#include <cstring>

#include "formats/array/chunk_joiner.hpp"
#include "formats/array/flat.hpp"
#include "formats/hdf5/library/file_access.hpp"
#include "formats/hdf5/values/chunk_coder.hpp"
#include "formats/hdf5/values/staging.hpp"

namespace cubelet::h5 {
namespace {

constexpr uint64_t kWaitingPartBytes = uint64_t{32} << 20;

class LibraryWriter : public ArrayWriter {
 public:
  LibraryWriter(TargetFile& target, const Dataset& dataset) : target_(target), dataset_(dataset) {}

  [[nodiscard]] Dims chunk() const override { return chunk_of(dataset_); }
  void write(const Slab& slab, const Strided& values) override {
    write_staged(dataset_, slab, values);
    target_.file().note_written(product(slab.count, dataset_.element->size()));
  }

 protected:
  TargetFile& target_;
  const Dataset& dataset_;
};

// Runs shuffle and gzip on the calling thread.
class ChunkWriter final : public LibraryWriter {
 public:
  ChunkWriter(TargetFile& target, const Dataset& dataset)
      : LibraryWriter(target, dataset), blank_bits_(dataset.blank_bits()) {}

  void write(const Slab& slab, const Strided& values) override {
    const Element element = *dataset_.element;
    ChunkCoder coder(dataset_);
    for_each_cell(slab, dataset_.storage.chunk, [&](const Slab& cell) {
      const Slab part = cell.meet(slab);
      const Strided from = values.at(part, slab.start);
      // Every slab that touches a cut chunk cuts it, so the two ways never meet in one chunk.
      if (part != cell.meet(Slab::whole(dataset_.shape))) return LibraryWriter::write(part, from);
      std::span whole(from.data, coder.chunk_bytes());
      if (part != cell || element.foreign_order() || !from.is_dense(part.count, element.size())) {
        whole = coder.input(coder.chunk_bytes());
        const Strided to = Strided::dense(whole.data(), cell.count, element.size());
        if (part != cell)
          fill_values(to, cell.count, element, blank_bits_, element.foreign_order());
        copy_values(to, from, part.count, element.size(), element.foreign_order());
      }
      const ByteSpan stored = coder.encode(whole);
      target_.expect_chunks(waiting_bytes_ += stored.size());
      target_.put_chunk(dataset_, cell.start, stored);
      waiting_bytes_ -= stored.size();
    });
  }

 private:
  uint64_t blank_bits_;
  std::atomic<uint64_t> waiting_bytes_ = 0;  // of chunks that wait for libhdf5
};

class HoleLeaver final : public ArrayWriter {
 public:
  HoleLeaver(std::unique_ptr<ArrayWriter> writer, const Dataset& dataset)
      : writer_(std::move(writer)), element_(*dataset.element), blank_bits_(dataset.blank_bits()) {}

  [[nodiscard]] Dims chunk() const override { return writer_->chunk(); }
  void write(const Slab& slab, const Strided& values) override {
    const size_t size = element_.size();
    Buffer buffer;
    for_each_cell(slab, chunk(), [&](const Slab& cell) {
      const Slab part = cell.meet(slab);
      const auto bytes = buffer.take(product(part.count, size));
      const Strided dense = Strided::dense(bytes.data(), part.count, size);
      copy_values(dense, values.at(part, slab.start), part.count, size, /*swap_bytes=*/false);
      const bool blank = element_.load_bits(bytes.data()) == blank_bits_ &&
                         std::memcmp(bytes.data(), bytes.data() + size, bytes.size() - size) == 0;
      if (!blank) writer_->write(part, dense);
    });
  }

 private:
  std::unique_ptr<ArrayWriter> writer_;
  Element element_;
  uint64_t blank_bits_;
};

}  // namespace

void fill_dataset(TargetFile& target, const Dataset& dataset, bool leave_holes,
                  const std::function<void(ArrayWriter&)>& fill) {
  const Element element = *dataset.element;
  if (dataset.storage.layout == H5D_CONTIGUOUS && product(dataset.shape) > 0) {
    dataset.allocate();
    return fill(*flat_writer(target.file(), {element, dataset.shape, dataset.offset()}));
  }
  std::unique_ptr<ArrayWriter> writer = ChunkCoder::handles(dataset)
                                            ? std::make_unique<ChunkWriter>(target, dataset)
                                            : std::make_unique<LibraryWriter>(target, dataset);
  if (dataset.storage.layout != H5D_CHUNKED) return fill(*writer);
  if (leave_holes && dataset.fills_blanks())
    writer = std::make_unique<HoleLeaver>(std::move(writer), dataset);
  // libhdf5 writes the parts of a huge plain chunk where they belong. Any other chunk that it gets
  // in parts it keeps in memory, however many there are, and then filters on one thread.
  if (dataset.storage.filters.empty() &&
      product(dataset.storage.chunk, element.size()) > kChunkCacheBytes) {
    return fill(*writer);
  }
  ChunkJoiner joiner(*writer, element, dataset.shape, dataset.blank_bits(),
                     {kWaitingPartBytes, target.folder()});
  fill(joiner);
  joiner.finish();
}

}  // namespace cubelet::h5
