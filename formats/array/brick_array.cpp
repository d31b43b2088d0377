#include "formats/array/brick_array.hpp"

#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

class MemoryWriter final : public ArrayWriter {
 public:
  MemoryWriter(Strided all, size_t value_size) : all_(std::move(all)), value_size_(value_size) {}

  [[nodiscard]] Dims chunk() const override { return filled_like(all_.pitch_bytes, 1); }
  void write(const Slab& slab, const Strided& values) override {
    copy_values(all_.at(slab, Dims(slab.rank())), values, slab.count, value_size_,
                /*swap_bytes=*/false);
  }

 private:
  Strided all_;
  size_t value_size_;
};

}  // namespace

void BrickArray::read(const Slab& slab, const Strided& values) {
  MemoryWriter writer(values, value_size_);
  const CodecReport report = decode(slab, {.writer = &writer});
  const std::lock_guard lock(device_mutex_);
  device_ = report.device;
}

std::string BrickArray::device() const {
  const std::lock_guard lock(device_mutex_);
  return device_;
}

void BrickArray::require_listing(const DecodeOptions& options, const Damage& damage, Fault fault) {
  if (fault == Fault::kNewerFormat) throw Failure("{}", damage.text());
  if (options.damage == nullptr) {
    throw Failure("{}; decompress --salvage recovers the rest", damage.text());
  }
}

}  // namespace cubelet
