// A TIFF file's directories, and all in them that points at other bytes.
#pragma once

#include <map>

#include "formats/tiff/tiff_fields.hpp"

namespace cubelet::tiff {

class TiffStructure {
 public:
  explicit TiffStructure(const TagReader& file);

  // `directory` includes its link to the next. The sizes of packed cells are no part of the digest.
  void add(TagReader& file, Extent directory, const std::map<uint64_t, TagField>& fields,
           bool is_packed);

  // The header, the directories and the tags' values. They may overlap.
  [[nodiscard]] const std::vector<Extent>& extents() const { return extents_; }
  // Of what the tags say, wherever they lie.
  [[nodiscard]] uint64_t digest() const { return digest_; }

  // Moves the bytes that are `used`, which are in order, over the zeros between them. It does
  // nothing if that gains little, or if the file has tags or bytes that may point, or be pointed
  // at, in ways that are not known.
  void close_gaps(File& file, const std::vector<Extent>& used) const;

 private:
  struct Pointers {
    uint64_t offset;
    uint64_t count;
    size_t size_bytes;
  };

  void add_extent(Extent extent);
  uint64_t hash_of_values(TagReader& file, Extent values);

  bool big_endian_;
  std::vector<Extent> extents_;
  std::vector<Pointers> pointers_;
  bool has_unknown_tags_ = false;
  uint64_t digest_ = 0;
  uint64_t unhashed_bytes_;  // as many as sound tags could still have
  std::map<std::pair<uint64_t, uint64_t>, uint64_t>
      hashes_;  // of long values, which pages may share
};

}  // namespace cubelet::tiff
