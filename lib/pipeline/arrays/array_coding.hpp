// Between an array and a run of bytes, each in host or GPU memory.
#pragma once

#include "guards/decision.hpp"
#include "pipeline/arrays/array_bytes.hpp"

namespace cubelet::pipeline {

// A coder of the GPU that holds the bytes, or null for host memory.
std::shared_ptr<Coder> coder_holding(Context& context, ByteSpan bytes, Stream stream);
// Throws Error (kInvalidArgument) if the two are in the memory of different GPUs.
void require_one_gpu(const Context& context, const void* values, const void* bytes);

// Into `result`, which is host memory that grows as needed.
EncodeReport encode_array(Context& context, const ArrayView& array, const Request& request,
                          ResultBytes& result, Stream stream);
EncodeReport encode_array(Context& context, const ArrayView& array, const Request& request,
                          std::span<std::byte> room, Stream stream);

// Room that is enough for any values and request.
uint64_t max_encoded_bytes(Context& context, Type type, const Dims& shape);

CodecReport decode_array(Context& context, const ArrayBytes& container, const ArrayView& target,
                         Stream stream);

}  // namespace cubelet::pipeline
