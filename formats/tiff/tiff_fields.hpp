// The entries of a TIFF file's directories, in either byte order and either width.
#pragma once

#include "formats/anatomy/header_reader.hpp"
#include "formats/anatomy/placement.hpp"

namespace cubelet::tiff {

enum Tag : uint64_t {
  kSubfileType = 254,
  kWidth = 256,
  kHeight = 257,
  kBitsPerSample = 258,
  kCompression = 259,
  kPhotometric = 262,
  kFillOrder = 266,
  kDescription = 270,
  kStripOffsets = 273,
  kSamplesPerPixel = 277,
  kRowsPerStrip = 278,
  kStripSizes = 279,
  kMinSampleValue = 280,
  kMaxSampleValue = 281,
  kPlanarConfiguration = 284,
  kPredictor = 317,
  kTileWidth = 322,
  kTileHeight = 323,
  kTileOffsets = 324,
  kTileSizes = 325,
  kSubDirectories = 330,
  kSampleFormat = 339,
  kSMinSampleValue = 340,
  kSMaxSampleValue = 341,
  kImageDepth = 32997,
  kMetaMorphPlanes = 33629,
  kGdalNodata = 42113,
};

bool has_tiff_mark(std::string_view head);

struct TagField {
  uint64_t entry = 0;  // where it lies in its directory
  uint64_t tag = 0;
  uint64_t type = 0;
  uint64_t count = 0;
  Extent values{};  // within the entry, if they fit
};

class TagReader : public HeaderReader {
 public:
  // Throws Failure unless the file has the mark.
  explicit TagReader(const File& file);

  // Of offsets and counts: 8 in BigTIFF, and else 4.
  [[nodiscard]] size_t word_bytes() const { return word_bytes_; }
  [[nodiscard]] size_t entry_bytes() const { return 4 + 2 * word_bytes_; }
  // Its values may lie outside the file.
  TagField field_at(uint64_t entry);
  // Throws Failure unless they are whole numbers, in the file.
  Dims numbers(const TagField& field);
  // Gives a field as many other numbers. If its type is too narrow, they go to the file's end.
  void replace_numbers(File& file, const TagField& field, const Dims& numbers) const;

 private:
  size_t word_bytes_;
};

// The first even offset after the file's end.
inline uint64_t next_word_of(const File& file) { return (file.size() + 1) / 2 * 2; }

}  // namespace cubelet::tiff
