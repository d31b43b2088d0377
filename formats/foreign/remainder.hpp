// A skeleton as a compressed file stores it. docs/other-formats.md gives the bytes.
#pragma once

#include "formats/container.hpp"
#include "formats/foreign/skeleton.hpp"

namespace cubelet {

// To an empty file.
void write_remainder(const Skeleton& skeleton, File& to);

class StoredSkeleton final : public Skeleton {
 public:
  // Throws Failure if it is damaged. The arrays have only their names and placements.
  explicit StoredSkeleton(Remainder remainder);

  void for_each_piece(const VisitBytes& visit) const override;
  void for_each_odd_word(const VisitWord& visit) const override;

 private:
  // The next block of a kind, from `place` on, which moves past it. Empty if there is none.
  Bytes next_block(uint64_t& place, uint64_t kind) const;

  ReadBytes read_;
  uint64_t size_bytes_;
};

// Null unless the file was made from one of another format. It must outlive the result.
std::unique_ptr<Skeleton> stored_skeleton_of(const Container& archive);

}  // namespace cubelet
