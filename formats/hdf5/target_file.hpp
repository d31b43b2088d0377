// An HDF5 file that is being written.
#pragma once

#include "formats/hdf5/source_file.hpp"
#include "formats/io/large_pages.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::h5 {

// New objects have no name, and vanish when they are closed unless a link has been made to them.
class TargetFile {
 public:
  // With a `model`, the file takes its format version, its user block and its root group's
  // settings.
  TargetFile(PendingFile& output, const SourceFile* model) : TargetFile(output, model, false) {}
  // As netCDF-4 wants it: in the format of HDF5 1.8, with links and attributes in their order.
  static TargetFile ordered(PendingFile& output) { return {output, nullptr, true}; }

  Handle create_group(hid_t model);
  // With a `model`, the dataset takes its fill value and its attribute settings. `fill_value` is
  // of `type`, for one without.
  Dataset create_dataset(hid_t type, hid_t space, const DatasetStorage& storage,
                         const Dataset* model, const void* fill_value = nullptr);
  // With all of the model's settings, but for the filters and, if it is given, the fill value.
  Dataset create_twin(hid_t type, const Dataset& model, const Pipeline& filters,
                      const void* fill_value);
  // A file of the oldest format can hold newer objects, and only those take large attributes.
  // This makes what is written next as new as `model`.
  void match_header_version(hid_t model);
  // Makes the groups on the way, too.
  void link(hid_t object, const std::string& path);

  // Safe from many threads. A brick is left out of the seal; any other chunk is not.
  void put_chunk(const Dataset& dataset, const Dims& corner, std::span<const std::byte> bytes,
                 uint32_t skipped_filters = 0);
  // Gets room ready for so many bytes of chunks. That pays on a thread that would else wait for
  // the one that is writing.
  void expect_chunks(uint64_t size);
  // Lets the bricks of a dataset that is then dropped be forgotten.
  [[nodiscard]] size_t brick_count() const { return bricks_.size(); }
  void keep_bricks(size_t count) { bricks_.resize(count); }

  // Frees every chunk that a dataset has so far.
  static void drop_chunks(const Dataset& dataset);

  // Every object must be closed first. The output is then ready to commit. `appendix` is a part of
  // the model's file, to follow the HDF5 data.
  void finish(bool sealed, Extent appendix = {});
  // The same, sealed, with all of a file to follow.
  void finish(const File& appendix);

  [[nodiscard]] hid_t id() const { return id_; }
  // Where libhdf5 will put what it writes next.
  [[nodiscard]] uint64_t end_of_space() const;
  File& file() { return output_.file(); }
  [[nodiscard]] std::string folder() const { return folder_of(output_.path()); }

 private:
  TargetFile(PendingFile& output, const SourceFile* model, bool is_ordered);
  void close();
  bool holds_at(uint64_t offset, std::span<const std::byte> bytes);

  PendingFile& output_;
  const SourceFile* model_;
  bool is_ordered_;
  H5F_libver_t oldest_format_ = H5F_LIBVER_EARLIEST;
  Handle id_;
  std::vector<Extent> bricks_;
  LargePages pages_;
  std::atomic<uint64_t> end_of_chunks_ = 0;  // of those that are written
};

}  // namespace cubelet::h5
