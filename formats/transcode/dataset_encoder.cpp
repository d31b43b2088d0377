#include "formats/transcode/dataset_encoder.hpp"

#include "formats/hdf5/brick_storage.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::formats {

DatasetEncoder::DatasetEncoder(const Input& input, const Plan& plan, const Dims& brick,
                               const Codec& codec, const std::optional<std::string>& dispatcher)
    : codec_(codec),
      plan_(plan),
      reader_(input.reader(*plan.entry, codec)),
      chosen_(choose_chunk(codec, *reader_, *plan.entry->element, plan.entry->shape, plan.settings,
                           wishes_of(plan, brick))),
      fold_(h5::fold_of(*plan.entry->element, plan.entry->shape, chosen_.chunk)),
      max_bytes_(most_brick_bytes(input, plan)) {
  const Entry& entry = *plan.entry;
  plan_.settings.fills = fills_with_blank(input, plan, *reader_);
  if (plan.per_axis) plan_.settings.level_of = level_finder(fold_, *plan.per_axis);
  if (dispatcher) elsewhere_ = {*dispatcher, input.origin_of(entry)};
  if (input.hdf5() == nullptr) return;

  const h5::Lock lock;
  const h5::Dataset original = input.hdf5()->dataset(*entry.object);
  blank_bits_ = original.blank_bits();
  record_.had_holes = reader_->has_holes();
  if (entry.compressed) {
    record_.storage = h5::read_record(original.id).value_or(h5::Record{}).storage;
  } else if (!original.indirect()) {
    record_.storage = original.storage;
    if (!original.storage.filters.empty()) record_.stored_bytes = original.stored_bytes();
  }
}

h5::Storage DatasetEncoder::storage() const {
  return h5::brick_storage(chosen_.chunk, *plan_.entry->element);
}

h5::Record DatasetEncoder::record_of(const Settings& settings, const Guarantee& guarantee) const {
  h5::Record record = record_;
  // Lossless settings may leave the missing values out.
  record.fills = (settings.fills.empty() ? plan_.settings : settings).fills;
  std::erase(record.fills, plan_.packed_zero);
  record.valid = settings.valid ? settings.valid : plan_.settings.valid;
  record.guarantee = guarantee;
  return record;
}

std::optional<Checked> DatasetEncoder::encode(const Sink& sink, const Observer& observer) {
  const Entry& entry = *plan_.entry;
  if (chosen_.shortened) {
    observer.warn(fmt::format(
        "{}: its bricks are {}, since with so many axes the middle lengths must divide its own",
        entry.label(), shape_text(entry.element->without_parts(chosen_.chunk.lengths))));
  }
  const auto attempt = [&](ArrayReader& values, const Settings& settings,
                           const Guarantee& expected) {
    sink.begin(record_of(settings, expected));
    return encode_once(values, settings, sink, observer.progress);
  };
  return encode_checked(plan_, *reader_, entry.shape, codec_, chosen_.chunk, attempt, observer);
}

// Gives up as soon as the bricks are too large.
std::optional<CodecReport> DatasetEncoder::encode_once(ArrayReader& values,
                                                       const Settings& settings, const Sink& sink,
                                                       const Progress& progress) const {
  const Dims& chunk = chosen_.chunk.lengths;
  BrickLayout layout = fold_.layout(values.chunk());
  layout.pad_bits = blank_bits_;

  uint64_t encoded_bytes = 0;
  EncodeIo io;
  io.read = [&](const Box& box, std::byte* dense) {
    for (const auto& piece : fold_.pieces(box, dense)) values.read(piece.slab, piece.values);
  };
  io.put_brick = [&](const Box& brick, Bytes&& bytes) {
    encoded_bytes += bytes.size();
    if (encoded_bytes > max_bytes_) throw Error(Fault::kStopped, "the bricks are too large");
    sink.put(fold_.chunk_corner(brick.start), std::move(bytes));
  };
  if (values.has_holes()) {
    io.has_brick = [&](const Box& brick) {
      const Slab cell{fold_.chunk_corner(brick.start), chunk};
      return values.holds_data(cell.meet(Slab::whole(plan_.entry->shape)));
    };
  }
  io.progress = progress;
  std::optional<cluster::RemoteCrew> crew;
  if (elsewhere_) {
    io.crew = &crew.emplace(*elsewhere_, BrickChunk{chunk, fold_.frame_axis()}, layout, values);
  }
  try {
    CodecReport report = codec_.encode_bricks(layout, settings, io);
    if (crew) crew->amend(report);
    return report;
  } catch (const Error& error) {
    if (error.fault() != Fault::kStopped || encoded_bytes <= max_bytes_) throw;
    return std::nullopt;
  }
}

void DatasetEncoder::work_ahead() {
  Kept kept;
  const Sink memory{[&](const h5::Record& record) { kept.attempts.push_back({record}); },
                    [&](const Dims& corner, Bytes&& brick) {
                      kept.attempts.back().bricks.emplace_back(corner, std::move(brick));
                    }};
  kept.result = encode(memory, {[&](const std::string& text) { kept.warnings.push_back(text); }});
  kept_ = std::move(kept);
  reader_.reset();
}

// Attempts that were dropped are written too, since they bear on where libhdf5 puts the rest.
std::optional<Checked> DatasetEncoder::replay(const Sink& sink, const Observer& observer) {
  for (KeptAttempt& attempt : kept_->attempts) {
    sink.begin(attempt.record);
    for (auto& [corner, brick] : attempt.bricks) sink.put(corner, std::move(brick));
  }
  for (const std::string& text : kept_->warnings) observer.warn(text);
  observer.progress(1);
  return std::move(kept_->result);
}

std::optional<Checked> DatasetEncoder::write(h5::Target& target, const h5::Dataset& bricks,
                                             const Observer& observer) {
  const size_t bricks_before = target.brick_count();
  const auto begin = [&](const h5::Record& expected) {
    h5::Target::drop_chunks(bricks);
    target.keep_bricks(bricks_before);
    // Written ahead of the bricks, so that it survives a cut among them.
    h5::write_record(bricks.id, expected);
  };
  const Sink file{
      begin, [&](const Dims& corner, Bytes&& brick) { target.put_chunk(bricks, corner, brick); }};
  std::optional<Checked> checked = kept_ ? replay(file, observer) : encode(file, observer);
  if (checked) {
    h5::write_record(bricks.id, record_of(checked->settings, checked->guarantee));
  } else {
    target.keep_bricks(bricks_before);
  }
  return checked;
}

}  // namespace cubelet::formats
