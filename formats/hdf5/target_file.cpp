#include "formats/hdf5/target_file.hpp"

#include <algorithm>
#include <array>

#include "formats/hdf5/library/file_access.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kSettings = "copy the creation settings";
constexpr const char* kWrite = "write the output";
constexpr unsigned kInOrder = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;

// Lists that libhdf5 hands out hold addresses in the old file, so settings are copied one by one.
void copy_attribute_settings(hid_t from, hid_t to) {
  unsigned order = 0;
  unsigned max_compact = 0;
  unsigned min_dense = 0;
  check(H5Pget_attr_creation_order(from, &order), kSettings);
  check(H5Pset_attr_creation_order(to, order), kSettings);
  check(H5Pget_attr_phase_change(from, &max_compact, &min_dense), kSettings);
  check(H5Pset_attr_phase_change(to, max_compact, min_dense), kSettings);
}

void copy_group_settings(hid_t group, hid_t to) {
  const Handle from(H5Gget_create_plist(group), kSettings);
  unsigned order = 0;
  check(H5Pget_link_creation_order(from, &order), kSettings);
  check(H5Pset_link_creation_order(to, order), kSettings);
  copy_attribute_settings(from, to);
}

void copy_fill_settings(const Dataset& from, hid_t to) {
  const H5D_fill_value_t state = from.fill_state();
  H5D_fill_time_t time = H5D_FILL_TIME_IFSET;
  check(H5Pget_fill_time(from.creation, &time), kSettings);
  check(H5Pset_fill_time(to, time), kSettings);
  if (state == H5D_FILL_VALUE_DEFAULT) return;
  std::array<std::byte, kLargestNumberBytes> value{};
  const bool defined = state == H5D_FILL_VALUE_USER_DEFINED;
  if (defined) check(H5Pget_fill_value(from.creation, from.type, value.data()), kSettings);
  check(H5Pset_fill_value(to, from.type, defined ? value.data() : nullptr), kSettings);
}

// Without times, the same input gives the same bytes.
Handle timeless(Handle list) {
  check(H5Pset_obj_track_times(list, false), kSettings);
  return list;
}

// The setting under which libhdf5 writes this file's version of the superblock.
H5F_libver_t oldest_format_of(hid_t file) {
  H5F_info2_t info{};
  check(H5Fget_info2(file, &info), kSettings);
  if (info.super.version < 2) return H5F_LIBVER_EARLIEST;
  return info.super.version == 2 ? H5F_LIBVER_V18 : H5F_LIBVER_V110;
}

}  // namespace

TargetFile::TargetFile(PendingFile& output, const SourceFile* model, bool is_ordered)
    : output_(output), model_(model), is_ordered_(is_ordered), pages_(output.file(), UINT64_MAX) {
  const Lock lock;
  static const Handle access = file_access_list();  // each file sets all that it changes in this
  const Handle creation =
      timeless(model != nullptr ? Handle(H5Fget_create_plist(model->id()), kSettings)
                                : new_list(H5P_FILE_CREATE));
  if (model != nullptr) {
    oldest_format_ = oldest_format_of(model->id());
    const Object& root = model->tree().objects().front();
    model->salvage().attempt("the settings of " + root.label(),
                             [&] { copy_group_settings(model->open(root), creation); });
  }
  if (is_ordered) {
    oldest_format_ = H5F_LIBVER_V18;
    check(H5Pset_link_creation_order(creation, kInOrder), kSettings);
    check(H5Pset_attr_creation_order(creation, kInOrder), kSettings);
  }
  check(H5Pset_libver_bounds(access, oldest_format_, H5F_LIBVER_LATEST), kSettings);
  // Space is then handed out byte for byte: none is wasted, and a brick lands at the end.
  check(H5Pset_meta_block_size(access, 0), kSettings);
  check(H5Pset_small_data_block_size(access, 0), kSettings);
  id_ = Handle(H5Fcreate(output.temporary_path().c_str(), H5F_ACC_TRUNC, creation, access), kWrite);
  claim_descriptor(id_);
}

void TargetFile::match_header_version(hid_t model) {
  if (oldest_format_ != H5F_LIBVER_EARLIEST) return;
  H5O_info_t info{};
  check(H5Oget_info2(model, &info, H5O_INFO_HDR), kSettings);
  check(H5Fset_libver_bounds(id_, info.hdr.version > 1 ? H5F_LIBVER_V18 : H5F_LIBVER_EARLIEST,
                             H5F_LIBVER_LATEST),
        kSettings);
}

Handle TargetFile::create_group(hid_t model) {
  const Handle creation = timeless(new_list(H5P_GROUP_CREATE));
  copy_group_settings(model, creation);
  match_header_version(model);
  return {H5Gcreate_anon(id_, creation, H5P_DEFAULT), "create the group"};
}

Dataset TargetFile::create_dataset(hid_t type, hid_t space, const DatasetStorage& storage,
                                   const Dataset* model, const void* fill_value) {
  const Handle creation = timeless(new_list(H5P_DATASET_CREATE));
  check(H5Pset_layout(creation, storage.layout), kSettings);
  if (storage.layout == H5D_CHUNKED) {
    const auto chunk = sizes_of(storage.chunk);
    const int rank = check(H5Sget_simple_extent_ndims(space), kSettings);  // without complex parts
    check(H5Pset_chunk(creation, rank, chunk.data()), "set the chunk");
    set_pipeline(creation, storage.filters);
  }
  check(H5Pset_alloc_time(creation, storage.allocation), kSettings);
  if (is_ordered_) check(H5Pset_attr_creation_order(creation, kInOrder), kSettings);
  if (fill_value != nullptr) check(H5Pset_fill_value(creation, type, fill_value), kSettings);
  if (model != nullptr) {
    copy_attribute_settings(model->creation, creation);
    copy_fill_settings(*model, creation);
    match_header_version(model->id);
  }
  return Dataset::of_numbers(
      {H5Dcreate_anon(id_, type, space, creation, H5P_DEFAULT), "create the dataset"});
}

Dataset TargetFile::create_twin(hid_t type, const Dataset& model, const Pipeline& filters,
                                const void* fill_value) {
  const Handle creation = timeless({H5Pcopy(model.creation), kSettings});
  if (!model.storage.filters.empty()) set_pipeline(creation, filters);
  if (fill_value != nullptr) check(H5Pset_fill_value(creation, model.type, fill_value), kSettings);
  match_header_version(model.id);
  return Dataset(
      {H5Dcreate_anon(id_, type, model.space, creation, H5P_DEFAULT), "create the dataset"});
}

void TargetFile::link(hid_t object, const std::string& path) {
  const Handle creation = new_list(H5P_LINK_CREATE);
  check(H5Pset_create_intermediate_group(creation, 1), kSettings);
  check(H5Olink(object, id_, path.c_str(), creation, H5P_DEFAULT), "name the dataset");
}

uint64_t TargetFile::end_of_space() const {
  haddr_t end = 0;
  check(H5Fget_eoa(id_, &end), kWrite);
  return end;
}

// Both ends are compared, so a brick's checksum is among the bytes.
bool TargetFile::holds_at(uint64_t offset, std::span<const std::byte> bytes) {
  if (offset > file().size() || bytes.size() > file().size() - offset) return false;
  std::array<std::byte, 64> buffer{};
  const auto found = std::span(buffer).first(std::min(buffer.size(), bytes.size()));
  return std::ranges::all_of(std::array{size_t{0}, bytes.size() - found.size()}, [&](size_t at) {
    file().read(offset + at, found);
    return std::ranges::equal(found, bytes.subspan(at, found.size()));
  });
}

// Pages are got in long runs and well ahead, which a small file is spared.
void TargetFile::expect_chunks(uint64_t size) {
  constexpr uint64_t kRunBytes = 8 * LargePages::kPageBytes;
  const uint64_t first = end_of_chunks_;
  if (first + size < kRunBytes) return;
  pages_.cover(first, ((first + size) / kRunBytes + 2) * kRunBytes - first);
}

void TargetFile::put_chunk(const Dataset& dataset, const Dims& corner,
                           std::span<const std::byte> bytes, uint32_t skipped_filters) {
  {
    const Lock lock;
    const auto place = sizes_of(corner);
    const uint64_t end = end_of_space();
    end_of_chunks_ = end + bytes.size();
    check(H5Dwrite_chunk(dataset.id, H5P_DEFAULT, skipped_filters, place.data(), bytes.size(),
                         bytes.data()),
          kWrite);
    const auto found_at = [&](uint64_t offset) {
      if (!holds_at(offset, bytes)) return false;
      bricks_.push_back({offset, bytes.size()});
      return true;
    };
    // Asking libhdf5 walks the whole index, and its versions differ on whether the user block
    // counts. A brick that is not found stays under the seal.
    haddr_t address = HADDR_UNDEF;
    hsize_t size = 0;
    if (dataset.compressed() && skipped_filters == 0 && !found_at(end) &&
        H5Dget_chunk_info_by_coord(dataset.id, place.data(), nullptr, &address, &size) >= 0 &&
        !found_at(address) && model_ != nullptr) {
      found_at(address + model_->user_block_bytes());
    }
  }
  file().note_written(bytes.size());
}

void TargetFile::drop_chunks(const Dataset& dataset) {
  const Lock lock;
  if (dataset.stored_bytes() == 0) return;
  check(H5Dset_extent(dataset.id, sizes_of(Dims(dataset.shape.size())).data()), kWrite);
  check(H5Dset_extent(dataset.id, sizes_of(dataset.shape).data()), kWrite);
}

void TargetFile::close() {
  const Lock lock;
  // With an object still open, closing would be put off and its errors lost.
  if (H5Fget_obj_count(id_, H5F_OBJ_ALL & ~H5F_OBJ_FILE) != 0) {
    throw WriteFailure("an object in it is still open");
  }
  output_.unused_bytes = check(H5Fget_freespace(id_), kWrite);
  // The file has grown without libhdf5's knowing. After a flush, it takes this for the size.
  if (pages_.is_in_use()) {
    check(H5Fflush(id_, H5F_SCOPE_LOCAL), kWrite);
    file().truncate(end_of_space());
  }
  id_.close();
}

void TargetFile::finish(const File& appendix) {
  close();
  file().append_from(appendix, 0, appendix.size());
  append_seal(file(), std::move(bricks_), output_.stamp());
}

void TargetFile::finish(bool sealed, Extent appendix) {
  close();
  if (model_ != nullptr) {
    file().copy_from(model_->file(), model_->user_block_bytes());
    file().append_from(model_->file(), appendix.offset, appendix.size);
  }
  if (sealed) append_seal(file(), std::move(bricks_), output_.stamp());
}

}  // namespace cubelet::h5
