#include "formats/encoded/encoded_file.hpp"

#include <sys/mman.h>

#include "formats/encoded/array_envelope.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::formats {

class EncodedArray::Decoder final : public BrickArray {
 public:
  Decoder(const EncodedArray& array, const Codec& codec)
      : BrickArray(array.element.size()), array_(array), codec_(codec) {}

  [[nodiscard]] Dims chunk() const override { return array_.chunk(); }
  [[nodiscard]] uint64_t stored_bytes() const override { return array_.stored_bytes; }

  CodecReport decode(const Slab& region, const DecodeOptions& options) const override {
    if (region.empty()) return {};
    const pipeline::Layout& stored = array_.container_.layout().bricks;
    BrickLayout layout{stored.type, stored.whole.count, stored.brick};
    layout.pad_bits = options.lost_bits;
    layout.decodes_on_cpu = stored.decodes_on_cpu;
    const Grid grid = stored.bricks(stored.whole);
    DecodeIo io;
    io.fetch = [&](const Box& brick, const DecodeIo::Room&) {
      return StoredBrick{BrickForm::kEncoded,
                         array_.container_.brick(grid.ordinal_of(brick.start))};
    };
    io.damaged = [&](const Box& brick, const Error& cause) {
      const Damage damage{array_.element.without_parts(array_.slab_around(brick).meet(region)),
                          cause.what()};
      require_listing(options, damage, cause.fault());
      options.damage->push_back(damage);
    };
    if (options.writer != nullptr) {
      io.write = [&](const Box& box, std::byte* dense) {
        write(box, dense, region, *options.writer);
      };
    }
    io.progress = options.progress;
    return codec_.decode_bricks(layout, array_.box_around(region), io);
  }

 private:
  // A box is a slab of the array, unless it runs along joined axes. It then goes index by index.
  void write(const Box& box, std::byte* dense, const Slab& region, ArrayWriter& writer) const {
    const size_t rank = array_.shape.size();
    const Dims pitches =
        Strided::dense(dense, {box.count.begin(), box.count.end()}, array_.element.size())
            .pitch_bytes;
    Dims own = array_.in_coded_order({pitches[0], pitches[1], pitches[2], pitches[3]});
    own.insert(own.begin(), std::max(rank, own.size()) - own.size(), 0);
    own.resize(rank);

    Index step = box.count;
    if (rank > kRank) step[std::ranges::min_element(axes()) - axes().begin()] = 1;
    const Grid parts(box, step, box.start);
    for (uint64_t i = 0; i < parts.size(); ++i) {
      const Slab slab = array_.slab_around(parts[i]);
      const Slab wanted = slab.meet(region);
      if (wanted.empty()) continue;
      Strided values{dense, own};
      for (int axis = 0; axis < kRank; ++axis) {
        values.data += (parts[i].start[axis] - box.start[axis]) * pitches[axis];
      }
      writer.write(wanted.relative_to(region.start), values.at(wanted, slab.start));
    }
  }

  [[nodiscard]] const std::array<uint8_t, kRank>& axes() const {
    return array_.container_.layout().axes;
  }

  const EncodedArray& array_;
  const Codec& codec_;
};

EncodedArray::EncodedArray(std::string its_name, ByteSpan bytes,
                           const std::optional<Dims>& own_shape, bool complex)
    : name(std::move(its_name)), stored_bytes(bytes.size()), container_(bytes) {
  const pipeline::ArrayLayout& layout = container_.layout();
  element = {layout.bricks.type, false, complex};
  shape = own_shape ? element.with_parts(*own_shape) : layout.shape;
  if (coded_shape(shape, ValueKind::kReal) != layout.shape ||
      (complex && element.type != Type::kF32 && element.type != Type::kF64)) {
    throw Error(Fault::kDamaged, "the values are not what the array's header says");
  }
}

std::unique_ptr<BrickArray> EncodedArray::open(const Codec& codec) const {
  return std::make_unique<Decoder>(*this, codec);
}

Dims EncodedArray::in_coded_order(const Index& each) const {
  const pipeline::ArrayLayout& layout = container_.layout();
  Index ordered{};
  for (int role = 0; role < kRank; ++role) ordered[layout.axes[role]] = each[role];
  return {ordered.end() - std::ssize(layout.shape), ordered.end()};
}

Slab EncodedArray::slab_around(const Box& box) const {
  if (shape.empty()) return {};
  Slab slab{in_coded_order(box.start), in_coded_order(box.count)};
  const size_t joined = joined_axes();
  if (joined == 1) return slab;
  const Dims lengths(shape.begin(), shape.begin() + static_cast<ptrdiff_t>(joined));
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

Box EncodedArray::box_around(const Slab& slab) const {
  Slab coded = shape.empty() ? Slab::whole({1}) : slab;
  for (size_t axis = 1; axis < joined_axes(); ++axis) {
    coded.start[1] += coded.start[0] * shape[axis];
    coded.count[1] += (coded.count[0] - 1) * shape[axis];
    coded.start.erase(coded.start.begin());
    coded.count.erase(coded.count.begin());
  }
  const pipeline::ArrayLayout& layout = container_.layout();
  return {layout.in_codec_order<uint64_t>(coded.start, 0),
          layout.in_codec_order<uint64_t>(coded.count, 1)};
}

Dims EncodedArray::chunk() const {
  const pipeline::Layout& stored = container_.layout().bricks;
  if (stored.whole.empty()) return filled_like(shape, 1);
  return slab_around(stored.bricks(stored.whole)[0]).count;
}

void EncodedArray::for_each_brick(const std::function<void(ByteSpan, const Slab&)>& visit) const {
  const pipeline::Layout& stored = container_.layout().bricks;
  const Grid grid = stored.bricks(stored.whole);
  for (uint64_t i = 0; i < grid.size(); ++i) {
    visit(container_.brick(i), element.without_parts(slab_around(grid[i])));
  }
}

std::optional<Guarantee> EncodedArray::guarantee() const {
  BrickHeader loosest;
  for_each_brick([&](ByteSpan brick, const Slab&) {
    try {
      const BrickHeader header = read_brick_header(brick);
      if (header.error_mode != ErrorMode::kLossless && header.bound > loosest.bound) {
        loosest = header;
      }
    } catch (const Error&) {
      return;  // whoever reads the brick reports it
    }
  });
  if (loosest.error_mode == ErrorMode::kAverage) return std::nullopt;
  const BoundKind kind =
      loosest.error_mode == ErrorMode::kPointwise ? BoundKind::kPointwise : BoundKind::kAbs;
  return Guarantee{loosest.bound > 0 ? Bound{kind, loosest.bound} : Bound{}, loosest.bound, {}};
}

EncodedFile::EncodedFile(const File& file) {
  const uint64_t size_bytes = file.size();
  void* start = mmap(nullptr, size_bytes, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (start == MAP_FAILED) throw Failure("cannot be read: {}", system_message(errno));
  mapping_.reset(start, [size_bytes](void* mapped) { munmap(mapped, size_bytes); });
  const ByteSpan all(static_cast<const std::byte*>(start), size_bytes);
  const std::optional<ArrayEnvelope> envelope = ArrayEnvelope::parse(all);
  if (!envelope) {
    arrays_.emplace_back("/data", all, std::nullopt, false);
    return;
  }
  arrays_.emplace_back("/data", all.subspan(envelope->size_bytes(), envelope->values_bytes),
                       envelope->shape, envelope->kind == ValueKind::kComplex);
  if (envelope->mask_bytes == 0) return;
  arrays_.emplace_back("/mask", all.last(envelope->mask_bytes), envelope->shape, false);
}

}  // namespace cubelet::formats
