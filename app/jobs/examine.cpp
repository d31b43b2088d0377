#include "app/jobs/examine.hpp"

#include "app/jobs/lookahead.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/words.hpp"

namespace cubelet::app {

Survey survey_of(const Container& input, const Entry& entry) {
  Survey found{input.footprint(entry)};
  if (!entry.compressed) return found;
  const Codec idle = Codec::on_this_thread();
  const std::unique_ptr<BrickArray> bricks = input.bricks(entry, idle);
  // True if it is a brick that another program had to store exactly.
  const auto count = [&](ByteSpan brick, const Slab& region) {
    try {
      const BrickHeader header = read_brick_header(brick);
      std::ranges::transform(found.blocks_by_mode, count_blocks_by_mode(brick),
                             found.blocks_by_mode.begin(), std::plus());
      found.format_version = std::max({found.format_version, header.format_version, 1});
      return header.shapeless ||
             (bricks->is_by_filter() && header.error_mode == ErrorMode::kLossless);
    } catch (const Error& error) {
      found.damage.push_back({region, error.what()});
      return false;
    }
  };
  bricks->for_each_chunk([&](ByteSpan bytes, const Slab& region, bool is_brick) {
    ++found.brick_count;
    if (!is_brick || count(bytes, region)) found.unshrunk_bytes += bytes.size();
  });
  return found;
}

void refuse_spoilt_seal(const Container& input) {
  const auto [seal, body_bytes, size] = input.ending();
  // A file in which nothing was compressed has only its stamp, or its seal's length, to tell it by.
  const bool was_sealed = std::ranges::any_of(input.entries(), &Entry::compressed) ||
                          has_stamp_at(input.file(), body_bytes - size) || size == kSmallestSeal ||
                          size == kSmallestSeal + kStampBytes ||
                          size == kSmallestSeal + kShortStampBytes;
  if (size == 0 || !was_sealed || seal == SealState::kIntact) return;
  throw Failure(
      "its seal is cut, overwritten or added to: {} that are not an intact seal follow "
      "its HDF5 data; restore it from a copy",
      counted(size, "byte"));
}

FileOutcome verify_file(const Container& input, const Codec& codec, Budget::Share& share,
                        const Observer& observer) {
  refuse_spoilt_seal(input);
  FileOutcome outcome;
  Entries entries;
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

}  // namespace cubelet::app
