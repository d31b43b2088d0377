// libtiff's codecs, for one strip at a time. It sees no user's directory, only one that is made
// here.
#pragma once

#include <memory>

#include "base/bytes.hpp"
#include "base/element.hpp"

namespace cubelet::tiff {

// A tile is coded as a strip of its own width is.
struct StripFormat {
  Element element;  // in the file's byte order
  uint64_t row_count = 0;
  uint64_t width = 0;
  uint64_t sample_count = 1;
  uint64_t compression = 1;
  uint64_t predictor = 1;
};

// True for no compression, and for the lossless ones that libtiff can both read and write here.
bool can_repack(uint64_t compression, uint64_t predictor, Element element);

struct TiffInMemory;

// These are for one thread. Values are whole rows, in native byte order. Both throw Failure.
class StripDecoder {
 public:
  explicit StripDecoder(const StripFormat& format);
  ~StripDecoder();

  void decode(std::span<std::byte> packed, std::span<std::byte> values);

 private:
  std::unique_ptr<TiffInMemory> tiff_;
};

class StripEncoder {
 public:
  // If it `tries_hard`, it takes more time for fewer bytes, where the compression has levels.
  StripEncoder(const StripFormat& format, bool tries_hard);
  ~StripEncoder();

  // It may change the values. The result lasts until the next call.
  ByteSpan encode(std::span<std::byte> values);

 private:
  StripFormat format_;
  bool tries_hard_;
  std::unique_ptr<TiffInMemory> tiff_;
  uint32_t next_strip_ = 0;
};

}  // namespace cubelet::tiff
