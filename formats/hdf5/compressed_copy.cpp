#include "formats/hdf5/brick_dataset.hpp"
#include "formats/hdf5/copies.hpp"

#include "formats/hdf5/record.hpp"
#include "formats/hdf5/tree/tree_copy.hpp"
#include "formats/hdf5/values/brick_storage.hpp"
#include "formats/hdf5/values/writers.hpp"

namespace cubelet::h5 {
namespace {

DatasetRecord former_storage(const Dataset& original) {
  if (original.compressed())
    return {{}, read_record(original.id).value_or(DatasetRecord{}).storage};
  if (original.indirect()) return {};
  return {{}, original.storage, original.storage.filters.empty() ? 0 : original.stored_bytes()};
}

}  // namespace

void write_compressed_tree(const SourceFile& source, PendingFile& output, const Compressing& job,
                           const Observer& observer) {
  if (job.entries.empty()) {
    output.file().copy_from(source.file(), source.seal().body_bytes);
    return append_seal(output.file(), source.seal().runs, output.stamp());
  }
  TargetFile target(output, &source);
  const auto replace = [&](const Object& object, Translation& translation, const Adopter& adopt) {
    const std::optional<size_t> index = index_among(job.entries, object);
    std::optional<BrickDataset> store;
    const auto make_store = [&](const BrickChunk& chunk) -> BrickStore& {
      const Lock lock;
      const Dataset original = source.dataset(object);
      Dataset bricks = target.create_dataset(translation.type_for(original.type), original.space,
                                             storage_for(job, chunk, *original.element), &original);
      adopt(bricks);
      return store.emplace(target, std::move(bricks), former_storage(original));
    };
    if (index && job.encode(*index, make_store)) return true;
    if (store) store->forget_bricks();
    return false;
  };
  copy_tree(source, target, replace, observer);
  target.finish(/*sealed=*/true, source.appendix());
}

void write_compressed_arrays(const Container& input, PendingFile& output, const Compressing& job) {
  TargetFile target(output, nullptr);
  size_t next = 0;
  for (const Entry& entry : input.entries()) {
    const auto create = [&](const DatasetStorage& storage) {
      Dataset dataset =
          target.create_dataset(type_of(*entry.element),
                                space_of(entry.own_shape(), entry.own_shape()), storage, nullptr);
      target.link(dataset.id, entry.name);
      return dataset;
    };
    if (next < job.entries.size() && job.entries[next] == &entry) {
      std::optional<BrickDataset> store;
      job.encode(next++, [&](const BrickChunk& chunk) -> BrickStore& {
        return store.emplace(target, create(storage_for(job, chunk, *entry.element)),
                             DatasetRecord{});
      });
      store.value().id().close();
      continue;
    }
    Dataset plain = create({});
    const Slab all = Slab::whole(entry.shape);  // of one value, or of none
    auto values = read_values(*input.reader(entry, Codec::on_this_thread()), *entry.element, all);
    fill_dataset(target, plain, /*leave_holes=*/false, [&](ArrayWriter& writer) {
      writer.write(all, Strided::dense(values.data(), all.count, entry.element->size()));
    });
    plain.id.close();
  }
  target.finish(/*sealed=*/true);
}

}  // namespace cubelet::h5
