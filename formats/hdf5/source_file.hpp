// An HDF5 file, open for reading.
#pragma once

#include "formats/container.hpp"
#include "formats/hdf5/library/dataset.hpp"
#include "formats/hdf5/tree/tree.hpp"
#include "formats/io/seal.hpp"

namespace cubelet::h5 {

// The place of the entry that stands for the object.
inline std::optional<size_t> index_among(const Entries& entries, const Object& object) {
  const auto found = std::ranges::lower_bound(entries, object.index, {}, &Entry::key);
  if (found == entries.end() || (*found)->key != object.index) return std::nullopt;
  return found - entries.begin();
}

class SourceFile {
 public:
  // Checks the seal before libhdf5 sees the file. If salvage is on, a broken seal or a cut is
  // noted there, and does not stop it. `file` and `salvage` must outlive this.
  SourceFile(const std::string& path, const File& file, Salvage& salvage, uint64_t memory_bytes);
  SourceFile(const SourceFile&) = delete;
  SourceFile& operator=(const SourceFile&) = delete;
  ~SourceFile();

  [[nodiscard]] Handle open(const Object& object) const;
  [[nodiscard]] Dataset dataset(const Object& object) const;

  [[nodiscard]] const Object& object(size_t index) const { return tree_->objects().at(index); }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] hid_t id() const { return id_; }
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] const Tree& tree() const { return *tree_; }
  [[nodiscard]] const Object* reach(haddr_t address) const { return tree_->reach(address); }
  [[nodiscard]] const Seal& seal() const { return seal_; }
  [[nodiscard]] uint64_t user_block_bytes() const { return user_block_bytes_; }
  // What lies between the end of the HDF5 data and the seal, or the file's end.
  [[nodiscard]] uint64_t trailing_bytes() const { return trailing_bytes_; }
  // The part of those that a user has put there: all but what is left of a seal.
  [[nodiscard]] Extent appendix() const;
  // The most that one chunk, attribute or value may take, since each is read in one piece.
  [[nodiscard]] uint64_t piece_limit() const { return piece_limit_; }
  // Throws Failure if `size_bytes` is above that. `what` is such as "a chunk".
  void admit_piece(const char* what, uint64_t size_bytes) const;
  [[nodiscard]] Salvage& salvage() const { return salvage_; }

 private:
  std::string path_;
  const File& file_;
  Salvage& salvage_;
  uint64_t piece_limit_;
  Seal seal_;
  Handle id_;
  // libhdf5 opens a dataset much faster if it is open already. A chunked one would keep its cache.
  mutable Handle last_dataset_;
  hsize_t user_block_bytes_ = 0;
  uint64_t trailing_bytes_ = 0;
  mutable std::optional<Tree> tree_;
};

}  // namespace cubelet::h5
