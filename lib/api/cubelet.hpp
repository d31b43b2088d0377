// The library as the program and the file formats use it; cubelet.h is a skin on this. It is not
// installed. Every call is safe from many threads, and throws Error.
#pragma once

#include "pipeline/request.hpp"
#include "pipeline/result_buffer.hpp"

namespace cubelet {

namespace pipeline {
class Context;
}

const char* version();
// 0 if there is no driver, no GPU, or no CUDA in this build.
int gpu_count();

// An array as one run of bytes in host memory. It may outlive its codec.
struct Encoded {
  pipeline::ResultBytes memory;
  CodecReport report;

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {memory.get(), report.encoded_bytes};
  }
};

// A device, threads, and buffers that are reused between calls.
class Codec {
 public:
  // The arguments are those of cubelet_open.
  explicit Codec(std::string_view device = "auto", int threads = 0, uint64_t memory_bytes = 0);
  explicit Codec(std::unique_ptr<pipeline::Context> context) : context_(context.release()) {}
  Codec(Codec&& other) noexcept : context_(other.context_.exchange(nullptr)) {}
  Codec& operator=(Codec&&) = delete;
  ~Codec();

  // Announces calls that will run side by side on about this many values in all, so that `auto`
  // picks the device that suits the whole.
  void expect_batch(uint64_t value_count) const;

  // Values and bytes may each be in host or GPU memory, but for those of an Encoded.
  [[nodiscard]] Encoded encode(const ArrayView& values, const Settings& settings,
                               Stream stream = {}) const;
  CodecReport encode_into(const ArrayView& values, const Settings& settings,
                          std::span<std::byte> room, Stream stream = {}) const;
  // Room that is enough for any values and settings.
  [[nodiscard]] uint64_t max_encoded_bytes(Type type, const Dims& shape) const;
  // The type and shape in the bytes, with no data.
  [[nodiscard]] ArrayView describe(std::span<const std::byte> bytes, Stream stream = {}) const;
  // `values` has that type and shape.
  CodecReport decode(std::span<const std::byte> bytes, const ArrayView& values,
                     Stream stream = {}) const;
  // Into dense values of whatever type and shape the bytes hold.
  CodecReport decode(std::span<const std::byte> bytes, void* values, size_t capacity_bytes) const;

  // From the type, the shape, the source chunk, the codec's memory, and the frames in `brick[0]`.
  [[nodiscard]] Index choose_brick(const BrickLayout& layout) const;
  [[nodiscard]] CodecReport encode_bricks(const BrickLayout& layout, const Settings& settings,
                                          const EncodeIo& io) const;
  // Fetches only the bricks that the region touches. Boxes are in the stack's coordinates, and the
  // grid of source chunks starts at the region's corner.
  [[nodiscard]] CodecReport decode_bricks(const BrickLayout& layout, const Box& region,
                                          const DecodeIo& io) const;

  // A forked child has none of the parent's threads, so it gets a context of its own.
  [[nodiscard]] pipeline::Context& context() const;

 private:
  mutable std::atomic<pipeline::Context*> context_;
};

// As Codec::describe, for bytes in host memory.
ArrayView describe_encoded(std::span<const std::byte> bytes);

inline constexpr std::array kModeNames = {"constant",    "wavelet",    "basis",
                                          "interpolate", "difference", "verbatim"};

struct BrickInfo {
  int format_version = 0;
  std::array<uint64_t, kModeNames.size()> blocks_by_mode{};
  bool exact = false;
  bool shapeless = false;  // it holds bytes, and does not know them as values
};

// Checks the brick's checksum, and decodes no values.
BrickInfo inspect_brick(std::span<const std::byte> bytes);

}  // namespace cubelet

struct cubelet_context : cubelet::Codec {
  using Codec::Codec;
};
