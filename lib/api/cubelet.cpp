#include "api/cubelet.hpp"

#include "pipeline/container.hpp"
#include "pipeline/volume_decoder.hpp"
#include "pipeline/volume_encoder.hpp"
#include "pipeline/work_shapes.hpp"

namespace cubelet {
namespace {

using namespace pipeline;

DenseBox callers_volume(const void* values, const Layout& layout) {
  check_argument(values != nullptr || layout.whole.empty(), "values is NULL");
  check_argument(reinterpret_cast<uintptr_t>(values) % size_of(layout.type) == 0,
                 "values is not aligned to the size of its type");
  return {static_cast<std::byte*>(const_cast<void*>(values)), layout.type, layout.whole};
}

CodecReport finish_decoding(Job& job, uint64_t encoded_bytes) {
  CodecReport report;
  report.encoded_bytes = encoded_bytes;
  return job.finish(report);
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

Encoded Codec::encode(const void* values, Type type, const VolumeShape& shape,
                      const Settings& settings) const {
  BrickLayout plain{type, {1, shape[0], shape[1], shape[2]}};
  plain.brick = choose_brick(plain);
  const Layout layout = checked_layout(plain);
  const DenseBox volume = callers_volume(values, layout);
  check_settings(settings, layout.type);

  Job job(context(), encoding_work(layout, settings), values);
  Source source(job, layout, volume);
  ContainerWriter writer(layout, context().spare_result().take());
  const CodecReport report =
      encode_volume(job, source, settings, index_size_bytes(layout),
                    [&](const Box& box, Bytes&& brick) { writer.add(box, std::move(brick)); });
  return {writer.finish(job), job.finish(report)};
}

CodecReport Codec::decode(ByteSpan bytes, void* values, size_t capacity_bytes) const {
  const ContainerReader container(bytes);
  const Layout& layout = container.layout();
  if (const uint64_t needed = layout.bytes(layout.whole.size()); needed > capacity_bytes) {
    throw Error(Fault::kInvalidArgument, "the volume takes " + std::to_string(needed) +
                                             " bytes, but there is room for " +
                                             std::to_string(capacity_bytes));
  }
  const DenseBox volume = callers_volume(values, layout);
  DecodeIo io;
  io.fetch = [&](const Box& box, const DecodeIo::Room&) {
    return StoredBrick{BrickForm::kEncoded, container.brick(box)};
  };
  Job job(context(), decoding_work(layout), values);
  decode_volume(job, layout, io, &volume);
  return finish_decoding(job, bytes.size());
}

Index Codec::choose_brick(const BrickLayout& layout) const {
  return pipeline::choose_brick(checked_volume(layout), context().memory_bytes());
}

CodecReport Codec::encode_bricks(const BrickLayout& layout, const Settings& settings,
                                 const EncodeIo& io) const {
  const Layout checked = checked_layout(layout);
  check_settings(settings, checked.type);
  Job job(context(), encoding_work(checked, settings), nullptr, io.progress);
  Source source(job, checked, io);
  return job.finish(encode_volume(job, source, settings, 0, io.put_brick));
}

CodecReport Codec::decode_bricks(const BrickLayout& layout, const Box& region,
                                 const DecodeIo& io) const {
  const Layout checked = checked_layout(layout, &region);
  Job job(context(), decoding_work(checked), nullptr, io.progress);
  return finish_decoding(job, decode_volume(job, checked, io, nullptr));
}

std::pair<Type, VolumeShape> describe_volume(ByteSpan bytes) {
  const Layout layout = ContainerReader(bytes).layout();
  const Index& shape = layout.whole.count;
  return {layout.type, {shape[1], shape[2], shape[3]}};
}

BrickInfo inspect_brick(ByteSpan bytes) { return {kFormatVersion, count_blocks_by_mode(bytes)}; }

}  // namespace cubelet
