#include "formats/encoded/encoded_file.hpp"

#include <sys/mman.h>

#include "api/brick.hpp"
#include "formats/encoded/array_envelope.hpp"
#include "formats/hdf5/restored_copy.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

// The values, or a masked array's mask. Booleans count as uint8.
class EncodedArray final : public BrickArray {
 public:
  EncodedArray(const Entry& entry, ByteSpan bytes, const Codec& codec)
      : BrickArray(entry.element->size()),
        element_(*entry.element),
        shape_(entry.shape),
        size_bytes_(bytes.size()),
        index_(bytes),
        grid_(Box::whole(index_.layout.shape), index_.layout.brick),
        codec_(codec) {}

  [[nodiscard]] Dims chunk() const override {
    return grid_.size() == 0 ? filled_like(shape_, 1) : slab_around(grid_[0]).count;
  }
  [[nodiscard]] uint64_t stored_bytes() const override { return size_bytes_; }

  void for_each_chunk(const VisitChunk& visit) const override {
    for (uint64_t i = 0; i < grid_.size(); ++i)
      visit(index_.bricks[i], element_.without_parts(slab_around(grid_[i])), true);
  }

  CodecReport decode(const Slab& region, const DecodeOptions& options) const override {
    if (region.empty()) return {};
    BrickLayout layout = index_.layout;
    layout.pad_bits = options.lost_bits;
    DecodeIo io;
    io.fetch = [&](const Box& brick, const DecodeIo::Room&) {
      return StoredBrick{BrickForm::kEncoded, index_.bricks[grid_.ordinal_of(brick.start)]};
    };
    io.damaged = [&](const Box& brick, const Error& cause) {
      const Damage damage{element_.without_parts(slab_around(brick).meet(region)), cause.what()};
      require_listing(options, damage, cause.fault());
      options.damage->push_back(damage);
    };
    if (options.writer != nullptr) {
      io.write = [&](const Box& box, std::byte* dense) {
        write(box, dense, region, *options.writer);
      };
    }
    io.progress = options.progress;
    return codec_.decode_bricks(layout, box_around(region), io);
  }

 private:
  // A box is a slab of the array, unless it runs along joined axes. It then goes index by index.
  void write(const Box& box, std::byte* dense, const Slab& region, ArrayWriter& writer) const {
    const size_t rank = shape_.size();
    const Dims pitches =
        Strided::dense(dense, {box.count.begin(), box.count.end()}, element_.size()).pitch_bytes;
    Dims own = in_coded_order({pitches[0], pitches[1], pitches[2], pitches[3]});
    own.insert(own.begin(), std::max(rank, own.size()) - own.size(), 0);
    own.resize(rank);

    Index step = box.count;
    if (rank > kRank) step[std::ranges::min_element(index_.axes) - index_.axes.begin()] = 1;
    const Grid parts(box, step, box.start);
    for (uint64_t i = 0; i < parts.size(); ++i) {
      const Slab slab = slab_around(parts[i]);
      const Slab wanted = slab.meet(region);
      if (wanted.empty()) continue;
      Strided values{dense, own};
      for (int axis = 0; axis < kRank; ++axis) {
        values.data += (parts[i].start[axis] - box.start[axis]) * pitches[axis];
      }
      writer.write(wanted.relative_to(region.start), values.at(wanted, slab.start));
    }
  }

  // The codec's axes are those of the coded shape, in which the array's leading axes are joined.
  [[nodiscard]] size_t joined_axes() const { return std::max<size_t>(shape_.size(), kRank) - 3; }

  [[nodiscard]] Dims in_coded_order(const Index& each) const {
    Index ordered{};
    for (int role = 0; role < kRank; ++role) ordered[index_.axes[role]] = each[role];
    return {ordered.end() - std::ssize(index_.shape), ordered.end()};
  }

  // These two give the smallest that holds the other.
  [[nodiscard]] Slab slab_around(const Box& box) const {
    if (shape_.empty()) return {};
    Slab slab{in_coded_order(box.start), in_coded_order(box.count)};
    const size_t joined = joined_axes();
    if (joined == 1) return slab;
    const Dims lengths(shape_.begin(), shape_.begin() + static_cast<ptrdiff_t>(joined));
    const GridOf<Dims> places(Slab::whole(lengths), filled_like(lengths, 1));
    Slab lead = places[slab.start[0]];
    const Dims last = places[slab.start[0] + slab.count[0] - 1].start;
    bool wraps = false;
    for (size_t axis = 0; axis < joined; ++axis) {
      if (wraps) lead.start[axis] = 0;
      lead.count[axis] = wraps ? lengths[axis] : last[axis] + 1 - lead.start[axis];
      wraps |= lead.count[axis] > 1;
    }
    lead.start.insert(lead.start.end(), slab.start.begin() + 1, slab.start.end());
    lead.count.insert(lead.count.end(), slab.count.begin() + 1, slab.count.end());
    return lead;
  }

  [[nodiscard]] Box box_around(const Slab& slab) const {
    Slab coded = shape_.empty() ? Slab::whole({1}) : slab;
    for (size_t axis = 1; axis < joined_axes(); ++axis) {
      coded.start[1] += coded.start[0] * shape_[axis];
      coded.count[1] += (coded.count[0] - 1) * shape_[axis];
      coded.start.erase(coded.start.begin());
      coded.count.erase(coded.count.begin());
    }
    Box box{{}, {1, 1, 1, 1}};
    for (int role = 0; role < kRank; ++role) {
      if (index_.axes[role] + coded.rank() < kRank) continue;
      const size_t axis = index_.axes[role] + coded.rank() - kRank;
      std::tie(box.start[role], box.count[role]) = std::pair(coded.start[axis], coded.count[axis]);
    }
    return box;
  }

  Element element_;
  const Dims& shape_;
  uint64_t size_bytes_;
  EncodedIndex index_;
  Grid grid_;
  const Codec& codec_;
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
    return Record{{loosest.bound > 0 ? Bound{kind, loosest.bound} : Bound{}, loosest.bound, {}}};
  }

  [[nodiscard]] std::unique_ptr<ArrayReader> reader(const Entry& entry,
                                                    const Codec& codec) const override {
    return std::make_unique<EncodedArray>(entry, arrays_[entry.key], codec);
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
