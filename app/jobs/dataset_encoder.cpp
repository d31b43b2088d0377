#include "app/jobs/dataset_encoder.hpp"

#include "app/jobs/portable/portable_encoder.hpp"

namespace cubelet::app {

DatasetEncoder::DatasetEncoder(const Container& input, const Plan& plan, const Codec& codec,
                               const std::optional<std::string>& dispatcher, int portable_threads)
    : codec_(codec),
      plan_(plan),
      dataset_(input, plan, codec),
      chunk_(dataset_.chunk),
      portable_threads_(portable_threads),
      has_holes_(dataset_.reader->has_holes()) {
  if (plan.is_portable)
    chunk_ = {portable_chunk(*dataset_.reader, *plan.entry->element, plan.entry->shape)};
  if (dispatcher) workers_.emplace(*dispatcher, Origin::of(input, *plan.entry));
}

Record DatasetEncoder::record_of(const Decision& decision, const Guarantee& guarantee) const {
  Record record{guarantee, decision.missing, has_holes_};
  if (decision.bound.kind == BoundKind::kLossless) return record;
  const Interval range = Interval::of(plan_.entry->element->type, decision.range);
  if (range.span() > 0) record.range = range;
  std::ranges::copy_if(decision.marks, std::back_inserter(record.marks), [&](uint64_t bits) {
    return range.holds(static_cast<double>(*plan_.entry->element->value_of(bits)));
  });
  return record;
}

void DatasetEncoder::begin(const Decision& decision) {
  encoded_bytes_ = 0;
  const Record expected = record_of(decision, decision.guarantee);
  store_ != nullptr ? store_->begin(expected) : kept_.push_back({expected});
}

bool DatasetEncoder::put(const Dims& corner, Bytes&& brick) {
  encoded_bytes_ += brick.size();
  if (encoded_bytes_ > plan_.most_brick_bytes) return false;
  store_ != nullptr ? store_->put(corner, brick)
                    : kept_.back().bricks.push_back({corner, std::move(brick)});
  return true;
}

void DatasetEncoder::expect(uint64_t size_bytes) {
  if (store_ != nullptr) store_->expect(size_bytes);
}

void DatasetEncoder::encode(const Progress& progress) {
  const ArraySource array{*dataset_.reader,
                          Fold::as_read(*plan_.entry->element, plan_.entry->shape, dataset_.chunk),
                          plan_.blank_bits, workers_ ? &*workers_ : nullptr, progress};
  report_ = plan_.is_portable ? encode_portably(codec_, array, chunk_.lengths, dataset_.request,
                                                *this, portable_threads_)
                              : codec_.encode(array, dataset_.request, *this);
  dataset_.reader.reset();
}

uint64_t DatasetEncoder::work_ahead() {
  encode([](double) {});
  uint64_t size_bytes = 0;
  for (const Attempt& attempt : kept_) {
    for (const auto& [corner, brick] : attempt.bricks) size_bytes += brick.capacity();
  }
  return size_bytes;
}

std::vector<std::string> DatasetEncoder::warnings() const {
  const Entry& entry = *plan_.entry;
  const Request& request = dataset_.request;
  std::vector<std::string> texts{sentinel_warning(entry.element->type, report_->profile, "--fill")};
  const Dims lengths = entry.element->without_parts(chunk().lengths);
  const Dims& asked = request.brick_lengths;
  for (size_t back = 1; asked.size() > 3 && back <= std::min(asked.size(), lengths.size());
       ++back) {
    const size_t axis = lengths.size() - back;
    if (axis == request.per_axis ||
        lengths[axis] >= std::min(asked[asked.size() - back], entry.shape[axis]))
      continue;
    texts.push_back(fmt::format(
        "its bricks are {}, since with so many axes the middle lengths must divide its own",
        shape_text(lengths)));
    break;
  }
  std::erase(texts, "");
  return texts;
}

std::optional<CodecReport> DatasetEncoder::write(BrickStore& store, DatasetOutcome& outcome,
                                                 const Observer& observer) {
  store_ = &store;
  // Attempts that were dropped are written too, since they bear on where libhdf5 puts the rest.
  for (const Attempt& attempt : std::exchange(kept_, {})) {
    store.begin(attempt.record);
    for (const auto& [corner, brick] : attempt.bricks) store.put(corner, brick);
  }
  dataset_.reader ? encode(observer.progress) : observer.progress(1);
  if (!report_) return std::nullopt;
  for (const std::string& text : warnings()) observer.warn(plan_.entry->label() + ": " + text);
  outcome.coded = true;
  outcome.guarantee = report_->guarantee;
  outcome.brick_bytes = store.finish(record_of(report_->decision, report_->guarantee));
  return report_;
}

}  // namespace cubelet::app
