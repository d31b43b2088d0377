// Between an array and a container, each in host or GPU memory.
#pragma once

#include "pipeline/container.hpp"

namespace cubelet::pipeline {

// Into `result`, which is host memory that grows as needed.
CodecReport encode_array(Context& context, const ArrayView& array, const Settings& settings,
                         ResultBytes& result, Stream stream);
CodecReport encode_array(Context& context, const ArrayView& array, const Settings& settings,
                         std::span<std::byte> room, Stream stream);

ArrayLayout describe_array(Context& context, ByteSpan bytes, Stream stream);

// `target_for` is told what the bytes hold.
CodecReport decode_array(Context& context, ByteSpan bytes,
                         const std::function<ArrayView(const ArrayLayout&)>& target_for,
                         Stream stream);

}  // namespace cubelet::pipeline
