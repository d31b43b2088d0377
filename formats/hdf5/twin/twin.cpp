#include "formats/hdf5/twin/twin.hpp"

#include "formats/hdf5/brick_dataset.hpp"
#include "formats/hdf5/library/number_types.hpp"
#include "formats/hdf5/twin/netcdf4_marks.hpp"
#include "formats/hdf5/values/brick_storage.hpp"
#include "formats/hdf5/values/writers.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::h5 {
namespace {

constexpr const char* kRemainderPath = "/cubelet_remainder";

class TwinWriter {
 public:
  TwinWriter(const Container& input, const Anatomy& anatomy, PendingFile& output)
      : input_(input), anatomy_(anatomy), target_(TargetFile::ordered(output)) {}

  void run(const Compressing& job, const File& remainder) {
    write_annotations(Handle(H5Gopen2(target_.id(), "/", H5P_DEFAULT), kWriteTwin),
                      anatomy_.annotations);
    // It comes first, so that a file that is cut short still has it.
    if (!anatomy_.axes) write_dataset_of(remainder);
    size_t next = 0;
    for (const Entry& entry : input_.entries()) {
      within(entry.label(), [&] {
        const bool is_chosen = next < job.entries.size() && job.entries[next] == &entry;
        if (!is_chosen || !compress(entry, job, next++)) copy(entry);
      });
    }
    if (!anatomy_.axes) return target_.finish(/*sealed=*/true);
    write_dimensions(target_, anatomy_);
    target_.finish(remainder);
  }

 private:
  static constexpr const char* kWriteTwin = "write the output";
  static constexpr uint64_t kChunkBytes = 1 << 20;

  [[nodiscard]] bool is_unlimited(const Entry& entry) const {
    const std::vector<size_t>& axes = anatomy_.arrays[entry.key].axes;
    return !axes.empty() && (*anatomy_.axes)[axes[0]].is_unlimited;
  }

  Dataset create(const Entry& entry, const DatasetStorage& storage) {
    const Lock lock;
    const PlacedArray& array = anatomy_.arrays[entry.key];
    Dims limits = entry.own_shape();
    if (is_unlimited(entry)) limits[0] = H5S_UNLIMITED;
    const Handle type =
        array.is_text ? Handle(H5Tcopy(H5T_C_S1), kWriteTwin) : type_of(*entry.element);
    const bool has_fill = array.fill_bits && !array.is_text;
    Dataset dataset = target_.create_dataset(type, space_of(entry.own_shape(), limits), storage,
                                             nullptr, has_fill ? &*array.fill_bits : nullptr);
    target_.link(dataset.id, entry.name);
    write_annotations(dataset.id, array.annotations);
    return dataset;
  }

  bool compress(const Entry& entry, const Compressing& job, size_t index) {
    std::optional<BrickDataset> store;
    const bool is_done = job.encode(index, [&](const BrickChunk& chunk) -> BrickStore& {
      DatasetRecord record;  // of how it is stored if it is restored as HDF5
      if (is_unlimited(entry)) record.storage = {H5D_CHUNKED, chunk_for(entry), {}};
      return store.emplace(target_, create(entry, storage_for(job, chunk, *entry.element)), record);
    });
    if (!store) return false;
    const Lock lock;
    if (!is_done) {
      store->forget_bricks();
      check(H5Ldelete(target_.id(), entry.name.c_str(), H5P_DEFAULT), kWriteTwin);
    }
    store->id().close();
    return is_done;
  }

  [[nodiscard]] Dims chunk_for(const Entry& entry) const {
    const size_t size = anatomy_.arrays[entry.key].placement.element.size();
    return tile_shape(entry.shape, filled_like(entry.shape, 1), kChunkBytes / size);
  }

  // With shuffle and gzip, unless it is too small to gain.
  void copy(const Entry& entry) {
    constexpr uint64_t kLeastPackedBytes = 8192;
    const Placement& placement = anatomy_.arrays[entry.key].placement;
    DatasetStorage storage;
    if (product(entry.shape, placement.element.size()) >= kLeastPackedBytes) {
      storage = deflated_storage(chunk_for(entry), placement.element);
    } else if (is_unlimited(entry)) {
      storage = {H5D_CHUNKED, chunk_for(entry), {}};
    }
    Dataset plain = create(entry, storage);
    if (const auto loss = input_.earlier_loss(entry)) write_loss(plain.id, loss);
    const auto reader = input_.reader(entry, Codec::on_this_thread());
    const Slab all = Slab::whole(entry.shape);
    if (entry.element) {
      fill_dataset(target_, plain, /*leave_holes=*/false,
                   [&](ArrayWriter& writer) { copy_array(*reader, *entry.element, all, writer); });
    } else {
      for_each_cell(all, chunk_for(entry), [&](const Slab& cell) {
        plain.write(cell.meet(all), read_values(*reader, placement.element, cell.meet(all)).data());
      });
    }
    plain.id.close();
  }

  // As bit fields, which no bound applies to.
  void write_dataset_of(const File& remainder) {
    const Slab all = Slab::whole({remainder.size()});
    Dataset bytes =
        target_.create_dataset(H5T_STD_B8LE, space_of(all.count, all.count), {}, nullptr);
    target_.link(bytes.id, kRemainderPath);
    for_each_cell(all, {kChunkBytes}, [&](const Slab& cell) {
      Bytes part(cell.meet(all).size());
      remainder.read(cell.start[0], part);
      bytes.write(cell.meet(all), part.data());
    });
    bytes.id.close();
  }

  const Container& input_;
  const Anatomy& anatomy_;
  TargetFile target_;
};

}  // namespace

void write_twin(const Container& input, const Anatomy& anatomy, const File& remainder,
                PendingFile& output, const Compressing& job) {
  TwinWriter(input, anatomy, output).run(job, remainder);
}

bool is_remainder(const Object& object, const Dataset& dataset) {
  return object.path == kRemainderPath && dataset.shape.size() == 1 && !dataset.indirect() &&
         H5Tequal(dataset.type, H5T_STD_B8LE) > 0;
}

std::optional<Remainder> remainder_in(const SourceFile& source, const Object* dataset) {
  if (dataset == nullptr) {
    const Extent appendix = source.appendix();
    if (appendix.size == 0) return std::nullopt;
    return Remainder{[&source, appendix](uint64_t offset, std::span<std::byte> bytes) {
                       source.file().read(appendix.offset + offset, bytes);
                     },
                     appendix.size};
  }
  return Remainder{[&source, dataset](uint64_t offset, std::span<std::byte> bytes) {
                     const Lock lock;
                     source.dataset(*dataset).read({{offset}, {bytes.size()}}, bytes.data());
                   },
                   source.dataset(*dataset).shape[0]};
}

}  // namespace cubelet::h5
