#include "formats/hdf5/values/virtual_reader.hpp"

#include <list>
#include <map>

#include "formats/hdf5/library/file_access.hpp"
#include "formats/hdf5/values/staging.hpp"
#include "formats/hdf5/values/virtual_mappings.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/file_link.hpp"
#include "formats/io/file_state.hpp"
#include "formats/io/watch.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kReadValues = "read the values";
constexpr int kMostNested = 8;
constexpr size_t kMostOpen = 4;
constexpr uint64_t kMostCachedBytes = uint64_t{64} << 20;

// Every call needs the library's lock.
class VirtualDataset {
 public:
  VirtualDataset(std::string path, const Dataset& dataset, int depth)
      : path_(std::move(path)), dataset_(dataset), depth_(depth), mappings_(mappings_in(dataset)) {
    if (depth > kMostNested) throw Failure("virtual datasets are nested too deep, or in a circle");
    // libhdf5 has set the shape by the sources that it could open.
    for (const Mapping& mapping : mappings_) {
      if (!mapping.is_unlimited && !mapping.is_past_end) continue;
      within(place_of(mapping), [&] {
        if (mapping.is_unlimited) {
          fit(mapping, dataset_, open(mapping).dataset);
        } else if (exists(mapping)) {
          throw Failure("it could not be read when the virtual dataset was opened");
        }
      });
    }
  }

  void read(hid_t selection, hid_t type, hid_t memory, void* values) {
    if (dataset_.fill_state() == H5D_FILL_VALUE_USER_DEFINED) {
      std::vector<std::byte> fill(H5Tget_size(type));
      check(H5Pget_fill_value(dataset_.creation, type, fill.data()), kReadValues);
      check(H5Dfill(fill.data(), type, values, type, memory), kReadValues);
    }
    const Slab wanted = bounds_of(selection);
    for (const Mapping& mapping : mappings_) {
      if (mapping.bounds.meet(wanted).empty()) continue;
      within(place_of(mapping), [&] {
        Opened& source = open(mapping);
        const FittedMapping fitted = fit(mapping, dataset_, source.dataset);
        const Handle from = project(fitted.target, fitted.source, selection);
        if (H5Sget_select_npoints(from) == 0) return;
        const Handle to = project(selection, memory, fitted.target);
        if (source.nested) return source.nested->read(from, type, to, values);
        check(H5Dread(source.dataset.id, type, to, from, H5P_DEFAULT, values), kReadValues);
      });
    }
  }

 private:
  struct OpenFile {
    std::unique_ptr<File> locked;  // or null for the virtual dataset's own file
    Handle id;
    std::string path;
  };
  struct Opened {
    std::pair<std::string, std::string> names;
    OpenFile file;
    Dataset dataset;
    uint64_t cached_bytes = 0;
    std::unique_ptr<VirtualDataset> nested{};
  };

  static std::string place_of(const Mapping& mapping) {
    return fmt::format("its values lie in {} of {}", mapping.dataset,
                       mapping.file == "." ? "the same file" : mapping.file);
  }

  [[nodiscard]] std::vector<std::string> paths_of(const Mapping& mapping) const {
    if (mapping.file == ".") return {path_};
    return FileLink{FileLink::Kind::kExternal, mapping.file}.targets_from(path_);
  }

  OpenFile open_file(const Mapping& mapping) {
    if (mapping.file == ".") return {nullptr, {H5Iget_file_id(dataset_.id), "open it"}, path_};
    const std::vector<std::string> paths = paths_of(mapping);
    if (paths.empty()) throw Failure("it cannot be read: {}", system_message(ENOENT));
    auto file = std::make_unique<File>(paths[0]);
    lock_against_writers(*file);
    if (!states_.try_emplace(paths[0], state_of(*file)).first->second.still_holds_at(paths[0])) {
      throw Failure("it {}", kChangedWhileRead);
    }
    const Watch watch;
    Handle id(H5Fopen(paths[0].c_str(), H5F_ACC_RDONLY, access_), "open it as HDF5");
    claim_descriptor(id);
    return {std::move(file), std::move(id), paths[0]};
  }

  bool exists(const Mapping& mapping) {
    if (paths_of(mapping).empty()) return false;
    const OpenFile file = open_file(mapping);
    return H5Oexists_by_name(file.id, mapping.dataset.c_str(), H5P_DEFAULT) > 0;
  }

  Opened& open(const Mapping& mapping) {
    const std::pair names(mapping.file, mapping.dataset);
    if (const auto found = std::ranges::find(recent_, names, &Opened::names);
        found != recent_.end()) {
      recent_.splice(recent_.end(), recent_, found);
      return recent_.back();
    }
    while (recent_.size() >= kMostOpen || (!recent_.empty() && cached_bytes_ > kMostCachedBytes)) {
      cached_bytes_ -= recent_.front().cached_bytes;
      recent_.pop_front();
    }
    OpenFile file = open_file(mapping);
    const Watch watch;
    Dataset dataset({H5Dopen2(file.id, mapping.dataset.c_str(), H5P_DEFAULT), "open it"});
    Opened fresh{names, std::move(file), std::move(dataset)};
    if (fresh.dataset.storage.layout == H5D_CHUNKED) {
      fresh.cached_bytes = product(fresh.dataset.shape, H5Tget_size(fresh.dataset.type));
    }
    cached_bytes_ += fresh.cached_bytes;
    Opened& opened = recent_.emplace_back(std::move(fresh));
    if (opened.dataset.storage.layout != H5D_VIRTUAL) return opened;
    try {
      opened.nested =
          std::make_unique<VirtualDataset>(opened.file.path, opened.dataset, depth_ + 1);
    } catch (...) {
      recent_.pop_back();
      throw;
    }
    return opened;
  }

  std::string path_;
  const Dataset& dataset_;
  int depth_;
  std::vector<Mapping> mappings_;
  Handle access_ = file_access_list();
  std::map<std::string, FileState> states_;  // of the sources, as they were first seen
  std::list<Opened> recent_;                 // the oldest first
  uint64_t cached_bytes_ = 0;                // the most that libhdf5 may hold of those
};

class VirtualReader final : public ArrayReader {
 public:
  VirtualReader(const SourceFile& source, Dataset dataset) : dataset_(std::move(dataset)) {
    values_.emplace(source.path(), dataset_, 0);
  }
  ~VirtualReader() override {
    const Lock lock;
    values_.reset();
  }

  [[nodiscard]] Dims chunk() const override { return chunk_of(dataset_); }

  void read(const Slab& slab, const Strided& values) override {
    read_staged(dataset_, slab, values, [&](const Slab& part, void* stage) {
      const auto [in_file, in_memory] = dataset_.select(part);
      values_->read(in_file, dataset_.type, in_memory, stage);
    });
  }

 private:
  Dataset dataset_;
  std::optional<VirtualDataset> values_;
};

}  // namespace

std::unique_ptr<ArrayReader> virtual_reader(const SourceFile& source, Dataset dataset) {
  return std::make_unique<VirtualReader>(source, std::move(dataset));
}

}  // namespace cubelet::h5
