// Between an array and a run of bytes, each in host or GPU memory.
#pragma once

#include "guards/decision.hpp"
#include "pipeline/arrays/array_bytes.hpp"

namespace cubelet::pipeline {

// Into `result`, which is host memory that grows as needed.
EncodeReport encode_array(Context& context, const ArrayView& array, const Request& request,
                          ResultBytes& result, Stream stream);
EncodeReport encode_array(Context& context, const ArrayView& array, const Request& request,
                          std::span<std::byte> room, Stream stream);

// Room that is enough for any values and request.
uint64_t max_encoded_bytes(Context& context, Type type, const Dims& shape);

ArrayLayout describe_array(Context& context, ByteSpan bytes, Stream stream);

CodecReport decode_array(Context& context, ByteSpan bytes, const ArrayView& target, Stream stream);

}  // namespace cubelet::pipeline
