#include "formats/encoded/encoded_file.hpp"

#include <sys/mman.h>

#include "formats/encoded/array_envelope.hpp"
#include "formats/hdf5/copies.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

// The values, or a masked array's mask. Booleans count as uint8.
class EncodedArray final : public BrickArray {
 public:
  EncodedArray(const Entry& entry, EncodedIndex index, uint64_t size_bytes, const Codec& codec)
      : BrickArray({*entry.element, entry.shape, index.axes, index.layout.brick}, codec),
        index_(std::move(index)),
        grid_(Box::whole(index_.layout.shape), index_.layout.brick),
        size_bytes_(size_bytes) {}

  [[nodiscard]] Dims chunk() const override {
    return index_.bricks.empty() ? fold_.chunk().lengths : fold_.hull(grid_[0]).count;
  }
  [[nodiscard]] uint64_t stored_bytes() const override { return size_bytes_; }
  void for_each_chunk(const VisitChunk& visit) const override {
    for (uint64_t i = 0; i < grid_.size(); ++i)
      visit(index_.bricks[i], fold_.element().without_parts(fold_.hull(grid_[i])), true);
  }

 private:
  void complete(BrickLayout& layout) const override {
    layout.frame_run = 0;
    layout.decodes_on_cpu = index_.layout.decodes_on_cpu;
  }
  [[nodiscard]] StoredBrick fetch(const Box& brick, const DecodeIo::Room&) const override {
    return {BrickForm::kEncoded, index_.bricks[grid_.ordinal_of(brick.start)]};
  }

  EncodedIndex index_;
  Grid grid_;
  uint64_t size_bytes_;
};

class EncodedFile final : public Container {
 public:
  explicit EncodedFile(InputFile input) : Container(std::move(input)) {
    const uint64_t size_bytes = file().size();
    void* start = mmap(nullptr, size_bytes, PROT_READ, MAP_PRIVATE, file().descriptor(), 0);
    if (start == MAP_FAILED) throw Failure("cannot be read: {}", system_message(errno));
    mapping_.reset(start, [size_bytes](void* mapped) { munmap(mapped, size_bytes); });
    const ByteSpan all(static_cast<const std::byte*>(start), size_bytes);
    const std::optional<ArrayEnvelope> envelope = ArrayEnvelope::parse(all);
    if (!envelope) {
      add("/data", all, std::nullopt, false);
      return;
    }
    add("/data", all.subspan(envelope->size_bytes(), envelope->values_bytes), envelope->shape,
        envelope->kind == ValueKind::kComplex);
    if (envelope->mask_bytes > 0)
      add("/mask", all.last(envelope->mask_bytes), envelope->shape, false);
  }

  [[nodiscard]] Footprint footprint(const Entry& entry) const override {
    return {arrays_[entry.key].size(), reader(entry, Codec::on_this_thread())->chunk()};
  }

  // What the bricks say of themselves. Nothing for a PSNR or a ratio, whose errors they do not.
  [[nodiscard]] std::optional<Record> record(const Entry& entry) const override {
    BrickHeader loosest;
    const EncodedIndex index(arrays_[entry.key]);
    for (const ByteSpan brick : index.bricks) {
      try {
        const BrickHeader header = read_brick_header(brick);
        if (header.error_mode != ErrorMode::kLossless && header.bound > loosest.bound)
          loosest = header;
      } catch (const Error&) {
        continue;  // whoever reads the brick reports it
      }
    }
    if (loosest.error_mode == ErrorMode::kAverage) return std::nullopt;
    const BoundKind kind =
        loosest.error_mode == ErrorMode::kPointwise ? BoundKind::kPointwise : BoundKind::kAbs;
    return Record{{loosest.bound > 0 ? Bound{kind, loosest.bound} : Bound{}, loosest.bound, {}},
                  index.missing};
  }

  [[nodiscard]] std::unique_ptr<ArrayReader> reader(const Entry& entry,
                                                    const Codec& codec) const override {
    const ByteSpan bytes = arrays_[entry.key];
    return std::make_unique<EncodedArray>(entry, EncodedIndex(bytes), bytes.size(), codec);
  }
  void write_restored(PendingFile& output, const Restoring& job, const Observer&) const override {
    h5::write_extracts(*this, nullptr, output, job);
  }

 private:
  // `own_shape` is the envelope's, if there is one.
  void add(const char* name, ByteSpan bytes, const std::optional<Dims>& own_shape, bool complex) {
    const EncodedIndex index(bytes);
    const Element element{index.layout.type, false, complex};
    const Dims shape = own_shape ? element.with_parts(*own_shape) : index.shape;
    if (coded_shape(shape, ValueKind::kReal) != index.shape ||
        (complex && element.type != Type::kF32 && element.type != Type::kF64)) {
      throw Error(Fault::kDamaged, "the values are not what the array's header says");
    }
    entries_.push_back({.name = name,
                        .aliases = {},
                        .shape = shape,
                        .element = element,
                        .compressed = true,
                        .key = arrays_.size()});
    arrays_.push_back(bytes);
  }

  std::shared_ptr<void> mapping_;
  std::vector<ByteSpan> arrays_;
};

}  // namespace

std::unique_ptr<Container> open_encoded(InputFile input) {
  return std::make_unique<EncodedFile>(std::move(input));
}

}  // namespace cubelet
