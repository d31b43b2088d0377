// Finds the parts of a turbo brick, and checks all that lies outside the records.
#pragma once

#include "codec/envelope_layout.hpp"
#include "codec/turbo/decoder.hpp"

namespace cubelet::turbo {

inline constexpr int kChecksumWords = kChecksumBytes / 4;

struct TurboBody {
  TurboBrick brick;
  const uint32_t* ends = nullptr;  // of each record, in words from the first's start
  const uint32_t* records = nullptr;
  uint32_t record_words = 0;

  // Its size is 0 if the index is wrong.
  [[nodiscard]] CUBELET_HOST_DEVICE TurboRecord record(int block) const {
    const uint32_t start = block == 0 ? 0 : ends[block - 1];
    const uint32_t end = ends[block];
    if (start >= end || end > record_words) return {records, 0};
    return {records + start, end - start};
  }
};

CUBELET_HOST_DEVICE bool is_sound_scale(const uint32_t* words, Type type, ErrorMode mode) {
  const uint64_t unit = read_words(words, 2);
  const uint64_t lowest = read_words(words + 2, 2);
  const uint64_t highest = read_words(words + 4, 2);
  const int bits = 8 * size_of(type);
  if (low_bits(lowest | highest, bits) != (lowest | highest) || !is_finite(type, lowest) ||
      !is_finite(type, highest) || key_of(type, lowest) > key_of(type, highest)) {
    return false;
  }
  if (!is_linear(type, mode)) return unit % 2 == 1 && low_bits(unit, bits) == unit;
  return bit_cast<double>(unit) >= least_unit(type) && bit_cast<double>(unit) <= most_unit(type);
}

// `body.brick` has the shape that the caller expects, and `words` are the whole brick. The scales
// are not yet checked. Returns the fault, or null.
CUBELET_HOST_DEVICE const char* open_body(const uint32_t* words, uint64_t size_bytes,
                                          TurboBody& body) {
  TurboBrick& brick = body.brick;
  if (size_bytes < 48) return "it is too short";
  BitReader in(reinterpret_cast<const uint8_t*>(words), size_bytes - kChecksumBytes);
  BrickHeader header;
  Body kind = Body::kShapeless;
  code_envelope(in, header, kind);
  in.check(header.is_turbo, "it is no turbo brick");
  const Shape shape = brick.values.shape;
  in.check(header.type == brick.values.type && header.frame_count == brick.frame_count &&
               header.shape.z == shape.z && header.shape.y == shape.y && header.shape.x == shape.x,
           "its type or shape is not the volume's");
  in.check(size_bytes % 4 == 0 && size_bytes >> 32 == 0, "its size is wrong");
  if (in.fault() != nullptr) return in.fault();
  const uint64_t end = size_bytes / 4 - kChecksumWords;
  uint64_t place = divide_up<uint64_t>(in.used_bytes(), 4);
  if (place >= end) return "a part of it ends early";
  brick.error_mode = header.error_mode;
  brick.flags = words[place++];
  const bool takes_planes =
      brick.error_mode == ErrorMode::kAbsolute || brick.error_mode == ErrorMode::kAverage;
  if ((brick.flags & ~(kFlatFlag | (takes_planes ? kByPlaneFlag : 0))) != 0)
    return "it has an unknown flag";
  const uint64_t index = place + uint64_t{TurboScale::kWords} * brick.scale_count();
  const uint64_t first_record = index + brick.block_count();
  if (first_record >= end) return "a part of it ends early";
  brick.scales = words + place;
  body.ends = words + index;
  body.records = words + first_record;
  body.record_words = static_cast<uint32_t>(end - first_record);
  return body.ends[brick.block_count() - 1] == body.record_words ? nullptr : "its index is wrong";
}

// Checks every `stride`-th scale, from `first` on.
CUBELET_HOST_DEVICE bool has_sound_scales(const TurboBrick& brick, int first, int stride) {
  bool is_sound = true;
  for (int64_t i = first; i < brick.scale_count(); i += stride)
    is_sound &=
        is_sound_scale(brick.scales + TurboScale::kWords * i, brick.values.type, brick.error_mode);
  return is_sound;
}

}  // namespace cubelet::turbo
