#include "pipeline/arrays/array_coding.hpp"

#include "pipeline/bricks/chunk_choice.hpp"
#include "pipeline/path.hpp"
#include "pipeline/volume_decoder.hpp"
#include "pipeline/volume_encoder.hpp"

namespace cubelet::pipeline {
namespace {

// The most scratch that a GPU keeps for later calls.
constexpr uint64_t kKeptScratchBytes = uint64_t{1} << 30;
// The most host memory to reserve, untouched, for a result whose size is not yet known.
constexpr uint64_t kMostReservedBytes = uint64_t{4} << 30;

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
                                            : gpu.device().allocate_scratch(size_bytes);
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

// Samples of values that may lie on a GPU.
class CallersReader final : public MemoryReader {
 public:
  CallersReader(Context& context, const ArrayView& array, Stream stream)
      : MemoryReader(checked_values(array), size_of(array.type)),
        samples{context, *this, context.gpu_holding(array.data, "the values")},
        type_(array.type),
        stream_(stream) {}

  void read(const Slab& slab, const Strided& to) override {
    if (!samples.gpu) return MemoryReader::read(slab, to);
    Backend& gpu = samples.context.started_gpu(*samples.gpu);
    const Strided from = values_.at(slab, Dims(slab.rank()));
    const ArrayLayout plain =
        ArrayLayout::of(type_, slab.count, BrickChunk{filled_like(slab.count, 1)});
    const auto laid_out = [&](const Strided& values) {
      return CallersValues(
          {values.data, type_, slab.count, {values.pitch_bytes.begin(), values.pitch_bytes.end()}},
          plain);
    };
    const CallersValues part = laid_out(from);
    const std::shared_ptr<Coder> coder = gpu.borrow_coder(stream_);
    if (samples.context.gpu_holding(to.data, "a sample"))
      return coder->copy_strided(part.strided, laid_out(to).strided, part.count, size_of(type_));
    const Box all = Box::whole(part.count);
    std::optional<DenseBox> dense = part.as_dense();
    DeviceMemory gathered;
    // Each copy to the host is a wait.
    const auto gather = [&] { gathered = gpu.borrow_memory(all.size() * size_); };
    if (!(dense && dense->is_run(all)) && fits_device(dense.has_value(), gather)) {
      coder->copy_strided(part.strided, dense_strides(gathered.get(), type_, part.count),
                          part.count, size_of(type_));
      dense = {gathered.get(), type_, all};
    }
    Bytes fetched(to.is_dense(slab.count, size_) ? 0 : all.size() * size_);
    const DenseBox sample{fetched.empty() ? to.data : fetched.data(), type_, all};
    if (dense->is_run(all)) {
      coder->copy_bytes(dense->data, sample.data, all.size() * size_);
    } else {
      const Grid volumes = volumes_of(all);
      for (uint64_t i = 0; i < volumes.size(); ++i)
        coder->copy(dense->view(volumes[i]), sample.view(volumes[i]));
    }
    if (!fetched.empty())
      copy_values(to, Strided::dense(sample.data, slab.count, size_), slab.count, size_,
                  /*swap_bytes=*/false);
  }

  SampleSource samples;

 private:
  Type type_;
  Stream stream_;
};

ArrayLayout layout_for(CallersReader& reader, const ArrayView& array, const Request& request) {
  check_request(request, array.type);
  if (product(array.shape) == 0) return ArrayLayout::of(array.type, array.shape, {});
  return ArrayLayout::of(array.type, array.shape,
                         choose_chunk(reader.samples, {array.type}, array.shape, request, false));
}

class ArrayEncoder final : public BrickSink {
 public:
  ArrayEncoder(Context& context, const ArrayView& array, const Request& request, Stream stream)
      : request_(request),
        reader_(context, array, stream),
        layout_(layout_for(reader_, array, request)),
        values_(array, layout_),
        job_(context, encoding_work(layout_.bricks, request.bound, request.speed), array.data) {
    job_.set_stream(stream);
  }

  [[nodiscard]] bool values_on_gpu() const { return job_.values_on_gpu(); }
  [[nodiscard]] uint64_t max_bytes() const { return max_array_bytes(layout_.bricks); }

  EncodeReport gather_into(ResultBytes& result) {
    writer_.emplace(layout_, std::move(result));
    EncodeReport report = run();
    result = writer_->finish(job_);
    return report;
  }

  // For values on a GPU, whose one coder meets the bricks in the order of the index.
  EncodeReport place_into(std::span<std::byte> room) {
    room_ = room;
    try {
      EncodeReport report = run();
      const Bytes index = make_index(layout_, placement_->brick_sizes());
      job_.borrow_coder(job_.backend())->copy_bytes(index.data(), room.data(), index.size());
      return report;
    } catch (const std::exception&) {
      if (placement_) job_.borrow_coder(job_.backend())->wait();  // kernels may be filling the room
      throw;
    }
  }

 private:
  void begin(const Decision& decision) override {
    layout_.missing = decision.missing;
    if (writer_) return writer_->begin_again();
    check_argument(overhead_bytes() <= room_.size(), kBufferTooSmall);
    job_.deliver_to(placement_.emplace(room_.subspan(overhead_bytes())),
                    room_.size() >= max_bytes());
  }

  // Only the bricks that a search has kept come to a placement with their bytes.
  bool put(const Dims& corner, Bytes&& brick) override {
    if (writer_)
      writer_->add(corner, std::move(brick));
    else
      placement_->append(*job_.borrow_coder(job_.backend()), brick);
    return true;
  }

  [[nodiscard]] uint64_t overhead_bytes() const override { return index_size_bytes(layout_); }

  EncodeReport run() {
    const Staging staging(job_, values_);
    staging.gather();
    const ArraySource array{reader_, layout_.fold()};
    Source source(job_, layout_.bricks, array);
    if (staging.dense() != nullptr) source.find_in(*staging.dense());
    return run_path(source, reader_.samples, request_, *this).value();
  }

  const Request& request_;
  CallersReader reader_;
  ArrayLayout layout_;
  CallersValues values_;
  Job job_;
  std::optional<ArrayBytesWriter> writer_;
  std::span<std::byte> room_;
  std::optional<Placement> placement_;
};

}  // namespace

std::shared_ptr<Coder> coder_holding(Context& context, ByteSpan bytes, Stream stream) {
  const std::optional<int> gpu = context.gpu_holding(bytes.data(), "the bytes");
  return gpu ? context.started_gpu(*gpu).borrow_coder(stream) : nullptr;
}

void require_one_gpu(const Context& context, const void* values, const void* bytes) {
  const std::optional<int> first = context.gpu_holding(values, "the values");
  const std::optional<int> second = context.gpu_holding(bytes, "the bytes");
  check_argument(!first || !second || first == second,
                 "the values and the bytes are on different GPUs");
}

EncodeReport encode_array(Context& context, const ArrayView& array, const Request& request,
                          ResultBytes& result, Stream stream) {
  ArrayEncoder encoder(context, array, request, stream);
  const uint64_t max_bytes = encoder.max_bytes();
  if (!encoder.values_on_gpu() || max_bytes > kMostReservedBytes)
    return encoder.gather_into(result);
  fit_result(result, max_bytes);
  EncodeReport report = encoder.place_into({result.get(), max_bytes});
  fit_result(result, report.encoded_bytes);
  return report;
}

EncodeReport encode_array(Context& context, const ArrayView& array, const Request& request,
                          std::span<std::byte> room, Stream stream) {
  require_one_gpu(context, array.data, room.data());
  ArrayEncoder encoder(context, array, request, stream);
  if (encoder.values_on_gpu()) return encoder.place_into(room);
  ResultBytes result = context.spare_result().take();
  EncodeReport report = encoder.gather_into(result);
  check_argument(report.encoded_bytes <= room.size(), kBufferTooSmall);
  if (const std::shared_ptr<Coder> gpu = coder_holding(context, room, stream)) {
    gpu->copy_bytes(result.get(), room.data(), report.encoded_bytes);
  } else {
    std::copy_n(result.get(), report.encoded_bytes, room.data());
  }
  return report;
}

uint64_t max_encoded_bytes(Context& context, Type type, const Dims& shape) {
  check_argument(!shape.empty() && shape.size() <= kRank, "the rank must be from 1 to 4");
  if (product(shape) == 0) return max_array_bytes(ArrayLayout::of(type, shape, {}).bricks);
  MemoryReader unread(Strided::dense(nullptr, shape, size_of(type)), size_of(type));
  uint64_t most = 0;
  for (const BrickChunk& chunk : possible_chunks({context, unread}, {type}, shape)) {
    most = std::max(most, max_array_bytes(ArrayLayout::of(type, shape, chunk).bricks));
  }
  return most;
}

CodecReport decode_array(Context& context, const ArrayBytes& container, const ArrayView& target,
                         Stream stream) {
  const ByteSpan bytes = container.bytes();
  const Layout& layout = container.layout().bricks;
  const CallersValues values(target, container.layout());
  require_distinct(checked_values(target), target.shape, target.type);
  require_one_gpu(context, target.data, bytes.data());
  Job job(context, decoding_work(layout), target.data);
  job.set_stream(stream);
  const Staging staging(job, values);

  const auto brick = [&](uint64_t ordinal) { return container.brick(ordinal); };
  if (!job.values_on_gpu() || layout.decodes_on_cpu ||
      !decode_in_one_call(job, layout, *staging.dense(), brick)) {
    Bytes fetched;
    if (const std::shared_ptr<Coder> gpu = coder_holding(context, bytes, stream)) {
      fetched.resize(bytes.size());
      gpu->copy_bytes(bytes.data(), fetched.data(), bytes.size());
    }
    const ArrayBytes on_host = fetched.empty() ? container : ArrayBytes(fetched);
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
