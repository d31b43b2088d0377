#include "api/cubelet.hpp"

#include "base/wire.hpp"
#include "cpu/instruction_sets.hpp"
#include "pipeline/arrays/array_coding.hpp"
#include "pipeline/arrays/array_parts.hpp"
#include "pipeline/bricks/chunk_choice.hpp"
#include "pipeline/bricks/work_shapes.hpp"
#include "pipeline/parts/extractor.hpp"
#include "pipeline/path.hpp"
#include "pipeline/threaded_reader.hpp"
#include "pipeline/volume_decoder.hpp"
#include "pipeline/volume_encoder.hpp"

namespace cubelet {

using namespace pipeline;

const char* version() { return CUBELET_VERSION; }

std::string instruction_sets() { return cpu::built_instruction_sets(); }

Codec Codec::on_this_thread() {
  const GpuDriver none{[] { return 0; }, [](const void*) { return std::optional<int>(); }, nullptr};
  return Codec(std::make_unique<Context>("cpu", 1, 0, none));
}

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

Encoded Codec::encode(const ArrayView& values, const Request& request, Stream stream) const {
  Encoded encoded{context().spare_result().take(), {}};
  encoded.report = encode_array(context(), values, request, encoded.memory, stream);
  return encoded;
}

EncodeReport Codec::encode_into(const ArrayView& values, const Request& request,
                                std::span<std::byte> room, Stream stream) const {
  return encode_array(context(), values, request, room, stream);
}

uint64_t Codec::max_encoded_bytes(Type type, const Dims& shape) const {
  return pipeline::max_encoded_bytes(context(), type, shape);
}

OpenArray Codec::open(ByteSpan bytes, Stream stream) const {
  auto index =
      std::make_shared<const ArrayBytes>(bytes, coder_holding(context(), bytes, stream).get());
  return {index->layout().bricks.type, index->layout().shape, std::move(index)};
}

CodecReport Codec::decode(const OpenArray& array, const ArrayView& values, Stream stream) const {
  return decode_array(context(), *array.index, values, stream);
}

CodecReport Codec::decode_part(const OpenArray& array, const Dims& shape,
                               const Selection& selection, const std::vector<uint64_t>& more_fills,
                               const ArrayView& values, Stream stream) const {
  return decode_array_part(context(), *array.index, shape, selection, more_fills, values, stream);
}

std::shared_ptr<std::byte> Codec::allocate_on_gpu(uint64_t size_bytes) const {
  return context().started_gpu(gpu_index()).device().allocate(size_bytes);
}

int Codec::gpu_index() const { return context().gpu_index(); }

BrickChunk Codec::choose_chunk(ArrayReader& values, Element element, const Dims& shape,
                               const Request& request) const {
  check_request(request, element.type);
  ThreadedReader samples(context(), values, element.type);
  return pipeline::choose_chunk({context(), samples}, element, shape, request, /*may_join=*/true);
}

Index Codec::choose_brick(const BrickLayout& layout) const {
  const Layout volume = checked_volume(layout);
  const uint64_t frames = layout.brick[0] > 0
                              ? layout.brick[0]
                              : choose_frame_count(std::max<uint64_t>(layout.shape[0], 1));
  return pipeline::choose_brick(volume, context().memory_bytes(), frames);
}

std::optional<EncodeReport> Codec::encode(const ArraySource& array, const Request& request,
                                          BrickSink& sink) const {
  const Fold& fold = array.fold;
  check_request(request, fold.element().type);
  // The indices of a last axis alternate in a file without chunks, so they are read together.
  Dims cell = array.values.grain();
  if (request.per_axis == cell.size() - 1 && product(cell) == 1) cell.back() = fold.shape().back();
  BrickLayout bricks = fold.layout(cell);
  bricks.pad_bits = array.pad_bits;
  const Layout layout = checked_layout(bricks);
  Job job(context(), encoding_work(layout, request.bound, request.speed), nullptr, array.progress);
  Source source(job, layout, array);
  if (array.values.has_holes()) {
    source.keep_only([&, lengths = fold.chunk().lengths](const Box& brick) {
      const Slab chunk{fold.chunk_corner(brick.start), lengths};
      return array.values.holds_data(chunk.meet(Slab::whole(fold.shape())));
    });
  }
  source.announce_to(sink);
  ThreadedReader samples(context(), array.values, layout.type);
  return run_path(source, {context(), samples}, request, sink);
}

Bytes Codec::do_work_item(ByteSpan item, ArrayReader& values, Element element,
                          const Dims& shape) const {
  return to_wire(do_box_work(context(), WireReader(item).take<BoxWork>(), values, element, shape));
}

CodecReport Codec::decode_bricks(const BrickLayout& layout, const Box& region,
                                 const DecodeIo& io) const {
  const Layout checked = checked_layout(layout, &region);
  Job job(context(), decoding_work(checked), nullptr, io.progress);
  CodecReport report;
  report.encoded_bytes = decode_volume(job, checked, io, nullptr);
  return job.finish(report);
}

CodecReport Codec::extract(const BrickLayout& layout, const Fold& fold, const DecodeIo& io,
                           const Extraction& extraction) const {
  return extract_from_bricks(context(), checked_layout(layout), fold, io, extraction);
}

void Codec::extract(ArrayReader& values, Type type, const Dims& shape,
                    const Extraction& extraction) const {
  extract_from_values(context(), values, type, shape, extraction);
}

EncodedIndex::EncodedIndex(ByteSpan bytes) {
  const ArrayBytes parsed(bytes);
  const Layout& stored = parsed.layout().bricks;
  shape = parsed.layout().shape;
  axes = parsed.layout().axes;
  missing = parsed.layout().missing;
  layout = {.type = stored.type,
            .shape = stored.whole.count,
            .brick = stored.brick,
            .decodes_on_cpu = stored.decodes_on_cpu};
  for (uint64_t i = 0; i < stored.bricks(stored.whole).size(); ++i)
    bricks.push_back(parsed.brick(i));
}

}  // namespace cubelet
