#include "formats/hdf5/source_file.hpp"

#include "formats/hdf5/library/file_access.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr uint64_t kLeastPieceLimit = uint64_t{512} << 20;

// The switch that h5clear uses to open a file that is shorter than its header says.
bool allow_cut(hid_t access) {
  hbool_t skip = true;
  return H5Pexist(access, "skip_eof_check") > 0 && H5Pset(access, "skip_eof_check", &skip) >= 0;
}

}  // namespace

SourceFile::SourceFile(const std::string& path, const File& file, Salvage& salvage,
                       uint64_t memory_bytes)
    : path_(path),
      file_(file),
      salvage_(salvage),
      piece_limit_(std::max(memory_bytes, kLeastPieceLimit)),
      seal_(check_seal(file)) {
  if (seal_.state == SealState::kBroken) {
    if (!salvage.enabled()) {
      throw Failure(
          "is damaged outside its compressed values: its seal is broken; restore it from a copy, "
          "or try decompress --salvage");
    }
    salvage.note("its seal is broken: structure, attributes or copied values are damaged");
  }
  Watch::allow_for(file.size(), /*damaged=*/seal_.state == SealState::kBroken);
  lock_against_writers(file);
  const Lock lock;
  static const Handle usual_access = file_access_list();  // a new one costs 2% of a small file
  const Handle access = salvage.enabled() ? file_access_list() : usual_access.share();
  const Watch watch;
  hid_t id = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access);
  if (id < 0 && salvage.enabled() && allow_cut(access)) {
    id = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access);
    salvage.note("it is cut short: copied values that lay past its end read as zeros");
  }
  id_ = Handle(id, "open it as HDF5");
  // Values are read through one descriptor, at offsets that the other gives.
  if (!file.is_same_as(claim_descriptor(id_)))
    throw Failure("was replaced while it was being opened");
  const Handle creation(H5Fget_create_plist(id_), "read its header");
  check(H5Pget_userblock(creation, &user_block_bytes_), "read its header");
  haddr_t end = 0;
  check(H5Fget_eoa(id_, &end), "read its header");
  trailing_bytes_ = seal_.body_bytes - std::min<uint64_t>(end, seal_.body_bytes);
  tree_.emplace(id_, salvage);
}

SourceFile::~SourceFile() {
  const Lock lock;
  last_dataset_ = {};
  id_ = {};
}

Extent SourceFile::appendix() const {
  const uint64_t end = seal_.body_bytes;
  uint64_t first = seal_.state == SealState::kBroken ? end : end - trailing_bytes_;
  if (seal_.state == SealState::kAbsent && has_stamp_at(file_, first)) {
    first = end_of_seal_at(file_, first);
  }
  return {first, end - first};
}

void SourceFile::admit_piece(const char* what, uint64_t size_bytes) const {
  if (size_bytes <= piece_limit_) return;
  throw Failure("{} is read in one piece, and takes more than the limit of {} MiB; raise --memory",
                what, piece_limit_ >> 20);
}

Handle SourceFile::open(const Object& object) const {
  const Watch watch;
  return {H5Oopen_by_addr(id_, object.address), "open it"};
}

Dataset SourceFile::dataset(const Object& object) const {
  const Lock lock;
  Dataset dataset = Dataset::of_numbers(open(object));
  if (dataset.storage.layout == H5D_CONTIGUOUS) last_dataset_ = dataset.id.share();
  return dataset;
}

}  // namespace cubelet::h5
