// An HDF5 file, open for reading.
#pragma once

#include "formats/hdf5/dataset.hpp"
#include "formats/hdf5/tree.hpp"
#include "formats/seal.hpp"

namespace cubelet::formats::h5 {

// Looks for the signature wherever a user block may put it.
bool has_signature(const File& file);

// The settings that cubelet opens and creates files with.
Handle file_access_list();

class Source {
 public:
  // Checks the seal before libhdf5 sees the file. With `salvage`, a broken seal or a cut does not
  // stop it, and `doubts` says what is wrong. `file` must outlive this.
  Source(const std::string& path, const File& file, bool salvage);

  [[nodiscard]] Handle open(const Object& object) const;
  [[nodiscard]] Dataset dataset(const Object& object) const { return Dataset(open(object)); }
  // Where a file that this one names is found: beside it, or else from the working folder.
  [[nodiscard]] std::string locate(const std::string& name) const;

  [[nodiscard]] hid_t id() const { return id_; }
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] const Tree& tree() const { return tree_; }
  [[nodiscard]] const Seal& seal() const { return seal_; }
  [[nodiscard]] uint64_t user_block_bytes() const { return user_block_bytes_; }
  [[nodiscard]] const std::vector<std::string>& doubts() const { return doubts_; }

 private:
  std::string folder_;
  const File& file_;
  Seal seal_;
  Handle id_;
  hsize_t user_block_bytes_ = 0;
  Tree tree_;
  std::vector<std::string> doubts_;
};

}  // namespace cubelet::formats::h5
