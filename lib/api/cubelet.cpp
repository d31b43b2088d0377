#include "api/cubelet.hpp"

#include "pipeline/array_coding.hpp"
#include "pipeline/volume_decoder.hpp"
#include "pipeline/volume_encoder.hpp"
#include "pipeline/work_shapes.hpp"

namespace cubelet {
namespace {

using namespace pipeline;

ArrayView description_of(const ArrayLayout& layout) {
  return {nullptr, layout.bricks.type, layout.shape};
}

}  // namespace

const char* version() { return CUBELET_VERSION; }

int gpu_count() { return cuda::device_count(); }

Codec::Codec(std::string_view device, int threads, uint64_t memory_bytes)
    : context_(new Context(device, threads, memory_bytes)) {}

// An inherited context is left alone: its locks may be held for ever, and its threads never end.
Codec::~Codec() {
  const Context* own = context_;
  if (own != nullptr && !own->is_inherited()) delete own;
}

Context& Codec::context() const {
  Context* current = context_;
  if (!current->is_inherited()) return *current;
  std::unique_ptr<Context> fresh = current->reopened();
  return context_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

void Codec::expect_batch(uint64_t value_count) const { context().expect_batch(value_count); }

Encoded Codec::encode(const ArrayView& values, const Settings& settings, Stream stream) const {
  Encoded encoded{context().spare_result().take(), {}};
  encoded.report = encode_array(context(), values, settings, encoded.memory, stream);
  return encoded;
}

CodecReport Codec::encode_into(const ArrayView& values, const Settings& settings,
                               std::span<std::byte> room, Stream stream) const {
  return encode_array(context(), values, settings, room, stream);
}

uint64_t Codec::max_encoded_bytes(Type type, const Dims& shape) const {
  return max_container_bytes(ArrayLayout::choose(type, shape, context().memory_bytes()).bricks);
}

ArrayView Codec::describe(ByteSpan bytes, Stream stream) const {
  return description_of(describe_array(context(), bytes, stream));
}

CodecReport Codec::decode(ByteSpan bytes, const ArrayView& values, Stream stream) const {
  return decode_array(
      context(), bytes, [&](const ArrayLayout&) { return values; }, stream);
}

CodecReport Codec::decode(ByteSpan bytes, void* values, size_t capacity_bytes) const {
  const auto dense = [&](const ArrayLayout& layout) -> ArrayView {
    const Type type = layout.bricks.type;
    if (const uint64_t needed = product(layout.shape, size_of(type)); needed > capacity_bytes) {
      throw Error(Fault::kInvalidArgument, "the volume takes " + std::to_string(needed) +
                                               " bytes, but there is room for " +
                                               std::to_string(capacity_bytes));
    }
    return {values, type, layout.shape};
  };
  return decode_array(context(), bytes, dense, {});
}

Index Codec::choose_brick(const BrickLayout& layout) const {
  return pipeline::choose_brick(checked_volume(layout), context().memory_bytes(),
                                std::max<uint64_t>(layout.brick[0], 1));
}

CodecReport Codec::encode_bricks(const BrickLayout& layout, const Settings& settings,
                                 const EncodeIo& io) const {
  const Layout checked = checked_layout(layout);
  check_settings(settings, checked.type);
  Job job(context(), encoding_work(checked, settings), nullptr, io.progress);
  Source source(job, checked, io);
  bool unchanged = true;
  const auto put = [&](const Box& brick, Bytes&& bytes) {
    unchanged = unchanged && read_brick_header(bytes).error_mode == ErrorMode::kLossless;
    io.put_brick(brick, std::move(bytes));
  };
  CodecReport report = job.finish(encode_volume(job, source, settings, 0, put));
  report.unchanged = unchanged;
  return report;
}

CodecReport Codec::decode_bricks(const BrickLayout& layout, const Box& region,
                                 const DecodeIo& io) const {
  const Layout checked = checked_layout(layout, &region);
  Job job(context(), decoding_work(checked), nullptr, io.progress);
  CodecReport report;
  report.encoded_bytes = decode_volume(job, checked, io, nullptr);
  return job.finish(report);
}

ArrayView describe_encoded(ByteSpan bytes) {
  return description_of(ContainerReader(bytes).layout());
}

BrickInfo inspect_brick(ByteSpan bytes) {
  const BrickHeader header = read_brick_header(bytes);
  return {std::max(header.format_version, 1), count_blocks_by_mode(bytes),
          header.error_mode == ErrorMode::kLossless, header.shapeless};
}

}  // namespace cubelet
