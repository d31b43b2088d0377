// An HDF5 file, open for reading.
#pragma once

#include "formats/hdf5/dataset.hpp"
#include "formats/hdf5/tree.hpp"
#include "formats/io/seal.hpp"

namespace cubelet::formats::h5 {

// Looks for the signature wherever a user block may put it.
bool has_signature(const File& file);

class Source {
 public:
  // Checks the seal before libhdf5 sees the file. If salvage is on, a broken seal or a cut is
  // noted there, and does not stop it. `file` and `salvage` must outlive this.
  Source(const std::string& path, const File& file, Salvage& salvage);

  [[nodiscard]] Handle open(const Object& object) const;
  [[nodiscard]] Dataset dataset(const Object& object) const { return Dataset(open(object)); }
  // Where a file that this one names is found: beside it, or else from the working folder.
  [[nodiscard]] std::string locate(const std::string& name) const;

  [[nodiscard]] hid_t id() const { return id_; }
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] const Tree& tree() const { return tree_; }
  [[nodiscard]] const Seal& seal() const { return seal_; }
  [[nodiscard]] uint64_t user_block_bytes() const { return user_block_bytes_; }
  [[nodiscard]] Salvage& salvage() const { return salvage_; }

 private:
  std::string folder_;
  const File& file_;
  Salvage& salvage_;
  Seal seal_;
  Handle id_;
  hsize_t user_block_bytes_ = 0;
  Tree tree_;
};

}  // namespace cubelet::formats::h5
