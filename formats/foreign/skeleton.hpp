// All of a file of another format but its values.
#pragma once

#include "formats/anatomy/anatomy.hpp"
#include "formats/anatomy/placed_values.hpp"

namespace cubelet {

class Skeleton {
 public:
  using VisitBytes = std::function<void(uint64_t offset, ByteSpan bytes)>;

  virtual ~Skeleton() = default;
  // The bytes that hold no value, in order, in pieces of up to a few megabytes.
  virtual void for_each_piece(const VisitBytes& visit) const = 0;
  // The IBM floats that would not be written back as they are.
  virtual void for_each_odd_word(const VisitWord& visit) const = 0;

  std::string format_name;
  uint64_t file_bytes = 0;  // without gzip
  Anatomy anatomy;
  std::optional<std::string> gzip_header;  // if the whole file was under gzip
};

// The skeleton of a file that is at hand. It must outlive this.
class FileSkeleton final : public Skeleton {
 public:
  // Throws Failure if the file is not sound.
  FileSkeleton(const File& file, const ForeignFormat& format);

  void for_each_piece(const VisitBytes& visit) const override;
  void for_each_odd_word(const VisitWord& visit) const override;

 private:
  const File& file_;
};

// How `other` differs, or nothing. If it `is_restored`, what is derived from the values may differ.
std::optional<std::string> skeleton_difference(const Skeleton& original, const Skeleton& other,
                                               bool is_restored);

}  // namespace cubelet
