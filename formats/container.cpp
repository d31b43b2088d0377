#include "formats/container.hpp"

#include "base/buffer.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {

void Container::require_unchanged() const {
  const FileState now = state_of(file());
  if (now.size != state().size || now.modified != state().modified)
    throw Failure("{}", kChangedWhileRead);
}

Declared Container::declared(const Entry& entry) const {
  const std::unique_ptr<AttributeSet> own = attributes(entry);
  if (!own) return {};
  if (!conventions_) {
    Conventions all;
    note_attributes(all);
    conventions_ = std::move(all);
  }
  std::vector<std::string> paths = entry.aliases;
  paths.insert(paths.begin(), entry.name);
  Declared found = conventions_->declared(paths, *entry.element, *own);
  found.earlier_loss = earlier_loss(entry);
  found.loss_unreadable = !found.earlier_loss && own->has(kLossName);
  amend(entry, found);
  return found;
}

std::optional<Guarantee> Container::guarantee(const Entry& entry) const {
  const std::optional<Record> found = record(entry);
  return found ? std::optional(found->guarantee) : std::nullopt;
}

MissingValues Container::missing_values(const Entry& entry, const std::vector<Real>& more) const {
  MissingValues missing;
  if (const std::optional<Record> found = record(entry)) {
    missing = found->missing;
  } else {
    const Declared said = declared(entry);
    missing = {said.fills, said.valid};
  }
  for (const Real fill : more) add_fill(missing.fills, *entry.element, fill);
  return missing;
}

std::unique_ptr<BrickArray> Container::bricks(const Entry& entry, const Codec& codec) const {
  return std::unique_ptr<BrickArray>(&dynamic_cast<BrickArray&>(*reader(entry, codec).release()));
}

void Container::write_compressed(PendingFile&, const Compressing&, const Observer&) const {
  throw Failure("{}", kEncodedAlready);
}

void Container::write_restored(PendingFile&, const Restoring&, const Observer&) const {
  throw Failure("{}", kNotCompressed);
}

std::vector<std::byte> read_values(ArrayReader& reader, Element element, const Slab& slab) {
  std::vector<std::byte> values(product(slab.count, element.size()));
  reader.read(slab, Strided::dense(values.data(), slab.count, element.size()));
  return values;
}

void copy_array(ArrayReader& reader, Element element, const Slab& region, ArrayWriter& writer) {
  constexpr uint64_t kTileValues = uint64_t{1} << 22;
  if (region.empty()) return;
  const Dims unit = product(writer.chunk()) > 1 ? writer.chunk() : reader.chunk();
  Buffer buffer;
  for_each_cell(region, tile_shape(region.count, unit, kTileValues), [&](const Slab& cell) {
    const Slab part = cell.meet(region);
    const auto bytes = buffer.take(product(part.count, element.size()));
    const Strided values = Strided::dense(bytes.data(), part.count, element.size());
    reader.read(part, values);
    writer.write(part.relative_to(region.start), values);
  });
}

}  // namespace cubelet
