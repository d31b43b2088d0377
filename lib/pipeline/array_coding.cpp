#include "pipeline/array_coding.hpp"

#include "pipeline/volume_decoder.hpp"
#include "pipeline/volume_encoder.hpp"

namespace cubelet::pipeline {
namespace {

// The most scratch that a GPU keeps for later calls.
constexpr uint64_t kKeptScratchBytes = uint64_t{1} << 30;
// The most host memory to reserve, untouched, for a result whose size is not yet known.
constexpr uint64_t kMostReservedBytes = uint64_t{4} << 30;

// Null for host memory.
std::shared_ptr<Coder> coder_for(Context& context, ByteSpan bytes, Stream stream) {
  const std::optional<int> gpu = context.gpu_holding(bytes.data(), "the bytes");
  return gpu ? context.started_gpu(*gpu).borrow_coder(stream) : nullptr;
}

void require_one_gpu(const Context& context, const void* values, const void* bytes) {
  const std::optional<int> first = context.gpu_holding(values, "the values");
  const std::optional<int> second = context.gpu_holding(bytes, "the bytes");
  check_argument(!first || !second || first == second,
                 "the values and the bytes are on different GPUs");
}

// The caller's values as the pipeline takes them: in place where their strides allow. Otherwise a
// GPU holds a dense copy, and the host moves them piece by piece.
class Staging {
 public:
  Staging(Job& job, const CallersValues& values)
      : job_(job), values_(values), dense_(values.as_dense()) {
    if (dense_ || !job.values_on_gpu()) return;
    const uint64_t size_bytes = product(values.count, size_of(values.type));
    Backend& gpu = job.backend();
    copy_ = size_bytes <= kKeptScratchBytes ? gpu.borrow_memory(size_bytes)
                                            : gpu.device().allocate(size_bytes);
    dense_ = {copy_.get(), values.type, Box::whole(values.count)};
  }

  // Null if the values are to be moved in pieces.
  [[nodiscard]] const DenseBox* dense() const { return dense_ ? &*dense_ : nullptr; }
  void gather() const { move(values_.strided, copy_strides()); }
  void scatter() const { move(copy_strides(), values_.strided); }

 private:
  [[nodiscard]] StridedArray copy_strides() const {
    return dense_strides(copy_.get(), values_.type, values_.count);
  }
  void move(const StridedArray& from, const StridedArray& to) const {
    if (!copy_) return;
    job_.borrow_coder(job_.backend())->copy_strided(from, to, values_.count, size_of(values_.type));
  }

  Job& job_;
  const CallersValues& values_;
  std::optional<DenseBox> dense_;
  DeviceMemory copy_;
};

class ArrayEncoder {
 public:
  ArrayEncoder(Context& context, const ArrayView& array, const Settings& settings, Stream stream)
      : settings_(settings),
        layout_(ArrayLayout::choose(array.type, array.shape, context.memory_bytes())),
        values_(array, layout_),
        job_(context, encoding_work(layout_.bricks, settings), array.data) {
    check_settings(settings, array.type);
    job_.set_stream(stream);
  }

  [[nodiscard]] bool values_on_gpu() const { return job_.values_on_gpu(); }
  [[nodiscard]] uint64_t max_bytes() const { return max_container_bytes(layout_.bricks); }

  CodecReport gather_into(ResultBytes& result) {
    ContainerWriter writer(layout_, std::move(result));
    const CodecReport report =
        run([&](const Box& box, Bytes&& brick) { writer.add(box, std::move(brick)); });
    result = writer.finish(job_);
    return job_.finish(report);
  }

  // For values on a GPU, whose one coder meets the bricks in the container's order.
  CodecReport place_into(std::span<std::byte> room) {
    const uint64_t index_bytes = index_size_bytes(layout_.bricks);
    check_argument(index_bytes <= room.size(), kBufferTooSmall);
    Placement placement(room.subspan(index_bytes));
    job_.deliver_to(placement);
    // Only the bricks that a search has kept come with their bytes.
    const CodecReport report = run([&](const Box&, Bytes&& brick) {
      if (!brick.empty()) placement.append(*job_.borrow_coder(job_.backend()), brick);
    });
    const Bytes index = make_index(layout_, placement.brick_sizes());
    job_.borrow_coder(job_.backend())->copy_bytes(index.data(), room.data(), index.size());
    return job_.finish(report);
  }

 private:
  CodecReport run(const PutBrick& put) {
    const Layout& bricks = layout_.bricks;
    const Staging staging(job_, values_);
    staging.gather();
    EncodeIo io;
    io.read = [&](const Box& box, std::byte* part) { values_.copy_to({part, bricks.type, box}); };
    Source source = staging.dense() != nullptr ? Source(job_, bricks, *staging.dense())
                                               : Source(job_, bricks, io);
    return encode_volume(job_, source, settings_, index_size_bytes(bricks), put);
  }

  const Settings& settings_;
  ArrayLayout layout_;
  CallersValues values_;
  Job job_;
};

}  // namespace

CodecReport encode_array(Context& context, const ArrayView& array, const Settings& settings,
                         ResultBytes& result, Stream stream) {
  ArrayEncoder encoder(context, array, settings, stream);
  const uint64_t max_bytes = encoder.max_bytes();
  if (!encoder.values_on_gpu() || max_bytes > kMostReservedBytes)
    return encoder.gather_into(result);
  fit_result(result, max_bytes);
  CodecReport report = encoder.place_into({result.get(), max_bytes});
  fit_result(result, report.encoded_bytes);
  return report;
}

CodecReport encode_array(Context& context, const ArrayView& array, const Settings& settings,
                         std::span<std::byte> room, Stream stream) {
  require_one_gpu(context, array.data, room.data());
  ArrayEncoder encoder(context, array, settings, stream);
  if (encoder.values_on_gpu()) return encoder.place_into(room);
  ResultBytes result = context.spare_result().take();
  CodecReport report = encoder.gather_into(result);
  check_argument(report.encoded_bytes <= room.size(), kBufferTooSmall);
  if (const std::shared_ptr<Coder> gpu = coder_for(context, room, stream)) {
    gpu->copy_bytes(result.get(), room.data(), report.encoded_bytes);
  } else {
    std::copy_n(result.get(), report.encoded_bytes, room.data());
  }
  return report;
}

ArrayLayout describe_array(Context& context, ByteSpan bytes, Stream stream) {
  return ContainerReader(bytes, coder_for(context, bytes, stream).get()).layout();
}

CodecReport decode_array(Context& context, ByteSpan bytes,
                         const std::function<ArrayView(const ArrayLayout&)>& target_for,
                         Stream stream) {
  const ContainerReader container(bytes, coder_for(context, bytes, stream).get());
  const Layout& layout = container.layout().bricks;
  const ArrayView target = target_for(container.layout());
  const CallersValues values(target, container.layout());
  values.require_distinct();
  require_one_gpu(context, target.data, bytes.data());
  Job job(context, decoding_work(layout), target.data);
  job.set_stream(stream);
  const Staging staging(job, values);

  const auto brick = [&](uint64_t ordinal) { return container.brick(ordinal); };
  if (!job.values_on_gpu() || layout.decodes_on_cpu ||
      !decode_in_one_call(job, layout, *staging.dense(), brick)) {
    Bytes fetched;
    if (const std::shared_ptr<Coder> gpu = coder_for(context, bytes, stream)) {
      fetched.resize(bytes.size());
      gpu->copy_bytes(bytes.data(), fetched.data(), bytes.size());
    }
    const ContainerReader on_host = fetched.empty() ? container : ContainerReader(fetched);
    const Grid grid = layout.bricks(layout.whole);
    DecodeIo io;
    io.fetch = [&](const Box& box, const DecodeIo::Room&) {
      return StoredBrick{BrickForm::kEncoded, on_host.brick(grid.ordinal_of(box.start))};
    };
    io.write = [&](const Box& box, std::byte* part) { values.copy_from({part, layout.type, box}); };
    decode_volume(job, layout, io, staging.dense());
  }
  staging.scatter();
  CodecReport report;
  report.encoded_bytes = bytes.size();
  return job.finish(report);
}

}  // namespace cubelet::pipeline
