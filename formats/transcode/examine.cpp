#include "formats/transcode/examine.hpp"

#include "formats/encoded/encoded_file.hpp"
#include "formats/hdf5/brick_storage.hpp"
#include "formats/hdf5/chunks.hpp"
#include "formats/hdf5_filter/filter_settings.hpp"
#include "formats/io/buffer.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/words.hpp"
#include "formats/transcode/lookahead.hpp"

namespace cubelet::formats {
namespace {

// Nothing if it is damaged.
std::optional<BrickInfo> count_brick(ByteSpan brick, const Slab& region, Survey& found) {
  try {
    const BrickInfo info = inspect_brick(brick);
    found.format_version = std::max(found.format_version, info.format_version);
    for (size_t mode = 0; mode < found.blocks_by_mode.size(); ++mode) {
      found.blocks_by_mode.at(mode) += info.blocks_by_mode[mode];
    }
    return info;
  } catch (const Error& error) {
    found.damage.push_back({region, error.what()});
    return std::nullopt;
  }
}

void count_chunks(const h5::Source& source, const h5::Dataset& bricks, Survey& found) {
  const h5::Chunks chunks(source, bricks);
  const bool by_plugin = bricks.storage.filters.back().values.size() == h5::kMostFilterValues;
  Buffer buffer;
  chunks.for_each_written([&](const Slab& cell) {
    ++found.brick_count;
    const auto bytes = buffer.take(chunks.stored_size(cell.start));
    // Without the plugin, a chunk is written as it is.
    if (chunks.read(cell.start, bytes) == 0) {
      const auto info = count_brick(
          bytes, bricks.element->without_parts(cell.meet(Slab::whole(bricks.shape))), found);
      if (!info || !(info->shapeless || (by_plugin && info->exact))) return;
    }
    found.unshrunk_bytes += bytes.size();
  });
}

Survey survey_of(const EncodedArray& array) {
  Survey found;
  found.stored_bytes = array.stored_bytes;
  found.chunk = array.chunk();
  array.for_each_brick([&](ByteSpan brick, const Slab& region) {
    ++found.brick_count;
    count_brick(brick, region, found);
  });
  return found;
}

}  // namespace

Survey survey(const Input& input, const Entry& entry) {
  if (entry.encoded != nullptr) return survey_of(*entry.encoded);
  Survey found;
  if (input.hdf5() == nullptr) {
    found.stored_bytes = entry.size_bytes();
    return found;
  }
  const h5::Dataset dataset = input.hdf5()->dataset(*entry.object);
  found.stored_bytes = entry.indirect ? 0 : dataset.stored_bytes();
  found.chunk = dataset.storage.chunk;
  for (const h5::Filter& filter : dataset.storage.filters) found.filters.push_back(filter.label());
  if (!entry.compressed) return found;
  found.frame_axis = h5::fold_of(dataset).frame_axis();
  count_chunks(*input.hdf5(), dataset, found);
  return found;
}

SealState seal_state(const Input& input) {
  return input.hdf5() != nullptr ? input.hdf5()->seal().state : SealState::kAbsent;
}

uint64_t body_bytes(const Input& input) {
  return input.hdf5() != nullptr ? input.hdf5()->seal().body_bytes : input.file().size();
}

uint64_t trailing_bytes(const Input& input) {
  return input.hdf5() != nullptr ? input.hdf5()->trailing_bytes() : 0;
}

void refuse_spoilt_seal(const Input& input) {
  const uint64_t size = trailing_bytes(input);
  // A file in which nothing was compressed has only its stamp, or its seal's length, to tell it by.
  const bool was_sealed = std::ranges::any_of(input.entries(), &Entry::compressed) ||
                          has_stamp_at(input.file(), body_bytes(input) - size) ||
                          size == kSmallestSeal || size == kSmallestSeal + kStampBytes ||
                          size == kSmallestSeal + kShortStampBytes;
  if (size == 0 || !was_sealed || seal_state(input) == SealState::kIntact) return;
  throw Failure(
      "its seal is cut, overwritten or added to: {} that are not an intact seal follow "
      "its HDF5 data; restore it from a copy",
      counted(size, "byte"));
}

Outcome verify_file(const Input& input, const Codec& codec, Budget::Share& share,
                    const Observer& observer) {
  refuse_spoilt_seal(input);
  Outcome outcome;
  std::vector<const Entry*> entries;
  for (const Entry& entry : input.entries()) {
    if (!entry.compressed) continue;
    entries.push_back(&entry);
    outcome.datasets.emplace_back(entry).coded = true;
  }
  std::vector<CodecReport> reports(entries.size());
  for_each_dataset(share, entries, observer.progress, [&](size_t i, const Progress& progress) {
    const Entry& entry = *entries[i];
    within(entry.label(), [&] {
      DatasetOutcome& checked = outcome.datasets[i];
      checked.guarantee = input.guarantee(entry);
      const auto decoder = input.bricks(entry, codec);
      checked.brick_bytes = decoder->stored_bytes();
      reports[i] = decoder->decode(Slab::whole(entry.shape),
                                   {nullptr, &checked.damage, /*skip_holes=*/true, progress});
    });
  });
  for (const CodecReport& report : reports) outcome.take(report, observer);
  return outcome;
}

}  // namespace cubelet::formats
