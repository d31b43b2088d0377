#include "formats/hdf5/brick_reader.hpp"

#include <algorithm>

#include "formats/io/buffer.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::formats::h5 {
namespace {

class MemoryWriter final : public ArrayWriter {
 public:
  MemoryWriter(Strided all, size_t value_size) : all_(std::move(all)), value_size_(value_size) {}

  [[nodiscard]] Dims granule() const override {
    Dims cell(all_.pitch_bytes.size(), 1);
    return cell;
  }
  void write(const Slab& slab, const Strided& values) override {
    copy_values(all_.at(slab, Dims(slab.rank())), values, slab.count, value_size_,
                /*swap_bytes=*/false);
  }

 private:
  Strided all_;
  size_t value_size_;
};

uint64_t value_count(const cubelet_box& box) {
  return product({std::begin(box.count), std::end(box.count)});
}

}  // namespace

// The callbacks of one call to `decode`.
struct BrickDecoder::Decoding {
  const BrickDecoder& decoder;
  const DecodeOptions& options;
  const Slab& region;
  Slab part{};  // of the region: what the codec is working on
  Progress progress{};
  CallbackGuard guard{};
  std::mutex damage_mutex{};

  template <auto kMember, class... Arguments>
  static int call(void* user, Arguments... arguments) {
    auto& job = *static_cast<Decoding*>(user);
    return job.guard.run([&] { (job.*kMember)(arguments...); });
  }

  void find_brick(const uint64_t* brick, cubelet_brick_form* form, size_t* size) const {
    const Dims corner = decoder.fold_.chunk_corner(brick);
    const Chunks& chunks = decoder.chunks_;
    *form = chunks.written(corner) ? CUBELET_BRICK_ENCODED : CUBELET_BRICK_ABSENT;
    *size = 0;
    if (*form == CUBELET_BRICK_ABSENT) return;
    *size = 1;
    unless_lost([&] {
      *size = chunks.stored_size(corner);
      // A chunk that skipped the filter has this size, and only reading it gives its mask.
      if (*size == product(decoder.granule(), decoder.bricks_.element->size()) &&
          chunks.read(corner, Buffer().take(*size)) != 0) {
        *form = CUBELET_BRICK_PLAIN;
      }
    });
  }

  void get_brick(const uint64_t* brick, void* bytes, size_t size) const {
    const std::span all(static_cast<std::byte*>(bytes), size);
    const Dims corner = decoder.fold_.chunk_corner(brick);
    if (!unless_lost([&] {
          if (decoder.chunks_.stored_size(corner) != size) throw Failure("the brick is lost");
          decoder.chunks_.read(corner, all);
        })) {
      std::ranges::fill(all, std::byte{});
    }
  }

  // When damage is being listed, a brick that cannot be fetched is handed over as zeros.
  template <class Action>
  bool unless_lost(Action action) const {
    try {
      action();
      return true;
    } catch (const Failure&) {
      if (options.damage == nullptr) throw;
      return false;
    }
  }

  void write(const cubelet_box* box, void* values) {
    for (const auto& piece : decoder.fold_.pieces(*box, values)) {
      const Slab wanted = piece.slab.meet(part);
      if (wanted.empty()) continue;
      if (options.damage != nullptr) mark_damage(piece);
      options.writer->write(wanted.relative_to(region.start),
                            piece.values.at(wanted, piece.slab.start));
    }
  }

  // The codec reports a bad brick before it hands over any values that stand in for it.
  void mark_damage(const Fold::Piece& piece) {
    const std::lock_guard lock(damage_mutex);
    for (const Damage& damage : *options.damage) {
      const Slab lost = damage.region.meet(piece.slab);
      if (lost.empty()) continue;
      fill_values(piece.values.at(lost, piece.slab.start), lost.count, *decoder.bricks_.element,
                  options.lost_bits);
    }
  }

  void damaged(const cubelet_box* box, cubelet_status status, const char* message) {
    const Damage damage{decoder.fold_.hull(*box).meet(part), message};
    if (status == CUBELET_NEWER_FORMAT) throw Failure("{}", damage.text());
    if (options.damage == nullptr) {
      throw Failure("{}; decompress --salvage recovers the rest", damage.text());
    }
    const std::lock_guard lock(damage_mutex);
    options.damage->push_back(damage);
  }

  void show_progress(double fraction) const { progress(fraction); }
};

BrickDecoder::BrickDecoder(const Source& source, Dataset bricks, const Codec& codec)
    : bricks_(std::move(bricks)),
      codec_(codec),
      chunks_(source, bricks_),
      fold_(*bricks_.element, bricks_.shape, bricks_.storage.chunk),
      blank_bits_(bricks_.blank_bits()) {
  product(bricks_.shape, bricks_.element->size());  // refuses a size that overflows
}

void BrickDecoder::read(const Slab& slab, const Strided& values) {
  MemoryWriter writer(values, bricks_.element->size());
  const cubelet_report report = decode(slab, {.writer = &writer});
  const std::lock_guard lock(device_mutex_);
  device_ = report.device;
}

std::string BrickDecoder::device() const {
  const std::lock_guard lock(device_mutex_);
  return device_;
}

// Halves the slab between bricks, where that also lies between granules, until each part is full,
// empty or too small to cut.
void BrickDecoder::add_occupied(const Slab& slab, const Dims& granule,
                                std::vector<Slab>& parts) const {
  if (!chunks_.any_written(slab)) return;
  if (chunks_.all_written(slab)) return parts.push_back(slab);
  for (size_t i = 0; i < slab.rank(); ++i) {
    const uint64_t step = (bricks_.storage.chunk[i] + granule[i] - 1) / granule[i] * granule[i];
    if (slab.count[i] <= step) continue;
    Slab half = slab;
    half.count[i] = (slab.count[i] + step - 1) / step / 2 * step;
    add_occupied(half, granule, parts);
    half.start[i] += half.count[i];
    half.count[i] = slab.count[i] - half.count[i];
    return add_occupied(half, granule, parts);
  }
  parts.push_back(slab);
}

cubelet_report BrickDecoder::decode(const Slab& region, const DecodeOptions& options) const {
  const Dims granule = options.writer != nullptr ? options.writer->granule() : this->granule();
  cubelet_layout layout = fold_.layout(granule);
  layout.pad_bits = blank_bits_;
  std::vector<Slab> parts;
  options.skip_holes ? add_occupied(region, granule, parts) : parts.push_back(region);

  Decoding job{*this, options, region};
  const cubelet_decode_io io{&job,
                             Decoding::call<&Decoding::find_brick>,
                             Decoding::call<&Decoding::get_brick>,
                             options.writer != nullptr
                                 ? &Decoding::call<&Decoding::write, const cubelet_box*, void*>
                                 : nullptr,
                             Decoding::call<&Decoding::damaged>,
                             Decoding::call<&Decoding::show_progress>};
  double total = 0;
  for (const Slab& part : parts) {
    for (const cubelet_box& box : fold_.cover(part)) total += static_cast<double>(value_count(box));
  }
  Steps steps(options.progress, total);
  cubelet_report report{};
  for (const Slab& part : parts) {
    job.part = part;
    for (const cubelet_box& box : fold_.cover(part)) {
      job.progress = steps.next(static_cast<double>(value_count(box)));
      job.guard.check(cubelet_decode_bricks(codec_.context(), &layout, &box, &io, &report));
    }
  }
  if (options.damage != nullptr) {
    std::ranges::sort(*options.damage, {}, [](const Damage& one) { return one.region.start; });
  }
  return report;
}

}  // namespace cubelet::formats::h5
