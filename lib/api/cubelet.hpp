// The library as the program and the file formats use it; cubelet.h is a skin on this. It is not
// installed. Every call is safe from many threads, and throws Error.
#pragma once

#include "base/array_io.hpp"
#include "guards/decision.hpp"
#include "guards/inspection.hpp"
#include "pipeline/arrays/result_buffer.hpp"
#include "pipeline/parts/extraction.hpp"

namespace cubelet {

namespace pipeline {
class ArrayBytes;
class Context;
}  // namespace pipeline

const char* version();
// 0 if there is no driver, no GPU, or no CUDA in this build.
int gpu_count();
// What the CPU's kernels were compiled for, best first: "AVX3, AVX2, SSE4".
std::string instruction_sets();

// An array as one run of bytes in host memory. It may outlive its codec.
struct Encoded {
  pipeline::ResultBytes memory;
  EncodeReport report;

  [[nodiscard]] ByteSpan bytes() const { return {memory.get(), report.encoded_bytes}; }
};

// Such bytes, in host or GPU memory, once their index has been read. They must outlive this.
struct OpenArray {
  Type type;
  Dims shape;
  std::shared_ptr<const pipeline::ArrayBytes> index;
};

// A device, threads, and buffers that are reused between calls.
class Codec {
 public:
  // The arguments are those of cubelet_open.
  explicit Codec(std::string_view device = "auto", int threads = 0, uint64_t memory_bytes = 0);
  explicit Codec(std::unique_ptr<pipeline::Context> context) : context_(context.release()) {}
  // One that works on the calling thread. A program that makes no other links no CUDA.
  static Codec on_this_thread();
  Codec(Codec&& other) noexcept : context_(other.context_.exchange(nullptr)) {}
  Codec& operator=(Codec&&) = delete;
  ~Codec();

  // Announces calls that will run side by side on about this many values in all, so that `auto`
  // picks the device that suits the whole.
  void expect_batch(uint64_t value_count) const;

  // Values and bytes may each be in host or GPU memory, but for those of an Encoded.
  [[nodiscard]] Encoded encode(const ArrayView& values, const Request& request,
                               Stream stream = {}) const;
  EncodeReport encode_into(const ArrayView& values, const Request& request,
                           std::span<std::byte> room, Stream stream = {}) const;
  // Room that is enough for any values and request.
  [[nodiscard]] uint64_t max_encoded_bytes(Type type, const Dims& shape) const;
  [[nodiscard]] OpenArray open(ByteSpan bytes, Stream stream = {}) const;
  // `values` has the array's type and shape.
  CodecReport decode(const OpenArray& array, const ArrayView& values, Stream stream = {}) const;
  // The selection lies in `shape`, which is the array's or has its first axis split in several.
  // `values` has the selection's shape, of any rank. Means leave out the missing values that the
  // array lists, and `more_fills`.
  CodecReport decode_part(const OpenArray& array, const Dims& shape, const Selection& selection,
                          const std::vector<uint64_t>& more_fills, const ArrayView& values,
                          Stream stream = {}) const;
  // On the GPU that `gpu_index` names.
  [[nodiscard]] std::shared_ptr<std::byte> allocate_on_gpu(uint64_t size_bytes) const;
  [[nodiscard]] int gpu_index() const;

  // For an array that is not empty. Where its shape leaves a doubt, samples of the values decide.
  [[nodiscard]] BrickChunk choose_chunk(ArrayReader& values, Element element, const Dims& shape,
                                        const Request& request) const;
  // For axes that are settled. Without frames in `brick[0]`, it chooses their number too.
  [[nodiscard]] Index choose_brick(const BrickLayout& layout) const;
  // Nothing if the sink gives up.
  std::optional<EncodeReport> encode(const ArraySource& array, const Request& request,
                                     BrickSink& sink) const;
  // What a WorkerPool has each of its workers do.
  [[nodiscard]] Bytes do_work_item(ByteSpan item, ArrayReader& values, Element element,
                                   const Dims& shape) const;
  // Fetches only the bricks that the region touches. Boxes are in the stack's coordinates, and the
  // grid of source chunks starts at the region's corner.
  [[nodiscard]] CodecReport decode_bricks(const BrickLayout& layout, const Box& region,
                                          const DecodeIo& io) const;
  // These two work on the CPU, and read only the bricks or chunks that hold a pick.
  [[nodiscard]] CodecReport extract(const BrickLayout& layout, const Fold& fold, const DecodeIo& io,
                                    const Extraction& extraction) const;
  void extract(ArrayReader& values, Type type, const Dims& shape,
               const Extraction& extraction) const;

  // A forked child has none of the parent's threads, so it gets a context of its own.
  [[nodiscard]] pipeline::Context& context() const;

 private:
  mutable std::atomic<pipeline::Context*> context_;
};

// What the bytes of Codec::encode hold.
struct EncodedIndex {
  // For bytes in host memory, which must outlive this. It checks no brick.
  explicit EncodedIndex(ByteSpan bytes);

  Dims shape;
  std::array<uint8_t, kRank> axes{};  // as for Fold
  BrickLayout layout;
  MissingValues missing;
  std::vector<ByteSpan> bricks;  // in C order of their corners
};

}  // namespace cubelet

struct cubelet_context : cubelet::Codec {
  using Codec::Codec;
};
